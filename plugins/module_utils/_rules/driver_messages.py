"""Leave out the driver's messages that only echo a fault which is known by its Xid, or which is visibly over."""

from __future__ import annotations

from typing import Iterator

from .._facts.sightings import Sighting
from .._model.facts import Facts
from .._model.policy import Policy
from .._parsers.kernel_log import Event
from .._parsers.text import bus_id
from .xid_decoding import decide_xid

_ECHOES = ("gpu.reset_required", "gpu.lost")


def drop_driver_echoes(seen: list[Sighting], facts: Facts, policy: Policy) -> Iterator[Sighting]:
    if not any(one.row.finding in (*_ECHOES, "gpu.no_address_space") for one in seen):
        yield from seen
        return
    events = facts.events
    faults = [event for event in events if _is_fault(event)]
    for one in seen:
        if one.row.finding == "gpu.no_address_space" and facts.gpu_at(bus_id(one.part or "")):
            continue  # a later scan of the bus gave it its addresses
        if one.row.finding == "gpu.lost" and facts.gpus:
            continue  # nvidia-smi knows which GPU it is, if any
        if one.row.finding not in _ECHOES or not _echoes(one.event, faults, facts, policy):
            yield one


def _is_fault(event: Event) -> bool:
    if event.kind == "xid":
        return decide_xid(event.code or 0, event.text).drain
    return event.kind in ("off_bus", "init_failed")


def _echoes(message: Event, faults: list[Event], facts: Facts, policy: Policy) -> bool:
    """The driver repeats itself until the reset. The Xid names the GPU, and its incident knows when it is over."""
    resets = [
        entry.log_position[0] or 0
        for entry in (facts.ledger.recoveries if facts.ledger else ())
        if entry.log_position and entry.boot_id == message.boot_id
    ]
    last_reset = max((moment for moment in resets if moment < message.moment), default=-1)
    latest = message.moment + policy.thresholds.incident_gap_s
    return any(fault.boot == message.boot and last_reset < fault.moment <= latest for fault in faults)
