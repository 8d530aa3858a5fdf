"""The fleet's status, and one node's story, on the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.escaping import printable
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.wording import clock, counted
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._status import sections
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._status.status_types import FleetStatus, Happening

from ._terminal import console, status_text

_MOST_ROWS = 12
_LATEST_EVENTS = 5
_EVENTS_OF_A_NODE = 40
_LONG_CELL = 20


def show_status(status: FleetStatus, page: Path | None) -> None:
    out = console()
    for section in sections.sections(status):
        _show_section(section, out)
    heading = f"In {sections.period(status)}: {sections.events_line(status['events'])}"
    out.print(f"{heading} ({counted(status['runs'], 'run')})", style="bold")
    _show_events(status["events"], _LATEST_EVENTS, True, out)
    _show_lines([*(f"  {line}" for line in sections.loss_lines(status)), ""], out)
    _show_lines([sections.tally(status), *sections.age_lines(status), *status["notes"]], out)
    if page:
        _show_lines([f"Status page: {page}"], out)


def show_node(status: FleetStatus) -> None:
    out, (name,) = console(), status["nodes"]
    warning = Text(", and still taking jobs" if status["faulty_in_service"] else "", "bold red")
    out.print(
        Text.assemble((printable(name), "bold"), "  ", status_text(status["nodes"][name]["status"], out), warning)
    )
    story = sections.story(status, name)
    width = max(len(label) for label, __ in story)
    for label, lines in story:
        _show_lines([f"  {'' if place else label:<{width}}  {line}" for place, line in enumerate(lines)], out)
    out.print(f"\nIn {sections.period(status)}: {sections.events_line(status['events'])}", style="bold")
    _show_events(status["events"], _EVENTS_OF_A_NODE, False, out)
    _show_lines(status["notes"], out)


def _show_lines(lines: Sequence[str], out: Console) -> None:
    """Unwrapped, so that a command can be pasted."""
    for line in lines:
        out.print(printable(line), soft_wrap=True)


def _show_section(section: sections.Section, out: Console) -> None:
    out.print(f"{section.title} ({len(section.rows)})", style="bold red" if section.tone == "faulty" else "bold")
    rows = section.rows[:_MOST_ROWS]
    if any(row.command for row in rows):
        width = max(len(row.node) for row in rows)
        for row in rows:
            _show_lines([f"  {row.node:<{width}}  {row.cells[0]} ({row.cells[1]})"], out)
            out.print(printable(f"  {'':<{width}}    {row.command}"), style="dim", soft_wrap=True)
    else:
        _show_table([title.upper() for title in ("Node", *section.columns)], [(r.node, *r.cells) for r in rows], out)
    if len(section.rows) > len(rows):
        out.print(f"  and {len(section.rows) - len(rows)} more, on the page and in --json")
    _show_lines([f"  {line}" for line in section.commands], out)
    out.print()


def _show_events(events: Sequence[Happening], most: int, with_node: bool, out: Console) -> None:
    """The latest, in the order in which they happened."""
    if len(events) > most:
        out.print(f"  ({len(events) - most} earlier)", style="dim")
    latest = reversed(events[:most])
    rows = [(clock(one["time"]), *([one["node"]] if with_node else []), one["kind"], one["text"]) for one in latest]
    if rows:
        _show_table((), rows, out)


def _show_table(titles: Sequence[str], rows: Sequence[Sequence[str]], out: Console) -> None:
    table = Table(box=None, pad_edge=False, show_header=bool(titles), header_style="dim")
    for place, cells in enumerate(zip(*rows)):
        table.add_column(titles[place] if titles else "", no_wrap=max(map(len, cells)) <= _LONG_CELL, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    out.print(Padding(table, (0, 0, 0, 2), expand=False))
