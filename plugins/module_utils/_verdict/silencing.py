"""Set the findings that a silence covers apart. They open no hold, and no hold that was open is touched. Pure."""

from __future__ import annotations

from typing import TYPE_CHECKING, Container, Sequence

from .._base.records import replaced
from .._base.serialize import plain
from .._catalogs.findings import fault_of, kind_of
from .._model.finding import Finding, finding
from .._model.format_1 import repeat_of
from .._model.ledger import Hold, Ledger
from .._model.silence import covering, in_force
from .._parsers.log_stamps import iso_time
from .holds import shows
from .side_effects import fold

if TYPE_CHECKING:
    from .._model.results import SilencedFinding, SilenceResult


def set_apart(
    found: list[Finding], unfolded: Sequence[Finding], ledger: Ledger, held_before: Container[object], now: float
) -> tuple[list[Finding], list[SilencedFinding]]:
    """Return (the findings that count, those that a silence covers), and take back the holds just opened for those.

    `found` is folded already, so a side effect goes with its cause. A finding whose hold stands is in both lists.
    """
    silences = in_force(ledger.silences, iso_time(now))
    found = _with_past_findings(found, ledger, held_before, silences)
    # A fault that only a side effect makes drain has become worse than what was silenced.
    mild = {one.key for one in unfolded if not one.drain}
    candidates = [(one, covering(silences, one)) for one in found if not (one.drain and one.key in mild)]
    covered = [(one, silence) for one, silence in candidates if silence]
    quiet = [one for one, __ in covered]
    loud = [one for one in found if one not in quiet]
    effects = [one for one in unfolded if any(one.summary in cause.side_effects for cause in quiet)]
    unheard = _hold_keys([*quiet, *effects], ledger) - _hold_keys([one for one in loud if one.drain], ledger)
    withheld = [hold for hold in ledger.holds if hold.key in unheard and hold.key not in held_before]
    ledger.holds = [hold for hold in ledger.holds if hold not in withheld]
    ledger.silenced_holds = [" ".join(hold.key) for hold in withheld]
    held = [one for one in quiet if one.drain and any(shows(one, hold, ledger) for hold in ledger.open_holds)]
    return [one for one in found if one in loud or one in held], [
        plain({**plain(one), "until": silence["until"], "reason": silence["reason"]}) for one, silence in covered
    ]


def _with_past_findings(
    found: list[Finding], ledger: Ledger, held_before: Container[object], silences: Sequence[SilenceResult]
) -> list[Finding]:
    """A reboot or a rotated log takes a silenced Xid away, and leaves its incident and perhaps its side effects."""
    shown, standing, remedied = _hold_keys(found, ledger), [], []
    for hold in (hold for hold in ledger.open_holds if hold.key not in held_before and hold.key not in shown):
        past = _past_finding(hold, ledger)
        if covering(silences, past):
            if hold.remedied_by or hold.finding == "history.repeat":
                remedied.append(past)
            else:
                standing.append(past)
    return [*(fold([*standing, *found]) if standing else found), *remedied]


def _past_finding(hold: Hold, ledger: Ledger) -> Finding:
    """The finding that the hold stands for; for a repeat, that of its last incident."""
    repeats = [one.finding for one in ledger.incidents if (one.gpu, repeat_of(one.fault)) == hold.key]
    finding_id, subject = repeats[-1] if repeats else hold.finding, ledger.subject_of(hold.part)
    past = finding(finding_id, hold.headline, "it no longer shows", hold.evidence, kind=kind_of(finding_id))
    gpu = subject.id if subject.kind == "gpu" else None
    return replaced(past, subject=subject, gpu=gpu, gpus=[gpu] if gpu else [], action=hold.action, drain=True)


def _hold_keys(findings: Sequence[Finding], ledger: Ledger) -> set[tuple[str, str]]:
    """Those of the holds that these findings open, at once or when they repeat."""
    keys = {(ledger.key_of(one.subject), fault_of(one.id)) for one in findings if one.drain}
    return keys | {(part, repeat_of(fault)) for part, fault in keys}
