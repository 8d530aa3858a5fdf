"""PCIe link width, ACS and AER. The link's generation is not judged: an idle GPU lowers it to save power."""

from __future__ import annotations

from .._catalogs.gpu_models import find_model
from .._facts import fabric
from .._model.facts import Facts, Unchecked
from .._model.finding import Results, finding, quotes
from .._model.policy import Policy
from .._parsers.gpu import Gpu
from .._parsers.kernel_log import Event
from .driver import current_events
from .xids import gpu_or_stand_in


def check_pcie(facts: Facts, policy: Policy) -> Results:
    on_bus = [device.bus_id for device in facts.on_the_bus("gpu")]
    unlisted = [Gpu(bus_id=address) for address in on_bus if not facts.gpu_at(address)]
    for gpu in facts.gpus + unlisted:
        yield from _check_width(gpu, facts, policy)
    yield from _check_acs(facts)
    yield from _check_aer(facts, policy)


def _check_width(gpu: Gpu, facts: Facts, policy: Policy) -> Results:
    device = facts.pci.find(gpu.bus_id) if facts.pci else None
    # In a VM sysfs can show an emulated link, while nvidia-smi asks the GPU itself.
    width = gpu.pcie_width or (device.width if device and (facts.bare_metal or not facts.live) else None)
    expected, only_under_load = policy.expected.pcie_width, False
    model = find_model(gpu.name, gpu.device_id or (device.device_id if device else None))
    if expected is None and model and model.form == "sxm":
        expected = model.pcie_width
    elif expected is None and model is None and fabric.need(facts)[0]:
        expected = gpu.pcie_max_width  # only SXM boards have NVSwitches
    elif expected is None and model and (gpu.utilization_percent or 0) >= policy.thresholds.busy_utilization_percent:
        # A card in a narrower slot is built that way.
        slot = facts.pci.find(device.upstream[-1]) if facts.pci and device and device.upstream else None
        expected = min(
            filter(None, (model.pcie_width, gpu.pcie_max_width, slot.max_width if slot else None)), default=None
        )
        expected, only_under_load = expected if model.pcie_width else None, True
    if width and expected and width < expected and not gpu.lost:
        evidence = [*quotes([gpu], "pcie_width", "pcie_max_width"), *(device.evidence if device else ())]
        detail = f"the link has {width} of {expected} lanes"
        result = finding("pcie.narrow", f"PCIe x{width}", detail, evidence, [gpu], momentary=True)
        result.proof = "load" if only_under_load else None
        yield result


def _check_acs(facts: Facts) -> Results:
    # A hypervisor needs ACS. On a root port it changes nothing: that traffic has reached the CPU anyway.
    if facts.pci is None or facts.bare_metal is False:
        return
    above_gpus = {address for gpu in facts.pci.having_role("gpu") for address in gpu.upstream[1:]}
    ports = [device for device in facts.pci.devices if device.bus_id in above_gpus]
    redirecting = [port for port in ports if port.acs_redirect]
    if redirecting:
        detail = f"{len(redirecting)} PCIe switch ports send peer-to-peer traffic through the CPU"
        yield finding("config.acs_on", "ACS redirect on", detail, [line for p in redirecting for line in p.evidence])
    elif facts.live and any(port.acs_redirect is None for port in ports):
        yield Unchecked("ACS", "only root can read the bridges' extended configuration space")


def _check_aer(facts: Facts, policy: Policy) -> Results:
    by_device: dict[str | None, list[Event]] = {}
    for event in current_events(facts, "aer"):
        by_device.setdefault(event.bus_id, []).append(event)
    gpus = facts.on_the_bus("gpu")
    for address, events in by_device.items():
        below = [gpu.bus_id for gpu in gpus if address == gpu.bus_id or address in gpu.upstream]
        if gpus and not below:
            continue  # a disk's or a network card's trouble
        serious = [event for event in events if event.text != "correctable"]
        count = sum(event.count for event in serious or events)
        if serious or count >= policy.thresholds.correctable_aer_lines:
            listed = [gpu for gpu in facts.gpus if gpu.bus_id == address]
            about = [gpu for at in below for gpu in gpu_or_stand_in(facts, at)] or listed
            detail = f"{count} {'uncorrectable' if serious else 'correctable'} at {address} since the boot"
            result = finding("pcie.errors", "PCIe errors", detail, [e.line for e in (serious or events)[-4:]], about)
            result.variant = address or ""
            yield result
