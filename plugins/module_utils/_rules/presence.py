"""Whether every GPU is there: on the PCI bus, with the driver, and in nvidia-smi."""

from __future__ import annotations

from .._catalogs.gpu_models import GPUS_PER_BOARD, SWITCHES_PER_BOARD
from .._model.facts import Facts, Unchecked
from .._model.finding import Finding, Results, finding, quotes
from .._model.policy import Policy
from .._parsers.gpu import Gpu
from .._parsers.pci import PciDevice
from .driver import current_events
from .xids import gpu_or_stand_in


def check_presence(facts: Facts, policy: Policy) -> Results:
    for gpu in (gpu for gpu in facts.gpus if gpu.lost):
        yield finding("gpu.lost", "Contact lost", "the driver cannot reach the GPU", quotes([gpu], "lost"), [gpu])
    for message in facts.messages("power_cable")[:1]:
        about = gpu_or_stand_in(facts, message.bus_id)
        yield finding("gpu.power_cable", "No external power", "check the power cables", [message.line], about)
    failed = _init_failures(facts)
    for address, lines in failed.items():
        about = gpu_or_stand_in(facts, address)
        yield finding("gpu.init_failed", "Initialisation failed", "the driver could not start it", lines, about)
    on_bus = [device for device in facts.on_the_bus("gpu") if device.driver != "vfio-pci"]
    yield from _unlisted([device for device in on_bus if device.bus_id not in failed], facts)
    yield from _count(facts, policy)


def _init_failures(facts: Facts) -> dict[str | None, list[str]]:
    """RmInitAdapter failures of GPUs that have not come up since."""
    firmware = [event.line for event in current_events(facts, "gsp_firmware")[-2:]]
    failed: dict[str | None, list[str]] = {}
    for event in current_events(facts, "init_failed"):
        gpu = facts.gpu_at(event.bus_id)
        came_up = not gpu.lost if gpu else event.bus_id is None and facts.driver_answers
        if not came_up:
            failed[event.bus_id] = [*failed.get(event.bus_id, firmware)[-5:], event.line]
    return failed


def _unlisted(on_bus: list[PciDevice], facts: Facts) -> Results:
    with_driver = facts.kernel_driver.gpus
    listed = facts.lists_every_gpu or bool(facts.messages("no_devices") or facts.messages("no_access"))
    hidden = []
    for device in on_bus:
        about = gpu_or_stand_in(facts, device.bus_id)
        if not device.responding:
            # Configuration space also reads all ones during a reset.
            yield finding(
                "gpu.lost", "Contact lost", "it does not answer on PCI", device.evidence, about, momentary=True
            )
        elif facts.gpu_at(device.bus_id) or device.driver not in (None, "nvidia"):
            continue
        elif with_driver is not None and device.bus_id not in with_driver:
            evidence = [
                f"{device.bus_id} is on the PCI bus",
                f"/proc/driver/nvidia/gpus holds: {' '.join(with_driver)}",
            ]
            yield finding("gpu.missing", "No driver", "it is on the PCI bus, but the driver lacks it", evidence, about)
        elif listed and not facts.live:
            evidence = [*device.evidence[:1], f"nvidia-smi lists {len(facts.gpus)} GPUs, and not {device.bus_id}"]
            result = finding("gpu.missing", "No driver", "it is on the PCI bus, but not in nvidia-smi", evidence, about)
            yield from _in_doubt(result, "a device cgroup may have hidden GPUs from that nvidia-smi")
        elif listed or facts.messages("not_loaded"):
            hidden.append(device)
    if hidden and facts.kernel_driver.loaded is not False:
        reason = (
            f"nvidia-smi does not show {len(hidden)} of the GPUs that the PCI bus and the driver have: a device "
            "cgroup (pam_slurm_adopt's, or a container's) or the rights on /dev/nvidia* hide them from this login"
        )
        yield Unchecked("nvidia-smi", reason, blocking=True)


def _count(facts: Facts, policy: Policy) -> Results:
    expected, source = policy.expected.gpu_count, "the inventory declares"
    on_bus = (
        [device.bus_id for device in facts.pci.having_role("gpu")] if facts.pci and not facts.pci.incomplete else []
    )
    known = facts.ledger.gpus if facts.ledger and facts.pci else []
    gone = [gpu for gpu in known if gpu.bus_id not in on_bus]
    # Firmware can renumber the bus, so the addresses alone prove nothing while the count is whole.
    if gone and len(gone) == (len(known) if expected is None else expected) - len(on_bus):
        for gpu in gone:
            evidence = [f"{gpu.uuid} (serial {gpu.serial}) was last seen at {gpu.bus_id}, as GPU {gpu.index}"]
            detail = "it is no longer on the PCI bus; if that is meant, declare gpu_count"
            yield finding("gpu.missing", "GPU missing", detail, evidence, [Gpu(bus_id=gpu.bus_id)])
        return
    if expected is None and on_bus:
        expected, source = _gpus_on_board(facts), "the NVSwitch baseboard has"
    if expected is None:
        return
    # nvidia-smi's count alone is not firm on a live node, where a cgroup may be hiding GPUs.
    found = on_bus or facts.kernel_driver.gpus
    if not found and facts.lists_every_gpu and not facts.live:
        found = [gpu.bus_id or "?" for gpu in facts.gpus]
    if not found and not (facts.live and facts.pci and not facts.gpus):
        if len(facts.gpus) < expected:
            reason = f"{len(facts.gpus)} of {expected} GPUs are shown, and the PCI bus was not read"
            yield Unchecked("GPU count", reason, blocking=facts.live)
    elif len(found or ()) < expected:
        detail = f"{len(found or ())} are present and {source} {expected}"
        result = finding("gpu.missing", "GPU missing", detail, [detail, f"present: {' '.join(found or ['none'])}"])
        firm = facts.live or policy.expected.gpu_count is not None
        yield from [result] if firm else _in_doubt(result, "lspci's output has no end mark, and may be cut short")


def _in_doubt(result: Finding, doubt: str) -> Results:
    result.action, result.drain = "monitor", False
    yield result
    yield Unchecked("GPU count", f"{doubt}; run gpufleet check on the node", blocking=True)


def _gpus_on_board(facts: Facts) -> int | None:
    """A board's full set of switches comes with all its GPUs; a VM with a part of the board has fewer."""
    switches = facts.on_the_bus("nvswitch")
    per_board = SWITCHES_PER_BOARD.get(switches[0].device_id or "") if switches else None
    return len(switches) // per_board * GPUS_PER_BOARD or None if per_board else None
