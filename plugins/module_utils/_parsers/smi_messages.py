"""What nvidia-smi prints in place of, or beside, a report."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .text import BUS_ID, bus_id, quoted

_MESSAGES = (
    ("mismatch", r"Driver/library version mismatch"),
    ("not_loaded", r"couldn.t communicate with the NVIDIA driver|NVML: Driver Not Loaded"),
    ("library_missing", r"couldn.t find libnvidia-ml"),
    ("power_cable", r"insufficiently powered|Insufficient External Power"),
    ("lost", r"Unable to determine the device handle for (?:GPU|gpu)"),
    ("inforom", r"infoROM is corrupted at gpu"),
    ("no_devices", r"No devices were found"),
    ("no_access", r"Failed to initialize NVML: "),
)
_ANY = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _MESSAGES))
_DENIED = re.compile(r"Insufficient Permissions|blocked by the operating system")


@dataclass
class SmiMessage:
    kind: str
    line: str
    index: int | None = None
    bus_id: str | None = None


def looks_like(text: str) -> bool:
    return bool(_ANY.search(text))


def parse(text: str) -> list[SmiMessage]:
    messages: dict[str, SmiMessage] = {}
    for line in map(quoted, text.splitlines() if looks_like(text) else ()):
        kinds = {match.lastgroup for match in _ANY.finditer(line)}
        # A process's name is its owner's to choose, and must not pass for a message.
        if not kinds or re.search(r"<process_name>|^Name +:|^\|", line):
            continue
        kind = next(kind for kind, _ in _MESSAGES if kind in kinds)
        address = re.search(BUS_ID, line)
        index = re.search(r"for (?:GPU|gpu) ?(\d{1,3}): ", line)
        messages[line] = SmiMessage(
            "no_access" if _DENIED.search(line) else kind,
            line,
            int(index.group(1)) if index else None,
            bus_id(address.group()) if address else None,
        )
    return list(messages.values())
