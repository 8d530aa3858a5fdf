"""Join nvidia-smi's several outputs into one list of GPUs."""

from __future__ import annotations

from typing import Mapping

from .._base.capture import TIMED_OUT, Capture
from .._model.facts import Facts
from .._parsers import smi_devices, smi_messages, smi_xml, topology
from .._parsers.gpu import Gpu, SmiReport
from .._parsers.host import parse_gpu_users

_BUSY_MEMORY_MIB = 2048
_BUSY_PERCENT = 5
_CLEAN_READINGS = {
    "recovery_action": "None",
    "fabric_state": "Completed",
    "fabric_status": "Success",
    "fabric_health": "Healthy",
    "fabric_bandwidth": "Full",
    "fabric_incorrect_configuration": "None",
}
_WORSE_WHEN_HIGHER = (
    *("lost", "temperature_c", "ecc_uncorrected_volatile", "sram_threshold_exceeded", "unrepairable_memory"),
    *("remap_failure", "remap_pending", "retirement_pending", "channel_repair_pending", "tpc_repair_pending"),
    *("fabric_route_unhealthy", "fabric_route_recovering", "fabric_access_recovering"),
)
_LINK_QUERIES = ("nvlink_status", "nvlink_errors")


def read_smi(facts: Facts, captures: Mapping[str, Capture]) -> None:
    """Read the captures of _probes.smi. The host's and the PCI bus's facts should be in place, to name lost GPUs."""
    main = captures["smi"]
    if main.outcome == TIMED_OUT:
        facts.smi_hang = main.stderr.splitlines() if not main.argv else [main.problem]
        facts.skip("nvidia-smi", facts.smi_hang[0], blocking=True)
        return
    facts.smi_messages = smi_messages.parse(main.text)
    for report in smi_xml.parse(main.stdout):
        add_report(facts, report, "nvidia-smi")
    for name, capture in captures.items():
        _read_detail(facts, name, capture)
    add_lost_gpus(facts)
    if "gpu_users" in captures:
        facts.gpu_users = parse_gpu_users(captures["gpu_users"].stdout)
    if not facts.driver_answers:
        facts.skip("nvidia-smi", main.problem, blocking=True)
    elif facts.messages("lost"):
        facts.skip("topology", "nvidia-smi prints no topology and no NVLink error counters while a GPU is lost")


def _read_detail(facts: Facts, name: str, capture: Capture) -> None:
    kind, __, index = name.partition(".")
    if name != "smi" and kind in ("smi", "smi_list", "topology", *_LINK_QUERIES):
        facts.smi_messages += [m for m in smi_messages.parse(capture.text) if m not in facts.smi_messages]
        if capture.outcome == TIMED_OUT and kind != "topology":  # that one is slow on large machines anyway
            facts.smi_hang.append(capture.problem)
    if kind == "smi" and index:
        gpus = [gpu for report in smi_xml.parse(capture.stdout) if not report.incomplete for gpu in report.gpus]
        for gpu in gpus:
            gpu.index = int(index)
            add_gpu(facts, gpu)
        if not gpus:
            facts.skip("nvidia-smi", capture.problem, blocking=True)
    elif kind == "topology" and topology.looks_like(capture.stdout):
        facts.topology = topology.parse(capture.stdout)
    elif kind == "topology":
        facts.skip("topology", capture.problem)
    elif kind == "smi_list" or kind in _LINK_QUERIES:
        for gpu in smi_devices.parse(capture.stdout)[0].gpus:
            add_gpu(facts, gpu)
        if kind != "smi_list" and not capture.ok:
            facts.skip(kind.replace("_", " "), capture.problem)


def add_report(facts: Facts, report: SmiReport, source: str, numbered: bool = False) -> None:
    """`numbered` is for the formats that print each GPU's index, and may rightly show only some."""
    facts.driver_version = report.driver_version or facts.driver_version
    facts.cuda_version = report.cuda_version or facts.cuda_version
    shown, attached = len(report.gpus), report.attached_gpus
    for position, gpu in enumerate(report.gpus):
        if gpu.index is None and (shown == attached or (report.incomplete and shown > 1)):
            gpu.index = position
        # Rows with no identity are different GPUs, or different moments: both are kept apart.
        add_gpu(facts, gpu)
    if report.incomplete:
        facts.skip(source, report.incomplete, blocking=True)
    elif attached is not None and shown < attached and not numbered:
        facts.skip(source, f"it shows {shown} of the {attached} attached GPUs", blocking=True)
    elif shown == attached:
        facts.lists_every_gpu = True


