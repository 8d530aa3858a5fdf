"""Open and close holds. Only its proof closes one, never the mere absence of evidence. Pure."""

from __future__ import annotations

from typing import Iterable, Sequence

from .._base.vocabulary import strength
from .._catalogs.findings import KINDS, LOST_GPU, OPERATOR, RECOVERY_REQUEST, fault_of, kind_of, proof_for
from .._catalogs.kernel_messages.table import LOGGED_FINDINGS
from .._model.facts import Facts, Unchecked
from .._model.finding import Finding
from .._model.ledger import WHOLE_NODE, Hold, Ledger, Recovery
from .._model.policy import Expected, Policy
from .._rules.mounts import was_judged
from .._sources.table import SOURCES

EVIDENCE_KEPT = 3
_MOST_OF_FORMER_PARTS = 100
_RISING_PROOFS = ("reading", "remedy", "load", "diagnostic", "repair")


def hold_for(finding: Finding, ledger: Ledger, opened_by: str, now: float) -> Hold:
    about = (ledger.key_of(finding.subject), fault_of(finding.id), finding.id, finding.layer, finding.action)
    proof = proof_for(finding.id, finding.action)
    if finding.proof and proof != "repair":
        proof = finding.proof
    return Hold(*about, finding.headline, proof, opened_by, now, now, ledger.boot_id, finding.evidence[:EVIDENCE_KEPT])


def operators_hold(reason: str, now: float) -> Hold:
    kind = KINDS[OPERATOR]
    return Hold(WHOLE_NODE, OPERATOR, OPERATOR, kind.layer, kind.action, reason, kind.proof, "operator", now, now)


def open_hold(ledger: Ledger, new: Hold) -> None:
    """A fault that is seen again has outlasted whatever was done about it. Its hold can rise, and never falls."""
    old = next((hold for hold in ledger.holds if hold.key == new.key), None)
    if old is None:
        ledger.holds.append(new)
        return
    is_worse = strength(new.action) > strength(old.action)
    if is_worse or new.proof not in _RISING_PROOFS:  # a test's or an operator's latest word counts
        old.finding, old.layer, old.action = new.finding, new.layer, new.action
        old.headline, old.evidence, old.test = new.headline, new.evidence, new.test
    if {old.proof, new.proof}.issubset(_RISING_PROOFS):
        old.proof = max(old.proof, new.proof, key=_RISING_PROOFS.index)
    old.was_declared = old.was_declared or new.was_declared
    old.last_seen, old.boot_id, old.remedied_by, old.repaired = new.last_seen, new.boot_id, new.remedied_by, False


def close_holds(ledger: Ledger, holds: Iterable[Hold], answered_by: str) -> None:
    """The caller has the proof."""
    keys = {hold.key for hold in holds}
    ledger.holds = [hold for hold in ledger.holds if hold.key not in keys]
    for incident in ledger.incidents:
        if (incident.gpu, incident.fault) in keys and not incident.answered_by:
            incident.answered_by = answered_by
            incident.retired = answered_by not in ("reset", "reboot")  # those count as untested until a diagnostic


def record_repair(ledger: Ledger, what: str, now: float) -> bool:
    """It clears the repeat count, and closes nothing by itself. Return whether it is news."""
    for incident in ledger.incidents:
        incident.repaired = incident.repaired or ledger.is_installed(incident.gpu)
    for hold in ledger.open_holds:
        hold.repaired = hold.proof == "repair"
    is_news = not any((last.step, last.detail) == ("repair", what) for last in ledger.recoveries[-1:])
    if is_news:
        ledger.recoveries.append(Recovery(now, "repair", what))
    return is_news


def record_return(ledger: Ledger, proved: Iterable[Hold], passed: Recovery) -> list[Hold]:
    """Close the holds that the tests were run for, unless their fault has been seen since. Return those closed."""
    as_tested = {(hold.key, hold.last_seen) for hold in proved}
    closed = [hold for hold in ledger.holds if (hold.key, hold.last_seen) in as_tested]
    ledger.holds = [hold for hold in ledger.holds if hold not in closed]
    still_held = {hold.key for hold in ledger.holds}
    for incident in ledger.incidents:
        if ledger.is_installed(incident.gpu) and (incident.gpu, incident.fault) not in still_held:
            if not incident.answered_by:
                incident.answered_by, incident.answered_by_us = "test", True
            incident.retired = True
    ledger.recoveries.append(passed)
    return closed


