"""The PCI bus, from sysfs or lspci."""

from __future__ import annotations

from typing import Mapping

from .._base.serialize import plain
from .._facts.system import read_pci
from .._model.facts import Facts
from .._model.policy import Policy
from .._parsers import pci
from .._rules.pcie import check_pcie
from .._rules.presence import check_presence
from .source import Format, Probe, Source


def _read_lspci(facts: Facts, text: str, source: str) -> None:
    bus = pci.parse_lspci(text)
    if bus.incomplete:
        facts.skip(source, bus.incomplete, blocking=True)
    if facts.pci:
        detailed = {d.bus_id: d for d in sorted(facts.pci.devices + bus.devices, key=lambda d: len(d.evidence))}
        bus.devices, bus.emulated = [detailed[key] for key in sorted(detailed)], bus.emulated or facts.pci.emulated
    facts.pci = bus


def _publish(facts: Facts, policy: Policy) -> Mapping[str, object]:
    bus = facts.pci
    if bus is None:
        return {"pci": None}
    return {
        "pci": {
            "gpus": plain(bus.having_role("gpu")),
            "nvswitches": [device.bus_id for device in bus.having_role("nvswitch")],
            "acs_redirecting_bridges": [device.bus_id for device in bus.devices if device.acs_redirect],
        }
    }


def _shows(facts: Facts) -> Mapping[str, bool]:
    on_bus = facts.on_the_bus("gpu")
    return {"PCIe": any(gpu.pcie_width is not None for gpu in facts.gpus) or any(device.width for device in on_bus)}


PCI = Source(
    name="pci",
    takes=(Probe("pci"),),
    read=read_pci,
    formats=(Format("lspci", pci.looks_like_lspci, _read_lspci),),
    rules=(check_presence, check_pcie),
    findings=(
        *("gpu.lost", "gpu.missing", "gpu.init_failed", "gpu.power_cable"),
        *("pcie.narrow", "pcie.starting", "pcie.errors", "config.acs_on"),
    ),
    publish=_publish,
    shows=_shows,
    gaps={"ACS": ("config.acs_on",), "GPU count": ("gpu.missing",)},
)
