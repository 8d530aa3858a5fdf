"""Lines cut out of `nvidia-smi -q`, by hand or with grep, that lack their GPU's heading.

    Fabric
        State                             : In Progress

Pasting often spoils the indentation, so a line is placed by the headings above it, or by its label where only one
field has that. `parse` returns a Gpu for each run of lines in which no field repeats.
"""

from __future__ import annotations

import re

from .gpu import Gpu
from .smi_fields import TEXT, TEXT_PATHS, build_gpu

_REASONS = ("idle", "sw power cap", "hw slowdown", "hw thermal slowdown", "hw power brake slowdown")
_PATHS = {
    *(tuple(path.split("/")) for path in TEXT_PATHS),
    *(("clocks event reasons", reason) for reason in (*_REASONS, "sw thermal slowdown")),
    *(("gpu reset status", flag) for flag in ("reset required", "drain and reset recommended")),
}
_HEADINGS = {path[:depth] for path in _PATHS for depth in range(1, len(path))}
_RENAMED = {"clocks throttle reasons": "clocks event reasons"}
_TELLING_LABELS = (
    *("gpu recovery action", "reset required", "drain and reset recommended", "persistence mode"),
    *("remapping failure occurred", "sram threshold exceeded", "pending page blacklist", "unrepairable memory"),
    *("channel repair pending", "tpc repair pending", "gpu current temp", "gpu t.limit temp"),
    *("hw slowdown", "hw thermal slowdown", "hw power brake slowdown", "sw thermal slowdown"),
    *("cliqueid", "clusteruuid", "route unhealthy", "route recovery in progress", "access timeout recovery"),
    "incorrect configuration",
)
_BY_LABEL = {path[-1]: path for path in _PATHS if path[-1] in _TELLING_LABELS}
_LINE = re.compile(r"^[ \t]*([A-Z][A-Za-z0-9 .-]{0,60}?)(?:[ \t]+: (.*))?[ \t]*$|^--$", re.MULTILINE)


def parse(text: str) -> list[Gpu]:
    if " : " not in text:
        return []
    gpus: list[dict[str, str]] = [{}]
    block: tuple[str, ...] = ()
    read_in_block: set[tuple[str, ...]] = set()
    for label, value in _LINE.findall(text):
        label, value = _RENAMED.get(label.lower(), label.lower()), value.rstrip()
        if not value:
            block, read_in_block = _block_of(label, block), set()
            continue
        in_block = ((*block[:depth], label) for depth in range(len(block), 0, -1))
        # A second "Pending" under one heading belongs to a heading that grep has left out.
        path = next((path for path in in_block if path in _PATHS and path not in read_in_block), _BY_LABEL.get(label))
        if path is None and (label,) in _PATHS and (block or gpus[0] or label == "product name"):
            path = (label,)
        if path and _fits(path, value):
            read_in_block.add(path)
            if "/".join(path) in gpus[-1]:
                gpus.append({})
            gpus[-1]["/".join(path)] = value
    if not any(set(values) - {"product name"} for values in gpus):
        return []
    return [build_gpu(values, TEXT) for values in gpus]


def _block_of(heading: str, current: tuple[str, ...]) -> tuple[str, ...]:
    """Where a heading leads: deeper into the current block, to another block, or to none that is read."""
    for depth in range(len(current), -1, -1):
        if (*current[:depth], heading) in _HEADINGS:
            return (*current[:depth], heading)
    return ("ecc errors", heading) if heading in ("volatile", "aggregate") else ()


def _fits(path: tuple[str, ...], value: str) -> bool:
    """Other blocks have the same labels with other values: the ECC mode's "Pending", and the slowdowns' counters."""
    if path[-1] == "pending" and not path[0].endswith("mode"):
        return value not in ("Enabled", "Disabled")
    return not value.endswith(" us")
