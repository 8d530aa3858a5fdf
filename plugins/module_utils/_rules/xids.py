"""Findings from Xids and SXids."""

from __future__ import annotations

from .._base.vocabulary import strength
from .._catalogs.xids import APPLICATION_XIDS
from .._facts.kernel import sample_lines
from .._model.facts import Facts, Unchecked
from .._model.finding import Finding, Results, finding
from .._model.ledger import DAY_S
from .._model.policy import Policy
from .._parsers.gpu import Gpu
from .._parsers.kernel_log import Event
from .episodes import Episode, judge_incidents
from .xid_decoding import as_decided, decide_sxid, overridden


def check_xids(facts: Facts, policy: Policy) -> Results:
    if facts.kernel_log and facts.kernel_log.unreadable:
        line = facts.kernel_log.unreadable[0]
        yield Unchecked("kernel log", f"an Xid line is cut short or garbled: {line}", blocking=not facts.live)
    episodes = judge_incidents(facts, policy)
    standing = [e for e in episodes if not e.ended_by]
    standing = [e for e in standing if e.decision.drain or is_recent(e.incident.events[-1], facts, policy)]
    groups: dict[tuple[str, str | None], list[Episode]] = {}
    for episode in standing:
        address = episode.incident.bus_id if episode.incident.kind == "gpu" else None
        groups.setdefault((episode.id, address), []).append(episode)
    for group in groups.values():
        yield _episode_finding(group, facts)
    yield from _many_programs([e for e in standing if e.decision.layer == "application"], facts, policy)
    if not facts.live:  # a live node's past is in its ledger
        yield from _history([e for e in episodes if e.ended_by and e.decision.drain and e.id != "xid.154"], facts)
    yield from _switch_errors_in_fabric_log(facts, policy)


def gpu_or_stand_in(facts: Facts, bus_id: str | None) -> list[Gpu]:
    """The GPU at an address, also when nvidia-smi was not asked or no longer lists it."""
    return [facts.gpu_at(bus_id) or Gpu(bus_id=bus_id)] if bus_id else []


def is_recent(event: Event, facts: Facts, policy: Policy) -> bool:
    when, host = event.stamp.epoch, facts.host
    # A time before the boot that logged it is from a clock that was wrong.
    if when is None or host.now is None or host.booted_at is None or when < host.booted_at:
        return True
    return host.now - when <= policy.thresholds.minor_xid_days * DAY_S


def _episode_finding(group: list[Episode], facts: Facts) -> Finding:
    worst = max(reversed(group), key=lambda episode: strength(episode.decision.action))
    decision, lead = worst.decision, worst.lead
    events = [event for episode in group for event in episode.incident.events]
    detail = decision.meaning
    if decision.layer == "application":
        detail += _name_processes(events)
    others = sorted({event.code for event in events if event.code and event.code != lead.code})
    if others and lead.code != 154:
        detail += ", with " + ("SXid " if lead.kind == "sxid" else "Xid ") + ", ".join(map(str, others[:8]))
    if len(group) > 1:
        detail += f", in {len(group)} incidents"
    if lead.kind == "sxid":
        headline, about = f"SXid {lead.code} on NVSwitch {lead.bus_id}", []
    else:
        headline = "Fallen off the bus" if lead.kind == "off_bus" else f"Xid {lead.code}"
        about = gpu_or_stand_in(facts, lead.bus_id)
    evidence = sample_lines(events)
    evidence = evidence if lead.line in evidence else [lead.line, *evidence]
    switch = lead.bus_id if lead.kind == "sxid" else None
    return finding(worst.id, headline, detail, evidence, about, as_decided(worst.id, decision), part=switch)


def _name_processes(events: list[Event]) -> str:
    names = {event.process or "": event.pid for event in events if event.pid}
    named = [f"{name} (pid {pid})" if name else f"pid {pid}" for name, pid in list(names.items())[-3:]]
    return " in " + ", ".join(named) if named else ""


def _many_programs(episodes: list[Episode], facts: Facts, policy: Policy) -> Results:
    """Different programs failing on one GPU, and on no other, point away from the programs."""

    def moment(event: Event) -> float:
        return event.stamp.seconds or event.stamp.uptime_s or 0

    events = [event for episode in episodes for event in episode.incident.events if event.code in APPLICATION_XIDS]
    for address in dict.fromkeys(event.bus_id for event in events):
        last = max(moment(event) for event in events if event.bus_id == address)
        day = [event for event in events if abs(last - moment(event)) <= DAY_S]
        programs = {event.process: event.line for event in day if event.process}
        if 0 < policy.thresholds.app_xid_programs <= len(programs) and all(event.bus_id == address for event in day):
            detail = (
                f"{len(programs)} different programs failed on it in a day and on no other; run a level 3 diagnostic"
            )
            yield finding(
                "xid.many_programs",
                "Repeated application Xids",
                detail,
                programs.values(),
                gpu_or_stand_in(facts, address),
            )


def _history(episodes: list[Episode], facts: Facts) -> Results:
    for address in dict.fromkeys(episode.incident.bus_id for episode in episodes):
        own = [episode for episode in episodes if episode.incident.bus_id == address]
        last, about = own[-1], gpu_or_stand_in(facts, address) if own[-1].incident.kind == "gpu" else []
        detail = f"{last.decision.label}, before the last {last.ended_by}"
        if len(own) > 1:
            detail += f" ({len(own)} incidents)"
        yield finding("xid.history", f"Earlier {last.name}", detail, [episode.lead.line for episode in own[-8:]], about)


def _switch_errors_in_fabric_log(facts: Facts, policy: Policy) -> Results:
    """Fabric Manager's copy of the SXids. The kernel log knows of boots and resets, so it speaks where it can."""
    logged = {event.code for event in facts.kernel_log.events if event.kind == "sxid"} if facts.kernel_log else set()
    errors = facts.fabric_log.switch_errors if facts.fabric_log else []
    for error in errors:
        if error.since_last_start and error.code not in logged:
            logged.add(error.code)
            name = f"sxid.{error.code}"
            decision = overridden(name, decide_sxid(error.code, "Fatal" if error.fatal else "Non-fatal"), policy)
            lines = [other.line for other in errors if other.code == error.code and other.since_last_start]
            if decision.action != "none":
                kind = as_decided(name, decision)._replace(confirm="grep NVSwitch /var/log/fabricmanager.log")
                headline = f"SXid {error.code} on NVSwitch {error.bus_id}"
                yield finding(name, headline, decision.label, lines, kind=kind, part=error.bus_id)
