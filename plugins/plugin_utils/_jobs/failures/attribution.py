"""Join a job's log with its nodes' incidents. Pure."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from ....module_utils._base.host_names import HostNames
from ....module_utils._base.vocabulary import JobCause
from ....module_utils._catalogs.job_signatures import (
    AMBIGUOUS,
    CUDA_ERROR,
    ENDING,
    EXCEPTION,
    FAULT,
    LONGEST_WATCHDOG_S,
    NOT_A_NUMBER,
    OF_A_FAILED_GPU,
    OUT_OF_MEMORY,
    SIGNATURES,
    SYMPTOM,
    WATCHDOG,
)
from ....module_utils._model.job_results import JobDiagnosis
from ....module_utils._parsers.job_attempt import Job
from ....module_utils._verdict.timeline import APPLICATION, BOOT, FATAL, MINOR, NOTICED, OOM_KILL, Incident
from ..._common.reliability_types import Confidence
from .pod_endings import DEADLINE, NODE_LOST, POD_ENDINGS, pod_ending_of
from .records import IncidentIndex, Records

DEFAULT_SKEW_S = 120
NODE_FAILURES = ("slurm_node_failure", NODE_LOST)
TIME_LIMITS = ("slurm_time_limit", DEADLINE)
_RETRIES_S = 120  # before NCCL gives a connection up
_WINDING_DOWN_S = 300  # from the first error to the job's end; also SlurmdTimeout's default
_NOTICED_WITHIN_S = 1200  # by an Epilog, a health check or a scheduled triage
_BOOT_WITHIN_S = 1800
_FAILS_AT_ONCE_S = 600
# An incident's area tells its cause, else its layer. In any other it counts as hardware.
_CAUSE_OF_AREA: dict[str, JobCause] = {"network": "communication", "storage": "storage"}
_CAUSE_OF_LAYER: dict[str, JobCause] = {"network": "communication", "config": "config", "driver": "config"}


@dataclass
class Attribution:
    """The verdict on one failed job: what ended it, and where."""

    job: Job
    cause: JobCause = "unknown"
    signature: str | None = None
    confidence: Confidence | None = None
    node: str | None = None
    incident: Incident | None = None
    began: float = 0  # when the job stopped making progress, as far as that is known
    seen: float | None = None  # when its log showed that
    was_faulty: bool = False  # it started on a node that had failed already
    nearby: Sequence[Incident] = ()  # incidents that explain nothing
    unread: Sequence[str] = ()  # nodes whose kernel log does not reach back to it
    suspected: Sequence[str] = ()  # for a timeout with no other evidence: its nodes that the history suspects


def attribute(records: Records, skew_s: float = DEFAULT_SKEW_S) -> list[Attribution]:
    """One verdict for each job that failed."""
    index = IncidentIndex(records.incidents)
    return [_Case(job, records, index, skew_s).decide() for job in records.jobs if has_failed(job)]


def has_failed(job: Job) -> bool:
    """People cancel a job that hangs, and scripts go on after a failed step. Only the log shows those."""
    role = role_of(log_of(job))
    return job.failed or (job.suspect and (role in (FAULT, SYMPTOM) or (role == EXCEPTION and bool(job.step_states))))


def log_of(job: Job) -> JobDiagnosis:
    """Empty if the job's log was not read."""
    return cast(JobDiagnosis, job.log or {})  # Job is a parser's record, below the layer that has this type


def own_host(job: Job, name: str | None) -> str | None:
    """The job's node of that name, in full or in short, or that of its pod of that name."""
    if not name or name in job.hosts:
        return name
    return job.aliases.get(name) or job.aliases.get(name.partition(".")[0]) or HostNames(job.hosts).find(name)


def cause_of(incident: Incident) -> JobCause:
    return _CAUSE_OF_AREA.get(incident.area) or _CAUSE_OF_LAYER.get(incident.layer, "hardware")