def add_gpu(facts: Facts, new: Gpu) -> None:
    known = next((gpu for gpu in facts.gpus if _is_same(gpu, new)), None)
    if known is None:
        facts.gpus.append(new)
        return
    kept = {name for name in vars(new) if _hides_fault(known, new, name)}
    for name, value in vars(new).items():
        old = getattr(known, name)
        if name == "clock_event_reasons" and old and value:
            known.clock_event_reasons = list(dict.fromkeys(old + value))
        elif isinstance(old, dict) and value:
            old.update({key: item for key, item in value.items() if item and key not in kept})
        elif value not in (None, [], {}) or old is None:
            setattr(known, name, old if name in kept else value)


def _hides_fault(known: Gpu, new: Gpu, name: str) -> bool:
    """Of two samples of one GPU, a later clean reading does not erase an earlier bad one."""
    if name in _CLEAN_READINGS:
        return getattr(new, name) == _CLEAN_READINGS[name] and getattr(known, name) is not None
    if name.startswith("nvlinks_") or name == "pcie_width":
        measure = "pcie_width" if name == "pcie_width" else "nvlinks_up"
        return None not in (getattr(known, measure), getattr(new, measure)) and getattr(known, measure) < getattr(
            new, measure
        )
    return name in _WORSE_WHEN_HIGHER and (getattr(known, name) or 0) > (getattr(new, name) or 0)


def _is_same(known: Gpu, new: Gpu) -> bool:
    # The UUID comes last, because scrubbed output gives every GPU the same one.
    for name in ("bus_id", "index", "uuid"):
        mine, theirs = getattr(known, name), getattr(new, name)
        if mine is not None and theirs is not None:
            return bool(mine == theirs)
    return False


def add_lost_gpus(facts: Facts) -> None:
    for message in facts.messages("lost"):
        add_gpu(facts, Gpu(message.index, message.bus_id, lost=True, quotes={"lost": [message.line]}))
    # nvidia-smi numbers GPUs in bus order, so the driver's own list gives a lost one its address, or its number.
    on_bus = [device.bus_id for device in facts.on_the_bus("gpu")]
    addresses = facts.kernel_driver.gpus or on_bus
    agree = all(gpu.lost or gpu.bus_id is None or addresses[gpu.index or 0 :][:1] == [gpu.bus_id] for gpu in facts.gpus)
    lost = [gpu for gpu in facts.gpus if gpu.lost]
    facts.gpus = [gpu for gpu in facts.gpus if not gpu.lost]
    for gpu in lost:
        if agree and gpu.bus_id is None and gpu.index is not None and gpu.index < len(addresses):
            gpu.bus_id = addresses[gpu.index]
        elif agree and gpu.index is None and gpu.bus_id in addresses:
            gpu.index = addresses.index(gpu.bus_id)
        add_gpu(facts, gpu)
    facts.gpus.sort(key=lambda gpu: (gpu.index is None, gpu.index or 0))
    facts.driver_version = facts.driver_version or facts.kernel_driver.version


def may_hold_host_pages(gpu: Gpu) -> bool:
    """On Grace a GPU's memory is a NUMA node of the host, whose own pages count as used and outlast every job."""
    return gpu.addressing_mode == "ATS" and (gpu.memory_used_mib or 0) >= _BUSY_MEMORY_MIB


def holds_memory(gpu: Gpu) -> bool:
    return (gpu.memory_used_mib or 0) >= _BUSY_MEMORY_MIB and not may_hold_host_pages(gpu)


def why_busy(gpu: Gpu) -> str | None:
    """Why a GPU must not be loaded or reset, or None if it is idle. Not knowing counts as busy."""
    if gpu.processes:
        return f"{gpu.label} is in use by " + ", ".join(f"{p.name} (pid {p.pid})" for p in gpu.processes[:3])
    # A process in another PID namespace is not listed, but its memory and its load show.
    if (gpu.utilization_percent or 0) >= _BUSY_PERCENT or holds_memory(gpu):
        return f"{gpu.label} is in use ({gpu.utilization_percent or 0}% load, {gpu.memory_used_mib or 0} MiB)"
    if gpu.processes is None:
        return f"nvidia-smi does not say whether {gpu.label} is in use"
    return None