def note_reset(ledger: Ledger, bus_ids: Sequence[str]) -> None:
    """With no bus ids, the whole board was reset."""
    for hold in ledger.open_holds:
        if hold.action == "reset_gpu" and (not bus_ids or ledger.bus_id_of(hold.part) in bus_ids):
            hold.remedied_by = hold.remedied_by or "reset"


def note_remedies(ledger: Ledger, facts: Facts) -> None:
    """Enter a reboot, whoever did it, and a reset that the kernel log or the GPU shows."""
    latest = {(incident.gpu, incident.fault): incident for incident in ledger.incidents}
    for hold in ledger.holds:
        hold.boot_id = hold.boot_id or facts.host.boot_id
        if facts.host.boot_id and hold.boot_id != facts.host.boot_id:
            hold.remedied_by = "reboot"
        elif hold.action == "reset_gpu" and not hold.remedied_by:
            gpu = facts.gpu_at(ledger.bus_id_of(hold.part))
            withdrawn = hold.fault == RECOVERY_REQUEST and gpu and gpu.recovery_action == "None"
            if withdrawn or (hold.key in latest and latest[hold.key].answered_by == "reset"):
                hold.remedied_by = "reset"


def close_by_reading(
    ledger: Ledger, facts: Facts, findings: Sequence[Finding], unchecked: Sequence[Unchecked], policy: Policy
) -> None:
    """Close what a look alone can prove. `findings` include side effects."""
    if any(entry.blocking for entry in unchecked) or any(kind_of(finding.id).starting for finding in findings):
        return
    # Another run may have seen the fault while this one looked.
    seen_before = {hold.key: hold.last_seen for hold in facts.ledger.holds} if facts.ledger else {}
    for hold in ledger.open_holds:
        is_remedied = hold.proof == "remedy" and hold.remedied_by and not hold.awaits_remedy
        if not (hold.proof == "reading" or is_remedied) or seen_before.get(hold.key) != hold.last_seen:
            continue
        # A momentary reading that only one look had is no fault, and no clean reading either.
        shown = (one for one in findings if one.drain or one.id not in policy.overrides)
        if not any(shows(one, hold, ledger) for one in shown) and _was_read(hold, ledger, facts, unchecked, policy):
            close_holds(ledger, [hold], hold.remedied_by or "clean reading")


def shows(finding: Finding, hold: Hold, ledger: Ledger) -> bool:
    """Whether a finding may be the hold's own fault."""
    if fault_of(finding.id) != hold.fault:
        return False
    names_no_part = WHOLE_NODE in (hold.part, ledger.key_of(finding.subject))
    return names_no_part or ledger.subject_of(hold.part) == finding.subject


def _was_read(hold: Hold, ledger: Ledger, facts: Facts, unchecked: Sequence[Unchecked], policy: Policy) -> bool:
    """A part that has vanished raises no finding either."""
    if policy.switches_off(hold.finding):
        return False
    if hold.was_declared and policy.expected == Expected():
        return False  # a look without the inventory does not know what is missing
    subject = ledger.subject_of(hold.part)
    if subject.kind == "port" and facts.infiniband and policy.expected.infiniband_ports is not None:
        return True  # the rule names a declared port that is missing, and any other no longer matters
    if subject.kind == "mount" and hold.finding not in LOGGED_FINDINGS:
        return was_judged(subject.id, facts, policy)
    if subject.kind not in ("gpu", "node"):
        listings = [one.parts for one in SOURCES if one.parts and hold.finding in one.findings]
        if listings or hold.finding not in LOGGED_FINDINGS:
            return any(subject.id in parts(facts) for parts in listings)
    gpu = facts.gpu_at(subject.id)
    if subject.kind == "gpu" and (gpu is None or gpu.lost):
        return hold.fault == LOST_GPU and policy.expected.gpu_count == len(facts.gpus)  # removed on purpose
    if gpu and hold.fault == LOST_GPU:
        return True
    return not any(source.hides(entry.check, hold.finding) for entry in unchecked for source in SOURCES)


def forget_old_parts(ledger: Ledger) -> None:
    of_former_parts = [hold for hold in ledger.holds if not ledger.is_installed(hold.part)]
    close_holds(ledger, of_former_parts[:-_MOST_OF_FORMER_PARTS], "replacement")
