"""The kernel log's events, grouped into incidents."""

from __future__ import annotations

import re
from typing import Mapping, Sequence

from .._base.capture import TIMED_OUT, Capture
from .._base.records import fresh, record
from .._model.facts import Facts
from .._model.ledger import Recovery
from .._parsers import kernel_log
from .._parsers.kernel_log import Event, KernelLog

_SOURCES = ("journal", "dmesg", "syslog")
_NOT_GROUPED = ("driver_loaded", "oom_kill", "message")
_GPU_KINDS = ("xid", "off_bus")
_RESET_DONE = re.compile(r"from 0x[14] \(.*\) to 0x0 ")
_LISTED_LINES = 8
_CLOCK_SLACK_S = 300  # dmesg -T and the journal can disagree by minutes
_COPIES_TRIED = 500


@record
class Incident:
    """A burst of events on one GPU, or of one kind elsewhere. One fault often logs dozens of lines."""

    kind: str
    bus_id: str | None
    boot: int
    events: list[Event] = fresh(list)
    reset_since: bool = False  # the log shows a later GPU reset or driver reload


def read_kernel_log(facts: Facts, captures: Mapping[str, Capture]) -> None:
    tried = [(name, captures[name]) for name in _SOURCES if name in captures]
    usable = [(name, capture) for name, capture in tried if capture.ok and kernel_log.looks_like(capture.stdout)]
    dmesg = captures.get("dmesg")
    if not usable and dmesg and dmesg.ok and not dmesg.text.strip() and tried[0][1].outcome != TIMED_OUT:
        usable = [("dmesg", dmesg)]
        facts.skip("kernel log history", "dmesg is empty, and neither the journal nor a syslog file could be read")
    if not usable:
        hint = "; run as root" if facts.host.is_root is False else ""
        facts.skip("kernel log", "; ".join(capture.problem for __, capture in tried) + hint, blocking=True)
        return
    name, capture = usable[0]
    facts.kernel_log_source = name
    facts.kernel_log = kernel_log.parse(capture.stdout, facts.host, spans_boots=name == "syslog")
    if capture.truncated:
        facts.skip("kernel log", "it holds more kinds of message than can be kept", blocking=True)
    if "\0" in capture.stdout and name != "syslog":  # there, every crash leaves some
        facts.skip("kernel log", "part of it is damaged", blocking=True)
    history = captures.get("journal_history")
    if history and history.ok:
        earlier = [event for event in kernel_log.parse(history.stdout, facts.host).events if event.boot < 0]
        facts.kernel_log.events[:0] = earlier
        facts.read_earlier_boots = True
    elif history and (name == "journal" or history.outcome == TIMED_OUT):
        # On a node that has been watched, a fault may lie between its last examination and the reboot.
        owed = facts.ledger is not None and facts.ledger.owes_earlier_boots(facts.host.boot_id)
        facts.skip("earlier boots", history.problem, blocking=owed)


def add_log(facts: Facts, log: KernelLog) -> None:
    """Add another log of the same node. What both hold counts once, though their time stamps may differ."""
    if facts.kernel_log is None:
        facts.kernel_log = log
        return

    known = facts.kernel_log
    for one, other in ((known, log), (log, known)):
        for event in one.events if other.last_boot else ():
            if (
                event.boot == 0
                and other.last_boot
                and (other.last_boot.seconds_after(event.stamp) or 0) > _CLOCK_SLACK_S
            ):
                event.boot = -1
    unmatched: dict[tuple[object, ...], list[Event]] = {}
    for event in known.events:
        unmatched.setdefault(_wording(event), []).append(event)
    for event in log.events:
        alike = unmatched.get(_wording(event), [])
        copy = next((position for position, old in enumerate(alike[:_COPIES_TRIED]) if _same_moment(old, event)), None)
        if copy is not None:
            original = alike.pop(copy)
            original.boot = min(original.boot, event.boot)
        elif event.kind != "driver_loaded":
            known.events.append(event)
    known.last_boot = log.last_boot or known.last_boot
    known.unreadable += log.unreadable
    facts.kernel_log.uuids.update(log.uuids)
    facts.kernel_log.serials.update(log.serials)


