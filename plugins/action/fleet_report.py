# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import tempfile
import time
from pathlib import Path
from typing import Any, Literal

from ansible import constants
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._base.vocabulary import STATUSES, Status
from ..module_utils._model.policy import Policy
from ..module_utils._model.results import Verdict
from ..module_utils._parsers.log_stamps import iso_time
from ..plugin_utils._ansible.play import hostvars_of, result_of, why_out_of_step
from ..plugin_utils._ansible.scheduler_states import scheduler_states
from ..plugin_utils._ansible.silences import notes_on_silences
from ..plugin_utils._ansible.site_options import site_options
from ..plugin_utils._ansible.values import native, readable
from ..plugin_utils._ansible.webhook_sender import post_json
from ..plugin_utils._common.report_types import NodeActions, Report
from ..plugin_utils._fleet.bundles import gather_bundles, read_receipts
from ..plugin_utils._fleet.play import JudgedPlay, added_findings, has_evidence, is_due, judge_play
from ..plugin_utils._fleet.results import fleet_size_of, policies_in
from ..plugin_utils._fleet.steps_taken import flatten
from ..plugin_utils._fleet.task_results import TaskResult
from ..plugin_utils._history import webhook
from ..plugin_utils._history.follow_up import FollowUp
from ..plugin_utils._report import artifact
from ..plugin_utils._report.model import acceptance_tally, add_scheduler, build_report, tally
from ..plugin_utils._report.store import COPIED_VARIABLES, new_run_folder, write_run
from ..plugin_utils._report.table import render_table

