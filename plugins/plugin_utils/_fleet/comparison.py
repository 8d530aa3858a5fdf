"""Find the nodes that differ from their peers. A difference is never firm evidence, so nothing here drains."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, Optional

from ...module_utils._base.serialize import plain
from ...module_utils._catalogs.findings import LOST_GPU, NVLINK_FAULT, RECOVERY_REQUEST, fault_of
from ...module_utils._model.finding import Finding, finding
from ...module_utils._model.policy import Policy
from ...module_utils._model.results import PublishedFacts, Verdict
from ...module_utils._model.silence import covering
from ...module_utils._parsers.gpu import Gpu
from ...module_utils._verdict.amend import add_findings, apply_overrides
from .cliques import alone_in_their_clique

Slot = Optional[int]  # a GPU's index, or None for the node as a whole
Readings = Mapping[Slot, Any]  # a number or a version; None if it was not read

MIN_NODES = 3

# Faults, as the catalog's fault_of names them, that already explain why a node differs.
_DRIVER = ("driver.hang", "driver.mismatch", "driver.not_loaded", "driver.library_missing")
_GPU_UNUSABLE = (
    *_DRIVER,
    LOST_GPU,
    RECOVERY_REQUEST,
    "gpu.read_error",
    "gpu.unresponsive",
    "gpu.inforom_corrupt",
    "gpu.power_cable",
)
_FABRIC = (
    NVLINK_FAULT,
    "fabric_manager.mismatch",
    "fabric_manager.down",
    "fabric.not_ready",
    "fabric.starting",
    "fabric.unhealthy",
)
_PORTS = ("infiniband.port_down", "infiniband.port_inactive", "infiniband.port_slow", "nic.missing", "nic.no_driver")
_HEAT = ("thermal.hw_slowdown", "thermal.hot")


class Comparison(NamedTuple):
    id: str
    name: str
    read: Callable[[PublishedFacts], Readings]
    explained_by: tuple[str, ...]  # a node with one of these faults gets no second finding
    only_if_less: bool = False  # having more than the others is no fault


def _of_gpus(
    key: Literal["vbios_version", "pcie_width", "pcie_max_generation"],
) -> Callable[[PublishedFacts], Readings]:
    return lambda facts: {gpu["index"]: gpu[key] for gpu in facts["gpus"] if gpu["index"] is not None}


def _nvlinks(facts: PublishedFacts) -> Readings:
    return {gpu["index"]: gpu["nvlinks_up"] for gpu in facts["gpus"] if not gpu["mig_enabled"]}


def _ports(measure: Callable[[list[float]], float | None]) -> Callable[[PublishedFacts], Readings]:
    def read(facts: PublishedFacts) -> Readings:
        ports = facts["infiniband_ports"]
        return {} if ports is None else {None: measure([p["rate_gbps"] or 0 for p in ports if p["state"] == "active"])}

    return read


def _installed_gib(facts: PublishedFacts) -> Readings:
    """What the kernel can use differs a little between like nodes, so the firmware's figure is compared."""
    memory = facts.get("host_memory")
    return {None: memory["installed_mib"] // 1024} if memory and memory["installed_mib"] else {}


def _governor(facts: PublishedFacts) -> Readings:
    return {None: " and ".join(facts.get("cpu_governors") or ()) or None}


_COMPARISONS = (
    Comparison("fleet.driver_version", "driver", lambda facts: {None: facts["driver_version"]}, _DRIVER),
    Comparison("fleet.vbios_version", "VBIOS", _of_gpus("vbios_version"), ()),
    Comparison("fleet.gpu_count", "GPU count", lambda facts: {None: len(facts["gpus"])}, _GPU_UNUSABLE),
    Comparison("fleet.nvlinks", "active NVLinks", _nvlinks, _GPU_UNUSABLE + _FABRIC, True),
    Comparison("fleet.pcie_link", "PCIe lanes", _of_gpus("pcie_width"), ("pcie.narrow",), True),
    Comparison("fleet.pcie_link", "PCIe generation", _of_gpus("pcie_max_generation"), (), True),
    Comparison("fleet.infiniband", "active InfiniBand ports", _ports(len), _PORTS, True),
    Comparison("fleet.infiniband", "InfiniBand Gb/s in all", _ports(sum), (*_PORTS, "fleet.infiniband"), True),
    Comparison("fleet.host_memory", "GiB of host memory", _installed_gib, ("dimm.missing",), True),
    Comparison("fleet.cpu_governor", "CPU governor", _governor, ("cpu.governor",)),
)


def compare_fleet(nodes: Mapping[str, Verdict], policies: Mapping[str, Policy]) -> None:
    """Add findings to the verdicts. Only nodes with the same GPU model are compared."""
    cohorts: dict[str, dict[str, Verdict]] = {}
    for name, verdict in nodes.items():
        model = next((gpu["name"] for gpu in verdict["facts"]["gpus"] if gpu["name"]), None)
        if model and verdict["status"] != "unknown":
            cohorts.setdefault(model, {})[name] = verdict
    for cohort in cohorts.values():
        for comparison in _COMPARISONS:
            for name, odd in _against_majority(cohort, comparison):
                add_fleet_finding(nodes[name], odd, policies[name])
        for name, odd in (*_hotter_than_peers(cohort, policies), *alone_in_their_clique(cohort)):
            add_fleet_finding(nodes[name], odd, policies[name])


def _against_majority(cohort: dict[str, Verdict], comparison: Comparison) -> Iterator[tuple[str, Finding]]:
    readings = {
        name: {slot: value for slot, value in comparison.read(verdict["facts"]).items() if value is not None}
        for name, verdict in cohort.items()
    }
    majorities = _majorities(readings.values())
    for name, values in readings.items():
        odd = {}
        for slot, value in values.items():
            if slot not in majorities:
                continue
            usual, count, total = majorities[slot]
            differs = value < usual if comparison.only_if_less else value != usual
            if differs:
                odd[slot] = f"{_shown(value)}, where {count} of {total} like nodes have {_shown(usual)}"
        if odd and not _has(cohort[name], comparison.explained_by):
            gpus = _gpus(cohort[name], odd)
            evidence = [
                ("" if slot is None else f"GPU {slot}: ") + f"{comparison.name} {text}" for slot, text in odd.items()
            ]
            yield name, finding(comparison.id, f"Unusual {comparison.name}", _first(odd), evidence, gpus)


def _majorities(readings: Iterable[Readings]) -> dict[Slot, tuple[Any, int, int]]:
    """For each slot that has a majority: its value, how many nodes have that, and how many were read."""
    votes: dict[Slot, Counter[object]] = {}
    for values in readings:
        for slot, value in values.items():
            votes.setdefault(slot, Counter())[value] += 1
    majorities = {}
    for slot, tally in votes.items():
        usual, count = tally.most_common(1)[0]
        total = sum(tally.values())
        if total >= MIN_NODES and count > total / 2:
            majorities[slot] = usual, count, total
    return majorities


def _hotter_than_peers(cohort: dict[str, Verdict], policies: Mapping[str, Policy]) -> Iterator[tuple[str, Finding]]:
    """A slot's place in the airflow and its load set its temperature, so both must be alike."""
    groups: dict[tuple[int, bool], dict[str, int]] = {}
    for name, verdict in cohort.items():
        for gpu in verdict["facts"]["gpus"]:
            index, temperature, utilization = gpu["index"], gpu["temperature_c"], gpu["utilization_percent"]
            if index is None or temperature is None or utilization is None:
                continue
            busy = utilization >= policies[name].thresholds.busy_utilization_percent
            idle = utilization == 0 and not gpu["processes"]
            if busy or idle:  # a GPU in between, such as one that waits for data, has no peers
                groups.setdefault((index, busy), {})[name] = temperature
    hot: dict[str, dict[Slot, str]] = {}
    for (slot, busy), degrees in groups.items():
        if len(degrees) < MIN_NODES:
            continue
        median = statistics.median(degrees.values())
        for name, value in degrees.items():
            if value - median >= policies[name].thresholds.fleet_temperature_delta_c:
                peers = f"{len(degrees)} {'busy' if busy else 'idle'} nodes"
                hot.setdefault(name, {})[slot] = f"{value} C, against a median of {median:g} C in that slot on {peers}"
    for name, slots in hot.items():
        if not _has(cohort[name], _HEAT):
            evidence = [f"GPU {slot}: {text}" for slot, text in slots.items()]
            gpus = _gpus(cohort[name], slots)
            yield name, finding("fleet.temperature", "Unusual heat", _first(slots), evidence, gpus)


def _first(by_slot: Mapping[Slot, str]) -> str:
    return next(iter(by_slot.values()))


def _shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _has(verdict: Verdict, faults: tuple[str, ...]) -> bool:
    return any(fault_of(existing["id"]) in faults for existing in (*verdict["findings"], *verdict.get("silenced", ())))


def _gpus(verdict: Verdict, slots: Mapping[Slot, str]) -> list[Gpu]:
    return [Gpu(gpu["index"], gpu["bus_id"]) for gpu in verdict["facts"]["gpus"] if gpu["index"] in set(slots) - {None}]


def add_fleet_finding(verdict: Verdict, odd: Finding, policy: Policy) -> None:
    shown = (*verdict["findings"], *verdict.get("silenced", ()))
    if (odd.id, odd.headline) in {(existing["id"], existing["headline"]) for existing in shown}:
        return  # from an earlier comparison
    history, kept = verdict["facts"]["history"], plain(apply_overrides([odd], policy))
    silence = covering(history.get("silences", []), odd) if history else None
    if silence:
        for one in kept:
            one.update(until=silence["until"], reason=silence["reason"])
        verdict["silenced"] = [*verdict.get("silenced", ()), *kept]
    else:
        add_findings(verdict, kept)
