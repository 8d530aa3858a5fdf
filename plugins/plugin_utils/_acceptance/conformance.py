"""The first stage of an acceptance run: whether a node is what its profile says, from its triage alone."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from ...module_utils._base.vocabulary import strength
from ...module_utils._catalogs.findings import KINDS, kind_of
from ...module_utils._load_tests.acceptance.results import (
    FAIL,
    INCOMPLETE,
    PASS,
    UNJUDGED,
    ZERO_BY_POLICY,
    Outcome,
    judged,
)
from ...module_utils._model.fact_results import FabricManagerFacts
from ...module_utils._model.load_results import Comparison, Threshold
from ...module_utils._model.policy import Expected
from ...module_utils._model.results import FindingResult, PublishedFacts, Verdict
from ...module_utils._verdict.amend import why_unread
from .profiles import Profile
from .verdicts import MIN_PEERS

_POLICY = "gpufleet's policy"


class Candidate(NamedTuple):
    node: Verdict
    profile: Profile
    expected: Expected


class Reading(NamedTuple):
    key: str  # in the profile
    name: str
    comparison: Comparison
    read: Callable[[PublishedFacts, Expected], Any]
    findings: tuple[str, ...] = ()  # the triage's findings on the same matter
    unit: str | None = None


def _lowest(key: Literal["pcie_width", "pcie_max_generation"]) -> Callable[[PublishedFacts, Expected], int | None]:
    def read(facts: PublishedFacts, expected: Expected) -> int | None:
        values = [gpu[key] for gpu in facts["gpus"]]
        known = [value for value in values if value is not None]
        return min(known) if known and len(known) == len(values) else None

    return read


def _distinct(values: Iterable[str | None]) -> str | None:
    found = set(values)
    return None if not found or None in found else ", ".join(sorted(map(str, found)))


def _nvlinks(facts: PublishedFacts, expected: Expected) -> int | None:
    hidden = any(gpu["lost"] or gpu["mig_enabled"] for gpu in facts["gpus"])
    return None if hidden else min((gpu["nvlinks_up"] or 0 for gpu in facts["gpus"]), default=None)


def _nvlink_speed(facts: PublishedFacts, expected: Expected) -> float | None:
    return min((speed for gpu in facts["gpus"] for speed in gpu["nvlink_speeds_gbs"] or ()), default=None)


def _topology(facts: PublishedFacts, expected: Expected) -> str | None:
    """The one kind of path between all GPUs, or how many pairs have each."""
    if not facts["topology"] or not facts["topology"]["complete"]:
        return None
    rows = facts["topology"]["gpus"].values()
    paths = Counter(path for row in rows for peer, path in row["links"].items() if peer.startswith("GPU"))
    counted = ", ".join(f"{count // 2} {path}" for path, count in sorted(paths.items()))
    return next(iter(paths)) if len(paths) == 1 else counted or "one GPU"


def port_rates(facts: PublishedFacts, expected: Expected) -> list[float] | None:
    """Of the active ports that carry jobs' traffic, fastest first."""
    if facts["infiniband_ports"] is None:
        return None
    ports = [port for port in facts["infiniband_ports"] if port["state"] == "active" and not port["manages_nvswitch"]]
    if isinstance(names := expected.infiniband_ports, list):
        ports = [port for port in ports if f"{port['device']}:{port['port']}" in names or port["device"] in names]
    return sorted((port["rate_gbps"] or 0 for port in ports), reverse=True)


def _port_count(facts: PublishedFacts, expected: Expected) -> int | None:
    rates = port_rates(facts, expected)
    return None if rates is None else len(rates)