def _wording(event: Event) -> tuple[object, ...]:
    return event.kind, event.bus_id, event.code, event.pid, event.text.strip()


def _same_moment(one: Event, other: Event) -> bool:
    if one.stamp.uptime_s is not None and other.stamp.uptime_s is not None:
        return abs(one.stamp.uptime_s - other.stamp.uptime_s) < 1
    apart = one.stamp.seconds_after(other.stamp)
    return one.boot == other.boot if apart is None else abs(apart) <= _CLOCK_SLACK_S


def _follows(mark: Event, event: Event) -> bool:
    """A later line is not always a later moment: people paste excerpts together."""
    if mark.stamp.uptime_s is not None and event.stamp.uptime_s is not None:
        return mark.stamp.uptime_s >= event.stamp.uptime_s
    apart = mark.stamp.seconds_after(event.stamp)
    return mark.stamp == event.stamp if apart is None else apart >= 0


def group_incidents(log: KernelLog, gap_s: float, recoveries: Sequence[Recovery] = ()) -> list[Incident]:
    """Oldest boot first. An incident ends after `gap_s` quiet seconds, or with a reset."""
    incidents: list[Incident] = []
    latest: dict[tuple[object, ...], Incident] = {}
    not_reset: dict[tuple[int, str | None], list[Incident]] = {}
    for event in sorted(log.events, key=lambda event: event.boot):
        if event.kind not in _NOT_GROUPED:
            kind = "gpu" if event.kind in _GPU_KINDS else event.kind
            # One fault makes several switches speak, so their errors share an incident.
            later_resets = sum(_ends(recovery, event) for recovery in recoveries)
            key = (event.boot, kind, None if kind == "sxid" else event.bus_id, later_resets)
            incident = latest.get(key)
            if (
                incident is None
                or (incident.reset_since and not later_resets)
                or _quiet_between(incident.events[-1], event) > gap_s
            ):
                incident = latest[key] = Incident(kind, event.bus_id, event.boot, reset_since=bool(later_resets))
                incidents.append(incident)
                not_reset.setdefault((event.boot, event.bus_id), []).append(incident)
            incident.events.append(event)
        reloaded = event.kind == "driver_loaded"
        if reloaded or (event.kind == "xid" and event.code == 154 and _RESET_DONE.search(event.text)):
            for (boot, bus_id), waiting in not_reset.items():
                if boot == event.boot and (reloaded or bus_id == event.bus_id):
                    for incident in waiting:
                        incident.reset_since |= _follows(event, incident.events[-1])
                    waiting[:] = [incident for incident in waiting if not incident.reset_since]
    return incidents


def came_after(recovery: Recovery, event: Event) -> bool:
    """By its place in the kernel log, which only a reset or a passed diagnostic has."""
    if not recovery.log_position or recovery.boot_id != event.boot_id:
        return False
    uptime, epoch = recovery.log_position
    if event.stamp.uptime_s and uptime:
        return bool(event.stamp.uptime_s <= uptime)
    return (event.stamp.epoch or 0) <= (epoch or 0)


def _ends(recovery: Recovery, event: Event) -> bool:
    return came_after(recovery, event) and (not recovery.gpus or event.bus_id in recovery.gpus)


def _quiet_between(before: Event, after: Event) -> float:
    if after.count > 1:
        return 0  # it stands for the lines in between
    # Uptime first: the wall clock can step by hours within one boot.
    for first, second in ((before.stamp.uptime_s, after.stamp.uptime_s), (before.stamp.seconds, after.stamp.seconds)):
        if first is not None and second is not None:
            return abs(second - first)
    return 0


def sample_lines(events: list[Event], limit: int = _LISTED_LINES) -> list[str]:
    """The first line of each code, so that a storm of one cannot crowd out another; then more, up to the limit."""
    firsts = {(event.kind, event.code): position for position, event in reversed(list(enumerate(events)))}
    chosen = list(dict.fromkeys([*sorted(firsts.values()), *range(min(len(events), limit))]))[:limit]
    return list(dict.fromkeys(events[position].line for position in sorted(chosen)))
