"""From facts to a NODE: run every rule, apply the site's overrides, weigh the second look, and decide."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING

from .._base.records import replaced
from .._base.serialize import plain
from .._base.vocabulary import area_check, strongest
from .._catalogs.findings import kind_of
from .._facts.system import is_starting
from .._model.facts import Facts, Unchecked
from .._model.finding import Finding
from .._model.ledger import Ledger
from .._model.policy import Policy
from .._rules.logged_faults import join_with_logged
from .._sources.table import SOURCES
from .amend import apply_overrides, status_of
from .coverage import coverage
from .hardware import moment
from .history import history_findings, hold_repeats
from .hold_findings import hold_findings, hold_result, holds_in_force
from .holds import close_by_reading, hold_for, open_hold
from .ledger_update import enter
from .public_facts import public_facts
from .side_effects import fold

if TYPE_CHECKING:
    from .._model.results import SilencedFinding, Verdict


class Look:
    """What the rules make of one reading of a node."""

    def __init__(self, facts: Facts, policy: Policy) -> None:
        rules = [rule for source in SOURCES if source.is_on(policy) for rule in source.rules]
        results = [result for rule in rules for result in rule(facts, policy)]
        found: list[Finding] = []
        for result in results:
            if isinstance(result, Finding) and result not in found:  # two saved files may show the same
                found.append(result)
        # Among equals an event comes before a state, since it is more often the cause.
        found.sort(key=lambda finding: not kind_of(finding.id).from_log)
        self.facts = facts
        self.findings = apply_overrides(join_with_logged(found), policy)
        if is_starting(facts, policy):
            self.findings = [_as_starting(finding) for finding in self.findings]
        self.unchecked = [r for r in results if isinstance(r, Unchecked)] + facts.unchecked
        self.unchecked += [
            # No GPU node is healthy without a word on its GPUs.
            Unchecked(area_check(area), "switched off in gpufleet_policy", blocking=area == "gpu")
            for area in policy.areas_off
        ]

    @property
    def needs_second_look(self) -> bool:
        return any(finding.momentary and finding.drain for finding in self.findings)


def _as_starting(finding: Finding) -> Finding:
    """Links, ports and the fabric come up minutes after sshd does."""
    starting = kind_of(finding.id).while_starting
    if not (starting and finding.drain):
        return finding
    summary = f"{finding.summary[:-1]}. The node is still starting; look again in a few minutes."
    headline = f"{finding.headline} (starting)"
    return replaced(finding, id=starting, action="monitor", drain=False, headline=headline, summary=summary)


def weigh(first: Look, second: Look) -> Look:
    """A momentary reading drains only if both looks have it. All else that either look found stands."""
    earlier, later = {f.key: f for f in first.findings}, {f.key: f for f in second.findings}
    merged = {**earlier, **later}
    # If nvidia-smi answered only once, that answer is what is known of the GPUs.
    result = first if second.facts.smi_hang and not first.facts.smi_hang else second
    for key, finding in merged.items():
        if finding.momentary and finding.drain and not (key in earlier and key in later):
            finding.action, finding.drain = "monitor", False
            finding.summary = f"{finding.summary[:-1]} (seen in only one of two looks)."
    result.findings = list(merged.values())
    if result is first:
        result.unchecked += second.unchecked
    return result


def conclude(look: Look, policy: Policy, ledger: Ledger | None = None, examiner: str = "triage") -> Verdict:
    """The look is entered in `ledger`. Saved output has none, and is judged against its own earlier boots."""
    facts, history = look.facts, ledger or Ledger()
    causes = fold(copy.deepcopy(look.findings))
    held_before = {hold.key for hold in history.holds if " ".join(hold.key) not in history.silenced_holds}
    history.silenced_holds = []
    enter(history, facts, causes, policy, examiner)
    found = causes + apply_overrides(history_findings(history, facts, policy), policy)
    if facts.live:
        for finding in (finding for finding in found if finding.drain):
            hold, key = hold_for(finding, history, examiner, moment(facts)), kind_of(finding.id).declared_by
            hold.was_declared = key is not None and getattr(policy.expected, key) is not None
            open_hold(history, hold)
        if history.excuses:
            from .excuses import ease_holds  # seldom needed, and the gate's time counts

            ease_holds(history)
        close_by_reading(history, facts, [*look.findings, *found], look.unchecked, policy)
    hold_repeats(history, facts, policy, examiner)
    silenced: list[SilencedFinding] = []
    if history.silences:
        from .silencing import set_apart  # late, since the gate has no time to spare

        found, silenced = set_apart(found, look.findings, history, held_before, moment(facts))
    findings = plain(fold(found + apply_overrides(hold_findings(history, facts, found, policy), policy)))
    distinct = {(entry.check, entry.reason): entry for entry in look.unchecked}.values()
    unchecked = plain(sorted(distinct, key=lambda entry: not entry.blocking))
    return {
        "status": status_of(findings, unchecked),
        "action": strongest(finding["action"] for finding in findings),
        "findings": findings,
        "silenced": silenced,
        "unchecked": unchecked,
        "areas": coverage(SOURCES, facts, look.unchecked, policy, in_gate=examiner == "gate"),
        "holds": [hold_result(hold, ledger) for hold in holds_in_force(ledger, policy)] if ledger else [],
        "facts": public_facts(look.facts, policy, ledger),
    }


def unknown_node(check: str, reason: str) -> Verdict:
    """The NODE of a machine that could not be examined at all."""
    facts = Facts()
    facts.skip(check, reason, blocking=True)
    return conclude(Look(facts, Policy()), Policy())
