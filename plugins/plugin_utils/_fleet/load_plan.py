"""Which nodes may be loaded by an acceptance run or a search, and with what."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, TypedDict, cast

from ...module_utils._base.serialize import plain
from ...module_utils._facts.gpus import why_busy
from ...module_utils._load_tests.acceptance.bandwidth import ALL_REDUCE
from ...module_utils._load_tests.acceptance.compute import tolerance_percent
from ...module_utils._load_tests.acceptance.results import FAIL
from ...module_utils._load_tests.nics.search import PERCENT_OF_RATE
from ...module_utils._model.fact_results import GpuFacts
from ...module_utils._model.load_results import AcceptanceRun, PairTest, Threshold
from ...module_utils._model.nic_results import PlannedNode, PortTest
from ...module_utils._model.policy import Expected
from ...module_utils._model.results import Verdict
from ...module_utils._parsers.gpu import Gpu, Process
from ...module_utils._schedulers.interface import SchedulerNode
from ...module_utils._verdict.amend import why_unread
from .._acceptance.conformance import Candidate, judge_conformance
from .._acceptance.profiles import profile_for
from .._acceptance.verdicts import FLEET_TOLERANCE_PERCENT


class NodePlan(TypedDict):
    acceptance: AcceptanceRun  # so far, with the tests of conformance
    thresholds: Mapping[str, Threshold]
    stop: str | None  # why it is not to be loaded


class AcceptancePlan(TypedDict):
    nodes: dict[str, NodePlan]
    hosts: list[str]


class SearchedNode(TypedDict):
    host: str
    name: str
    group: str
    in_service: bool


class Search(TypedDict):
    id: str
    scheduler: str
    gpus: int
    nodes: list[SearchedNode]
    refused: dict[str, str]
    held: dict[str, PairTest]  # the nodes that an earlier search blamed


class SearchPlan(TypedDict):
    search: Search
    hosts: list[str]


class Host(NamedTuple):
    node: Verdict
    scheduler_name: str
    profile: object = None
    expected: Expected = Expected()
    group: str = ""
    address: str = ""  # by which other nodes reach it, where that is not the scheduler's name


class Cluster(NamedTuple):
    scheduler: str
    nodes: Mapping[str, SchedulerNode] | None  # None where the scheduler could not be read
    check_mode: bool = False


def refusal(host: Host, cluster: Cluster, may_allocate: bool = False) -> str | None:
    """Idle GPUs are not enough: a scheduler must be holding jobs off, or give the node to the test alone."""
    node = host.node
    unread = why_unread(node)
    if unread:
        return unread[0]
    if not node["facts"]["gpus"] or any(gpu["lost"] for gpu in node["facts"]["gpus"]):
        return "nvidia-smi does not reach all its GPUs"
    busy = next(filter(None, (why_busy(_gpu(gpu)) for gpu in node["facts"]["gpus"])), None)
    if busy:
        return f"it is busy: {busy}"
    if cluster.check_mode:
        return "check mode does not load the GPUs"
    if cluster.scheduler == "none":
        return None
    if cluster.nodes is None:
        return "the scheduler could not be read"
    known = cluster.nodes.get(host.scheduler_name)
    if known is None:
        advice = "set gpufleet_scheduler_name or, for a new server, gpufleet_scheduler=none"
        return f"the scheduler has no node {host.scheduler_name}; {advice}"
    allocates = may_allocate and cluster.scheduler == "slurm"
    if known.idle or (allocates and known.state.startswith("idle")):
        return None
    if known.held:
        return f"it is busy: the scheduler has it as {known.state}, with jobs"
    if allocates:
        return f"it is busy: the scheduler has it as {known.state}"
    return "the scheduler may start a job on it; drain, cordon or reserve it first"


def _gpu(facts: GpuFacts) -> Gpu:
    listed = facts["processes"]
    return Gpu(
        index=facts["index"],
        bus_id=facts["bus_id"],
        utilization_percent=facts["utilization_percent"],
        memory_used_mib=facts["memory_used_mib"],
        addressing_mode=facts["addressing_mode"],
        processes=None if listed is None else [Process(**process) for process in listed],
    )


def gpu_names(node: Verdict) -> list[str]:
    return [gpu["name"] or "" for gpu in node["facts"]["gpus"]]


def plan_acceptance(hosts: Mapping[str, Host], cluster: Cluster, short: bool = False) -> AcceptancePlan:
    """The `short` form leaves conformance out: a node in service is not taken out for its driver's version."""
    candidates = {
        name: Candidate(host.node, profile_for(gpu_names(host.node), host.profile, host.expected), host.expected)
        for name, host in hosts.items()
    }
    plans: dict[str, NodePlan] = {}
    conformance = {name: [] for name in hosts} if short else judge_conformance(candidates)
    for name, tests in conformance.items():
        profile, failed = candidates[name].profile, any(test.result == FAIL for test in tests)
        tolerance = profile.thresholds.get("fleet_tolerance_percent", {"value": FLEET_TOLERANCE_PERCENT})["value"]
        all_reduce = profile.thresholds[ALL_REDUCE]
        acceptance: AcceptanceRun = {
            "profile": profile.name,
            "all_reduce": {
                "min_size": all_reduce["min_size"],
                "max_size": all_reduce["max_size"],
                "statistic": all_reduce["statistic"],
            },
            "fleet_tolerance_percent": 100 if tolerance is None else tolerance,
            "compute_tolerance_percent": tolerance_percent(profile.thresholds),
            "required_stages": profile.thresholds.get("required_stages", {}).get("value") or [],
            "tests": plain(tests),
            "soak": None,
            "short": short,
        }
        stop = "the node failed at Conformance" if failed else refusal(hosts[name], cluster)
        plans[name] = {"acceptance": acceptance, "thresholds": profile.thresholds, "stop": stop}
    return {"nodes": plans, "hosts": [name for name, plan in plans.items() if not plan["stop"]]}


