"""Apply a site's overrides, and add findings to a verdict. The controller does this without loading the rules."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable

from .._base.vocabulary import Status, strength, strongest
from .._model.finding import Finding
from .._model.policy import Policy

if TYPE_CHECKING:
    from .._model.results import FindingResult, UncheckedResult, Verdict


def apply_overrides(findings: Iterable[Finding], policy: Policy) -> list[Finding]:
    kept = []
    for finding in findings:
        if policy.switches_off(finding.id):
            continue
        override = policy.overrides.get(finding.id)
        if override:
            finding.action, finding.drain = override
        if not override or override.action != "none":
            kept.append(finding)
    return kept


def status_of(findings: Iterable[FindingResult], unchecked: Iterable[UncheckedResult]) -> Status:
    findings = list(findings)
    if any(finding["drain"] for finding in findings):
        return "faulty"
    if any(entry["blocking"] for entry in unchecked):
        return "unknown"
    return "degraded" if any(strength(finding["action"]) > strength("fix_job") for finding in findings) else "healthy"


def why_unread(verdict: Verdict) -> list[str]:
    """The reasons of the gaps that keep a node from being called healthy."""
    return [entry["reason"] for entry in verdict["unchecked"] if entry["blocking"]]


def add_findings(verdict: Verdict, more: list[FindingResult]) -> None:
    """Add what was found outside the node's own examination, as by the comparison with other nodes."""
    if not more:
        return
    # A hold stands in for its finding only while that does not show.
    shown = {("history.hold", finding["headline"]) for finding in more if finding["drain"]}
    findings = [finding for finding in verdict["findings"] if (finding["id"], finding["headline"]) not in shown] + more
    draining = [finding for finding in findings if finding["drain"]]  # in their order, with the root cause first
    others = sorted((finding for finding in findings if not finding["drain"]), key=lambda f: -strength(f["action"]))
    verdict["findings"] = draining + others
    verdict["status"] = status_of(findings, verdict["unchecked"])
    verdict["action"] = strongest(finding["action"] for finding in findings)
