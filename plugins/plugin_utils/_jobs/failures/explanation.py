"""A verdict as the reports publish it: a sentence, a timeline and the evidence."""

from __future__ import annotations

from ....module_utils._base.vocabulary import JobEnding, Retry
from ....module_utils._catalogs.findings import kind_of, runbook_path
from ....module_utils._catalogs.job_signatures import CAPTURE_MORE, SYMPTOM
from ....module_utils._jobs.hangs.blame import named
from ....module_utils._model.job_results import JobDiagnosis, Straggler
from ....module_utils._parsers.job_attempt import Job
from ....module_utils._parsers.log_stamps import iso_time
from ....module_utils._verdict.timeline import BOOT, FATAL, NOTICED, Incident
from ..._common.reliability_types import FailedJob
from ..._common.wording import counted, first_few
from .attribution import Attribution, log_of, own_host, role_of
from .description import describe, title_of
from .pod_endings import RUNBOOK


def explain(verdict: Attribution, lost_gpu_hours: float) -> FailedJob:
    job, incident, log = verdict.job, verdict.incident, log_of(verdict.job)
    next_step, runbook, retry = _advice(verdict)
    blamed = verdict.node if verdict.cause != "user" else None
    gpu, gpu_index = _culprit_gpu(verdict, blamed) if blamed else (None, None)
    unsure = verdict.cause == "unknown" or (verdict.cause == "communication" and not verdict.node)
    return {
        "id": job.id,
        "name": job.name,
        "user": job.user,
        "state": job.state,
        "ending": _ending(verdict),
        "exit_code": job.exit_code,
        "nodes": job.nodes,
        "gpus": job.gpus,
        "start": iso_time(job.start),
        "end": iso_time(job.end or job.start),
        "cause": verdict.cause,
        "signature": verdict.signature,
        "confidence": verdict.confidence,
        "culprit_node": blamed,
        "culprit_gpu": gpu,
        "culprit_gpu_index": gpu_index,
        "victims": [host for host in job.hosts if host != blamed] if blamed else [],
        "suspected_nodes": list(verdict.suspected),
        "summary": f"job {job.id}: {_sentence(verdict)}{_hang_of(verdict)}{_suspicion(verdict)}",
        "timeline": [{"time": iso_time(at), "event": text} for at, text in _timeline(verdict)],
        "evidence": [*(incident.evidence if incident else ()), *log.get("evidence", ()), *filter(None, [job.reason])],
        "logs": log.get("files", []),
        "unchecked": _unchecked(verdict),
        "lost_gpu_hours": round(lost_gpu_hours, 2),
        "next_step": next_step,
        "retry": retry,
        "capture_more": capture_more(job.scheduler) if unsure else [],
        "runbook": runbook,
    }


def capture_more(scheduler: str) -> list[str]:
    """A pod's files go with it, and only what it prints is kept."""
    if scheduler == "slurm":
        return list(CAPTURE_MORE)
    return [" ".join(word for word in line.split() if "SLURM" not in word) for line in CAPTURE_MORE]


def _ending(verdict: Attribution) -> JobEnding:
    """The scheduler's own record. It cannot see that a script outlived its program, or that a signal ended a rank."""
    recorded, logged = verdict.job.ending, log_of(verdict.job).get("ending")
    if recorded in ("failed", "completed", "not_seen"):
        return "signal" if logged == "signal" else "failed"
    return recorded


def _advice(verdict: Attribution) -> tuple[str | None, str, Retry | None]:
    """The next step, the runbook, and where the job may be started again."""
    incident, described = verdict.incident, describe(verdict)
    if incident and incident.finding:
        runbook = runbook_path(kind_of(incident.finding).runbook)
        if not verdict.node:
            return "Most of its nodes had this at once, so look at what they share.", runbook, "after_a_fix"
        return _step_after(incident, incident.node), runbook, "other_nodes"
    if incident and incident.is_fault and verdict.cause == "hardware":
        return _step_after(incident, incident.place), runbook_path("ecc-xid"), "other_nodes"
    if described:
        avoid_a_node = verdict.suspected or (incident and verdict.cause != "user")
        return described.next_step, described.runbook, "other_nodes" if avoid_a_node else described.retry
    return None, runbook_path(RUNBOOK if verdict.job.scheduler == "kubernetes" else "nccl-hang"), None


def _step_after(incident: Incident, place: str) -> str:
    if incident.until:  # perhaps by a mere reboot, which leaves its hold open
        ended = f"The fault on {incident.node} ended at {iso_time(incident.until)}."
        return f"{ended} Resume from a checkpoint, and use that node only if it is healthy now."
    return f"Have {place} {'recovered and tested' if incident.is_fault else 'triaged'}; then resume from a checkpoint."


