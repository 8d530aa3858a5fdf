"""Whether a node needs Fabric Manager, and whether it has it."""

from __future__ import annotations

from typing import Mapping

from .._base.capture import ABSENT, Capture
from .._base.serialize import plain
from .._catalogs.gpu_models import find_model
from .._model.facts import Facts
from .._parsers import fabric_log, services


def read_services(facts: Facts, captures: Mapping[str, Capture]) -> None:
    facts.units = services.parse(captures["units"].stdout)
    facts.fabric_manager_version = fabric_log.parse_version(captures["fm_version"].text)
    log, journal = captures["fm_log"], captures.get("fm_journal")
    # The journal is read only when the unit is not active, and then has the later word.
    text = log.stdout + "\n" + (journal.stdout if journal else "")
    if text.strip():
        facts.fabric_log = fabric_log.parse(text)
    if need(facts)[0] and not log.ok and log.outcome != ABSENT:
        facts.skip("fabric manager log", log.problem)


def need(facts: Facts, declared: bool | None = None) -> tuple[bool | None, str]:
    """(needed, why). Only switches decide it: the GPU model and its NVLinks do not."""
    if declared is not None:
        return declared, "the inventory says so"
    switches = facts.on_the_bus("nvswitch")
    if switches:
        return True, f"{len(switches)} NVSwitches are on the PCI bus"
    if facts.infiniband and any(port.manages_nvswitch for port in facts.infiniband.ports):
        return True, "ConnectX functions marked SW_MNG manage NVSwitches here"
    models = {find_model(gpu.name, gpu.device_id) for gpu in facts.gpus if not gpu.lost}
    if models and all(model and model.form != "sxm" for model in models):
        return False, "these GPUs have no NVSwitch on the node"
    unit = facts.units.get(services.FABRIC_MANAGER)
    if facts.pci is None and unit and unit.installed and any(gpu.fabric_state for gpu in facts.gpus):
        return True, "it is installed, and the GPUs register with a fabric"
    if facts.pci is None:
        return None, "the PCI bus was not read"
    if any(model and model.key == "blackwell-sxm" for model in models) and not facts.host.is_root:
        return None, "only root can see a Blackwell board's NVSwitches"
    return False, "no NVSwitch is on the PCI bus"


def is_running(facts: Facts, unit_name: str, process: str) -> bool | None:
    """Under the GPU Operator a daemon has no unit, so a process counts as much as an active unit."""
    unit = facts.units.get(unit_name)
    if process in facts.processes.names or (unit and unit.state in ("active", "reloading")):
        return True
    if facts.processes.complete or (unit and unit.state and not facts.kernel_driver.containerised):
        return False
    return None


def fabric_manager_runs(facts: Facts) -> bool | None:
    return is_running(facts, services.FABRIC_MANAGER, "nv-fabricmanage")


def versions(facts: Facts) -> tuple[str | None, str | None]:
    """(Fabric Manager's, the loaded driver's). The log speaks only where the programs themselves did not."""
    log = facts.fabric_log
    installed, loaded = facts.fabric_manager_version, facts.kernel_driver.version or facts.driver_version
    if facts.kernel_driver.containerised:
        installed = None  # the one that runs is the container's, not whichever the host has
    if log and log.mismatched_driver_version and not fabric_manager_runs(facts):
        return installed or log.version, loaded or log.mismatched_driver_version
    return installed, loaded


def services_view(facts: Facts, declared: bool | None = None) -> dict[str, object]:
    needed, reason = need(facts, declared)
    version, driver = versions(facts)
    log = facts.fabric_log
    daemon = facts.units.get(services.PERSISTENCED)
    return {
        "fabric_manager": {
            "needed": needed,
            "reason": reason,
            "running": fabric_manager_runs(facts),
            "unit": plain(facts.units.get(services.FABRIC_MANAGER)),
            "version": version or (log.version if log else None),
            "driver_version": driver,
            "version_matches": version == driver if version and driver else None,
            "fabric": [
                {"bus_id": gpu.bus_id, "state": gpu.fabric_state, "status": gpu.fabric_status} for gpu in facts.gpus
            ],
            "log": plain(log),
        },
        "nvidia_persistenced": {
            "running": is_running(facts, services.PERSISTENCED, "nvidia-persiste"),
            "unit": plain(daemon),
            "sets_persistence_mode": "--no-persistence-mode" not in daemon.command
            if daemon and daemon.command
            else None,
        },
    }
