"""Judge the compute stage on one node: its GPUs' results against each other, and their speed against their median."""

from __future__ import annotations

import hashlib
import re
import statistics
from collections import Counter
from typing import Dict, List, Mapping, Sequence

from ..._model.load_results import Threshold
from ..._parsers.gpu import Gpu
from ..compute.run import SIDE, Run
from .results import CHECKSUM, INCOMPLETE, RESULTS, SPEED, ZERO_BY_POLICY, Outcome, judged, untested

TOLERANCE_PERCENT = 10  # healthy GPUs of one node can differ by 5% and more

_RUNS, _MOST_RUNS = 2, 3
_RUNS_TO_BLAME = 2
_LEAST_FOR_A_MEDIAN = 3
_GPU_ERRORS = re.compile(r"illegal (memory access|instruction)|launch failure|uncorrectable|misaligned address")

Runs = Dict[str, List[Run]]  # by bus id


def tolerance_percent(profile: Mapping[str, Threshold]) -> float:
    """100 is none."""
    value = profile.get("compute_tolerance_percent", {"value": TOLERANCE_PERCENT})["value"]
    return 100 if value is None else float(value)


def needs_another_run(runs: Runs) -> bool:
    """A third run decides whether something that went wrong once repeats."""
    count = len(next(iter(runs.values())))
    if count < _RUNS:
        return not count or any(run.environment for own in runs.values() for run in own)
    return count < _MOST_RUNS and any(len(found) == 1 for found in _mishaps(runs).values())


def judge_compute(runs: Runs, gpus: Sequence[Gpu], profile: Mapping[str, Threshold]) -> list[Outcome]:
    every_run = [run for own in runs.values() for run in own]
    environments = sorted({run.environment for run in every_run if run.environment})
    if len(environments) > 1:
        return [untested("compute", f"its GPUs are not alike: {'; '.join(environments)}")]
    if not environments:
        return [untested("compute", f"PyTorch did not start ({every_run[0].problem}); see gpufleet_compute_command")]
    labels = {str(gpu.bus_id): gpu.label for gpu in gpus}
    types = list(dict.fromkeys(name for run in every_run for name in run.products))
    outcomes = [_results(runs, labels)]
    outcomes[0].conditions = f"{', '.join(types)} products of side {SIDE}"
    if any(run.problem for run in every_run):
        return outcomes
    outcomes += [_checksum(runs), *_speeds(runs, labels, types, tolerance_percent(profile))]
    for outcome in outcomes[1:]:
        outcome.conditions = outcomes[0].conditions if outcome.id == SPEED else environments[0]
    return outcomes


def _own_checksums(runs: Sequence[Run]) -> dict[str, str]:
    """By data type, the checksum that a GPU gave in most of its runs, if there is one."""
    found = {}
    for name in dict.fromkeys(name for run in runs for name in run.products):
        firsts = [run.products[name].checksums[0] for run in runs if name in run.products]
        usual = majority(firsts)
        if usual:
            found[name] = usual
    return found


def majority(values: Sequence[str]) -> str | None:
    return next((value for value, count in Counter(values).items() if 2 * count > len(values)), None)


def _agreed(runs: Runs) -> dict[str, str | None]:
    """By data type, the checksum of more than half of the GPUs that gave a steady one."""
    own = [_own_checksums(of_one_gpu) for of_one_gpu in runs.values()]
    types = dict.fromkeys(name for of_one_gpu in runs.values() for run in of_one_gpu for name in run.products)
    votes = {name: [one[name] for one in own if name in one] for name in types}
    return {name: majority(cast) for name, cast in votes.items()}


def _mishaps(runs: Runs) -> dict[str, list[str]]:
    """For each GPU, a line for each run in which it gave other bits than its like or than before, crashed or hung."""
    agreed = _agreed(runs)

    def mishap(run: Run) -> str | None:
        wrong = [
            name
            for name, products in run.products.items()
            if len(products.checksums) > 1 or agreed[name] not in (None, products.checksums[0])
        ]
        if wrong:
            return f"other bits in {', '.join(wrong)}"
        return run.problem if run.hung or _GPU_ERRORS.search(run.problem or "") else None

    return {address: list(filter(None, map(mishap, own))) for address, own in runs.items()}


