"""Facts from the captures of procfs and sysfs."""

from __future__ import annotations

from typing import Mapping

from .._base.capture import ABSENT, Capture
from .._model.facts import Facts
from .._model.policy import Policy
from .._parsers import host, infiniband, pci


def read_system(captures: Mapping[str, Capture]) -> Facts:
    """Start a live node's facts from whichever of these captures were taken."""
    facts = Facts(live=True)
    read_host(facts, captures)
    read_pci(facts, captures)
    read_infiniband(facts, captures)
    return facts


def read_host(facts: Facts, captures: Mapping[str, Capture]) -> None:
    text = {name: capture.stdout for name, capture in captures.items()}
    facts.host = host.parse_host(text.get("host", ""))
    facts.kernel_driver = host.parse_driver(text.get("driver", ""))
    facts.processes = host.parse_processes(text.get("processes", ""))
    facts.driver_version = facts.kernel_driver.version


def read_pci(facts: Facts, captures: Mapping[str, Capture]) -> None:
    bus = captures.get("pci")
    if bus and bus.ok:
        facts.pci = pci.parse_sysfs(bus.stdout)
    elif bus:
        facts.skip("pci", bus.problem)


def read_infiniband(facts: Facts, captures: Mapping[str, Capture]) -> None:
    ports = captures.get("infiniband")
    # With the PCI bus in view, no such folder means no adapter, or none with a driver.
    if ports and (ports.ok or (ports.outcome == ABSENT and facts.pci)):
        facts.infiniband = infiniband.parse(ports.stdout)
    elif ports:
        facts.skip("infiniband", ports.problem)


def is_starting(facts: Facts, policy: Policy) -> bool:
    """Within the grace after the boot."""
    return facts.host.uptime_s is not None and facts.host.uptime_s < policy.thresholds.startup_grace_s
