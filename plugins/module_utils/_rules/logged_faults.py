"""Judge the kernel messages that have a row: which part has which fault, since when, and whether it is over."""

from __future__ import annotations

from collections import defaultdict
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

from .._base.records import replaced
from .._base.vocabulary import Action
from .._catalogs.findings import kind_of, proof_for
from .._catalogs.kernel_messages.host import is_about_hardware
from .._facts.kernel import came_after
from .._facts.sightings import Sighting, sightings
from .._model.facts import Facts
from .._model.finding import Finding, Results, finding
from .._model.ledger import DAY_S, Recovery
from .._model.policy import Policy
from .._parsers.kernel_log import Event
from .._parsers.text import bus_id
from .driver_messages import drop_driver_echoes
from .network_messages import refine_network
from .storage_messages import refine_storage
from .xids import gpu_or_stand_in, is_recent


def _join_hardware_errors(seen: list[Sighting], facts: Facts, policy: Policy) -> list[Sighting]:
    if not any(is_about_hardware(one.row) for one in seen):
        return seen
    from .hardware_errors import join_hardware_errors  # a healthy node's gate does not pay for it

    return join_hardware_errors(seen, facts, policy)


# What rows cannot say: a part's proper name, a part that does not matter, or a record of several lines. Each function
# is given all sightings, and passes on those that it has no business with.
_REFINERS: tuple[Callable[[list[Sighting], Facts, Policy], Iterable[Sighting]], ...] = (
    _join_hardware_errors,
    drop_driver_echoes,
    refine_network,
    refine_storage,
)

_FIRST_QUOTED, _LAST_QUOTED = 4, 2


class LoggedFault(NamedTuple):
    """What one part logged of one fault within one boot, up to whatever ended it."""

    finding: Finding  # as the catalog has it
    action: Action  # with the site's override
    drain: bool
    events: list[Event]
    ended_by: str | None  # "reboot", "reset", "repair", "test" or "recovery"; None while it stands

    @property
    def needs_repair(self) -> bool:
        return self.drain and proof_for(self.finding.id, self.action) == "repair"


def check_logged_faults(facts: Facts, policy: Policy) -> Results:
    faults = logged_faults(facts, policy)
    standing = [one for one in faults if not one.ended_by and (one.drain or is_recent(one.events[-1], facts, policy))]
    yield from (fault.finding for fault in standing)
    if not facts.live:  # a live node's past is in its ledger
        earlier = {fault.finding.key: fault for fault in faults if fault.ended_by == "reboot" and fault.needs_repair}
        for fault in standing:
            earlier.pop(fault.finding.key, None)
        yield from (_as_earlier(fault.finding) for fault in earlier.values())


def _as_earlier(found: Finding) -> Finding:
    summary = f"{found.headline}, before the last reboot: only a repair cures it, and the log cannot show one."
    return replaced(found, action="monitor", drain=False, summary=summary)


def logged_faults(facts: Facts, policy: Policy) -> list[LoggedFault]:
    """Of every boot that was read, the oldest first."""
    seen = sightings(facts)
    if not seen:
        return []
    for refine in _REFINERS:
        seen = list(refine(seen, facts, policy))
    grace_s = policy.thresholds.startup_grace_s
    seen = [one for one in seen if not (one.row.after_start_up and (one.event.stamp.uptime_s or grace_s) < grace_s)]
    faults = []
    for finding_id, run, ended_by in _runs(seen, facts, policy):
        often = run[-1].row.often
        if often and often.finding == finding_id:
            run = _last_day(run, facts, ended_by)
            if not 0 < getattr(policy.thresholds, often.threshold) <= sum(one.count for one in run):
                continue
        found = _finding(finding_id, run, facts)
        action, drain = policy.overrides.get(finding_id, (found.action, found.drain))
        is_dropped = action == "none" and finding_id in policy.overrides
        if not is_dropped and not policy.switches_off(finding_id):
            faults.append(LoggedFault(found, action, drain, [one.event for one in run], ended_by))
    return sorted(faults, key=lambda fault: (fault.events[0].boot, not fault.ended_by))


