"""Where a technician finds each GPU. nvidia-smi's index follows the PCI bus, and says nothing of that."""

from __future__ import annotations

from typing import TYPE_CHECKING, Mapping

from .._catalogs.gpu_models import find_model
from .._model.facts import Facts

if TYPE_CHECKING:
    from .._model.fact_results import GpuPlace


def gpu_places(facts: Facts, slots: Mapping[str, str]) -> list[GpuPlace]:
    on_bus = {device.bus_id: device.upstream for device in facts.on_the_bus("gpu")}
    remembered = facts.ledger.gpus if facts.ledger else []
    listed = (gpu.bus_id for gpu in facts.gpus if gpu.bus_id)
    addresses = sorted({*on_bus, *listed, *(gpu.bus_id for gpu in remembered)})
    modules = _modules(facts, addresses)
    # A guest's slots are the hypervisor's invention.
    own_slots = {} if facts.bare_metal is False else _slots(on_bus, slots)
    return [{"bus_id": one, "module": modules.get(one), "slot": own_slots.get(one)} for one in addresses]


def _modules(facts: Facts, addresses: list[str]) -> dict[str, int]:
    """A lost GPU reports none, and is the one that has to be found."""
    models = (find_model(gpu.name, gpu.device_id) for gpu in facts.gpus)
    if any(model and model.form == "card" for model in models):  # each card is its own module 1
        return {}
    read = {gpu.bus_id: gpu.module_id for gpu in facts.gpus if gpu.bus_id and gpu.module_id is not None}
    remembered = facts.ledger.gpu_modules if facts.ledger else {}
    modules = {address: number for address, number in {**remembered, **read}.items() if address in addresses}
    numbers = set(modules.values())
    if len(numbers) < len(modules):
        return {}
    unread = [address for address in addresses if address not in modules]
    free = set(range(1, len(addresses) + 1)) - numbers
    # With the highest number free, the board may as well count from 0, as some older drivers do.
    if len(unread) == len(free) == 1 and len(addresses) in numbers:
        modules[unread[0]] = free.pop()
    return modules


def _slots(upstream: Mapping[str, list[str]], slots: Mapping[str, str]) -> dict[str, str]:
    """The nearest slot at or above each GPU. One that holds several, as a riser or a baseboard does, names none."""
    found = {}
    for address, bridges in upstream.items():
        shared = {bridge for other, above in upstream.items() if other != address for bridge in above}
        own = [address, *(bridge for bridge in reversed(bridges) if bridge not in shared)]
        name = next((slots[one] for one in own if one in slots), None)
        if name:
            found[address] = name
    return found
