"""The soak: DCGM holds the GPUs at full power, and nvidia-smi is sampled meanwhile."""

from __future__ import annotations

import statistics
import threading
import time
from typing import Callable, Mapping, NamedTuple

from ..._base.capture import TIMED_OUT, Capture
from ..._catalogs.gpu_models import find_model
from ..._model.load_results import Comparison, Soak, SoakedGpu, Threshold
from ..._model.policy import Policy
from ..._parsers import smi_xml
from ..._parsers.gpu import Gpu
from ..._probes import dcgm, smi
from ..._system.detached import Say
from ..._system.node import Node
from .diagnostic import judge_diag
from .results import FAIL, INCOMPLETE, SLOWDOWNS, Outcome, judged

LEAST_INTERVAL_S = 0.5
_SAMPLES = 120
_SET_UP_S = 600  # DCGM's own checks, before and after the load
_LEAST_SHARE = 0.8  # of the time that was asked for, under load
_SAY_EVERY_S = 60
_LONGEST_GAP_S = 60
_POLICY = "gpufleet's policy"


class Sample(NamedTuple):
    time_s: float
    gpus: list[Gpu]


def run_soak(node: Node, seconds: float, say: Say) -> tuple[Capture, list[Sample]]:
    samples: list[Sample] = []
    done, started = threading.Event(), time.monotonic()

    def keep_sampling() -> None:
        said = 0.0
        while not done.is_set():
            capture = node.run("nvidia-smi", *smi.REPORT)
            if capture.outcome == TIMED_OUT:
                return  # another call would only be another process that cannot be killed
            gpus = [gpu for report in smi_xml.parse(capture.stdout) if not report.incomplete for gpu in report.gpus]
            samples.append(Sample(round(time.monotonic() - started, 1), gpus))
            if gpus and not done.is_set() and seconds > samples[-1].time_s >= said + min(_SAY_EVERY_S, seconds / 2):
                said, hottest = samples[-1].time_s, max(gpu.temperature_c or 0 for gpu in gpus)
                say(f"soak: {said:.0f} of {seconds:g} s, the hottest GPU is at {hottest} C")
            done.wait(max(LEAST_INTERVAL_S, seconds / _SAMPLES))

    sampler = threading.Thread(target=keep_sampling, daemon=True)
    sampler.start()
    try:
        duration = f"targeted_power.test_duration={seconds:g}"
        capture = dcgm.run_diag(node, "targeted_power", seconds + _SET_UP_S, parameters=duration)
    finally:
        done.set()
    sampler.join()
    return capture, [sample for sample in samples if sample.gpus]


def judge_load(capture: Capture, gpus: list[Gpu], policy: Policy) -> Outcome:
    return judge_diag("soak.load", "dcgmi diag, targeted power", capture, gpus, policy, tests_memory=False)


def soak_view(samples: list[Sample], gpus: list[Gpu]) -> Soak:
    """The samples as the report holds them: for each GPU and quantity, a list as long as `time_s`."""

    def series(gpu: Gpu) -> SoakedGpu:
        own = [next((one for one in sample.gpus if one.bus_id == gpu.bus_id), Gpu()) for sample in samples]
        return {
            "index": gpu.index,
            "bus_id": gpu.bus_id,
            "temperature_c": [one.temperature_c for one in own],
            "sm_clock_mhz": [one.sm_clock_mhz for one in own],
            "power_draw_w": [one.power_draw_w for one in own],
            "pcie_generation": [one.pcie_generation for one in own],
            "utilization_percent": [one.utilization_percent for one in own],
            "clock_event_reasons": [one.clock_event_reasons for one in own],
        }

    return {"time_s": [sample.time_s for sample in samples], "gpus": [series(gpu) for gpu in gpus]}


