"""How open holds show in a verdict."""

from __future__ import annotations

from typing import TYPE_CHECKING, Sequence

from .._base.serialize import plain
from .._base.vocabulary import LAYERS
from .._catalogs.findings import KINDS, OPERATOR, area_of
from .._model.facts import Facts
from .._model.finding import Finding, finding
from .._model.format_1 import quarantining
from .._model.ledger import Hold, Ledger
from .._model.policy import Policy
from .._parsers.log_stamps import iso_time
from .._rules.xids import gpu_or_stand_in
from .holds import shows

if TYPE_CHECKING:
    from .._model.results import HoldResult, Owed

_UNTIL = {
    "reading": "it is read again and is clean",
    "remedy": "it is read again and is clean",
    "diagnostic": "a level 3 diagnostic passes",
    "load": "it stays away under load",
    "acceptance": "that acceptance test passes",
    "search": "an all-reduce with good partners passes",
    "partners": "ib_write_bw with good partners passes",
    "repair": "a level 3 diagnostic passes",
    "operator": "return_to_service.yml is run for this node",
}


def holds_in_force(ledger: Ledger, policy: Policy) -> list[Hold]:
    """A site can switch off a whole kind of hold, by overriding the finding that stands for it."""
    overrides = ((hold, policy.overrides.get(_stands_as(hold))) for hold in ledger.open_holds)
    return [hold for hold, override in overrides if override is None or override.drain]


def hold_findings(ledger: Ledger, facts: Facts, found: Sequence[Finding], policy: Policy) -> list[Finding]:
    """A draining finding for each quarantined part, and for each other hold whose fault is not among `found`."""
    draining, in_force = [one for one in found if one.drain], holds_in_force(ledger, policy)
    unseen = [
        hold
        for hold in ledger.open_holds
        if not hold.is_quarantine and not any(shows(one, hold, ledger) for one in draining)
    ]
    switched_off = [hold for hold in quarantining(ledger.open_holds) if hold not in in_force]  # these may be monitored
    quarantines = [hold for hold in quarantining(in_force) if not _is_said_already(hold, draining, ledger)]
    return [_as_finding(hold, ledger, facts) for hold in (*quarantines, *switched_off, *unseen)]


def _is_said_already(hold: Hold, draining: Sequence[Finding], ledger: Ledger) -> bool:
    """A failed part of the host needs no second finding. A GPU's quarantine is folded under its cause instead."""
    about = (hold.finding, ledger.subject_of(hold.part), hold.action_now)
    is_of_the_host = area_of(hold.finding) not in ("gpu", None)
    return is_of_the_host and any((one.id, one.subject, one.action) == about for one in draining)


def hold_result(hold: Hold, ledger: Ledger) -> HoldResult:
    owed: Owed = "proof"
    if hold.awaits_repair:
        owed = "repair"
    elif hold.awaits_remedy:
        owed = "remedy"
    return {
        "subject": plain(ledger.subject_of(hold.part)),
        "reason": hold.headline,
        "since": iso_time(hold.since),
        "opened_by": hold.opened_by,
        "proof": hold.proof,
        "owed": owed,
        "until": until(hold),
        "finding": hold.finding,
        "action": hold.action_now,
        "evidence": hold.evidence,
        "test": hold.test,
    }


def until(hold: Hold) -> str:
    if hold.awaits_repair:
        return "a repair is recorded, and a level 3 diagnostic passes"
    # A later release may have written a proof that this one cannot give.
    proof = _UNTIL.get(hold.proof, f"a newer gpufleet gives the proof '{hold.proof}'")
    if hold.awaits_remedy:
        remedy = "a reboot" if hold.action == "reboot" else "a reset"
        return f"{remedy} has cured it" if hold.proof == "remedy" else f"it has had {remedy}, and {proof}"
    return proof


def _stands_as(hold: Hold) -> str:
    if hold.finding == OPERATOR:
        return OPERATOR
    if hold.finding == "history.repeat" and not hold.repaired:
        return "history.repeat"
    return "history.quarantine" if hold.is_quarantine else "history.hold"


def _as_finding(hold: Hold, ledger: Ledger, facts: Facts) -> Finding:
    finding_id = _stands_as(hold)
    kind, evidence = KINDS[finding_id]._replace(action=hold.action_now), hold.evidence
    if finding_id == "history.repeat":
        detail = "service the hardware or, in a cloud, recreate the VM; then record the repair"
    elif finding_id == "history.quarantine":
        detail = "it stays quarantined until " + ("it is replaced" if hold.action_now == "rma" else until(hold))
        evidence = [f"quarantined since {iso_time(hold.since)}", *evidence]
    else:
        detail = f"the node stays out until {until(hold)}"
        evidence = [f"held since {iso_time(hold.since)}, by the {hold.opened_by}", *evidence]
        kind = kind._replace(layer=hold.layer if hold.layer in LAYERS else kind.layer)
    if ledger.subject_of(hold.part).kind not in ("gpu", "node"):
        kind = kind._replace(runbook=KINDS["history.hold"].runbook)
    result = finding(finding_id, "", "", evidence, gpu_or_stand_in(facts, ledger.bus_id_of(hold.part)), kind)
    result.subject, result.variant = ledger.subject_of(hold.part), hold.fault
    result.confirm = (hold.test or {}).get("command") or result.confirm
    result.headline, result.summary = hold.headline, f"{hold.headline}: {detail}."
    return result