_GONE = ("gpu.missing", "gpu.lost")
# fmt: off
READINGS = (
    Reading("gpu_count", "GPUs", "==", lambda facts, __: sum(not gpu["lost"] for gpu in facts["gpus"]), _GONE),
    Reading("gpu_model", "GPU model", "==", lambda facts, __: _distinct(gpu["name"] for gpu in facts["gpus"])),
    Reading("driver_version", "Driver", "==", lambda facts, __: facts["driver_version"]),
    Reading("vbios_version", "VBIOS", "==", lambda facts, __: _distinct(g["vbios_version"] for g in facts["gpus"])),
    Reading("nvlinks", "Active NVLinks on each GPU", ">=", _nvlinks, ("nvlink.down",)),
    Reading("nvlink_gbs", "Slowest NVLink", ">=", _nvlink_speed, unit="GB/s"),
    Reading("topology", "Paths between GPUs", "==", _topology),
    Reading("pcie_width", "PCIe lanes", ">=", _lowest("pcie_width"), ("pcie.narrow",)),
    Reading("pcie_generation", "PCIe generation, at best", ">=", _lowest("pcie_max_generation")),
    Reading("infiniband_ports", "Active InfiniBand ports", ">=", _port_count, ("infiniband.port_down",)),
)
# fmt: on
_FABRIC_MANAGER = tuple(finding_id for finding_id, kind in KINDS.items() if kind.runbook == "fabric-manager")
_SETTINGS = ("config.ecc_off", "config.persistence_off", "config.acs_on", "infiniband.port_slow", *_FABRIC_MANAGER)
_PORT_INACTIVE = "infiniband.port_inactive"  # no fault, since ports that are not needed may be down
# For the tests that nvidia-smi -q does not show.
_COMMANDS = {
    "conformance.nvlinks": "nvidia-smi nvlink -s",
    "conformance.nvlink_gbs": "nvidia-smi nvlink -s",
    "conformance.topology": "nvidia-smi topo -m",
    "conformance.infiniband_ports": "ibstat",
    "conformance.infiniband_rate_gbps": "ibstat",
}


def judge_conformance(candidates: Mapping[str, Candidate]) -> dict[str, list[Outcome]]:
    values = {
        name: {one.key: one.read(own.node["facts"], own.expected) for one in READINGS}
        for name, own in candidates.items()
    }
    kinds = {name: (own.profile.name, values[name]["gpu_model"]) for name, own in candidates.items()}
    votes: dict[object, dict[str, Counter[Any]]] = {kind: {} for kind in kinds.values()}
    for name, kind in kinds.items():
        for key, value in values[name].items():
            if value is not None:
                votes[kind].setdefault(key, Counter())[value] += 1
    tests = {name: list(_outcomes(own, values[name], votes[kinds[name]])) for name, own in candidates.items()}
    for test in (test for own in tests.values() for test in own):
        test.command = _COMMANDS.get(test.id)
    return tests


def _majority(votes: Counter[Any] | None) -> Threshold | None:
    if not votes:
        return None
    value, count = votes.most_common(1)[0]
    total = sum(votes.values())
    if total < MIN_PEERS or 2 * count <= total:
        return None
    return {"value": value, "source": f"{count} of {total} like nodes"}


def _threshold(key: str, thresholds: Mapping[str, Threshold], majority: Threshold | None) -> Threshold | None:
    """The profile's threshold, even a null one. If the profile has no such key, the majority's value."""
    own = thresholds.get(key)
    if key == "infiniband_ports" and own and majority and not own.get("declared"):  # a published count is a minimum
        return majority if majority["value"] >= own["value"] else own
    if key == "pcie_width":  # an idle card may narrow its link; the soak judges it
        return own or None
    return own or majority


def _outcomes(own: Candidate, values: Mapping[str, Any], votes: Mapping[str, Counter[Any]]) -> Iterator[Outcome]:
    node, thresholds = own.node, own.profile.thresholds
    if all(gpu["lost"] for gpu in node["facts"]["gpus"]):
        yield _health(node, covered=())
        return
    for reading in READINGS:
        threshold = _threshold(reading.key, thresholds, _majority(votes.get(reading.key)))
        value = values[reading.key]
        if reading.key.startswith("nvlink") and not value and not (threshold and threshold["value"]):
            continue
        if reading.key == "nvlink_gbs" and value is None and values["nvlinks"] == 0:
            continue
        outcome = judged(f"conformance.{reading.key}", reading.name, value, reading.comparison, threshold, reading.unit)
        if reading.key == "gpu_model" and value and thresholds.get("gpu_model", {}).get("value"):
            fits = all(re.search(outcome.threshold, gpu["name"] or "") for gpu in node["facts"]["gpus"])
            outcome.comparison, outcome.result = "matches", PASS if fits else FAIL
        inactive = [finding["summary"] for finding in _findings(node) if finding["id"] == _PORT_INACTIVE]
        if reading.key == "infiniband_ports" and inactive and outcome.result != FAIL:
            settled = _majority(votes.get(reading.key)) or thresholds.get(reading.key, {}).get("declared")
            if not settled and value < values["gpu_count"]:
                outcome.result, outcome.detail = INCOMPLETE, inactive[0]
        yield _with_findings(outcome, node, reading.findings)
    yield from _port_rate(own)
    yield from _settings(node, own.expected)
    yield _health(node, covered=(*_SETTINGS, *(one for reading in READINGS for one in reading.findings)))


def _findings(node: Verdict) -> list[FindingResult]:
    """A certificate passes over no finding, silenced or not. One whose hold stands is in both lists."""
    return list({finding["summary"]: finding for finding in (*node["findings"], *node.get("silenced", ()))}.values())