def judge_soak(
    samples: list[Sample],
    ran_s: float,
    seconds: float,
    gpus: list[Gpu],
    profile: Mapping[str, Threshold],
    policy: Policy,
) -> list[Outcome]:
    """Each limit is compared with a GPU's second worst sample, so that one outlier does not fail it."""
    busy = policy.thresholds.busy_utilization_percent
    by_gpu = {str(gpu.bus_id): [one for s in samples for one in s.gpus if one.bus_id == gpu.bus_id] for gpu in gpus}
    loaded = {
        address: [one for one in own if (one.utilization_percent or 0) >= busy] for address, own in by_gpu.items()
    }
    idle = [gpu.label for gpu in gpus if len(loaded[str(gpu.bus_id)]) < 2]
    time_loaded = _time_under_load(samples, ran_s, seconds, gpus, busy)
    if idle:
        time_loaded.result, time_loaded.detail = INCOMPLETE, f"no load showed on {', '.join(idle)}"

    def worst(
        key: str,
        name: str,
        read: Callable[[Gpu], float | None],
        comparison: Comparison,
        limit: Threshold | None,
        unit: str,
    ) -> Outcome:
        pick = max if comparison == "<=" else min
        values = {
            address: sorted((v for v in map(read, own) if v is not None), reverse=pick is max)
            for address, own in loaded.items()
        }
        second = {address: own[1] for address, own in values.items() if len(own) > 1}
        outcome = judged(f"soak.{key}", name, pick(second.values(), default=None), comparison, limit, unit or None)
        failing = (
            address for address, value in second.items() if judged("", "", value, comparison, limit).result == FAIL
        )
        outcome.gpus, outcome.conditions = list(failing), "under load, second worst sample"
        return outcome

    hottest = profile.get("max_temperature_c") or {"value": policy.thresholds.max_temperature_c, "source": _POLICY}
    own_best = min(filter(None, (gpu.pcie_max_generation for gpu in gpus)), default=None)
    generation: Threshold = {"value": own_best, "source": "the best that the GPUs and their slots support"}
    slowdowns = _slowdowns(by_gpu)
    if idle and slowdowns.result != FAIL:  # an idle GPU never slows down
        slowdowns.result, slowdowns.detail = INCOMPLETE, time_loaded.detail
    outcomes = [
        time_loaded,
        worst("max_temperature_c", "GPU temperature", lambda gpu: gpu.temperature_c, "<=", hottest, "C"),
        slowdowns,
        worst("pcie_generation", "PCIe generation", lambda gpu: gpu.pcie_generation, ">=", generation, ""),
        worst(
            "pcie_width",
            "PCIe lanes",
            lambda gpu: gpu.pcie_width,
            ">=",
            profile.get("pcie_width") or _lanes_of_a_card(gpus),
            "",
        ),
        _typical("sm_clock_mhz", "SM clock", loaded, "MHz"),
        _typical("power_draw_w", "Power", loaded, "W"),
    ]
    if any(gpu.memory_temperature_c is not None for gpu in gpus):
        key = "max_memory_temperature_c"
        outcomes.insert(
            2, worst(key, "Memory temperature", lambda gpu: gpu.memory_temperature_c, "<=", profile.get(key), "C")
        )
    return outcomes


def _time_under_load(samples: list[Sample], ran_s: float, seconds: float, gpus: list[Gpu], busy: float) -> Outcome:
    """A sample counts for half of the time to each of its neighbours."""
    times = [0, *(sample.time_s for sample in samples), max([ran_s, *(sample.time_s for sample in samples)])]
    loaded_s = {gpu.bus_id: 0.0 for gpu in gpus}
    for before, sample, after in zip(times, samples, times[2:]):
        for gpu in (gpu for gpu in sample.gpus if gpu.bus_id in loaded_s and (gpu.utilization_percent or 0) >= busy):
            loaded_s[gpu.bus_id] += (after - before) / 2
    wanted: Threshold = {
        "value": round(_LEAST_SHARE * seconds, 1),
        "source": f"{_LEAST_SHARE:.0%} of gpufleet_soak_seconds",
    }
    outcome = judged("soak.seconds", "Time under load", round(min(loaded_s.values()), 1), ">=", wanted, "s")
    outcome.conditions = "the least loaded GPU"
    gap_s = max(later - earlier for earlier, later in zip(times, times[1:]))
    if gap_s > _LONGEST_GAP_S + seconds / _SAMPLES:
        outcome.result, outcome.detail = INCOMPLETE, f"nvidia-smi gave no sample for {gap_s:.0f} s"
    elif outcome.result == FAIL:  # too little was tested, which is no fault of the node's
        outcome.result, outcome.detail = INCOMPLETE, "the load did not last"
    return outcome


def _lanes_of_a_card(gpus: list[Gpu]) -> Threshold:
    """A card that sits in a narrower slot by design is not expected to use more lanes than the slot has."""
    models = [find_model(gpu.name, gpu.device_id) for gpu in gpus]
    widths = [*(model.pcie_width for model in models if model), *(gpu.pcie_max_width for gpu in gpus)]
    return {"value": min(filter(None, widths), default=None), "source": "the least that the GPUs and their slots have"}


def _slowdowns(by_gpu: Mapping[str, list[Gpu]]) -> Outcome:
    read = {
        address: [one.clock_event_reasons for one in own if one.clock_event_reasons is not None]
        for address, own in by_gpu.items()
    }
    slowed = {address: [set(SLOWDOWNS).intersection(reasons) for reasons in own] for address, own in read.items()}
    counts = {address: sum(1 for reasons in own if reasons) for address, own in slowed.items()}
    most = max(counts.values()) if all(read.values()) else None
    outcome = judged("soak.slowdowns", "Samples with a slowdown", most, "<=", {"value": 1, "source": _POLICY})
    outcome.conditions = "for heat or by the power brake; the power cap is normal"
    outcome.gpus = [address for address, count in counts.items() if count > 1]
    outcome.detail = (
        ", ".join(sorted({reason for own in slowed.values() for one in own for reason in one})) or outcome.detail
    )
    return outcome


def _typical(attribute: str, name: str, loaded: Mapping[str, list[Gpu]], unit: str) -> Outcome:
    """No figure is published for these, and good GPUs differ by more than the fleet's tolerance."""
    values = [
        [getattr(one, attribute) for one in own if getattr(one, attribute) is not None] for own in loaded.values()
    ]
    lowest = round(min(map(statistics.median, values))) if all(values) else None
    outcome = judged(f"soak.{attribute}", name, lowest, ">=", None, unit)
    outcome.conditions = "under load, the lowest GPU's median"
    return outcome
