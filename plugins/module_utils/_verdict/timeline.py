"""What happened on a node and when, from its kernel log and its ledger, for the join with failed jobs. Pure."""

from __future__ import annotations

import re
from typing import Iterator, Mapping

from .._base.capture import Capture
from .._base.records import fresh, record
from .._base.vocabulary import drains_by_default
from .._catalogs.findings import LOST_GPU, NVSWITCH_FAULT, area_of, fault_of, kind_of
from .._catalogs.host_findings import CRASH, is_one_crash
from .._facts.kernel import sample_lines
from .._model.facts import Facts
from .._model.ledger import Ledger
from .._model.policy import Policy
from .._model.subject import Subject
from .._parsers.kernel_log import Event
from .._parsers.log_stamps import read_stamp
from .._rules.episodes import Episode, incidents_of, judge_incident
from .._rules.logged_faults import logged_faults

# Kinds of incident.
FATAL = "fatal"  # no job that uses the part outlives it, and the kernel log dates it
NOTICED = "noticed"  # a draining fault that an examination found; it began at some time before
MINOR = "minor"  # worth attention; it explains a failure only where the job's log points the same way
APPLICATION = "application"
OOM_KILL = "oom_kill"
BOOT = "boot"  # one that gpufleet did not ask for

_MOST = 2000
SURVIVABLE_XIDS = ("xid.63", "xid.64", "xid.92", "xid.154")
_WHOLE_NODE_FAULTS = (LOST_GPU, NVSWITCH_FAULT)
_SAME_S = 2
_ONE_BURST_S = 120
_ENDED_BY_ITSELF = ("clean reading", "recovery")
_KERNEL_LOGS = ("journal_history", "journal", "dmesg", "syslog")


@record
class Incident:
    """Part of the stored history: add to it with a default, and rename nothing."""

    time: float
    kind: str
    name: str  # such as "Xid 48"
    layer: str = "hardware"
    gpu: str | None = None
    index: int | None = None
    whole_node: bool = False  # it also takes the node's other GPUs down
    until: float | None = None  # when the node was recovered
    standing: bool = False  # it has not been
    evidence: list[str] = fresh(list)
    node: str = ""
    area: str = "gpu"
    finding: str | None = None  # outside the GPUs' area, where one fault's name can change from run to run
    part: str | None = None  # likewise
    survivable: bool = False  # jobs go on under it, if more slowly

    @property
    def is_fault(self) -> bool:
        return self.kind in (FATAL, NOTICED)

    @property
    def identity(self) -> str:
        return f"{self.finding} {self.part}" if self.finding else self.name

    @property
    def place(self) -> str:
        if not self.gpu:
            return self.node
        return f"{self.node} GPU {self.gpu if self.index is None else self.index}"


def timeline(facts: Facts, ledger: Ledger, policy: Policy) -> list[Incident]:
    events = facts.events
    boots = _boots(facts, events)
    logged = [one for one in (*_logged(facts, policy), *_other_logged(facts, policy)) if one.time]
    kills = (event for event in events if event.kind == "oom_kill" and event.stamp.epoch)
    found = [*logged, *_recorded(ledger, logged)]
    found += [
        Incident(event.stamp.epoch or 0, OOM_KILL, "an OOM kill", "job", evidence=[event.line]) for event in kills
    ]
    ours = ledger.own_reboot_times
    unasked = [at for at in boots if not any(0 < at - asked_at < 3600 for asked_at in ours)]
    for crash in [one for one in found if one.kind == BOOT]:  # it says more than "a boot" does
        its_own = next((at for at in unasked if is_one_crash(crash.time, at)), None)
        unasked = [at for at in unasked if at != its_own]
    found += [Incident(at, BOOT, "a boot", whole_node=True) for at in unasked]
    for incident in found:
        gpu = facts.gpu_at(incident.gpu) or ledger.gpu_at(incident.gpu)
        incident.index = gpu.index if gpu else None
        if incident.is_fault and not incident.standing and not incident.until:
            incident.until = _recovered(incident, ledger, boots)
    by_worth = sorted(found, key=lambda one: (one.is_fault, one.kind != MINOR, one.time))[-_MOST:]
    return sorted(by_worth, key=lambda one: one.time)


def read_from(facts: Facts, captures: Mapping[str, Capture]) -> float | None:
    """The kernel log's first line, since a journal is vacuumed and dmesg wraps. None if it could not be read."""
    if facts.kernel_log is None:
        return None
    texts = (captures[name].stdout for name in _KERNEL_LOGS if name in captures and captures[name].ok)
    moments = [*(event.stamp.epoch for event in facts.kernel_log.events), *(_first(text, facts) for text in texts)]
    return min(filter(None, moments), default=facts.host.now)


