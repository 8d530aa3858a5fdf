"""The kernel log as it is published: Xids counted by GPU, the latest incidents, and OOM kills."""

from __future__ import annotations

from typing import TYPE_CHECKING, Mapping

from .._base.vocabulary import Action, strength
from .._facts.kernel import Incident, sample_lines
from .._model.facts import Facts
from .._model.policy import Policy
from .._parsers.kernel_log import KernelLog
from .._rules.episodes import JUDGED_KINDS, incidents_of, judge_incident

if TYPE_CHECKING:
    from .._model.fact_results import LoggedIncident, XidTally

_LISTED_INCIDENTS = 50
_LISTED_PROCESSES = 8


def kernel_view(facts: Facts, policy: Policy) -> Mapping[str, object]:
    log = facts.kernel_log or KernelLog()
    incidents = incidents_of(facts, policy)
    latest = incidents[-_LISTED_INCIDENTS:]
    kills = [event for event in log.events if event.kind == "oom_kill"][-_LISTED_INCIDENTS:]
    return {
        "kernel_log_source": facts.kernel_log_source,
        "xids": _tally(incidents, "xid"),
        "sxids": _tally(incidents, "sxid"),
        "incidents": [_incident_view(incident, log, facts, policy) for incident in latest],
        "oom_kills": [{"pid": event.pid, "process": event.process, "time": event.stamp.time} for event in kills],
    }


def _tally(incidents: list[Incident], kind: str) -> list[XidTally]:
    rows: dict[tuple[int | None, str | None], XidTally] = {}
    for incident in incidents:
        events = [event for event in incident.events if event.kind == kind]
        for event in events:
            if (event.code, event.bus_id) not in rows:
                rows[event.code, event.bus_id] = {
                    "code": event.code,
                    "bus_id": event.bus_id,
                    "count": 0,
                    "incidents": 0,
                    "first_time": event.stamp.time,
                    "last_time": None,
                    "current_boot": False,
                }
            row = rows[event.code, event.bus_id]
            row["count"] += event.count
            row["last_time"], row["current_boot"] = event.stamp.time, event.boot == 0
        for key in {(event.code, event.bus_id) for event in events}:
            rows[key]["incidents"] += 1
    return list(rows.values())


def _incident_view(incident: Incident, log: KernelLog, facts: Facts, policy: Policy) -> LoggedIncident:
    events, gpu = incident.events, facts.gpu_at(incident.bus_id)
    episodes = judge_incident(incident, facts, policy)
    worst = max(episodes, key=lambda episode: strength(episode.decision.action), default=None)
    action: Action | None = None
    if incident.kind in JUDGED_KINDS:
        action = worst.decision.action if worst else "none"
    processes = dict.fromkeys((event.pid, event.process) for event in events if event.pid)
    return {
        "kind": events[0].kind,
        "bus_id": incident.bus_id,
        "uuid": log.uuids.get(incident.bus_id or "") or (gpu.uuid if gpu else None),
        "serial": log.serials.get(incident.bus_id or "") or (gpu.serial if gpu else None),
        "codes": list(dict.fromkeys(event.code for event in events if event.code is not None)),
        "action": action,
        "drain": any(episode.decision.drain and not episode.ended_by for episode in episodes),
        "label": worst.decision.meaning if worst else None,
        "count": sum(event.count for event in events),
        "time": events[0].stamp.time,
        "last_time": events[-1].stamp.time,
        "uptime_s": events[0].stamp.uptime_s,
        "boot": incident.boot,
        "boot_id": events[0].boot_id,
        "reset_since": incident.reset_since,
        "processes": [{"pid": pid, "name": name} for pid, name in list(processes)[:_LISTED_PROCESSES]],
        "lines": sample_lines(events),
    }
