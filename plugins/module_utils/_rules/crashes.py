"""Panics, and boots that no shutdown came before. An orderly reboot was asked for by someone, and is no crash."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from .._catalogs.host_findings import CRASH, CRASHES, is_one_crash
from .._model.facts import Facts
from .._model.finding import Finding, Results, finding
from .._model.ledger import DAY_S, IncidentRecord, Ledger
from .._model.policy import Policy
from .._parsers.crashes import Crashes, Panic
from .._parsers.log_stamps import iso_time

_SLACK_S = 600
_NO_DATE_BEFORE = 10**9  # some firmware stores none


class Crash(NamedTuple):
    time: float
    finding: Finding


def check_crashes(facts: Facts, policy: Policy) -> Results:
    """The latest of each kind is shown, until it is old or the node has been tested."""
    recoveries = facts.ledger.recoveries if facts.ledger else []
    since = max(
        [
            (facts.host.now or 0) - policy.thresholds.minor_xid_days * DAY_S,
            *(entry.time for entry in recoveries if entry.step in ("return", "repair")),
        ]
    )
    recent = [crash.finding for crash in crashes(facts, facts.ledger or Ledger()) if crash.time > since]
    yield from {found.id: found for found in recent}.values()


def crashes(facts: Facts, ledger: Ledger) -> list[Crash]:
    """The oldest first."""
    found = []
    for read in facts.readings.get(CRASHES, ()):
        panics = [_panic(panic, facts, ledger) for panic in read.panics if "sysrq triggered" not in panic.reason]
        found += panics
        for boot in _unasked_boots(read, ledger):
            if not any(is_one_crash(panic.time, boot.time) for panic in panics):
                found.append(boot)
    return sorted(found, key=lambda crash: crash.time)


def _panic(panic: Panic, facts: Facts, ledger: Ledger) -> Crash:
    # A dump stays across boots, and systemd dates it anew when it moves it. Its line holds the kernel's own clock.
    known = next((one.time for one in ledger.incidents if one.evidence[:1] == panic.lines[:1]), None)
    time = known or (panic.saved_at if panic.saved_at > _NO_DATE_BEFORE else facts.host.booted_at or 0)
    headline = f"Kernel panic in {panic.module}" if panic.module else "Kernel panic"
    detail = f"{panic.reason.rstrip('.')}, at about {iso_time(time)}"
    return Crash(time, finding("kernel.panic", headline, detail, [*panic.lines, f"saved in {panic.path}"]))


def _unasked_boots(read: Crashes, ledger: Ledger) -> Iterator[Crash]:
    ours = ledger.own_reboot_times
    for boot in read.boots:
        before = boot.follows_boot
        if before is None:
            continue
        # An image that was taken from a running machine begins with a boot that never ended.
        was_watched = ledger.watched_since is not None and before >= ledger.watched_since - _SLACK_S
        was_asked = any(before < time <= boot.time for time in ours)
        # A node that is known to be sick is often switched off and on, and that incident counts already.
        was_sick = any(_needed_a_reboot(one, before - _SLACK_S, boot.time) for one in ledger.incidents)
        if (was_watched or (read.records_shutdowns and boot is not read.boots[1])) and not (was_asked or was_sick):
            evidence = [f"wtmp has boots at {iso_time(before)} and {iso_time(boot.time)}, and no shutdown between"]
            detail = f"the node started again at {iso_time(boot.time)} without having been shut down"
            yield Crash(boot.time, finding("host.unasked_reboot", "Unasked reboot", detail, evidence))


def _needed_a_reboot(incident: IncidentRecord, start: float, end: float) -> bool:
    is_of_that_boot = start <= max(incident.time, incident.last_seen) and incident.time <= end
    return incident.fault != CRASH and is_of_that_boot and incident.answered_by in (None, "reboot")
