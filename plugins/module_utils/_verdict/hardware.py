"""Enter the node's parts and their counters into the ledger. Pure."""

from __future__ import annotations

from typing import Any

from .._model.facts import Facts
from .._model.ledger import DAY_S, HOUR_S, FormerGpu, GpuRecord, Ledger
from .._model.policy import Policy
from .._parsers.gpu import Gpu
from .ports import enter_ports

_TREND_DAYS = 90
_MOST_FORMER_GPUS = 100


def moment(facts: Facts) -> float:
    """Now; for saved output, the time of its last event."""
    events = facts.events
    return facts.host.now or max((event.stamp.seconds or 0 for event in events), default=0)


def enter_hardware(ledger: Ledger, facts: Facts, policy: Policy) -> None:
    before, now = {record.uuid: record.bus_id for record in ledger.gpus}, moment(facts)
    uuids = [gpu.uuid for gpu in facts.gpus]
    for gpu in facts.gpus:
        if not gpu.uuid or not gpu.bus_id or uuids.count(gpu.uuid) > 1:
            continue
        record = next((old for old in ledger.gpus if old.uuid == gpu.uuid), None) or GpuRecord(gpu.uuid, gpu.bus_id)
        # Whatever else was in this slot has been replaced, unless it turns up in another.
        others = [old for old in ledger.gpus if old is not record and (old.bus_id != gpu.bus_id or old.uuid in uuids)]
        ledger.gpus = sorted([*others, record], key=lambda entry: entry.bus_id)
        record.bus_id, record.index, record.serial = gpu.bus_id, gpu.index, gpu.serial or record.serial
        if gpu.module_id is not None:
            ledger.gpu_modules[gpu.bus_id] = gpu.module_id
        record.most_nvlinks_up = max(record.most_nvlinks_up, gpu.nvlinks_up or 0)
        sample = sample_of(gpu, now)
        record.samples = with_sample(record.samples, sample, HOUR_S, DAY_S)
        ledger.trend[gpu.uuid] = with_sample(ledger.trend.get(gpu.uuid, []), sample, DAY_S, (_TREND_DAYS + 1) * DAY_S)
    # A GPU that is lost on first contact tells its UUID only in the kernel log.
    for bus_id, uuid in (facts.kernel_log.uuids if facts.kernel_log and facts.live else {}).items():
        listed = facts.gpu_at(bus_id)
        if listed and listed.lost and all(old.uuid != uuid and old.bus_id != bus_id for old in ledger.gpus):
            ledger.gpus.append(GpuRecord(uuid, bus_id, listed.index))
    if _shows_all_there_is(facts, before, policy):
        ledger.gpus = [record for record in ledger.gpus if record.uuid in uuids]
    places = {record.uuid: record.bus_id for record in ledger.gpus}
    for uuid, bus_id in before.items():
        if places.get(uuid) != bus_id:
            ledger.former_gpus.append(FormerGpu(uuid, bus_id, now, facts.host.boot_id))
    ledger.former_gpus = ledger.former_gpus[-_MOST_FORMER_GPUS:]
    ledger.trend = {
        uuid: samples
        for uuid, samples in ledger.trend.items()
        if uuid in places or (samples and now - samples[-1][0] < _TREND_DAYS * DAY_S)
    }
    enter_ports(ledger, facts, policy)
    ports = facts.infiniband.ports if facts.infiniband else []
    active = {port.name for port in ports if port.active and port.link_layer == "InfiniBand"}
    ledger.infiniband_ports = sorted(active.union(ledger.infiniband_ports))


def _shows_all_there_is(facts: Facts, known: dict[str, str], policy: Policy) -> bool:
    """Whether a GPU that is not listed was taken out, and is not missing."""
    if not (facts.gpus and facts.lists_every_gpu and all(gpu.uuid and not gpu.lost for gpu in facts.gpus)):
        return False
    on_bus = facts.on_the_bus("gpu")
    if len(on_bus) > len(facts.gpus):  # hidden from this login, or passed to a guest
        return False
    all_new = not any(gpu.uuid in known for gpu in facts.gpus)
    return all_new or len(facts.gpus) >= (policy.expected.gpu_count or len(known))


def gpu_at_the_time(ledger: Ledger, bus_id: str, when: float, boot_id: str | None) -> str | None:
    """The UUID of a GPU that has since left this slot, and was there then."""
    for old in ledger.former_gpus:
        if old.bus_id == bus_id and when < old.until and (boot_id is None or boot_id != old.gone_in_boot):
            return old.uuid
    return None


def sample_of(gpu: Gpu, now: float) -> list[Any]:
    repairs = (gpu.remapped_rows_corrected, gpu.remapped_rows_uncorrected)
    repairs = repairs if repairs != (None, None) else (gpu.retired_pages_single_bit, gpu.retired_pages_double_bit)
    remaps = None if None in repairs else sum(filter(None, repairs))
    return [now, gpu.ecc_corrected_aggregate, remaps, gpu.nvlink_errors and sum(gpu.nvlink_errors.values())]


def with_sample(samples: list[list[Any]], new: list[Any], every_s: float, kept_s: float) -> list[list[Any]]:
    """The last sample is kept however old. One from the future is from a clock that has moved."""
    earlier = [old for old in samples if old[0] <= new[0]]
    kept = [old for old in earlier if new[0] - old[0] <= kept_s] or earlier[-1:]
    return kept if kept and new[0] - kept[-1][0] < every_s else [*kept, new]
