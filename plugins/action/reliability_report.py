# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._model.policy import load_policy
from ..module_utils._parsers.log_stamps import iso_time
from ..plugin_utils._ansible.clock import call_with_clock
from ..plugin_utils._ansible.node_names import hosts_by_scheduler_name
from ..plugin_utils._ansible.site_options import site_options
from ..plugin_utils._ansible.values import native
from ..plugin_utils._common.commands import Site
from ..plugin_utils._common.reliability_types import Reliability, Suspect
from ..plugin_utils._jobs.failures import history, intake, reliability
from ..plugin_utils._jobs.failures.period import Period, choose
from ..plugin_utils._jobs.failures.statistics import Checkpoints
from ..plugin_utils._jobs.failures.suspect_nodes import rank_nodes
from ..plugin_utils._report.reliability_files import write_reliability
from ..plugin_utils._report.store import new_run_folder

_OF_EVERY_SOURCE: dict[str, dict[str, object]] = {
    "job_id": {"type": "str"},
    "policy": {"type": "dict", "default": {}},
    "log_seconds": {"type": "float", "default": 1800},
    "tool_path": {"type": "list", "elements": "str", "default": []},
    "timeout": {"type": "float", "default": 60},
}
_OF_SLURM_ALONE: dict[str, dict[str, object]] = {
    "sacct_file": {"type": "str"},
    "log_patterns": {"type": "list", "elements": "str", "default": []},
}
_OPTIONS = {
    **_OF_EVERY_SOURCE,
    **_OF_SLURM_ALONE,
    "scheduler": {"type": "str", "choices": ["slurm", "kubernetes", "none"], "default": "none"},
    "variable": {"type": "str", "default": "gpufleet_triage"},
    "since": {"type": "str"},
    "until": {"type": "str"},
    "compare_date": {"type": "str"},
    "compare_days": {"type": "float", "default": 28},
    "checkpoint_interval_minutes": {"type": "float", "default": 60},
    "checkpoint_cost_minutes": {"type": "float", "default": 2},
    "clock_skew_seconds": {"type": "float", "default": 120},
    "output_dir": {"type": "path", "default": "gpufleet-reports"},
    "playbook": {"type": "str", "default": "job_failures"},
    "note": {"type": "str", "default": ""},
}
_NO_SCHEDULER = ". For jobs under Kubernetes, set gpufleet_scheduler to kubernetes"
_IN_THE_SUMMARY = ("since", "until", "jobs", "failures", "mtbf_hours", "lost_gpu_hours", "causes", "suspects")


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, object]:
        super().run(tmp, task_vars)
        options, now = native(self.validate_argument_spec(_OPTIONS)[1]), time.time()
        path = Path(options["output_dir"]).expanduser().absolute() / history.FILE_NAME
        source, hosts = _source(options), hosts_by_scheduler_name(task_vars)
        site = Site(site_options(self._loader, task_vars, {}), hosts, options["output_dir"])
        try:
            period = choose(options["since"], options["until"], options["compare_date"], options["compare_days"], now)
            signatures = load_policy(options["policy"]).job_signatures
            patterns = options["log_patterns"] if source == "slurm" else []
            with history.opened(path, keep=False) as stored:
                known = [] if options["job_id"] else stored.keys_with_logs(period.since, patterns)
            passed_on = [*_OF_EVERY_SOURCE, *(_OF_SLURM_ALONE if source == "slurm" else ())]
            arguments = {key: options[key] for key in passed_on if options[key] is not None}
            arguments.update(since=period.since, until=period.until, known=known, pack=True)
            result = call_with_clock(self, f"{source}_jobs_info", arguments, task_vars)
            if result.get("failed"):
                is_a_guess = options["scheduler"] == "none" and not options["sacct_file"]
                raise ValueError(result["msg"] + (_NO_SCHEDULER if is_a_guess else ""))
            accounting = intake.Accounting(packed_jobs=result["packed_jobs"], clock_ahead_s=result["clock_ahead_s"])
            with history.opened(path, keep=not self._task.check_mode, signatures=signatures) as stored:
                notes = intake.enter(stored, accounting, _timelines(task_vars, hosts, options["variable"]), time.time())
                notes += _notes_on_kubernetes(options) if source == "kubernetes" else []
                report, lines = _judge(stored, options, period, notes, accounting, site)
            folder = new_run_folder(options["output_dir"], iso_time(now), options["playbook"])
            files = write_reliability(folder, report, options["note"])
        except (history.HistoryError, OSError, ValueError) as error:
            return {"failed": True, "msg": str(error), "by_node": {}}
        summary = {
            **{key: value for key, value in report.items() if key in _IN_THE_SUMMARY},
            "job_id": options["job_id"],
            "lines": lines,
            "files": files,
        }
        return {"changed": False, "folder": str(folder), "reliability": summary}


