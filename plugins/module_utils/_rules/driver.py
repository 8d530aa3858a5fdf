"""Whether the driver is there and answers."""

from __future__ import annotations

from .._model.facts import Facts
from .._model.finding import Results, finding
from .._model.policy import Policy
from .._parsers.kernel_log import Event


def current_events(facts: Facts, *kinds: str) -> list[Event]:
    events = facts.events
    return [event for event in events if event.kind in kinds and event.boot == 0]


def check_driver(facts: Facts, policy: Policy) -> Results:
    if facts.smi_hang:
        yield finding("driver.hang", "nvidia-smi hangs", facts.smi_hang[0], facts.smi_hang, momentary=True)
    yield from _mismatch(facts)
    yield from _not_loaded(facts)
    for message in facts.messages("library_missing")[:1]:
        result = finding("driver.library_missing", "NVML library missing", "nvidia-smi cannot load it", [message.line])
        # With the module loaded, jobs that bring their own library path may be running well.
        result.drain = not facts.kernel_driver.loaded
        yield result


def _mismatch(facts: Facts) -> Results:
    refusals = [message.line for message in facts.messages("mismatch")]
    # On a live node nvidia-smi decides: a container with libraries of its own leaves the same line in the log.
    logged = current_events(facts, "api_mismatch")[-1:] if refusals or not (facts.live or facts.gpus) else []
    if refusals or logged:
        versions = logged[0].text.split() if logged else []
        loaded = versions[1] if len(versions) == 2 else facts.kernel_driver.version
        detail = f"the kernel module is {loaded}" if loaded else "the kernel module is of one version"
        detail += f" and the libraries are {versions[0]}" if len(versions) == 2 else " and the libraries of another"
        yield finding("driver.mismatch", "Driver and library differ", detail, refusals + [e.line for e in logged])


def _not_loaded(facts: Facts) -> Results:
    driver = facts.kernel_driver
    evidence = [message.line for message in facts.messages("not_loaded")]
    gpus = [device for device in facts.on_the_bus("gpu") if device.driver != "vfio-pci"]
    rejected = current_events(facts, "signature")
    # Where the module is loaded and has its GPUs, the message means that this login cannot open the devices.
    if facts.driver_answers or driver.gpus:
        return
    if gpus and driver.loaded is False:
        evidence.append(f"{len(gpus)} NVIDIA GPUs are on the PCI bus, and the nvidia module is not loaded")
    if evidence or (not facts.live and any("nvidia" in event.line for event in rejected)):
        detail = "nvidia-smi cannot reach a kernel module"
        if rejected:
            detail = "the kernel rejects the module's signature (Secure Boot)"
        elif "nouveau" in (driver.modules or ()):
            detail = "nouveau holds the GPUs"
        lines = [event.line for event in rejected[-2:] + current_events(facts, "gsp_firmware")[-2:]]
        yield finding("driver.not_loaded", "Driver not loaded", detail, evidence + lines)
