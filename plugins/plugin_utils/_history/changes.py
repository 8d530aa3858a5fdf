"""What is new, still open and resolved. Only a run that could have found a thing again resolves it. Pure."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import TypedDict

from ...module_utils._base.vocabulary import NOT_THE_NODES_FAULT, strength
from ...module_utils._model.policy import Policy
from .._common.ordering import natural
from .._common.report_types import Change, ChangeKind, Report
from .node_view import DRIFT, UNKNOWN, Item, NodeView

_HOLDS = ("history.hold", "history.quarantine")
_TOLD_APART_BY_GPUS = ("gpu", "node")  # one finding can name several GPUs, and is then about the node

ChangeLists = dict[ChangeKind, list[Change]]


class Entry(TypedDict):
    """What open-findings.json holds for a node."""

    seen: float
    open: list[Item]
    told: list[Item]  # what was open when the webhook last took a message


def track(
    report: Report,
    earlier: Mapping[str, Entry],
    inventory: Container[str],
    began: float,
    now: float,
    policies: Mapping[str, Policy] | None = None,
) -> tuple[ChangeLists, dict[str, Entry]]:
    """Return (a list for each kind of change, every node's entry for the next run).

    `began` is when the run looked at the nodes, which can be hours before `now`. A node that `policies` lacks
    has the default one.
    """
    changes: ChangeLists = {"new": [], "open": [], "resolved": [], "not_checked": []}
    entries = dict(earlier)
    among = sum(verdict["status"] != "unknown" for verdict in report["nodes"].values())
    for name in sorted({*report["nodes"], *(name for name in earlier if name in inventory)}, key=natural):
        before = earlier.get(name, {"seen": 0, "open": [], "told": []})
        was_changed = name in report["actions"] and report["actions"][name]["done"] and not report["check_mode"]
        seen = now if was_changed else began
        if name not in report["nodes"] or seen < before["seen"] <= now:  # or another run has looked since
            changes["not_checked"] += [shown(name, item) for item in before["open"]]
            continue
        view, kept = NodeView(report, name, among, (policies or {}).get(name) or Policy()), []
        # A hold that stands in for an open finding is no second fault.
        told_already = {item["headline"] for item in before["open"] if item["drain"] and item["id"] not in _HOLDS}
        for item in (item for item in view.items if item["id"] not in _HOLDS or item["headline"] not in told_already):
            known = _covering(item, before["open"])
            if known:
                item["since"] = known["since"]
            kept.append(item)
            changes["open" if known or _is_silenced(item) else "new"].append(shown(name, item))
        for item in (item for item in before["open"] if not _continuations(item, view.items)):
            kind = view.fate_of(item)
            if kind == "resolved" and _is_silenced(item):
                continue
            changes[kind].append(shown(name, item))
            if kind != "resolved":
                kept.append(item)
        # Controllers' clocks differ, and this entry must count as the newer one.
        entries[name] = {"seen": max(seen, before["seen"] + 0.001), "open": kept, "told": before["told"]}
    return changes, entries


def untold(entries: Mapping[str, Entry], names: Container[str]) -> dict[str, list[Change]]:
    """The changes since the webhook last took a message."""
    news: dict[str, list[Change]] = {"new": [], "resolved": []}
    for name in sorted((name for name in entries if name in names), key=natural):
        now, told = _worth_telling(entries[name]["open"]), _worth_telling(entries[name]["told"])
        news["new"] += [shown(name, item) for item in now if not (_is_silenced(item) or _covering(item, told))]
        news["resolved"] += [
            shown(name, item) for item in told if not (_is_silenced(item) or _continuations(item, now))
        ]
    return news


def _is_silenced(item: Item) -> bool:
    return item.get("silenced", False)


def _worth_telling(items: list[Item]) -> list[Item]:
    """Users' own mistakes are no news."""
    return [item for item in items if item["id"] == UNKNOWN or item["action"] not in NOT_THE_NODES_FAULT]


def as_told(entries: Mapping[str, Entry], names: Container[str]) -> dict[str, Entry]:
    return {name: {**entry, "told": entry["open"]} if name in names else entry for name, entry in entries.items()}


def shown(name: str, item: Item) -> Change:
    return {
        "node": name,
        "id": item["id"],
        "gpus": item["gpus"],
        "subject": item.get("subject"),
        "headline": item["headline"],
        "action": item["action"],
        "drain": item["drain"],
        "since": item["since"],
    }


def _continuations(item: Item, others: list[Item]) -> list[Item]:
    return [other for other in others if other["id"] == item["id"] and _about_the_same(item, other)]


def _about_the_same(item: Item, other: Item) -> bool:
    if item["id"] == DRIFT:
        return item["headline"] == other["headline"]
    if item["gpus"] and other["gpus"]:
        return not set(item["gpus"]).isdisjoint(other["gpus"])
    parts = [one["subject"] for one in (item, other) if "subject" in one]
    if len(parts) < 2 or any(part["kind"] in _TOLD_APART_BY_GPUS for part in parts):
        return True
    return parts[0] == parts[1]


def _covering(item: Item, earlier: list[Item]) -> Item | None:
    """A finding that has spread to another GPU, that asks for more, or whose silence has ended, is news."""
    known = [
        one
        for one in _continuations(item, earlier)
        if strength(one["action"]) >= strength(item["action"])
        and (one["drain"] or not item["drain"])
        and (_is_silenced(item) or not _is_silenced(one))
    ]
    gpus = {address for one in known for address in one["gpus"]}
    return known[0] if known and (not gpus or gpus.issuperset(item["gpus"])) else None