def _suspicion(verdict: Attribution) -> str:
    return f"; it ran on {first_few(verdict.suspected, 3)}, which the history suspects" if verdict.suspected else ""


def _culprit_gpu(verdict: Attribution, node: str) -> tuple[str | None, int | None]:
    """The address and index of the GPU to blame on `node`, as far as they are known."""
    if verdict.incident:
        return verdict.incident.gpu, verdict.incident.index
    log = log_of(verdict.job)
    stragglers = log.get("stragglers", []) if verdict.cause == "communication" else []
    place: Straggler | JobDiagnosis = stragglers[0] if stragglers else log
    return place.get("gpu") if own_host(verdict.job, place.get("host")) == node else None, None


def _hang_of(verdict: Attribution) -> str:
    """What dumps or stacks beside the log show."""
    log = log_of(verdict.job)
    hang = log.get("hang")
    if not (hang and hang["ranks"] and log.get("look")):
        return ""
    return f"; it hung on {named(hang['ranks'])}"


def _sentence(verdict: Attribution) -> str:
    job, incident, log = verdict.job, verdict.incident, log_of(verdict.job)
    described = describe(verdict)
    title = described.title if described else f"its end ({job.state})"
    others = len(job.hosts) - 1
    if incident and incident.finding and not verdict.node:
        return f"{title} came with {incident.name} on most of its nodes"
    if incident and incident.kind == FATAL and not verdict.was_faulty:
        symptom, seen = log.get("symptom"), verdict.seen or job.end or job.start
        if symptom and verdict.signature == log.get("signature") and (role_of(log) == SYMPTOM or symptom["after_s"]):
            title = title_of(symptom["signature"])
            if others:
                title += f" on {counted(others, 'node')}"
            if verdict.seen:
                seen += symptom["after_s"] or 0
        gap = round(seen - incident.time)
        event = f"{incident.name} on {incident.place}"
        return f"{title} followed {event} by {gap} s" if gap > 0 else f"{title} came with {event}"
    if incident and verdict.was_faulty:
        return f"it started on {incident.node} after {incident.name} there, and ended in {title}"
    if incident:
        link = {NOTICED: "then a check found", BOOT: "then came"}.get(incident.kind, "the kernel logged")
        return f"{title}; {link} {incident.name} on {incident.place}"
    read = len(job.hosts) - len(verdict.unread)
    no_fault = "no node logged a fault that explains it" if read else "its nodes' kernel logs were not read"
    if read and verdict.unread:
        no_fault += f" ({len(verdict.unread)} were not read)"
    if _has_unknown_nodes(job):
        no_fault = "the nodes of its deleted pods are not known"
    if verdict.cause == "communication":
        clue = f"{verdict.node} {'fell behind' if log.get('stragglers') else 'was the peer'}"
        return f"{title}; {clue if verdict.node else no_fault}"
    if verdict.cause == "unknown" and not described:
        seen_in = "its log shows no cause" if job.log else "its log was not read"
        return f"{job.state} with exit code {job.exit_code or 'unknown'}; {seen_in}, and {no_fault}"
    return title + (f" on {verdict.node}" if verdict.node else "")


def _timeline(verdict: Attribution) -> list[tuple[float, str]]:
    job, log = verdict.job, log_of(verdict.job)
    events = [(job.start, f"started on {job.nodes or 'nodes that are no longer known'}")]
    if verdict.incident:
        events.append((verdict.incident.time, f"{verdict.incident.name} on {verdict.incident.place}"))
    events += [(one.time, f"{one.name} on {one.place}, not counted as the cause") for one in verdict.nearby]
    signature, symptom = log.get("signature"), log.get("symptom")
    if verdict.seen and signature:
        events.append((verdict.seen, f"its log shows {log.get('title') or title_of(signature)}"))
        if symptom and (after_s := symptom.get("after_s")):
            events.append((verdict.seen + after_s, f"its log shows {title_of(symptom['signature'])}"))
    events.append((job.end or job.start, f"ended as {job.state}"))
    return sorted(events, key=lambda event: event[0])


def _has_unknown_nodes(job: Job) -> bool:
    return job.gpus < job.gpus_asked or not job.hosts


def _unchecked(verdict: Attribution) -> list[str]:
    gaps = [f"log: {verdict.job.log_problem}"] if verdict.job.log_problem else []
    if _has_unknown_nodes(verdict.job):
        gaps.append("nodes: some of its pods were deleted before any run saw them, so their nodes are not known")
    if verdict.unread:
        gaps.append(f"kernel log: that of {first_few(verdict.unread, 4)} was not read for that time")
    return gaps
