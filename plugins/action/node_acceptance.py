# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._acceptance.results import STAGES, not_run
from ..module_utils._plain import plain
from ..plugin_utils._ansible_values import native
from ..plugin_utils._following import follow_job


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = native(self._task.args)
        plan = arguments["plan"]
        stop, done = plan["stop"], {}
        if not stop:
            arguments["plan"] = {"thresholds": plan["thresholds"]}
            done = follow_job(self, "node_acceptance", arguments, task_vars, task_vars["inventory_hostname"])
            stop = done["msg"] if done.get("failed") else None
        tests = plain([not_run(stage, stop) for stage in STAGES if stage != "conformance"]) if stop else done["tests"]
        acceptance = {**plan["acceptance"], "tests": plan["acceptance"]["tests"] + tests, "soak": done.get("soak")}
        return {
            "changed": False,
            "acceptance": acceptance,
            **{key: done[key] for key in ("node", "examination") if key in done},
        }
