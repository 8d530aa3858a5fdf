# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._actions import STATUSES
from ..module_utils._parsers.log_stamps import iso_time
from ..plugin_utils._ansible_values import native, readable
from ..plugin_utils._fleet.bundles import gather_bundles
from ..plugin_utils._fleet.play import added_findings, is_due, judge_play
from ..plugin_utils._report.model import acceptance_tally, build_report, tally
from ..plugin_utils._report.store import COPIED_VARIABLES, new_run_folder, write_run
from ..plugin_utils._report.table import render_table

Json = dict[str, Any]

_OPTIONS = {
    "variable": {"type": "str", "default": "gpufleet_triage"},
    "changes": {"type": "list", "elements": "str", "default": []},
    "collected": {"type": "str"},
    "bundle": {"type": "str", "choices": ["faulty", "always", "never"], "default": "never"},
    "draft": {"type": "str", "choices": ["never", "before_bundles", "always"], "default": "never"},
    "folder": {"type": "path"},
    "output_dir": {"type": "path", "default": "gpufleet-reports"},
    "playbook": {"type": "str", "default": "triage"},
    "note": {"type": "str", "default": ""},
    "fail_on": {"type": "str", "choices": ["never", "faulty", "unknown", "degraded"], "default": "never"},
}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> Json:
        options = native(self.validate_argument_spec(_OPTIONS)[1])
        hostvars = {native(host): task_vars["hostvars"][host] for host in task_vars["ansible_play_hosts_all"]}
        results = {host: native(own.get(options["variable"])) or {} for host, own in hostvars.items()}
        collects = not self._task.check_mode and any("examination" in result for result in results.values())
        if options["draft"] == "before_bundles" and not collects:
            return {"changed": False, "due": []}

        changes = {host: [native(own.get(name)) for name in options["changes"]] for host, own in hostvars.items()}
        nodes, of_later_tasks = judge_play(results, changes)
        due = [host for host, node in nodes.items() if collects and is_due(results[host], node, options["bundle"])]
        if options["draft"] == "before_bundles" and not due:
            return {"changed": False, "due": []}
        sources = native(task_vars.get("ansible_inventory_sources", []))
        report = build_report(nodes, options["playbook"], iso_time(time.time()), options["note"], sources)
        report.update(of_later_tasks, check_mode=bool(self._task.check_mode), finished=options["draft"] == "never")
        try:
            folder = self._write(report, options, hostvars, results, changes)
        except OSError as error:
            Display().display(render_table(report, None))
            return {"failed": True, "msg": f"the report could not be written to {options['output_dir']}: {error}"}

        result = {"changed": False, "folder": str(folder), "status": report["status"], "counts": report["counts"]}
        result["statuses"] = {name: node["status"] for name, node in nodes.items()}
        if options["draft"] != "never":
            if options["draft"] == "before_bundles":
                Display().display(f"{tally(report)}. While the bundles are collected, see {folder}/report.html")
            odd = {host: added_findings(nodes[host]) for host in due}
            return {**result, "due": due, "fleet_findings": {host: found for host, found in odd.items() if found}}
        result["table"] = render_table(report, str(folder))
        if "gpufleet.diagnostics.summary" not in constants.CALLBACKS_ENABLED:
            Display().display(result["table"])
        excused = ("pass", "incomplete") if report["check_mode"] else ("pass",)
        if report["failures"]:
            result.update(failed=True, msg="; ".join(report["failures"][:5]))
        elif report["acceptance"] and report["acceptance"]["result"] not in excused:
            result.update(failed=True, msg=acceptance_tally(report))
        elif options["fail_on"] != "never" and STATUSES.index(report["status"]) >= STATUSES.index(options["fail_on"]):
            result.update(failed=True, msg=f"{tally(report)}, and gpufleet_fail_on is {options['fail_on']}")
        return result

    def _write(self, report: Json, options: Json, hostvars: Json, results: Json, changes: Json) -> Path:
        folder = Path(options["folder"] or new_run_folder(options["output_dir"], report["created"], report["playbook"]))
        if not report["check_mode"]:
            name = options["collected"]
            collected = {host: native(own.get(name)) or {} for host, own in hostvars.items()} if name else {}
            report["bundles"] = gather_bundles(results, collected, changes, folder, options["bundle"] == "always")
        copied = {host: readable(v, [name for name in COPIED_VARIABLES if name in v]) for host, v in hostvars.items()}
        write_run(folder, report, copied)
        return folder
