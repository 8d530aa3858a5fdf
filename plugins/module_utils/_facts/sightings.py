"""The kernel log's lines that fit a row of _catalogs/kernel_messages."""

from __future__ import annotations

from .._base.records import record
from .._catalogs.kernel_messages.message import Message
from .._model.facts import Facts
from .._parsers.kernel_log import Event


@record
class Sighting:
    """One line. An area's own code may give it another row, part or values before it is judged."""

    row: Message
    part: str | None
    values: dict[str, str]
    count: int  # of errors
    lines: list[str]  # its evidence
    event: Event  # its time, its boot and its call trace


def sightings(facts: Facts) -> list[Sighting]:
    """Of every boot that was read, in the log's order. `event.boot` is 0 for the current one."""
    found = []
    for event in sorted(facts.events, key=lambda event: event.boot):
        if event.row:
            stated = event.values.get("count", "")
            count = (int(stated[:12]) if stated.isdecimal() else 1) + event.count - 1
            part, lines = event.values.get("part") or None, [event.line, *event.trace_lines]
            found.append(Sighting(event.row, part, dict(event.values), count, lines, event))
    return found
