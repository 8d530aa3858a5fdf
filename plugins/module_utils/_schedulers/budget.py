"""How many nodes may be held drained, and which get the places. Pure."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Collection, Mapping, NamedTuple, Sequence, cast

from .interface import OUR_PREFIX, Job, Outcome, SchedulerNode

if TYPE_CHECKING:
    from .._model.results import SchedulerState

ECC_REASON = "reboot for the ECC mode"
MAINTENANCE_REASON = f"{OUR_PREFIX} {ECC_REASON}"
# It begins the reason of an operator's drain, which then stands even where no hold could be stored.
OPERATORS_MARK = "operator:"
_LOAN = f"{OUR_PREFIX} borrowed for a load test"
LOAN_ENDED = ", ended"  # added by a later run, so that whatever is left of the earlier one starts no more load

_MAX_REASON = 120


class Budget(NamedTuple):
    limit: int
    free: int  # the places that faulty nodes can get; negative where the gate has drained beyond the limit


def limit_of(max_drained: object, gpu_nodes: int) -> int:
    match = re.fullmatch(r"(\d+)|(\d+(?:\.\d+)?) ?%", str(max_drained).strip())
    if not match or float(match.group(2) or 0) > 100:
        raise ValueError(f"must be a count or a share such as 10%, not {max_drained!r}")
    return int(match.group(1)) if match.group(1) else max(1, int(float(match.group(2)) * gpu_nodes / 100))


def limit_for(nodes: Mapping[str, SchedulerNode], max_drained: object) -> int:
    """Where the scheduler knows of no GPUs at all, every node counts."""
    return limit_of(max_drained, sum(node.has_gpus for node in nodes.values()) or len(nodes))


def room_in(nodes: Mapping[str, SchedulerNode], max_drained: object) -> int:
    """The free places; negative where the gate has drained beyond the budget.

    A borrowed node's place counts as free. It cannot be resumed under load, so it gives way before its next test.
    """
    return limit_for(nodes, max_drained) - sum(node.ours and not is_loan(node) for node in nodes.values())


def room_for_loans(nodes: Mapping[str, SchedulerNode], max_drained: object) -> int:
    return room_in(nodes, max_drained) - sum(map(is_loan, nodes.values()))


def loan_reason(time: str) -> str:
    """The time tells one run's loans from another's."""
    return f"{_LOAN} at {time}"


def why_recalled(name: str, nodes: Mapping[str, SchedulerNode], awaited: Mapping[str, str]) -> str | None:
    """Why no further test may start on a borrowed node."""
    if nodes[name].reason.endswith(LOAN_ENDED):
        return "a later run has ended its loan"
    return f"job {awaited[name]} waits for the node" if name in awaited else None


def is_loan(node: SchedulerNode) -> bool:
    return node.ours and node.reason.startswith(_LOAN)


def is_maintenance(node: SchedulerNode) -> bool:
    return node.ours and node.reason == MAINTENANCE_REASON


def is_operators(reason: str | None) -> bool:
    return bool(reason and reason.startswith(f"{OUR_PREFIX} {OPERATORS_MARK}"))


def may_give_way(nodes: Mapping[str, SchedulerNode], faulty: Collection[str]) -> list[str]:
    """The maintenance drains that still wait for their `jobs`. A node without jobs may be rebooting."""
    return [
        name
        for name, node in nodes.items()
        if is_maintenance(node) and node.jobs and not node.invalid and name not in faulty
    ]


def budget_of(overview: Mapping[str, SchedulerState], max_drained: object) -> Budget:
    nodes = {
        name: SchedulerNode(
            one["state"],
            one["has_gpus"],
            out=one["ours"],
            held=one["ours"],
            reason=one["reason"],
            ours=one["ours"],
            jobs=[cast(Job, job) for job in one["jobs"]],
        )
        for name, one in overview.items()
    }
    return Budget(limit_for(nodes, max_drained), room_in(nodes, max_drained) + len(may_give_way(nodes, ())))


def allot(
    nodes: Mapping[str, SchedulerNode], wanted: Sequence[str], max_drained: object, faulty: Collection[str] = ()
) -> dict[str, Outcome]:
    """For each wanted node, most urgent first: drain, ours, foreign, over_budget or not_found.

    Those that are `faulty` also get the places of the maintenance drains that may give way.
    """
    room, reserve = room_in(nodes, max_drained), len(may_give_way(nodes, faulty))
    loans = sum(map(is_loan, nodes.values()))
    outcomes: dict[str, Outcome] = {}
    for name in dict.fromkeys(wanted):
        node = nodes.get(name)
        if node is None:
            outcomes[name] = "not_found"
        elif node.out:
            outcomes[name] = "ours" if node.ours else "foreign"
        elif room > loans or (name in faulty and room + reserve > 0):
            outcomes[name] = "drain"
            room -= 1
        else:
            outcomes[name] = "over_budget"
    return outcomes


def our_reason(text: str) -> str:
    """A headline can quote a node's own text, and scontrol gives quotes and newlines a meaning."""
    text = text[len(OUR_PREFIX) :] if text.startswith(OUR_PREFIX) else text
    return f"{OUR_PREFIX} {' '.join(re.sub(r'[^A-Za-z0-9 .,:;()/_+-]', ' ', text).split())}"[:_MAX_REASON].strip()
