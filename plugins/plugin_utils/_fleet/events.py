"""The same finding on most nodes at once is one event of the fleet, for which no part is blamed. Pure."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...module_utils._base.vocabulary import strongest
from ...module_utils._catalogs.finding_kind import FleetCause
from ...module_utils._catalogs.findings import fault_of, kind_of
from ...module_utils._catalogs.fleet_events import CAUSES
from ...module_utils._model.finding import MAX_EVIDENCE, finding
from ...module_utils._model.policy import Policy
from ...module_utils._model.results import (
    ExcuseResult,
    FindingResult,
    HoldResult,
    PastIncident,
    SubjectResult,
    Verdict,
)
from ...module_utils._runs.stored_report import epoch_of
from ...module_utils._verdict.amend import status_of
from .comparison import add_fleet_finding

# An incident is dated by the look that first saw it, and nodes are not all looked at together.
_NOTICED_WITHIN_S = 86400  # where it still shows on most nodes
_OVER_WITHIN_S = 3600  # where only the ledgers tell of it
_NODES_OF_A_RACK = 18
_UNLIKE_PARTS = ("gpu", "node")  # heat reaches other GPUs on each node


class Case(NamedTuple):
    """One part's share in what may be an event."""

    node: str
    subject: SubjectResult
    incident: PastIncident | None  # a finding that does not drain has none
    shown: FindingResult | None = None

    @property
    def time(self) -> float | None:
        return epoch_of(self.incident["time"]) if self.incident else None


