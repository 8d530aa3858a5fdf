# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._base.host_names import pair_up
from ..module_utils._jobs.sources.interface import blank_job, scheduler_of
from ..module_utils._model.job_results import ScheduledJob
from ..plugin_utils._ansible.connection import call_module
from ..plugin_utils._ansible.node_names import hosts_by_scheduler_name
from ..plugin_utils._ansible.values import native
from ..plugin_utils._common.wording import first_few

_MOST_NAMES = 8


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, object]:
        super().run(tmp, task_vars)
        arguments, hosts = native(self._task.args), hosts_by_scheduler_name(task_vars)
        if not arguments.get("job_id"):
            job: ScheduledJob = blank_job(arguments.get("scheduler", "none"), None)
            job.update({"state": "running", "ending": "running", "nodes": {name: {} for name in hosts}})
        else:
            is_guessed = arguments.get("scheduler", "none") == "none"
            if is_guessed:
                arguments["scheduler"] = scheduler_of(str(arguments["job_id"]))
            result = call_module(self, "scheduled_job_info", arguments, task_vars)
            if result.get("failed"):
                return {**result, "by_node": {}}
            job = result["job"]
            job["is_scheduler_guessed"] = is_guessed
        host_of = job["host_of"] = {name: hosts[other] for name, other in pair_up(job["nodes"], hosts).items()}
        job["hosts"] = {host: job["nodes"][name] for name, host in host_of.items()}
        job["absent"] = [name for name in job["nodes"] if name not in host_of]
        if job["state"] == "running":
            job["examined"] = list(job["hosts"])
            return {"changed": False, "job": job, "notes": []}
        paired = pair_up(job["failed_on"], hosts)
        job["examined"] = [hosts[other] for other in paired.values()]
        left_out = first_few([name for name in job["failed_on"] if name not in paired], _MOST_NAMES)
        notes = [f"The job ran on {left_out}, which -l or the inventory leaves unexamined."] if left_out else []
        return {"changed": False, "job": job, "notes": notes}