def pair_test_of(node: Verdict) -> PairTest | None:
    """What the node owes, if a search holds it."""
    return next((cast(PairTest, hold["test"]) for hold in node["holds"] if hold["proof"] == "search"), None)


def port_tests_of(node: Verdict) -> dict[str, PortTest]:
    """What each of its held ports owes."""
    held = (hold for hold in node["holds"] if hold["proof"] == "partners")
    return {hold["subject"]["id"]: cast(PortTest, hold["test"]) for hold in held}


def plan_nics(hosts: Mapping[str, Host]) -> list[PlannedNode]:
    def percent(host: Host) -> float:
        thresholds = profile_for(gpu_names(host.node), host.profile, host.expected).thresholds
        return thresholds.get("nic_percent_of_rate", {}).get("value") or PERCENT_OF_RATE

    return [
        {
            "host": name,
            "name": host.scheduler_name,
            "address": host.address or host.scheduler_name,
            "group": host.group,
            "percent": percent(host),
            "held": port_tests_of(host.node),
        }
        for name, host in hosts.items()
    ]


def _outside_the_largest_clique(nodes: Mapping[str, Verdict]) -> dict[str, str]:
    """A pair of two racks talks over the network, and would look slow beside the pairs that NVLink joins."""
    domains = {name: node["facts"].get("nvlink_domain") for name, node in nodes.items()}
    cliques = {name: tuple(domain["cliques"]) if domain else () for name, domain in domains.items()}
    largest = Counter(cliques.values()).most_common(1)[0][0] if cliques else ()
    reason = "it is in another NVLink clique than most; search each rack by itself, with -l"
    return {name: reason for name, clique in cliques.items() if clique != largest}


def plan_search(hosts: Mapping[str, Host], cluster: Cluster) -> SearchPlan:
    """Figures compare only among like nodes, so those of the commonest kind are taken."""
    refused = {name: why for name, host in hosts.items() if (why := refusal(host, cluster, may_allocate=True))}
    kinds = {name: tuple(gpu_names(host.node)) for name, host in hosts.items() if name not in refused}
    usual = Counter(kinds.values()).most_common(1)[0][0] if kinds else ()
    for name in (name for name, kind in kinds.items() if kind != usual):
        refused[name] = f"it has other GPUs than the {len(usual)} x {usual[0]} of most; search among its like, with -l"
    refused.update(_outside_the_largest_clique({name: hosts[name].node for name in hosts if name not in refused}))
    nodes: list[SearchedNode] = [
        {
            "host": name,
            "name": host.scheduler_name,
            "group": host.group,
            "in_service": bool(
                cluster.scheduler == "slurm" and cluster.nodes and not cluster.nodes[host.scheduler_name].held
            ),
        }
        for name, host in hosts.items()
        if name not in refused
    ]
    search: Search = {
        "id": uuid.uuid4().hex,
        "scheduler": cluster.scheduler,
        "gpus": len(usual),
        "nodes": nodes,
        "refused": refused,
        "held": {node["host"]: test for node in nodes if (test := pair_test_of(hosts[node["host"]].node))},
    }
    return {"search": search, "hosts": [node["host"] for node in nodes]}
