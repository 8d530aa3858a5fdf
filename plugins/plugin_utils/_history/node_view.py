"""What one run saw of one node, and what it could have seen. Pure.

The sources are imported late: they load every parser and rule, and a healthy fleet needs none of them.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import TypedDict

from ...module_utils._base.vocabulary import Action, area_check
from ...module_utils._catalogs.findings import area_of, kind_of
from ...module_utils._model.policy import Policy
from ...module_utils._model.results import FindingResult, SubjectResult
from .._common.report_types import ChangeKind, Report
from .._fleet.comparison import MIN_NODES
from .._report.model import cause

UNKNOWN, DRIFT = "node.unknown", "config.drift"

_OF_ONE_TEST = ("all-reduce across nodes", "the job's GPUs")  # the node itself was read


class _EveryItem(TypedDict):
    id: str
    gpus: list[str]
    headline: str
    action: Action
    drain: bool
    since: str
    needs: list[str]  # the tests that a run must pass to resolve it
    unchecked: list[str]  # the checks that had not run when it was seen, and so cannot be hiding it
    among: int  # how many nodes it was compared with


class Item(_EveryItem, total=False):
    """An open finding, as it is stored."""

    subject: SubjectResult  # release 0.1.0 stored none
    silenced: bool


class NodeView:
    def __init__(self, report: Report, name: str, among: int, policy: Policy) -> None:
        self._verdict = verdict = report["nodes"][name]
        self._among, self._created = among, report["created"]
        self._busy_percent = policy.thresholds.busy_utilization_percent
        diag = verdict["facts"]["dcgm"]
        self._tests = diag["test_results"] if diag else []
        self._blind = any(one["blocking"] and one["check"] not in _OF_ONE_TEST for one in verdict["unchecked"])
        self._passed = set(self._tests_passed(report, name))
        self.items = list(self._items(report, name))

    @functools.cached_property
    def _unchecked(self) -> list[str]:
        from ...module_utils._sources.dcgm import DCGM

        # Whether DCGM could have found a thing again depends on the test, which `needs` names.
        return sorted({one["check"] for one in self._verdict["unchecked"]} - {DCGM.name})

    def _tests_passed(self, report: Report, name: str) -> Iterator[str]:
        yield from (f"dcgm {one['test']}" for one in self._tests if one["status"] != "skip")
        actions, search = report["actions"].get(name), report["slow_node_search"]
        accepted = "acceptance" in self._verdict and self._verdict["acceptance"]["result"] == "pass"
        returned = actions and any(step["step"] == "return" and step["ok"] for step in actions["done"])
        for gpu in self._verdict["facts"]["gpus"]:
            if accepted or returned or (gpu["utilization_percent"] or 0) >= self._busy_percent:
                yield f"load {gpu['bus_id']}"
        if accepted:
            yield "acceptance"
        if search and name in search["cleared"]:
            yield "search"
        if report["playbook"] == "enforce" and not (actions and actions["left"]):
            yield "enforce"

    def _items(self, report: Report, name: str) -> Iterator[Item]:
        counted = self._verdict["findings"]
        held = {(one["id"], one["headline"]) for one in counted}  # a finding whose hold stands is in both lists
        silenced = [one for one in self._verdict.get("silenced", ()) if (one["id"], one["headline"]) not in held]
        for finding in (*counted, *silenced):
            if kind_of(finding["id"]).origin != "job":  # what a job does with its GPUs says nothing of the node
                item = self._item(finding["id"], finding["headline"], finding["action"], self._needs(finding))
                item["gpus"], item["subject"], item["drain"] = finding["gpus"], finding["subject"], finding["drain"]
                if finding in silenced:
                    item["silenced"], item["drain"] = True, False
                yield item
        if self._verdict["status"] == "unknown" and self._blind:
            yield self._item(UNKNOWN, cause(self._verdict), "none", [])
        if report["playbook"] == "enforce" and report["check_mode"] and name in report["actions"]:
            for step in report["actions"][name]["done"]:
                yield self._item(DRIFT, f"Drift, to be enforced: {step['detail']}"[:300], "fix_config", ["enforce"])

    def _item(self, finding_id: str, headline: str, action: Action, needs: list[str]) -> Item:
        return {
            "id": finding_id,
            "gpus": [],
            "subject": {"kind": "node", "id": "node"},
            "headline": headline,
            "action": action,
            "drain": False,
            "since": self._created,
            "needs": needs,
            "unchecked": self._unchecked,
            "among": self._among,
        }

    def _needs(self, finding: FindingResult) -> list[str]:
        from ...module_utils._sources.dcgm import DCGM

        kind = kind_of(finding["id"])
        if kind.origin in ("acceptance", "search"):
            return [kind.origin]
        if finding["id"] in DCGM.findings:
            return sorted({f"dcgm {test['test']}" for test in self._tests if test["errors"]})
        if kind.needs_load:
            return sorted(self._passed.intersection(f"load {address}" for address in finding["gpus"]))
        return []

    def fate_of(self, item: Item) -> ChangeKind:
        """For an earlier item that is not among this run's."""
        from ...module_utils._sources.table import SOURCES

        if item["id"] == UNKNOWN:
            return "resolved"
        findings = [*self._verdict["findings"], *self._verdict.get("silenced", ())]
        folded = any(text.startswith(item["headline"]) for one in findings for text in one["side_effects"])
        held = item["drain"] and any(one["drain"] and kind_of(one["id"]).origin == "ledger" for one in findings)
        if folded or held:
            return "open"
        new_gaps = set(self._unchecked).difference(item["unchecked"])
        hidden = any(source.hides(gap, item["id"]) for gap in new_gaps for source in SOURCES)
        area = area_of(item["id"])
        hidden = hidden or (area is not None and area_check(area) in self._unchecked)
        few_peers = kind_of(item["id"]).origin == "fleet" and self._among < max(MIN_NODES, item["among"] / 2)
        if self._blind or hidden or few_peers or not self._passed.issuperset(item["needs"]):
            return "not_checked"
        return "resolved"
