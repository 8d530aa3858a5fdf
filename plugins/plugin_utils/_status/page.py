"""status.html: one file, which loads nothing."""

from __future__ import annotations

import datetime
import math
from typing import NamedTuple

from ...module_utils._base.vocabulary import STATUSES
from ...module_utils._runs.stored_report import epoch_of
from .._common.wording import clock
from .._report.html import template
from .._report.model import SYMBOLS
from .._report.plots import Axis
from . import sections
from .joining import is_lost
from .status_types import FleetStatus, Happening, NodeStatus, Stretch

FILE_NAME = "status.html"

_MOST_LANES = 96  # beyond that, only the nodes that something happened to, worst first
_MOST_ROWS = 50
_MOST_EVENTS = 200
_MOST_PLOTS = 6
_MOST_TICKS = 8
_STEPS_IN_A_PLOT = 240
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 430, 10, 110  # of a plot


class Bar(NamedTuple):
    left: float  # in percent
    width: float
    style: str
    hint: str


class Trend(NamedTuple):
    title: str
    caption: str
    y: Axis
    points: str
    first: str
    last: str


def render_page(status: FleetStatus) -> str:
    lanes = _lanes(status)
    events: dict[str, list[Happening]] = {name: [] for name in lanes}
    for event in (event for event in status["events"] if event["node"] in events):
        events[event["node"]].append(event)
    return template("status.html.j2").render(
        status=status,
        symbols=SYMBOLS,
        words=sections,
        sections=sections.sections(status),
        anchors={name: f"node-{number}" for number, name in enumerate(lanes)},
        bars={name: [_bar(status, stretch) for stretch in status["nodes"][name]["timeline"]] for name in lanes},
        events=events,
        ticks=_ticks(status),
        trends=[*_fleet_trend(status), *_part_trends(status)],
        most_rows=_MOST_ROWS,
        most_events=_MOST_EVENTS,
        clock=clock,
    )


def _lanes(status: FleetStatus) -> list[str]:
    nodes = status["nodes"]
    if len(nodes) <= _MOST_LANES:
        return list(nodes)
    eventful = [name for name, node in nodes.items() if not _was_always_well(node)]
    eventful.sort(key=lambda name: (-STATUSES.index(nodes[name]["status"]), -nodes[name]["lost_gpu_hours"]))
    return eventful[:_MOST_LANES]


def _was_always_well(node: NodeStatus) -> bool:
    well = all(stretch["status"] in ("healthy", None) and not stretch["out"] for stretch in node["timeline"])
    return well and node["status"] == "healthy"


def _percent(status: FleetStatus, time: float) -> float:
    since = epoch_of(status["since"])
    return round(100 * (time - since) / max(1, epoch_of(status["created"]) - since), 2)


def _bar(status: FleetStatus, stretch: Stretch) -> Bar:
    left, right = (_percent(status, epoch_of(time)) for time in (stretch["since"], stretch["until"]))
    state = (stretch["status"] or "not checked") + (", out of service" if stretch["out"] else "")
    style = (stretch["status"] or "unseen") + (" out" if stretch["out"] else "")
    return Bar(left, round(right - left, 2), style, f"{state}: {clock(stretch['since'])} to {clock(stretch['until'])}")


def _ticks(status: FleetStatus) -> list[tuple[float, str]]:
    """At whole days, or at whole hours in a short period."""
    since, now = epoch_of(status["since"]), epoch_of(status["created"])
    unit_s, form = (86400, "%a %d %b") if now - since > 2 * 86400 else (3600, "%H:%M")
    step_s = unit_s * math.ceil((now - since) / unit_s / _MOST_TICKS)
    times = range(math.ceil(since / unit_s) * unit_s, int(now), step_s)
    utc = datetime.timezone.utc
    return [(_percent(status, time), datetime.datetime.fromtimestamp(time, utc).strftime(form)) for time in times]


def _trend(title: str, caption: str, points: list[tuple[float, float]]) -> Trend:
    first, last = points[0][0], points[-1][0]
    y = Axis([0, *(value for __, value in points)], _BOTTOM, _TOP, least_span=4)
    placed = (
        f"{_LEFT + (_RIGHT - _LEFT) * (time - first) / max(1, last - first):.1f},{y.at(value)}"
        for time, value in points
    )
    ends = (
        datetime.datetime.fromtimestamp(end, datetime.timezone.utc).strftime("%d %b %H:%M") for end in (first, last)
    )
    return Trend(title, caption, y, " ".join(placed), *ends)


def _fleet_trend(status: FleetStatus) -> list[Trend]:
    """How many nodes were faulty or out, at evenly spread moments."""
    lost = [
        (epoch_of(stretch["since"]), epoch_of(stretch["until"]))
        for node in status["nodes"].values()
        for stretch in node["timeline"]
        if is_lost(stretch)
    ]
    since, now = epoch_of(status["since"]), epoch_of(status["created"])
    times = [since + (now - since) * step / _STEPS_IN_A_PLOT for step in range(1, _STEPS_IN_A_PLOT + 1)]
    points: list[tuple[float, float]] = [(time, sum(first < time <= last for first, last in lost)) for time in times]
    return [_trend("The fleet", "nodes that were faulty or out of service", points)] if lost else []


def _part_trends(status: FleetStatus) -> list[Trend]:
    return [
        _trend(
            f"{one['node']} {one['part']}",
            sections.growth_text(one),
            [(epoch_of(time), count) for time, count in one["points"]],
        )
        for one in status["worsening"][: _MOST_PLOTS - 1]
    ]