_OPTIONS = {
    "variable": {"type": "str", "default": "gpufleet_triage"},
    "actions": {"type": "list", "elements": "str", "default": []},
    "fleet_steps": {"type": "list", "elements": "dict", "default": []},
    "only": {"type": "list", "elements": "str"},
    "collected": {"type": "str"},
    "receipts": {"type": "str"},
    "began": {"type": "float"},
    "earlier": {"type": "str"},
    "earlier_runs": {"type": "dict"},
    "bundle": {"type": "str", "choices": ["faulty", "always", "never"], "default": "never"},
    "draft": {"type": "str", "choices": ["never", "before_bundles", "always"], "default": "never"},
    "folder": {"type": "path"},
    "part_of": {"type": "str"},
    "merge": {"type": "bool", "default": False},
    "output_dir": {"type": "path", "default": "gpufleet-reports"},
    "playbook": {"type": "str", "default": "triage"},
    "note": {"type": "str", "default": ""},
    "fail_on": {"type": "str", "choices": ["never", "faulty", "unknown", "degraded"], "default": "never"},
    "webhook_format": {"type": "str", "choices": ["slack", "json"], "default": "slack"},
}
_WRITING_LEDGERS = ("triage", "drain", "remediate")


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, object]:
        __, given = self.validate_argument_spec(_OPTIONS, required_if=[("merge", True, ["folder"])])
        self._options = options = native(given)
        refusal = why_out_of_step(self._task, task_vars)
        if refusal:
            return {"failed": True, "msg": refusal}
        if options["merge"]:  # the merged run is whole, and no part
            options["part_of"] = ""
        self._variables, self._hostvars = task_vars, hostvars_of(task_vars)
        if options["only"] is not None:
            self._hostvars = {host: self._hostvars[host] for host in options["only"]}
        try:
            if options["draft"] == "before_bundles":
                return self._draft_if_bundles_are_due()
            return self._merge() if options["merge"] else self._report_on_the_play()
        except OSError as error:
            return self._not_written(error)

    def _not_written(self, error: Exception) -> dict[str, object]:
        return {"failed": True, "msg": f"the report could not be written to {self._options['output_dir']}: {error}"}

    def _registered(self, name: str) -> dict[str, TaskResult]:
        return {host: result_of(variables, name) for host, variables in self._hostvars.items()}

    def _steps(self) -> dict[str, list[TaskResult]]:
        names, of_the_fleet = self._options["actions"], self._options["fleet_steps"]
        # A task that ran once has left its result with every host, also where the report is on none of them.
        hostvars = self._hostvars or hostvars_of(self._variables)
        return {
            host: list(flatten([*of_the_fleet, *(native(variables.get(name)) for name in names)]))
            for host, variables in hostvars.items()
        }

    def _draft_if_bundles_are_due(self) -> dict[str, object]:
        options = self._options
        result: dict[str, object] = {"changed": False, "due": [], "part_of": options["part_of"] or ""}
        if options["folder"]:
            result["folder"] = options["folder"]
        triages: list[Any] = [variables.get(options["variable"]) or {} for variables in self._hostvars.values()]
        if self._task.check_mode or options["merge"] or not any(map(has_evidence, triages, self._steps().values())):
            return result
        return {**result, **self._report_on_the_play()}

    def _report_on_the_play(self) -> dict[str, object]:
        options, triaged, steps = self._options, self._registered(self._options["variable"]), self._steps()
        play = judge_play(triaged, steps, not options["part_of"], fleet_size_of(self._variables["groups"]))
        due = [host for host, node in play.nodes.items() if is_due(triaged[host], steps[host], node, options["bundle"])]
        if self._task.check_mode:
            due = []
        if options["draft"] == "before_bundles" and not due:
            return {}
        began = options["began"] or min((one["began"] for one in triaged.values() if "began" in one), default=None)
        report = self._report_of(play, began)
        try:
            folder = Path(
                options["folder"] or new_run_folder(options["output_dir"], report["created"], report["playbook"])
            )
            if not report["check_mode"]:
                of_every_node = options["bundle"] == "always"
                report["bundles"] = gather_bundles(triaged, self._collected(due), steps, folder, of_every_node)
            if report["finished"]:
                result = self._finish(report, folder, began, policies_in(triaged))
                if play.excuses and options["playbook"] in _WRITING_LEDGERS:
                    from ..plugin_utils._ansible.fleet_excuses import tell_the_ledgers  # late, since it is rare

                    tell_the_ledgers(self, self._variables, play.excuses)
                return result
            result = self._write(report, folder)
        except OSError:
            Display().display(render_table(report, None))
            raise
        if options["draft"] == "before_bundles":
            Display().display(f"{tally(report)}. While the bundles are collected, see {folder}/report.html")
            result["receipts"] = tempfile.mkdtemp(dir=constants.DEFAULT_LOCAL_TMP)  # Ansible removes it at its end
        added = {host: added_findings(play.nodes[host]) for host in due}
        return {**result, "due": due, "fleet_findings": {host: found for host, found in added.items() if found}}

    def _collected(self, due: list[str]) -> dict[str, TaskResult]:
        if self._options["receipts"]:
            return read_receipts(self._options["receipts"], due)
        return self._registered(self._options["collected"]) if self._options["collected"] else {}

    def _merge(self) -> dict[str, object]:
        # Ansible compiles a collection anew in every run, and only a merge needs the readers of stored files.
        from ..plugin_utils._history.sliced_runs import merge_parts
        from ..plugin_utils._inspect.files import UnreadableFileError

        folder = Path(self._options["folder"])
        try:
            merged = merge_parts(folder, self._hostvars, fleet_size_of(self._variables["groups"]))
        except UnreadableFileError as error:
            return self._not_written(error)
        report = self._new_report(merged.nodes, {}, None)
        report["began"], report["bundles"] = merged.keys["began"], merged.keys["bundles"]
        report["failures"], report["notes"] = merged.keys["failures"], merged.keys["notes"]
        self._add_what_takes_the_whole_inventory(report)
        return self._finish(report, folder, merged.began, merged.policies)

    def _new_report(self, nodes: dict[str, Verdict], actions: dict[str, NodeActions], began: float | None) -> Report:
        options = self._options
        job = next((step["job"] for step in flatten(options["fleet_steps"]) if "job" in step), None)
        guessed = {"gpufleet_scheduler": job["scheduler"]} if job and job.get("is_scheduler_guessed") else {}
        site = site_options(self._loader, self._variables, guessed)
        report = build_report(nodes, options["playbook"], iso_time(time.time()), options["note"], site, actions)
        report["check_mode"] = bool(self._task.check_mode)
        report["finished"] = options["draft"] == "never"
        report["began"] = iso_time(began or time.time())
        return report

    def _report_of(self, play: JudgedPlay, began: float | None) -> Report:
        report, part_of = self._new_report(play.nodes, play.actions, began), self._options["part_of"]
        report["failures"] = play.failures
        report["notes"] = play.notes
        report["slow_node_search"] = play.slow_node_search
        report["reliability"] = play.reliability
        report["slow_job"] = play.slow_job
        if play.job:
            report["job"] = play.job
        if part_of:
            report["part_of"] = part_of
            report["notes"].append(f"This is one slice of {part_of}; merge_slices.yml compares the nodes.")
        else:  # a slice's inventory may lack the scheduler's host
            self._add_what_takes_the_whole_inventory(report)
        return report

    def _add_what_takes_the_whole_inventory(self, report: Report) -> None:
        answers = scheduler_states(self, self._variables, self._hostvars)
        add_scheduler(report, answers.states, answers.problems)
        if report["playbook"] == "triage":
            report["notes"] += notes_on_silences(self._variables, self._hostvars)

    def _write(self, report: Report, folder: Path) -> dict[str, object]:
        copied = {
            host: readable(variables, [name for name in COPIED_VARIABLES if name in variables])
            for host, variables in self._hostvars.items()
        }
        write_run(folder, report, copied)
        result = {"changed": False, "folder": str(folder), "status": report["status"], "counts": report["counts"]}
        return {**result, "statuses": {name: verdict["status"] for name, verdict in report["nodes"].items()}}

    def _earlier_runs(self) -> Any:
        """What earlier_runs_info returned, or None where there is no archive."""
        name = self._options["earlier"]
        if name:
            return native(self._variables.get(name))
        return next(flatten([self._options["earlier_runs"]]), None)

    def _finish(
        self, report: Report, folder: Path, began: float | None, policies: dict[str, Policy]
    ) -> dict[str, object]:
        options, variables = self._options, self._variables
        follow_up = None
        if not options["part_of"]:
            inventory = set(variables["groups"]["all"])
            follow_up = FollowUp(report, folder, self._earlier_runs(), inventory, began, policies)
        result = self._write(report, folder)
        # Read here, and not taken as an option, because Ansible logs those.
        given = native(self._templar.template(variables.get(webhook.VARIABLE)))
        delivery = follow_up.announce(given, options["webhook_format"], post_json) if follow_up else None
        if delivery == "failed":
            Display().warning(report["notes"][-1])
            self._write(report, folder)
        disk_is_discarded = "awx_job_id" in variables and variables.get("gpufleet_archive_host")
        table = render_table(report, None if disk_is_discarded else str(folder))
        result.update(table=table, summary=artifact.summary(report, folder.name, delivery))
        if "gpufleet.diagnostics.summary" not in constants.CALLBACKS_ENABLED:
            Display().display(table)
        failure = _failure(report, options["fail_on"])
        return {**result, "failed": True, "msg": failure} if failure else result


def _failure(report: Report, fail_on: Status | Literal["never"]) -> str | None:
    # A borrowed node that gives way to a job has done what it should.
    is_short = any(node["acceptance"].get("short") for node in report["nodes"].values() if "acceptance" in node)
    excused = ("pass", "incomplete") if report["check_mode"] or is_short else ("pass",)
    if report["failures"]:
        return "; ".join(report["failures"][:5])
    if report["acceptance"] and report["acceptance"]["result"] not in excused:
        return acceptance_tally(report)
    if fail_on != "never" and STATUSES.index(report["status"]) >= STATUSES.index(fail_on):
        return f"{tally(report)}, and gpufleet_fail_on is {fail_on}"
    return None
