"""Enter the kernel log's faults other than Xids into the ledger, each dated by its first line. Pure."""

from __future__ import annotations

from .._catalogs.findings import fault_of, kind_of
from .._model.facts import Facts
from .._model.finding import Finding
from .._model.ledger import IncidentRecord, Ledger
from .._model.policy import Policy
from .._rules.logged_faults import LoggedFault, logged_faults
from .hardware import moment
from .holds import EVIDENCE_KEPT, hold_for, open_hold

_MOST = 50  # a storm must leave the ledger room for other incidents


def enter_logged(ledger: Ledger, facts: Facts, standing: list[Finding], policy: Policy, opened_by: str) -> None:
    """`standing` are the draining findings that are no side effects."""
    causes = {finding.key for finding in standing}
    faults = [
        fault
        for fault in logged_faults(facts, policy)
        if (fault.drain or kind_of(fault.finding.id).repeats) and (fault.ended_by or fault.finding.key in causes)
    ]
    for fault in faults[-_MOST:]:
        new = _incident(fault, ledger, facts)
        known = next((old for old in ledger.incidents if _is_same(old, new)), None)
        if known:
            known.log_span_s = new.log_span_s
            known.answered_by = known.answered_by or new.answered_by
            continue
        ledger.add_incident(new)
        if facts.live and _still_needs_repair(fault, new, ledger):
            open_hold(ledger, hold_for(fault.finding, ledger, opened_by, moment(facts)))


def _incident(fault: LoggedFault, ledger: Ledger, facts: Facts) -> IncidentRecord:
    found, first, last = fault.finding, fault.events[0], fault.events[-1]
    began, ended = (event.stamp.epoch or event.stamp.seconds or moment(facts) for event in (first, last))
    about = (ledger.key_of(found.subject), fault_of(found.id), found.id, found.layer, fault.action, found.headline)
    incident = IncidentRecord(*about, began, ended, first.boot_id or (None if facts.live else str(first.boot)))
    incident.log_span_s = [first.moment, last.moment]
    incident.evidence, incident.answered_by = found.evidence[:EVIDENCE_KEPT], fault.ended_by
    incident.repaired, incident.retired = fault.ended_by == "repair", fault.ended_by in ("repair", "test")
    return incident


def _is_same(old: IncidentRecord, new: IncidentRecord) -> bool:
    if (old.gpu, old.fault) != (new.gpu, new.fault):
        return False
    if not (old.answered_by or new.answered_by):
        return True
    if new.boot_id is None:  # a syslog file names no earlier boot
        return old.time - 1 <= new.last_seen and new.time <= old.last_seen + 1
    if old.boot_id != new.boot_id:
        return False
    if old.log_span_s is None or new.log_span_s is None:  # it was entered from a reading
        return bool(new.answered_by)
    overlaps = new.log_span_s[0] <= old.log_span_s[1] and new.log_span_s[1] >= old.log_span_s[0]
    return overlaps or old.answered_by == new.answered_by == "reboot"


def _still_needs_repair(fault: LoggedFault, incident: IncidentRecord, ledger: Ledger) -> bool:
    """A part that failed between two runs, as when it took the machine down. Before the first, it may be mended."""
    was_watched = ledger.watched_since is not None and incident.time >= ledger.watched_since
    was_returned = any(entry.step == "return" and entry.time > incident.last_seen for entry in ledger.recoveries)
    return fault.needs_repair and fault.ended_by == "reboot" and was_watched and not was_returned