def _source(options: dict[str, Any]) -> str:
    """Accounting can be read where gpufleet is to drain nothing, so Slurm is the default."""
    return "kubernetes" if options["scheduler"] == "kubernetes" and not options["sacct_file"] else "slurm"


def _notes_on_kubernetes(options: dict[str, Any]) -> list[str]:
    notes = [] if options["job_id"] else ["Kubernetes keeps no accounting, so only jobs that some run has seen count."]
    if options["log_patterns"]:
        notes.append("gpufleet_job_log_patterns is for Slurm alone. Pods' logs are read through kubectl.")
    return notes


def _timelines(task_vars: Any, hosts: dict[str, str], variable: str) -> dict[str, intake.NodeTimeline]:
    results = {name: task_vars["hostvars"][host].get(variable, {}) for name, host in hosts.items()}
    return {
        name: {"timeline": native(result["timeline"]), "clock_ahead_s": native(result["clock_ahead_s"])}
        for name, result in results.items()
        if "timeline" in result
    }


def _judge(
    stored: history.History,
    options: dict[str, Any],
    period: Period,
    notes: list[str],
    accounting: intake.Accounting,
    site: Site,
) -> tuple[Reliability, list[str]]:
    job_id = options["job_id"]
    records = (
        stored.records_of(job_id, intake.ids_in(accounting)) if job_id else stored.records(period.since, period.until)
    )
    if job_id and not records.jobs:
        keeper = "Slurm's accounting has" if _source(options) == "slurm" else "Kubernetes and the job history have"
        raise ValueError(f"{keeper} no job {job_id} that has started")
    whole_period = period
    if job_id:
        ends = [job.end or time.time() for job in records.jobs]
        period = Period(min(job.start for job in records.jobs) - 1, max(ends), None, 0)
    notes += intake.keep_gpu_jobs(records, stored.knows_gpus())
    at = Checkpoints(60 * options["checkpoint_interval_minutes"], 60 * options["checkpoint_cost_minutes"])
    verdicts = reliability.judge_period(records, period, options["clock_skew_seconds"])
    if job_id:
        suspects = _suspects_of_the_history(stored, whole_period, options["clock_skew_seconds"], site)
        suspects = [one for one in suspects if any(one["node"] in job.hosts for job in records.jobs)]
    else:
        suspects = rank_nodes(records.jobs, verdicts, site)
    report = reliability.build(records, verdicts, period, at, notes, site, suspects)
    stored.add_verdicts(zip((verdict.job for verdict in verdicts), report["failed_jobs"]))
    return report, reliability.job_lines(records, report) if job_id else reliability.summary_lines(report)


def _suspects_of_the_history(stored: history.History, period: Period, skew_s: float, site: Site) -> list[Suspect]:
    records = stored.records(period.since, period.until)
    intake.keep_gpu_jobs(records, stored.knows_gpus())
    return rank_nodes(records.jobs, reliability.judge_period(records, period, skew_s), site)
