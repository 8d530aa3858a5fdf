"""The tests with other nodes that a recovery owes: with whom, or else which command runs them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._catalogs.findings import kind_of
from ...module_utils._model.nic_results import PlannedNode
from ...module_utils._model.results import Verdict
from .._common.commands import Site
from .load_plan import (
    Cluster,
    Host,
    SearchPlan,
    gpu_names,
    pair_test_of,
    plan_nics,
    plan_search,
    port_tests_of,
    refusal,
)
from .task_results import NodeAccount

_PARTNERS = 4  # enough for a slow one among them to stand out
_NO_PARTNER = "no healthy node of its kind in this run can safely be loaded as a partner"


class _Test(NamedTuple):
    is_owed: Callable[[Verdict], object]
    not_run: str
    command: str
    may_allocate: bool  # Slurm can give it a partner that is in service


_ALL_REDUCE = _Test(pair_test_of, "Its all-reduce was not run", "find-slow-node", may_allocate=True)
_PORTS = _Test(port_tests_of, "Its ports were not tested", "acceptance", may_allocate=False)


class ProofPlan(SearchPlan):
    nics: list[PlannedNode]
    ports_only: bool
    by_node: dict[str, NodeAccount]
    advice: dict[str, str]


class Fleet(NamedTuple):
    """What goes into the command."""

    site: Site
    hosts: Sequence[str]  # also the nodes that this run's limit leaves out


def plan_proof(hosts: Mapping[str, Host], cluster: Cluster, ready: Sequence[str], fleet: Fleet) -> ProofPlan:
    """`ready` are the nodes that are drained, and that this run works on."""
    by_node: dict[str, NodeAccount] = {}
    advice: dict[str, str] = {}
    taking_part = {}
    for test in (_ALL_REDUCE, _PORTS):
        owing = [name for name in ready if test.is_owed(hosts[name].node)]
        taking_part[test], left = _choose(test, owing, hosts, cluster, ready)
        # The later test's command runs the earlier one too.
        advice.update({name: _advice(test, name, hosts, cluster, fleet) for name in owing})
        for name, why in left.items():
            by_node.setdefault(name, {"left": []})["left"] += [f"{test.not_run}: {why}.", advice[name]]
    plan = plan_search(taking_part[_ALL_REDUCE], cluster)
    return {
        "search": plan["search"],
        "hosts": list(dict.fromkeys([*plan["hosts"], *taking_part[_PORTS]])),
        "nics": plan_nics(taking_part[_PORTS]),
        "ports_only": not plan["hosts"],
        "by_node": by_node,
        "advice": advice,
    }


def _choose(
    test: _Test, owing: Sequence[str], hosts: Mapping[str, Host], cluster: Cluster, ready: Sequence[str]
) -> tuple[dict[str, Host], dict[str, str]]:
    """Return (the nodes that are tested and their partners, why the others are not)."""
    left = {name: why for name in owing if (why := _other_fault(hosts[name].node) or refusal(hosts[name], cluster))}
    tested = [name for name in owing if name not in left]
    partners = _partners(test, hosts, cluster, hosts[tested[0]], ready) if tested else []
    chosen = [name for name in tested if partners and gpu_names(hosts[name].node) == gpu_names(hosts[partners[0]].node)]
    left.update({name: _NO_PARTNER for name in tested if name not in chosen})
    return {name: hosts[name] for name in (*chosen, *partners)}, left


def _other_fault(node: Verdict) -> str | None:
    showing = any(one["drain"] and kind_of(one["id"]).origin not in ("ledger", "fleet") for one in node["findings"])
    owes_more = any(hold["owed"] != "proof" for hold in node["holds"])
    return "another fault must be cured first" if showing or owes_more else None


def _is_sound(host: Host, like: Host) -> bool:
    return host.node["status"] in ("healthy", "degraded") and gpu_names(host.node) == gpu_names(like.node)


def _partners(test: _Test, hosts: Mapping[str, Host], cluster: Cluster, held: Host, ready: Sequence[str]) -> list[str]:
    def is_free(name: str) -> bool:
        listed = (cluster.nodes or {}).get(hosts[name].scheduler_name)
        # A node that is out for a reason of ours is in some recovery, and no known good one.
        is_in_recovery = name in ready or (listed and listed.ours)
        return not is_in_recovery and not refusal(hosts[name], cluster, test.may_allocate)

    free = [name for name, host in hosts.items() if _is_sound(host, held) and is_free(name)]
    return sorted(free, key=lambda name: hosts[name].group != held.group)[:_PARTNERS]


def _advice(test: _Test, name: str, hosts: Mapping[str, Host], cluster: Cluster, fleet: Fleet) -> str:
    def is_in_use(other: str) -> bool:
        listed = (cluster.nodes or {}).get(hosts[other].scheduler_name if other in hosts else other)
        return bool(listed and (listed.ours or not (listed.idle or listed.state.startswith("idle"))))

    others = [one for one in fleet.hosts if one != name and (one not in hosts or _is_sound(hosts[one], hosts[name]))]
    nodes = [name, *sorted(others, key=is_in_use)[:_PARTNERS]]
    state = "cordoned and idle" if cluster.scheduler == "kubernetes" else "idle"
    if cluster.scheduler == "slurm" and not test.may_allocate:
        state = "drained or reserved, and idle"
    return f"To prove it, while these nodes are {state}, run: {fleet.site.gpufleet(test.command, nodes)}"
