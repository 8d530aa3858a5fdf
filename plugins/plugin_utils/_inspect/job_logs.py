"""A job's logs among saved files, joined with what the other files show of the node."""

from __future__ import annotations

from ...module_utils._base.serialize import plain
from ...module_utils._catalogs.findings import KINDS
from ...module_utils._catalogs.job_signatures import AMBIGUOUS, FAULT, LONGEST_WATCHDOG_S, OF_A_FAILED_GPU, SIGNATURES
from ...module_utils._jobs.hangs.answer import as_findings
from ...module_utils._jobs.hangs.conclusion import ANY_HOST
from ...module_utils._jobs.logs import times
from ...module_utils._jobs.logs.diagnosis import Diagnosis, diagnose
from ...module_utils._jobs.logs.scanner import Scanner
from ...module_utils._jobs.logs.survival import is_schedulers
from ...module_utils._model.fact_results import LoggedIncident
from ...module_utils._model.finding import finding
from ...module_utils._model.policy import Policy
from ...module_utils._model.results import Verdict
from ...module_utils._verdict.amend import add_findings, apply_overrides
from ...module_utils._verdict.timeline import SURVIVABLE_XIDS
from .._common import runbooks

_SLACK_S = 300
_ZONE_STEP_S, _FURTHEST_ZONE_S = 3600, 14 * 3600
_OF_THE_TOOLS = ("gpu-missing", "driver")
_STOP_JOBS = ("reset_gpu", "reboot", "service", "rma")


def scan(name: str, text: str, scanner: Scanner | None = None) -> Scanner:
    scanner = scanner or Scanner()
    scanner.write(text.encode("utf-8", "replace"))
    scanner.end_file(name)
    return scanner


def is_job_log(scanner: Scanner) -> bool:
    """Whether anything in it is typical of a job. What NVIDIA's tools say of a GPU or its driver is not."""
    return scanner.recognised or any(
        one.raised or not (one.row.runbook in _OF_THE_TOOLS and not is_schedulers(one)) for one in scanner.messages
    )


def names_a_fault(scanner: Scanner) -> bool:
    """Enough to count inside a node's own log, which has errors of its own, and can hold a stray traceback."""
    return any(
        one.row.role == FAULT and (one.raised or is_schedulers(one) or "CUDA" in one.line or "NCCL" in one.line)
        for one in scanner.messages
    )


def has_failed(scanner: Scanner) -> bool:
    job = diagnose(scanner)
    return job.cause != "none" or job.ending not in ("completed", "not_seen")


def add_job(verdict: Verdict, scanner: Scanner, policy: Policy) -> None:
    host = verdict["facts"]["host"]["hostname"]
    job = diagnose(scanner, findings={host if host and host in scanner.ranks.hosts else ANY_HOST: verdict["findings"]})
    incident = _explaining(job, verdict["facts"]["incidents"])
    if job.hang and (job.hang["finding"] or not job.role):
        add_findings(verdict, plain(apply_overrides(as_findings(job.hang), policy)))
    elif incident:
        name = f"{'SXid' if incident['kind'] == 'sxid' else 'Xid'} {(incident['codes'] or [79])[0]}"
        job.cause, job.gpu, job.capture_more, job.retry = "hardware", incident["bus_id"], [], "other_nodes"
        job.summary = f"{job.summary[:-1]}. It is one incident with {name} on GPU {incident['bus_id']}."
        job.evidence, job.next_step = (
            incident["lines"][:2] + job.evidence,
            SIGNATURES["cuda_uncorrectable_ecc"].next_step,
        )
    elif f"job.{job.cause}" in KINDS and not (job.cause == "hardware" and verdict["status"] == "faulty"):
        kind = KINDS[f"job.{job.cause}"]._replace(runbook=runbooks.name_of(job.runbook or ""))
        found = finding(
            f"job.{job.cause}", "A job failed", job.summary[0].lower() + job.summary[1:], job.evidence, kind=kind
        )
        add_findings(verdict, plain(apply_overrides([found], policy)))
    verdict["job"] = plain(job)


def _explaining(job: Diagnosis, incidents: list[LoggedIncident]) -> LoggedIncident | None:
    """Lack of memory and a program's own exception are never laid at a GPU's door."""
    if not (job.cause in ("hardware", "communication", "unknown") or job.signature in (*AMBIGUOUS, *OF_A_FAILED_GPU)):
        return None
    fatal = [
        one
        for one in incidents
        if one["action"] in _STOP_JOBS and not {f"xid.{code}" for code in one["codes"] or [79]} <= set(SURVIVABLE_XIDS)
    ]
    return next((one for one in fatal if _fits(job, one)), None)


def _fits(job: Diagnosis, incident: LoggedIncident) -> bool:
    if not (job.time and incident["time"]):
        return job.cause == "hardware" and not incident["boot"] and job.gpu in (None, incident["bus_id"])
    stamp = incident["time"].rstrip("Z")
    near = times.reference([job.time, stamp])
    later_s = times.seconds(job.time, near) - times.seconds(stamp, near)
    waited_s = 0.0
    if job.cause == "communication":
        waited_s = (job.symptom and job.symptom.get("timeout_s")) or LONGEST_WATCHDOG_S
    if -_SLACK_S <= later_s <= waited_s + _SLACK_S:
        return True
    # The two logs may be in different zones. Only a close fit then counts.
    off_s = later_s - waited_s
    return abs(off_s) <= _FURTHEST_ZONE_S and abs(off_s - round(off_s / _ZONE_STEP_S) * _ZONE_STEP_S) <= _SLACK_S / 10
