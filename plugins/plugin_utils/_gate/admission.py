"""The admission script, with each partition's GPU capacities from the fleet's facts. Pure but for its template."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_UNKNOWN = -1
_UNTYPED = "gpu"


def gpu_types(gres: str) -> list[str]:
    """From sinfo's %G, such as gpu:h100:8(S:0,1),shard:32."""
    entries = (entry.split(":") for entry in re.sub(r"\([^)]*\)", "", gres).split(","))
    return [entry[1] if len(entry) > 2 else _UNTYPED for entry in entries if entry[0] == "gpu"]


def capacities(nodes: Mapping[str, Json], memory_mib: Mapping[str, list[int]]) -> dict[str, dict[str, int]]:
    """By partition and type, the largest GPU. Only a job that cannot fit any of those is turned away."""
    measured: dict[tuple[str, ...], int] = {}
    # A node with one type tells that type's size for its partitions. Elsewhere one name may mean another size.
    for name, node in nodes.items():
        kinds = gpu_types(node["gres"])
        if len(kinds) == 1 and memory_mib.get(name):
            key = (kinds[0], *node["partitions"])
            measured[key] = max(measured.get(key, 0), *memory_mib[name])
    table: dict[str, dict[str, int]] = {}
    for name, node in nodes.items():
        kinds = gpu_types(node["gres"])
        for kind in kinds:
            slice_gb = re.search(r"\dg\.(\d+)gb", kind)
            own = max(memory_mib.get(name) or [0])
            like = (
                measured.get((kind, *node["partitions"])) if kind != _UNTYPED and (len(kinds) > 1 or not own) else None
            )
            size = int(slice_gb.group(1)) * 1024 if slice_gb else like or own or _UNKNOWN
            for sizes in (table.setdefault(partition.rstrip("*"), {}) for partition in node["partitions"]):
                sizes[kind] = _UNKNOWN if _UNKNOWN in (size, sizes.get(kind)) else max(size, sizes.get(kind, 0))
    return table


def render(mode: str, nodes: Mapping[str, Json], table: Mapping[str, Mapping[str, int]]) -> str:
    default = next((name[:-1] for node in nodes.values() for name in node["partitions"] if name.endswith("*")), "")
    rows = (f"    [{_quoted(partition)}] = {{ {_entries(sizes)} }},\n" for partition, sizes in sorted(table.items()))
    text = (Path(__file__).parent / "job_submit.lua").read_text(encoding="utf-8")
    return (
        text.replace("@MODE@", mode)
        .replace('"@DEFAULT@"', _quoted(default))
        .replace("    -- @CAPACITIES@\n", "".join(rows))
    )


def _entries(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"[{_quoted(kind)}] = {size}" for kind, size in sorted(sizes.items()))


def _quoted(text: str) -> str:
    return (
        '"'
        + "".join(chr(byte) if re.match(rb"[\w.+-]", bytes([byte])) else f"\\{byte:03d}" for byte in text.encode())
        + '"'
    )