def role_of(log: JobDiagnosis) -> str | None:
    signature = SIGNATURES.get(log.get("signature") or "")
    if not log.get("signature") or log.get("cause") == "none":
        return None
    return log.get("role") or (signature.role if signature else None)


class _Case:
    def __init__(self, job: Job, records: Records, index: IncidentIndex, skew_s: float) -> None:
        self._job, self._records, self._index, self._skew_s = job, records, index, skew_s
        self._end = job.end or job.start
        log = log_of(job)
        self._role = FAULT if log.get("signature") == CUDA_ERROR else role_of(log)
        self._log: JobDiagnosis = log if self._role or log.get("root_cause") else {}
        self._signature = self._log.get("signature")
        symptom = self._log.get("symptom")
        self._timeout_s = symptom.get("timeout_s") if symptom else None
        self._epochs: list[float] = self._log.get("epochs", [])
        self._host = own_host(job, self._log.get("host"))
        self._pod_ending = pod_ending_of(job)

    def decide(self) -> Attribution:
        job, end = self._job, self._end
        verdict = self._out_of_memory() or self._node_failure() or self._by_the_kubelet()
        verdict = verdict or self._by_incident() or self._by_log()
        verdict.signature = verdict.signature or self._signature
        incident = verdict.incident
        if incident and incident.kind != OOM_KILL and not self._is_on_most_nodes(incident):
            verdict.node = verdict.node or incident.node
        waited = self._waited_s()
        anchor = incident.time + waited if incident and incident.kind == FATAL else end
        verdict.seen = min(self._epochs, key=lambda epoch: abs(epoch - anchor), default=None)
        began = incident.time if incident and incident.kind == FATAL else (verdict.seen or end) - waited
        verdict.began = min(max(began, job.start), end)
        around = self._index.between(job.hosts, verdict.began - LONGEST_WATCHDOG_S, end + self._skew_s)
        verdict.nearby = [one for one in around if one is not incident and one.time >= job.start][-4:]
        nodes = self._records.nodes
        verdict.unread = [host for host in job.hosts if not (host in nodes and nodes[host].covers(verdict.began))]
        return verdict

    def _out_of_memory(self) -> Attribution | None:
        """Running out of memory is the user's failure, even if an incident happened at the same time."""
        job = self._job
        if self._signature in OUT_OF_MEMORY:
            long_before = self._epochs and self._end - max(self._epochs) > LONGEST_WATCHDOG_S
            if job.state == "NODE_FAIL":
                return None if long_before else Attribution(job, "user", confidence="low")
            return Attribution(job, "user", confidence="high")
        if "OUT_OF_MEMORY" in (job.state, *job.step_states) and self._role != FAULT:
            return Attribution(job, "user", "host_oom", "high")
        return None

    def _node_failure(self) -> Attribution | None:
        job, end = self._job, self._end
        if job.state not in ("NODE_FAIL", "BOOT_FAIL") and self._signature != "slurm_node_failure":
            return self._reboot_under_a_pod()
        reported = self._log.get("details", {}).get("failed_node") or job.failed_node
        named = own_host(job, reported) or (job.hosts[0] if len(job.hosts) == 1 else None)
        named = job.failed_node if self._pod_ending else named  # that of a launcher is none of its hosts
        first = max(job.start, end - LONGEST_WATCHDOG_S) - self._skew_s
        found = list(self._index.between([named] if named else job.hosts, first, end + _BOOT_WITHIN_S))
        faults = [one for one in found if one.kind == FATAL and not one.survivable and one.time <= end + self._skew_s]
        boots = [one for one in found if one.kind == BOOT]
        if not faults and len({one.node for one in boots}) > 1:
            boots = []  # such as a power cut
        incident = min(faults or boots, key=lambda one: one.time, default=None)
        # An administrator who sets a node down ends its jobs the same way.
        signature = self._pod_ending or "slurm_node_failure"
        cause = cause_of(incident) if incident and incident.area in _CAUSE_OF_AREA else "hardware"
        return Attribution(job, cause, signature, "high" if faults else "medium", named, incident)

    def _reboot_under_a_pod(self) -> Attribution | None:
        """A node that is back before its pods are deleted ends them only then, with an exit code that says nothing."""
        job = self._job
        if job.scheduler != "kubernetes" or not job.failed_node or job.state != "FAILED":
            return None
        found = list(self._index.between([job.failed_node], max(job.start, self._end - _BOOT_WITHIN_S), self._end))
        boot = next((one for one in found if one.kind == BOOT and one.time > job.start + self._skew_s), None)
        if boot is None or self._log.get("cause") == "user":
            return None
        fault = next((one for one in found if one.kind == FATAL and not one.survivable and one.time < boot.time), None)
        if fault:
            return Attribution(job, cause_of(fault), NODE_LOST, "high", job.failed_node, fault)
        return Attribution(job, "hardware", NODE_LOST, "medium", job.failed_node, boot)

    def _by_the_kubelet(self) -> Attribution | None:
        """It evicted the pod or refused it, so whatever the logs show is an effect of that."""
        job = self._job
        if not self._pod_ending or job.state not in ("EVICTED", "REJECTED"):
            return None
        cause = POD_ENDINGS[self._pod_ending].cause
        if cause in ("user", "unknown"):
            return Attribution(job, cause, self._pod_ending, "high" if cause == "user" else None)
        # A device plugin offers no GPU that has failed.
        area = "gpu" if job.state == "REJECTED" else "storage"
        standing = self._index.unrecovered([job.failed_node or ""], self._end)
        incident = next((one for one in standing if one.area == area and not one.survivable), None)
        cause, was_faulty = cause_of(incident) if incident else cause, bool(incident and incident.time < job.start)
        return Attribution(job, cause, self._pod_ending, "high", job.failed_node, incident, was_faulty=was_faulty)

    def _by_incident(self) -> Attribution | None:
        cause = self._log.get("cause")
        explained = self._role in (FAULT, EXCEPTION) and self._signature not in AMBIGUOUS
        if explained and cause == "user":
            return None
        job, candidates = self._job, self._in_the_window()
        fatal = [one for one in candidates if one.kind == FATAL and self._fits(one) and self._could_reach_the_job(one)]
        if fatal:
            first = min(fatal, key=lambda one: (self._role == FAULT and one.node != self._host, one.time))
            blamed = cause_of(first) if first.finding else "hardware"
            sure = (cause == blamed and self._role != SYMPTOM) or (self._role and self._is_on_time(first))
            if {*log_of(job).get("left_out", ())} & {*OUT_OF_MEMORY}:
                return Attribution(job)  # an OOM that may be this job's
            return Attribution(job, blamed, confidence="high" if sure else "medium", incident=first)
        earlier = self._index.unrecovered(job.hosts, job.start)
        at_once = min([self._end, *self._epochs]) - job.start < _FAILS_AT_ONCE_S + (self._timeout_s or 0)
        noticed = self._index.between(job.hosts, max(job.start, self._window_start()), self._end + _NOTICED_WITHIN_S)
        for incident in [*(earlier if at_once else ()), *(one for one in noticed if one.kind == NOTICED)]:
            its_cause = self._cause_from(incident)
            if its_cause and self._could_reach_the_job(incident):
                was_faulty = incident.time < job.start
                return Attribution(job, its_cause, None, "medium", incident=incident, was_faulty=was_faulty)
        return (None if explained else self._by_own_mistake(candidates)) or self._by_a_passing_fault(candidates)

    def _fits(self, incident: Incident) -> bool:
        """Whether a fault of this area can end a job in the way that its log shows."""
        cause = self._log.get("cause")
        if incident.survivable:
            return False
        if incident.area == "network":  # a job on one node talks over NVLink
            return cause == "storage" or (len(self._job.hosts) > 1 and cause not in ("hardware", "config"))
        if incident.area == "storage":
            return cause not in ("hardware", "config")
        if self._signature in OF_A_FAILED_GPU:
            return True
        return cause != "config" and (cause != "storage" or incident.area == "host")

    def _cause_from(self, incident: Incident) -> JobCause | None:
        """A fault whose exact time is unknown counts only if the job's log agrees with it."""
        blamed, cause = cause_of(incident), self._log.get("cause")
        is_about_a_gpu = self._signature in OF_A_FAILED_GPU
        if self._role == SYMPTOM or is_about_a_gpu:
            # Jobs go on under a slowdown, a narrow link or a pending remap.
            stops_jobs = incident.kind == FATAL or incident.whole_node or incident.layer in ("network", "fabric")
            elsewhere = is_about_a_gpu and incident.area in _CAUSE_OF_AREA
            return blamed if stops_jobs and self._fits(incident) and not elsewhere else None
        agrees = cause == blamed or cause == incident.layer == "config"
        # A log names a GPU's error, and no DIMM's or fan's.
        agrees = agrees and (cause != "hardware" or incident.area == "gpu")
        return blamed if agrees and not incident.survivable and self._host in (None, incident.node) else None

    def _by_a_passing_fault(self, candidates: list[Incident]) -> Attribution | None:
        """One flap of a link or a silent file server drains no node, and can still end a job."""
        cause = self._log.get("cause")
        passing = [one for one in candidates if one.kind == MINOR and one.area in _CAUSE_OF_AREA and self._fits(one)]
        for incident in sorted(passing, key=lambda one: (cause_of(one) != cause, one.time)):
            if cause_of(incident) == cause and (self._role == SYMPTOM or self._host in (None, incident.node)):
                return Attribution(self._job, cause_of(incident), confidence="medium", incident=incident)
            if self._signature == WATCHDOG and self._is_on_time(incident):
                return Attribution(self._job, cause_of(incident), confidence="low", incident=incident)
        return None

    def _is_on_most_nodes(self, incident: Incident) -> bool:
        """Then the switch or the file server is at fault, and no node."""
        if incident.area not in _CAUSE_OF_AREA or len(self._job.hosts) == 1:
            return False
        slack_s = _NOTICED_WITHIN_S if incident.kind == NOTICED else _WINDING_DOWN_S
        around = self._index.between(self._job.hosts, incident.time - slack_s, incident.time + slack_s)
        return 2 * len({one.node for one in around if one.finding == incident.finding}) > len(self._job.hosts)

    def _by_own_mistake(self, candidates: list[Incident]) -> Attribution | None:
        """If the job had the node to itself, an OOM kill or an application Xid there is the job's own."""
        own = [one for one in candidates if one.time <= self._end and self._has_to_itself(one.node)]
        for kind, signature in ((OOM_KILL, "host_oom"), (APPLICATION, "cuda_illegal_access")):
            incident = next((one for one in own if one.kind == kind), None)
            if incident and self._job.ending != "time_limit":
                sure = self._signature == signature
                return Attribution(self._job, "user", signature, "high" if sure else "medium", incident=incident)
        return None

    def _by_log(self) -> Attribution:
        job, log = self._job, self._log
        cause = log.get("cause", "unknown")
        if job.ending == "time_limit" and self._role in (None, ENDING):
            return Attribution(job, "user", self._pod_ending or "slurm_time_limit", "medium")
        alone = job.hosts[0] if len(job.hosts) == 1 else None
        if cause == "communication":
            stragglers = {own_host(job, one["host"]) for one in log.get("stragglers", ())}
            straggler = stragglers.pop() if len(stragglers) == 1 else None
            peer = own_host(job, log.get("details", {}).get("peer"))
            return Attribution(job, cause, confidence="medium" if straggler else "low", node=straggler or peer)
        if cause in ("hardware", "config"):  # a library or a proxy that the job lacks is lacking on every node
            is_the_jobs = self._role == EXCEPTION and log.get("retry") == "after_a_fix"
            return Attribution(job, cause, confidence="medium", node=None if is_the_jobs else self._host or alone)
        if cause == "storage":  # a quota or a path that needs a fix is the same on every node
            node = None if log.get("retry") == "after_a_fix" else self._host or alone
            return Attribution(job, cause, confidence="medium", node=node)
        if self._signature == NOT_A_NUMBER:  # a GPU that computes wrongly gives this, and logs nothing
            return Attribution(job, node=self._host)
        if cause == "user":
            plain_fault = self._role == FAULT and self._signature not in AMBIGUOUS
            return Attribution(job, cause, confidence="high" if plain_fault else "medium")
        return Attribution(job)

    def _waited_s(self) -> float:
        """How long the job hung before its log showed a symptom."""
        return self._timeout_s if self._role == SYMPTOM and self._timeout_s else 0

    def _delay_s(self) -> float:
        """The longest that a fault can take to show in this log."""
        if self._role == SYMPTOM and self._signature != WATCHDOG:
            return _RETRIES_S
        if self._role in (FAULT, EXCEPTION):
            return _RETRIES_S
        return (self._timeout_s or LONGEST_WATCHDOG_S) + _RETRIES_S

    def _window_start(self) -> float:
        hang_s = self._timeout_s if self._role == FAULT and self._timeout_s else 0
        return self._end - _WINDING_DOWN_S - hang_s - self._delay_s() - self._skew_s

    def _in_the_window(self) -> list[Incident]:
        """Before the job's end, or before its log's first error, which can be hours earlier if it hung."""
        job, skew = self._job, self._skew_s
        whole_run = self._log.get("cause") == "hardware" and not self._epochs
        # A job that ran into its time limit may have hung at any time.
        first = job.start if whole_run or job.ending == "time_limit" else self._window_start()
        spans = [(first, self._end + skew), *((at - self._delay_s() - skew, at + skew) for at in self._epochs)]
        earliest = job.start - skew if self._log.get("cause") == "hardware" else job.start
        latest = math.inf
        if self._signature == WATCHDOG and self._epochs and self._timeout_s:  # what came after the hang is its effect
            latest = max(self._epochs) - self._timeout_s + _RETRIES_S + skew
        found = (self._index.between(job.hosts, max(start, earliest), min(end, latest)) for start, end in spans)
        incidents = {id(one): one for some in found for one in some}.values()
        # Without a log, what came after the end is as likely to be the next job's.
        return [one for one in incidents if self._role in (FAULT, SYMPTOM) or one.time <= self._end + skew / 2]

    def _is_on_time(self, incident: Incident) -> bool:
        waited = self._waited_s()
        return any(abs(at - waited - incident.time) <= self._skew_s + _RETRIES_S for at in self._epochs)

    def _could_reach_the_job(self, incident: Incident) -> bool:
        """Accounting does not say which GPUs a job had. On a shared node, its log must agree."""
        elsewhere = self._role == FAULT and self._host not in (None, incident.node)
        if elsewhere and (self._log.get("cause") == "hardware" or not self._has_to_itself(incident.node)):
            return False
        if self._has_to_itself(incident.node):
            return True
        gpus = {self._log.get("gpu"), *(one["gpu"] for one in self._log.get("stragglers", ()))} - {None}
        if incident.whole_node or self._log.get("cause") in ("hardware", "config"):
            return self._role in (FAULT, SYMPTOM) and (incident.whole_node or not gpus or incident.gpu in gpus)
        return incident.gpu in gpus

    def _has_to_itself(self, host: str) -> bool:
        node = self._records.nodes.get(host)
        return bool(node and node.gpus and self._job.gpus >= node.gpus * len(self._job.hosts))