def _results(runs: Runs, labels: Mapping[str, str]) -> Outcome:
    mishaps = {address: found for address, found in _mishaps(runs).items() if found}
    on_most = 2 * len(mishaps) > len(runs)  # then nothing shows that the test itself gives steady results
    blamed = [] if on_most else [address for address, found in mishaps.items() if len(found) >= _RUNS_TO_BLAME]
    outcome = judged(RESULTS, "GPUs with wrong results", len(blamed), "<=", ZERO_BY_POLICY)
    outcome.gpus = blamed
    outcome.source = f"bit for bit, between {'the GPUs and between ' if len(runs) > 1 else ''}repeats"

    def described(address: str) -> str:
        return f"{labels[address]}, in {len(mishaps[address])} of {len(runs[address])} runs: {mishaps[address][0]}"

    gaps = [f"{described(address)}, which did not repeat" for address in mishaps]
    if on_most:
        first = described(next(iter(mishaps)))
        gaps = [f"it went wrong on {len(mishaps)} of {len(runs)} GPUs, so the test may be at fault ({first})"]
    gaps += [f"{labels[address]}: {run.problem}" for address, own in runs.items() for run in own if run.problem]
    disputed = [name for name, checksum in _agreed(runs).items() if checksum is None]
    if disputed:
        gaps.append(f"the results differ in {', '.join(disputed)}, and none is that of most GPUs")
    if len({tuple(run.products) for own in runs.values() for run in own}) > 1:
        gaps.append("not every run had the same data types")
    if blamed:
        outcome.detail = "; ".join(map(described, blamed))
    elif gaps:
        outcome.result, outcome.detail = INCOMPLETE, gaps[0]
    return outcome


def _checksum(runs: Runs) -> Outcome:
    """One for each GPU that always gave the same bits, so that the controller can compare them across nodes."""
    outcome = judged(CHECKSUM, "Checksum of the results", "mixed", "==", None)
    for address, own in runs.items():
        seen = {repr({name: one.checksums for name, one in run.products.items()}) for run in own}
        if len(seen) == 1 and all(len(one.checksums) == 1 for one in own[0].products.values()):
            outcome.by_gpu[address] = hashlib.sha256(seen.pop().encode()).hexdigest()[:12]
    if len(outcome.by_gpu) == len(runs) and len(set(outcome.by_gpu.values())) == 1:
        outcome.value = next(iter(outcome.by_gpu.values()))
    return outcome


def _speeds(runs: Runs, labels: Mapping[str, str], types: Sequence[str], tolerance: float) -> list[Outcome]:
    """A GPU's best run counts, so it is slow only if it was slow every time."""
    figures, shares = [], []
    for name in types:
        best = {
            address: max(run.products[name].tflops for run in own if name in run.products)
            for address, own in runs.items()
            if any(name in run.products for run in own)
        }
        by_gpu = {address: float(f"{tflops:.4g}") for address, tflops in best.items()}
        unit = "TOPS" if name == "INT8" else "TFLOPS"
        test_id = f"compute.tflops_{name.lower()}"
        figures.append(judged(test_id, f"{name}, slowest GPU", min(by_gpu.values()), ">=", None, unit))
        figures[-1].by_gpu = by_gpu
        median = statistics.median(best.values())
        shares += [(round(100 * tflops / median, 1), address, name) for address, tflops in best.items()]
    if len(runs) < _LEAST_FOR_A_MEDIAN:
        return figures
    least: Threshold = {"value": 100 - tolerance, "source": "of the node's median, in each data type"}
    share, address, name = min(shares)
    speed = judged(SPEED, "Speed of the slowest GPU", share, ">=", least, "%")
    speed.gpus = list(dict.fromkeys(address for share, address, __ in sorted(shares) if share < least["value"]))
    speed.detail = f"{labels[address]}, in {name}"
    return [speed, *figures]
