"""Spellings that several tools share."""

from __future__ import annotations

import re

BUS_ID = r"[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}(?:\.[0-7])?"
VERSION = r"\d{3}\.\d+(?:\.\d+)?"
MAX_LINE = 400

_BUS_ID = re.compile(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{2}):([0-9a-f]{2})(?:\.([0-7]))?")
_ESCAPES = re.compile(r"\x1b(?:\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([AB0])")


def bus_id(text: str) -> str | None:
    """Any tool's spelling of a PCI address as 0000:3b:00.0. The domain stays: on Azure nothing else differs."""
    match = _BUS_ID.fullmatch(text.strip().lower())
    if not match:
        return None
    domain, bus, device, function = match.groups()
    return f"{int(domain or '0', 16):04x}:{bus}:{device}.{function or 0}"


def clean(text: str) -> str:
    """Undo what terminals, web pages and Windows add to pasted output."""
    return _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").replace("\ufeff", "")


def quoted(line: str) -> str:
    """A source's line as evidence: trimmed, and of bounded length."""
    return line.strip()[:MAX_LINE]


def leading_number(text: str | None) -> float | None:
    match = re.match(r"\s*(\d{1,20}(?:\.\d+)?)", text or "")
    return float(match.group(1)) if match else None


def leading_int(text: str | None) -> int | None:
    number = leading_number(text)
    return None if number is None else int(number)


def listing(text: str) -> dict[str, dict[str, str]]:
    """Read "folder/attribute:value" lines, as `grep -r .` prints a sysfs tree, into attributes by folder."""
    tree: dict[str, dict[str, str]] = {}
    for folder, attribute, value in re.findall(r"^(\S+?)/([a-z_]+):(.*)$", text, re.MULTILINE):
        tree.setdefault(folder, {})[attribute] = value.strip()
    return tree