def _first(text: str, facts: Facts) -> float | None:
    line, host = text.partition("\n")[0], facts.host
    journal = re.search(r'"__REALTIME_TIMESTAMP" ?: ?"(\d{1,18})"', line)
    if journal:
        return int(journal.group(1)) / 1e6
    stamp = read_stamp(line[:120], host.now, host.utc_offset_s)
    return stamp.epoch or (host.booted_at + stamp.uptime_s if host.booted_at and stamp.uptime_s is not None else None)


def _boots(facts: Facts, events: list[Event]) -> list[float]:
    """Each boot's first message dates it, since the kernel's clock starts at zero."""
    began = {0: facts.host.booted_at} if facts.host.booted_at else {}
    for event in events:
        if event.stamp.epoch and event.stamp.uptime_s is not None:
            began.setdefault(event.boot, event.stamp.epoch - event.stamp.uptime_s)
    return sorted(began.values())


def _logged(facts: Facts, policy: Policy) -> Iterator[Incident]:
    for burst in incidents_of(facts, policy):
        episodes = judge_incident(burst, facts, policy)
        for episode in sorted(episodes, key=lambda episode: _kind(episode) != FATAL)[:1]:
            incident = Incident(burst.events[0].stamp.epoch or 0, _kind(episode), episode.name, episode.decision.layer)
            incident.gpu = burst.bus_id if burst.kind == "gpu" else None
            incident.evidence = sample_lines(burst.events, 3)
            incident.whole_node = fault_of(episode.id) in _WHOLE_NODE_FAULTS
            incident.standing = episode.decision.drain and not episode.ended_by
            yield incident


def _kind(episode: Episode) -> str:
    if episode.decision.drain and episode.id not in SURVIVABLE_XIDS:
        return FATAL
    return APPLICATION if episode.decision.action == "fix_job" else MINOR


def _other_logged(facts: Facts, policy: Policy) -> Iterator[Incident]:
    """The kernel's other messages. Each burst is an incident, since a link that flaps can end a job every time."""
    for fault in logged_faults(facts, policy):
        found, moments = fault.finding, [event.stamp.epoch or 0 for event in fault.events]
        for place, event in enumerate(fault.events):
            if place and moments[place] - moments[place - 1] < _ONE_BURST_S:
                continue
            kind = FATAL if fault.drain and not place else MINOR
            incident = _about(found.id, found.subject, moments[place], kind, found.headline, found.layer)
            incident.standing, incident.evidence = kind == FATAL and not fault.ended_by, [event.line]
            if kind == FATAL and fault.ended_by in _ENDED_BY_ITSELF:
                incident.until = moments[-1]
            yield incident


def _recorded(ledger: Ledger, logged: list[Incident]) -> Iterator[Incident]:
    """What the kernel log does not hold, or no longer."""
    for entry in ledger.incidents:
        from_log = kind_of(entry.finding).from_log or entry.log_span_s is not None
        kind = BOOT if entry.fault == CRASH else NOTICED
        if from_log:
            kind = FATAL if drains_by_default(entry.action) or kind_of(entry.finding).drain else MINOR
            kind = MINOR if entry.finding in SURVIVABLE_XIDS else kind
        incident = _about(entry.finding, ledger.subject_of(entry.gpu), entry.time, kind, entry.headline, entry.layer)
        incident.gpu = ledger.bus_id_of(entry.gpu)
        if from_log and any(abs(one.time - entry.time) < _SAME_S and one.finding == incident.finding for one in logged):
            continue
        incident.whole_node = incident.gpu is None or entry.fault in _WHOLE_NODE_FAULTS
        incident.standing, incident.evidence = not entry.answered_by, entry.evidence
        if incident.finding and entry.answered_by in _ENDED_BY_ITSELF:
            incident.until = entry.last_seen
        yield incident


def _about(finding_id: str, subject: Subject, time: float, kind: str, headline: str, layer: str) -> Incident:
    incident = Incident(time, kind, headline.split(" on GPU")[0], layer, subject.id if subject.kind == "gpu" else None)
    incident.area, incident.survivable = area_of(finding_id) or "gpu", kind_of(finding_id).survivable
    incident.whole_node = incident.gpu is None or fault_of(finding_id) in _WHOLE_NODE_FAULTS
    if incident.area != "gpu":
        incident.finding, incident.part = finding_id, subject.id
    return incident


def _recovered(incident: Incident, ledger: Ledger, boots: list[float]) -> float | None:
    """Its return to service, where gpufleet did that; else the first reset or boot after it."""
    later = [entry for entry in ledger.recoveries if entry.time > incident.time]
    remedies = [entry.time for entry in later if entry.step == "reset"] + [at for at in boots if at > incident.time]
    returned = next((entry.time for entry in later if entry.step in ("return", "override")), None)
    first = min(remedies, default=None)
    # A new fault between the two shows that the node had gone back to work untested.
    anew = (
        first and returned and any(first < one.time < returned and not one.outlasted_remedy for one in ledger.incidents)
    )
    return returned if returned and not anew else first
