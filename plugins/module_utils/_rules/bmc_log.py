"""New entries in the BMC's event log."""

from __future__ import annotations

import calendar
import re
from typing import Sequence

from .._facts.bmc import bmc_of, first_seen
from .._model.facts import Facts
from .._model.finding import Finding, Results, finding
from .._model.ledger import DAY_S
from .._model.policy import Policy
from .._parsers.ipmi_events import Entry
from .bmc_sensors import is_abnormal

# The sensor's type and the event, in ipmitool's words. The type matters: a chip set has a "Thermal Trip" too.
_FATAL = {
    "bmc.memory_error": ("Memory", r"Uncorrectable ECC|Memory Device Disabled"),
    "bmc.cpu_error": ("Processor", r"IERR|Thermal Trip|Uncorrectable (?:machine check|CPU-complex)"),
}
_NOTABLE = (
    r"[Uu]ncorrectable|Fatal|PCI [SP]ERR|IERR|Thermal Trip|Failure detected|Predictive [Ff]ailure(?! Deasserted)"
    r"|AC lost|(?:Lower (?:Critical|Non-recoverable) going low|Upper (?:Critical|Non-recoverable) going high)"
    r"|Redundancy Lost|Transition to (?:Critical|Non-recoverable)|Drive Fault|Throttled|Critical Overtemperature"
    r"|logging limit reached|memory error logging disabled|BIOS corruption|system hardware failure|MCA_Error"
    r"|Run-time critical stop|Linux kernel panic|FRB\d"
    r"|No (?:usable )?system memory|Unrecoverable|CPU (?:voltage|speed) mismatch|Memory Scrub Failed"
)
_NEARLY_FULL_PERCENT = 95


def check_event_log(facts: Facts, policy: Policy) -> Results:
    bmc = bmc_of(facts)
    fresh, doubtful = _sort_live(facts, policy) if facts.live else _sort_saved(bmc.entries or [], policy)
    by_part: dict[tuple[str, str], list[Entry]] = {}
    others = list(doubtful)
    for entry in fresh:
        finding_id = _fatal_kind(entry)
        if finding_id:
            by_part.setdefault((finding_id, _part(entry)), []).append(entry)
        else:
            others.append(entry)
    for (finding_id, part), entries in by_part.items():
        headline = f"{'Memory' if finding_id == 'bmc.memory_error' else 'Processor'} error on {part}"
        evidence = [entry.line for entry in entries]
        yield finding(finding_id, headline, f"the BMC has logged '{entries[-1].event}'", evidence, part=part)
    # What a sensor still shows has a finding already.
    showing = tuple(f" {sensor.name}" for sensor in bmc.sensors if is_abnormal(sensor))
    others = [entry for entry in others if _fatal_kind(entry) or not entry.sensor.endswith(showing)]
    if others:
        yield _logged(others)
    if bmc.info and (bmc.info.overflow or (bmc.info.used_percent or 0) >= _NEARLY_FULL_PERCENT):
        evidence = [f"Percent Used: {bmc.info.used_percent}%", f"Overflow: {str(bmc.info.overflow).lower()}"]
        yield finding("bmc.log_full", "Full BMC event log", "new faults may go unrecorded", evidence)


def is_notable(entry: Entry) -> bool:
    return entry.asserted and bool(_fatal_kind(entry) or re.search(_NOTABLE, f"{entry.sensor} {entry.event}"))


def _fatal_kind(entry: Entry) -> str | None:
    kinds = (
        name
        for name, (sensor, event) in _FATAL.items()
        if entry.sensor.startswith(sensor) and re.search(event, entry.event)
    )
    return next(kinds, None)


def _sort_live(facts: Facts, policy: Policy) -> tuple[list[Entry], list[Entry]]:
    """Return (the entries that came while the node was watched, those that were there before and may still matter)."""
    ledger, now = facts.ledger, facts.host.now or 0
    watched_since = ledger.bmc_watched_since if ledger else None
    repaired_at = ledger.repaired_at if ledger else 0
    fresh, doubtful = [], []
    for entry, seen_at in first_seen(facts):
        if not is_notable(entry) or seen_at <= repaired_at or now - seen_at > policy.thresholds.bmc_event_days * DAY_S:
            continue
        if watched_since is not None and seen_at > watched_since:
            fresh.append(entry)
        elif _may_matter(entry, now, policy):
            doubtful.append(entry)
    return fresh, doubtful


def _sort_saved(entries: Sequence[Entry], policy: Policy) -> tuple[list[Entry], list[Entry]]:
    """A saved log may go back years, to parts that were replaced long ago. Its last day stands for the present."""
    end = max(filter(None, map(_day, entries)), default=0)
    fresh, doubtful = [], []
    for entry in filter(is_notable, entries):
        if end - (_day(entry) or 0) <= policy.thresholds.bmc_event_days * DAY_S:
            fresh.append(entry)
        elif _may_matter(entry, end, policy):
            doubtful.append(entry)
    return fresh, doubtful


def _may_matter(entry: Entry, now: float, policy: Policy) -> bool:
    day, is_fatal = _day(entry), _fatal_kind(entry) is not None
    days = policy.thresholds.repeat_days if is_fatal else policy.thresholds.bmc_event_days
    return is_fatal if day is None else now - day <= (days + 1) * DAY_S


def _day(entry: Entry) -> int | None:
    return calendar.timegm((*map(int, entry.date.split("-")), 0, 0, 0)) if entry.date else None


def _part(entry: Entry) -> str:
    """Vendors put the DIMM's name into brackets after the event, into a last column, or into the sensor's name."""
    bracketed = re.search(r"\((.{1,80})\)", entry.event)
    named = bracketed[1].strip() if bracketed and re.search(r"DIMM|CPU", bracketed[1]) else entry.detail
    name = named or entry.sensor.partition(" ")[2]
    return name if name and not name.startswith("#") else entry.sensor


def _logged(entries: Sequence[Entry]) -> Finding:
    last_first = sorted(entries, key=lambda entry: bool(_fatal_kind(entry)))[::-1]  # and the fatal before the rest
    events = list(dict.fromkeys(f"{entry.sensor}: {entry.event}".rstrip(": ") for entry in last_first))
    detail = "; ".join(events[:3]) + (f"; and {len(events) - 3} more" if len(events) > 3 else "")
    return finding("bmc.event", "Faults in the BMC's event log", detail, [entry.line for entry in last_first])