def _with_findings(outcome: Outcome, node: Verdict, finding_ids: tuple[str, ...]) -> Outcome:
    """A triage knows more than the one figure shows, such as which link it is."""
    found = [f for f in _findings(node) if f["id"] in finding_ids]
    if found and (outcome.result == FAIL or any(finding["drain"] for finding in found)):
        outcome.result, outcome.detail = FAIL, " ".join(finding["summary"] for finding in found[:4])
        outcome.gpus = [address for finding in found for address in finding["gpus"]]
    return outcome


def _port_rate(own: Candidate) -> Iterator[Outcome]:
    """A node may also have slower ports for storage, so only as many ports count as the profile asks for."""
    rates, thresholds = port_rates(own.node["facts"], own.expected), own.profile.thresholds
    count = thresholds.get("infiniband_ports", {}).get("value")
    if rates and count != 0:
        rate = min(rates[: count or None])
        outcome = judged(
            "conformance.infiniband_rate_gbps",
            "InfiniBand rate",
            rate,
            ">=",
            thresholds.get("infiniband_rate_gbps"),
            "Gb/s",
        )
        yield _with_findings(outcome, own.node, ("infiniband.port_slow",))


def _settings(node: Verdict, expected: Expected) -> Iterator[Outcome]:
    facts = node["facts"]

    def state(key: str, name: str, value: str | None, wanted: str | None, *finding_ids: str) -> Outcome:
        outcome = judged(f"conformance.{key}", name, value, "==", {"value": wanted, "source": _POLICY})
        if value is None and wanted is None:
            outcome.result, outcome.detail = UNJUDGED, None
        return _with_findings(outcome, node, finding_ids)

    def on_all(*keys: Literal["ecc_enabled", "ecc_pending_enabled", "persistence_mode"]) -> str | None:
        values = {gpu[key] for gpu in facts["gpus"] for key in keys if not gpu["lost"]}
        if False in values:
            return "off"
        return None if None in values else "on"

    yield state(
        "ecc", "ECC", on_all("ecc_enabled", "ecc_pending_enabled"), "on" if expected.ecc else None, "config.ecc_off"
    )
    wanted = "on" if expected.persistence_mode else None
    yield state("persistence_mode", "Persistence mode", on_all("persistence_mode"), wanted, "config.persistence_off")
    virtual = facts["host"]["virtual"] or any(gpu["virtualization_mode"] not in (None, "None") for gpu in facts["gpus"])
    value = "left to the hypervisor" if virtual else _acs_state(node)
    yield state("acs", "ACS redirect above the GPUs", value, None if virtual else "off", "config.acs_on")
    manager = facts["fabric_manager"]
    if manager["needed"] is not False:
        troubles = [f for f in _findings(node) if f["id"] in _FABRIC_MANAGER]
        value = "not ready" if troubles else _manager_state(manager)
        outcome = state("fabric_manager", "Fabric Manager", value, "ready", *_FABRIC_MANAGER)
        only_starting = len(troubles) == 1 and kind_of(troubles[0]["id"]).starting
        if (manager["needed"] is None and not manager["running"]) or only_starting:
            outcome.result, outcome.detail = INCOMPLETE, troubles[0]["summary"] if troubles else manager["reason"]
        yield outcome


def _acs_state(node: Verdict) -> str | None:
    if any(finding["id"] == "config.acs_on" for finding in _findings(node)):
        return "on"
    unread = any(entry["check"] in ("ACS", "pci") for entry in node["unchecked"])
    return None if unread else "off"


def _manager_state(manager: FabricManagerFacts) -> str | None:
    if manager["running"] is None:
        return None
    return "ready" if manager["running"] else "not running"


def _health(node: Verdict, covered: tuple[str, ...]) -> Outcome:
    """Whatever else the triage found. The past is for return_to_service.yml, and the fleet is compared above."""
    current = [finding for finding in _findings(node) if kind_of(finding["id"]).origin not in ("ledger", "fleet")]
    others = [finding for finding in current if finding["id"] not in (*covered, _PORT_INACTIVE)]
    found = [finding for finding in others if finding["drain"] or strength(finding["action"]) > strength("fix_job")]
    unread = why_unread(node)
    count = len(found) if found or not unread else None
    outcome = judged(
        "conformance.findings",
        "Other findings of a triage" if covered else "Triage",
        count,
        "<=",
        ZERO_BY_POLICY,
    )
    outcome.detail = " ".join(finding["summary"] for finding in found[:4]) or next(iter(unread), None)
    outcome.gpus = [address for finding in found for address in finding["gpus"]]
    return outcome
