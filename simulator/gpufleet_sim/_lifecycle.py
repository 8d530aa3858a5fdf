"""What a boot, a repair and the start of a unit do to a simulated node."""

from __future__ import annotations

import os
import time
import uuid

from . import _state, _tree
from ._host import BOOT_NOISE, note_boot
from ._models import MODELS
from ._resets import reset
from ._state import FABRIC_MANAGER, Gpu, Node
from ._tools.smi_settings import apply_command
from ._units import drop_in_command, is_enabled, own_units

_BOOT_TAKES_S = 400  # past the start-up grace, so that nothing waits for a simulated node to settle


def commit(node: Node, change: str) -> None:
    node.history.append(change)
    _state.save(node)
    _tree.draw(node)


def log_boot(node: Node) -> None:
    age = node.uptime_s
    node.log("Linux version 6.8.0-79-generic (buildd@build) #79-Ubuntu SMP PREEMPT_DYNAMIC", age)
    for line in range(200):
        node.log(f"pci 0000:{line:02x}:00.0: Adding to iommu group {line}", age - 2 - line / 100)
    for number, (message, is_error) in enumerate(BOOT_NOISE):
        node.log(message, age - 5 - number / 4, is_error)
    node.log("nvidia: module verification failed: signature and/or required key missing - tainting kernel", age - 14)
    node.log(f"NVRM: loading NVIDIA UNIX x86_64 Kernel Module  {node.driver_version}", age - 15)


def boot(node: Node, remedy: str = "reboot", after_shutdown: bool = True) -> None:
    note_boot(node, after_shutdown)
    node.boot_id, node.booted_at = uuid.uuid4().hex, time.time() - _BOOT_TAKES_S
    node.driver_version, node.smi_hangs, node.port_down, node.unit_journal = node.library_version, False, None, []
    node.taint = 0
    node.dcgmi_hangs = False
    log_boot(node)
    for gpu in node.gpus:
        gpu.busy, gpu.persistence, gpu.ecc, gpu.compute_mode = False, False, gpu.ecc_pending, "Default"
        gpu.left_by_job = None
    reset(node, node.gpus, remedy)
    node.fabric_registered = not MODELS[node.model].needs_fabric_manager
    node.units = {name: "inactive" for name in node.units if name.startswith("nvidia")}
    for name in dict.fromkeys([*node.units, *own_units(node)]):
        if is_enabled(node, name):
            start_unit(node, name)


def repair(node: Node, replace: int | None) -> None:
    """A technician's visit: every fault is gone, and one GPU may be a new one."""
    if replace is not None:
        old = node.gpus[replace]
        identity = {"uuid": f"GPU-{uuid.uuid4()}", "serial": str(int(old.serial) + 1)}
        node.gpus[replace] = Gpu(index=old.index, bus_id=old.bus_id, temperature_c=33, **identity)
    if node.fabric_manager_version:
        node.fabric_manager_version = node.library_version
    node.acs_on = node.resets_blocked = node.reboot_fails = node.bug_report_hangs = node.disk_full = False
    node.network_faults = node.host_faults = node.storage_faults = node.bmc_faults = ()
    node.nccl_share, node.nccl_hangs, node.nccl_corrupts = 1, False, False
    for gpu in node.gpus:
        gpu.hot_under_load = gpu.wrong_arithmetic = False
        gpu.compute_share = 1
        gpu.clique_id, gpu.fabric_bandwidth, gpu.fabric_mistake = None, "Full", None
    node.imex_blocked = False
    boot(node, "repair")


def start_unit(node: Node, name: str) -> bool:
    if name in own_units(node):
        with open(os.path.join(node.root, "etc/systemd/system", f"{name}.service")) as unit:
            lines = [line.split()[1:] for line in unit if line.startswith("ExecStart=")]
        for arguments in lines:
            apply_command(node, arguments)
        node.units[name] = "active"
        return True
    works = name != FABRIC_MANAGER or (
        MODELS[node.model].needs_fabric_manager and node.fabric_manager_version == node.driver_version
    )
    node.units[name] = "active" if works else "failed"
    if works and name == FABRIC_MANAGER:
        node.fabric_registered = True
    if name == _state.PERSISTENCED and "--no-persistence-mode" not in drop_in_command(node, name):
        for gpu in node.gpus:
            gpu.persistence = True
    return works
