"""A node under the load of a stress test: its GPUs warm up, and faults that need a load show."""

from __future__ import annotations

import math
import os
import time

from ._state import Node, load, save

_RISE_C = 36
_BAD_COOLING_C = 30  # on top of that
_SLOWDOWN_AT_C = 90
_LEAST_READINGS = 6
_WAIT_FOR_READINGS_S = 60


def _readings_file(node: Node) -> str:
    return os.path.join(node.folder, "readings_under_load")


def apply_load(node: Node, seconds: float, watched: bool) -> None:
    """On a crowded machine nvidia-smi is slow, so a `watched` load lasts until it has been read a few times."""
    with open(_readings_file(node), "w"):
        node.loaded_by = os.getpid()
    save(node)
    try:
        time.sleep(seconds)
        deadline = time.monotonic() + _WAIT_FOR_READINGS_S
        while watched and os.path.getsize(_readings_file(node)) < _LEAST_READINGS and time.monotonic() < deadline:
            time.sleep(0.1)
    finally:
        after = load(node.folder)
        after.loaded_by = None
        for gpu in after.gpus:  # a counter that has run away goes on under load
            gpu.corrected, gpu.nvlink_errors = gpu.corrected + gpu.corrected // 500, gpu.nvlink_errors * 101 // 100
        save(after)


def show_load(node: Node) -> None:
    """Change the state in memory to what a reading under load gives. Each reading is a step of the warm-up."""
    if node.loaded_by is None or not os.path.exists(f"/proc/{node.loaded_by}"):
        return
    with open(_readings_file(node), "a") as readings:
        readings.write(".")
        step = readings.tell()
    for gpu in node.gpus:
        rise = (_RISE_C + _BAD_COOLING_C * gpu.hot_under_load) * (1 - math.exp(-step / 1.5)) + math.sin(
            step / 3 + gpu.index
        )
        gpu.busy, gpu.warmth_c = True, round(rise)
        if gpu.temperature_c + rise >= _SLOWDOWN_AT_C - 4 * gpu.hot_under_load:
            gpu.slowdown = "hw_thermal_slowdown"