def settle_events(
    nodes: Mapping[str, Verdict], policies: Mapping[str, Policy], size: int = 0
) -> dict[str, list[ExcuseResult]]:
    """Change the verdicts, and return what each node's ledger is to be told."""
    by_node: dict[str, dict[FleetCause, list[Case]]] = {}
    for (finding_id, rack), (current, past) in _candidates(nodes, policies).items():
        fewest = (policies[case.node].thresholds.fleet_event_nodes for case in (*current, *past))
        least = max(_sharing(nodes, size, rack) // 2 + 1, *fewest)
        members = _of_one_event(_noticed_together(current), least)
        members += [case for burst in _bursts(past, least) for case in _of_one_event(burst, least)]
        for case in members:
            by_node.setdefault(case.node, {}).setdefault(_cause_of(finding_id), []).append(case)
    excuses = {
        name: [one for cause, cases in events.items() for one in _settle(nodes[name], cause, cases, policies[name])]
        for name, events in by_node.items()
    }
    return {name: found for name, found in excuses.items() if found}


def _cause_of(finding_id: str) -> FleetCause:
    cause = kind_of(finding_id).points_to
    if cause is None:
        raise ValueError(f"{finding_id} points to no event")
    return cause


def _sharing(nodes: Mapping[str, Verdict], size: int, rack: str | None) -> int:
    """How many nodes could have the finding too. Those that were left out of the run count as not having it."""
    left_out = max(0, size - len(nodes))
    if rack is None:
        return left_out + sum(verdict["status"] != "unknown" for verdict in nodes.values())
    examined = sum(_rack_of(verdict) == rack for verdict in nodes.values())
    return max(examined, min(examined + left_out, _NODES_OF_A_RACK))


def _rack_of(verdict: Verdict) -> str | None:
    domain = verdict["facts"].get("nvlink_domain")
    return domain["chassis_serial"] if domain else None


def _candidates(
    nodes: Mapping[str, Verdict], policies: Mapping[str, Policy]
) -> dict[tuple[str, str | None], tuple[list[Case], list[Case]]]:
    """By the finding's id, and the rack if that matters: where it shows now, and where a ledger has it."""
    cases: dict[tuple[str, str | None], tuple[list[Case], list[Case]]] = {}
    for name, verdict in nodes.items():
        policy, rack = policies[name], _rack_of(verdict)
        incidents = [one for one in _incidents(verdict) if _can_be_event(one["finding"], policy, rack)]
        for found in (one for one in verdict["findings"] if _can_be_event(one["id"], policy, rack)):
            still_open = (
                one for one in incidents if not one["answered_by"] and _is_about(one, found["id"], found["subject"])
            )
            case = Case(name, found["subject"], next(still_open, None) if found["drain"] else None, found)
            cases.setdefault(_group(found["id"], rack), ([], []))[0].append(case)
        for one in (one for one in incidents if CAUSES[_cause_of(one["finding"])].is_outside):
            cases.setdefault(_group(one["finding"], rack), ([], []))[1].append(Case(name, one["subject"], one))
    return cases


def _group(finding_id: str, rack: str | None) -> tuple[str, str | None]:
    return finding_id, rack if CAUSES[_cause_of(finding_id)].of_a_rack else None


def _can_be_event(finding_id: str, policy: Policy, rack: str | None) -> bool:
    cause = kind_of(finding_id).points_to
    if cause is None or not policy.thresholds.fleet_event_nodes or (CAUSES[cause].of_a_rack and not rack):
        return False
    override = policy.overrides.get(CAUSES[cause].finding)
    return not (override and override.action == "none") and not policy.switches_off(CAUSES[cause].finding)


def _incidents(verdict: Verdict) -> list[PastIncident]:
    history = verdict["facts"]["history"]
    return [one for one in history["incidents"] if "subject" in one] if history else []  # 0.1.0 stored none


def _is_about(incident: PastIncident, finding_id: str, subject: SubjectResult) -> bool:
    return (incident["fault"], incident["subject"]) == (fault_of(finding_id), subject)


def _noticed_together(cases: list[Case]) -> list[Case]:
    """A port that has been dead for a week is no part of today's outage."""
    times = [case.time for case in cases]
    usual = statistics.median_low(filter(None, times)) if any(times) else 0
    return [case for case, time in zip(cases, times) if time is None or abs(time - usual) <= _NOTICED_WITHIN_S]


def _bursts(cases: list[Case], least: float) -> Iterator[list[Case]]:
    """Each run of incidents in which enough nodes had one within the hour."""
    dated = sorted(((case.time or 0, case) for case in cases), key=lambda pair: pair[0])
    spans: list[list[int]] = []
    in_the_hour: Counter[str] = Counter()
    first = 0
    for last, (time, case) in enumerate(dated):
        in_the_hour[case.node] += 1
        while dated[first][0] < time - _OVER_WITHIN_S:
            left = dated[first][1].node
            in_the_hour[left] -= 1
            if not in_the_hour[left]:
                del in_the_hour[left]
            first += 1
        if len(in_the_hour) >= least and spans and first <= spans[-1][1]:
            spans[-1][1] = last
        elif len(in_the_hour) >= least:
            spans.append([first, last])
    for first, last in spans:
        yield [case for __, case in dated[first : last + 1]]


def _of_one_event(cases: list[Case], least: float) -> list[Case]:
    """Where most nodes have lost the same port or mount, any other that one of them has lost is its own trouble."""
    if len({case.node for case in cases}) < least:
        return []
    named = {(case.node, case.subject["id"]) for case in cases if case.subject["kind"] not in _UNLIKE_PARTS}
    shared = {part for part, count in Counter(part for __, part in named).items() if count >= least}
    return [case for case in cases if not shared or case.subject["id"] in shared]


def _settle(verdict: Verdict, name: FleetCause, cases: list[Case], policy: Policy) -> list[ExcuseResult]:
    cause, shown = CAUSES[name], [case.shown for case in cases if case.shown]
    excuses = _excuse(verdict, name, cases, policy) if cause.is_outside else []
    if shown:
        evidence = [line for one in shown for line in (one["summary"], *one["evidence"][:3])]
        title = f"{cause.title} of rack {_rack_of(verdict)}" if cause.of_a_rack else cause.title
        event = finding(cause.finding, f"Fleet event, probably {title}", "most nodes have the same finding", evidence)
        if cause.is_outside:
            event.side_effects = [one["summary"] for one in shown][:MAX_EVIDENCE]
        add_fleet_finding(verdict, event, policy)
    return excuses


def _excuse(verdict: Verdict, cause: FleetCause, cases: list[Case], policy: Policy) -> list[ExcuseResult]:
    """Take the findings and their holds out of the verdict, as the node will once it has been told."""
    excuses: list[ExcuseResult] = []
    lifted = []
    for case in cases:
        is_news = case.incident is not None and not case.incident.get("fleet_event")
        about = case.shown["id"] if case.shown else case.incident["finding"] if case.incident else ""
        if is_news or (case.shown and case.subject["kind"] == "port"):  # its flaps must not add up either
            time, is_current = case.incident["time"] if case.incident else None, bool(case.shown)
            excuses.append(
                {"subject": case.subject, "finding": about, "cause": cause, "time": time, "is_current": is_current}
            )
        if case.incident:
            case.incident["fleet_event"] = cause
    gone = [case.shown for case in cases if case.shown]
    findings = [one for one in verdict["findings"] if one not in gone]
    for case in cases:
        lifted += [hold for hold in verdict["holds"] if _is_lifted(hold, case, verdict, findings, policy)]
    stood_for = [(hold["subject"], hold["reason"]) for hold in lifted]
    verdict["holds"] = [hold for hold in verdict["holds"] if hold not in lifted]
    verdict["findings"] = [
        one
        for one in findings
        if kind_of(one["id"]).origin != "ledger" or (one["subject"], one["headline"]) not in stood_for
    ]
    verdict["status"] = status_of(verdict["findings"], verdict["unchecked"])
    verdict["action"] = strongest(one["action"] for one in verdict["findings"])
    return excuses


def _is_lifted(hold: HoldResult, case: Case, verdict: Verdict, remaining: list[FindingResult], policy: Policy) -> bool:
    incident = case.incident
    if incident is None or hold["subject"] != case.subject:
        return False
    if fault_of(hold["finding"]) == incident["fault"]:
        still_shows = any(_is_about(incident, one["id"], one["subject"]) for one in remaining)
        owes_only_a_load = hold["proof"] == "load" and not incident["answered_by"] and not still_shows
        # An Xid may share the hold, and still owes its reset.
        can_be_excused = hold["proof"] not in ("remedy", "diagnostic") and bool(kind_of(hold["finding"]).points_to)
        return can_be_excused and (case.shown is not None or owes_only_a_load)
    same = [one for one in _incidents(verdict) if _is_about(one, incident["finding"], case.subject)]
    is_its_repeat = hold["proof"] == "repair" and any(hold["reason"].startswith(f"{one['headline']},") for one in same)
    own = sum(not (one.get("fleet_event") or one["repaired"]) for one in same)
    return is_its_repeat and hold["since"] >= incident["time"] and own < policy.thresholds.repeat_incidents