def _runs(seen: list[Sighting], facts: Facts, policy: Policy) -> Iterator[tuple[str, list[Sighting], str | None]]:
    """The sightings of each finding, part and boot, divided wherever something ended the fault."""
    runs: dict[tuple[str, str | None, int], list[Sighting]] = {}
    for one in seen:
        for finding_id in one.row.ends:
            if (finding_id, one.part, one.event.boot) in runs:
                yield finding_id, runs.pop((finding_id, one.part, one.event.boot)), "recovery"
        for finding_id in filter(None, (one.row.finding, one.row.often and one.row.often.finding)):
            runs.setdefault((finding_id, one.part, one.event.boot), []).append(one)
    recoveries = facts.ledger.recoveries if facts.ledger else []
    loads = [event for event in facts.events if event.kind == "driver_loaded"]
    for (finding_id, __, boot), run in runs.items():
        action = policy.overrides.get(finding_id, kind_of(finding_id)).action
        by_ending: dict[tuple[int, str] | None, list[Sighting]] = {}
        for one in run:
            by_ending.setdefault(_ending(one, action, recoveries, loads), []).append(one)
        for ending, ended in by_ending.items():
            yield finding_id, ended, ending[1] if ending else "reboot" if boot else None


def _ending(
    one: Sighting, action: Action, recoveries: Sequence[Recovery], loads: list[Event]
) -> tuple[int, str] | None:
    """The first thing short of a reboot that ended it: a number to tell it from others, and its name."""
    stamp, cured_by_reset = one.event.stamp, action == "reset_gpu"
    if action == "reboot":
        return None
    for number, entry in enumerate(recoveries):
        if entry.step == "repair" and not cured_by_reset and stamp.epoch and stamp.epoch <= entry.time:
            return number, "repair"
        if came_after(entry, one.event):
            is_its_gpu = not entry.gpus or not one.part or bus_id(one.part) in entry.gpus
            if entry.step != "reset":
                return number, "test"
            if cured_by_reset and is_its_gpu:
                return number, "reset"
    for number, load in enumerate(loads if cured_by_reset else (), len(recoveries)):
        if load.boot == one.event.boot and load.moment > one.event.moment:
            return number, "reset"
    return None


def _last_day(run: list[Sighting], facts: Facts, ended_by: str | None) -> list[Sighting]:
    """The day up to now, or where that means nothing, up to the last line."""
    last, now = run[-1].event, facts.host.now
    quiet_s = max(0, now - last.stamp.epoch) if now and last.stamp.epoch and not ended_by else 0
    start = last.moment + quiet_s - DAY_S
    day = []
    for before, one in zip([run[0], *run], run):
        if one.event.moment >= start:
            # A condensed line stands for all since the line before it, of which some may be older.
            if one.event.count > 1 and before.event.moment < start:
                share = (one.event.moment - start) / (one.event.moment - before.event.moment)
                one = replaced(one, count=max(1, round(one.count * share)))
            day.append(one)
    return day


def _finding(finding_id: str, run: list[Sighting], facts: Facts) -> Finding:
    first, count, kind = run[0], sum(one.count for one in run), kind_of(finding_id)
    values = defaultdict(str, first.values, part=first.part or "", count=str(count))
    values["on_part"] = f" on {first.part}" if first.part else ""
    headline, detail = first.row.headline, first.row.detail or kind.meaning[0].lower() + kind.meaning[1:]
    if first.row.often and first.row.often.finding == finding_id:
        headline, detail = first.row.often.headline, f"the kernel logged {count} within a day"
    else:
        detail = detail.format_map(values).rstrip(".")
        lines = sum(one.event.count for one in run)
        detail += f" ({lines} messages)" if lines > 1 else ""
    module = next((one.event.trace[0].module for one in run if one.event.trace), None)
    headline = headline.format_map(values) + (f" in {module}" if module else "")
    quoted = [*run[:_FIRST_QUOTED], *run[-_LAST_QUOTED:]]
    about = gpu_or_stand_in(facts, bus_id(first.part or "")) if kind.part == "gpu" else []
    part = None if kind.part in ("gpu", "node") else first.part
    found = finding(finding_id, headline, detail, (line for one in quoted for line in one.lines), about, part=part)
    found.logged = True
    return found


def join_with_logged(findings: list[Finding]) -> list[Finding]:
    """A fault that both the log and a reading show is one finding, with the evidence of both."""
    logged = {one.key: one for one in findings if one.logged}
    joined = []
    for one in findings:
        twin = logged.get(one.key)
        if twin is None or one is twin or (one.drain and not twin.drain):
            joined.append(one)
        else:
            twin.evidence = list(dict.fromkeys(twin.evidence + one.evidence))
    return joined
