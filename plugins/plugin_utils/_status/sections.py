"""The status as titled tables, in the words that the terminal and the page share. Pure."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...module_utils._base.vocabulary import Status
from ...module_utils._runs.stored_report import epoch_of
from .._common.wording import clock, counted, first_few
from .._report.scheduling import is_out, jobs_text, state_line, who_took_it_out
from .happenings import REPEATS
from .status_types import FleetStatus, Happening, NodeStatus, Task, Worsening

_MOST_NAMES = 8
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))
_COUNTED_STEPS = {"drain": "drain", "reset": "GPU reset", "reboot": "reboot", "return": "return"}


class Row(NamedTuple):
    node: str
    cells: Sequence[str]
    command: str | None = None


class Section(NamedTuple):
    id: str
    title: str
    tone: Status
    columns: Sequence[str]  # after the node's
    rows: list[Row]
    commands: Sequence[str] = ()  # for all its rows


def duration(seconds: float) -> str:
    """Such as "40 min", "30 h" or "3 d". A unit is used from two of it on."""
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(0, seconds):.0f} s"


def ago(status: FleetStatus, time: str | None) -> str:
    return f"{duration(epoch_of(status['created']) - epoch_of(time))} ago" if time else "not known"


def checked(node: NodeStatus) -> str:
    return "never" if node["age_s"] is None else f"{duration(node['age_s'])} ago"


def period(status: FleetStatus) -> str:
    return f"the last {duration(epoch_of(status['created']) - epoch_of(status['since']))}"


def sections(status: FleetStatus) -> list[Section]:
    """Those that have a row, the most urgent first."""
    nodes, listed = status["nodes"], {*status["faulty_in_service"], *status["out"]}
    rest = [name for name, node in nodes.items() if node["status"] != "healthy" and node["checked"]]
    rest.sort(key=lambda name: list(status["counts"]).index(nodes[name]["status"]))
    every = [
        Section(
            "in-service",
            "Faulty and still taking jobs",
            "faulty",
            ("Fault", "Found", "Running", "Checked"),
            [_in_service(status, name) for name in status["faulty_in_service"]],
            _drain_commands(status),
        ),
        Section(
            "out",
            "Out of service",
            "unknown",
            ("State", "Why", "By", "Since", "Verdict", "Checked"),
            [_out(status, name) for name in status["out"]],
        ),
        Section(
            "unwell",
            "Other nodes that are not healthy" if listed else "Nodes that are not healthy",
            "degraded",
            ("Verdict", "Why", "Found", "Checked"),
            [_unwell(status, name) for name in rest if name not in listed],
        ),
        Section(
            "waiting",
            "Waiting for a person",
            "degraded",
            ("What to do", "Since"),
            [_task(status, task) for task in status["waiting"]],
        ),
        Section(
            "worse",
            "Getting worse",
            "degraded",
            ("Part", "How"),
            [Row(one["node"], (one["part"], growth_text(one))) for one in status["worsening"]],
        ),
        Section(
            "suspects",
            "Suspected",
            "degraded",
            ("Why", "As of"),
            [Row(one["node"], (one["why"], ago(status, one["time"])), one["command"]) for one in status["suspects"]],
        ),
        Section("silenced", "Silenced", "unknown", ("Finding", "Until", "Reason"), _silenced(status)),
    ]
    return [section for section in every if section.rows]


def _drain_commands(status: FleetStatus) -> list[str]:
    """Going beyond the budget is a comment, so that pasting the whole block keeps to it."""
    within, over = status["drain_command"], status["over_budget"]
    return [*([within] if within else []), *([f"# {over['advice']}", f"# {over['command']}"] if over else [])]


def _in_service(status: FleetStatus, name: str) -> Row:
    node = status["nodes"][name]
    jobs = jobs_text(node["scheduler"]) if node["scheduler"] else ""
    return Row(name, (node["why"], ago(status, node["since"]), jobs or "no job", checked(node)))


def _out(status: FleetStatus, name: str) -> Row:
    node = status["nodes"][name]
    state = node["scheduler"]
    if state is None:
        return Row(name, ())
    why = state["reason"].removeprefix("gpufleet: ") if state["ours"] else state["reason"]
    if node["status"] == "faulty" and not state["ours"]:
        why = f"{why}; gpufleet found: {node['why']}"
    if state["jobs"]:
        why += f" (still runs {jobs_text(state)})"
    who = who_took_it_out(state) or "not known"
    return Row(name, (state["state"], why, who, ago(status, state["since"]), node["status"], checked(node)))


def _unwell(status: FleetStatus, name: str) -> Row:
    node = status["nodes"][name]
    return Row(name, (node["status"], node["why"], ago(status, node["since"]), checked(node)))


def _task(status: FleetStatus, task: Task) -> Row:
    return Row(task["node"], (task["what"], ago(status, task["since"])), task["command"])


def growth_text(one: Worsening) -> str:
    within = duration(epoch_of(one["points"][-1][0]) - epoch_of(one["points"][0][0]))
    if one["counter"] == REPEATS:
        return f"{one['growth']} incidents within {within}"
    return f"{one['counter']}: {one['growth']:,.0f} more in {within}"


def _silenced(status: FleetStatus) -> list[Row]:
    rows = []
    for name, node in status["nodes"].items():
        held = [finding["headline"] for finding in node["findings"]]
        for one in node["silenced"]:
            until = one["until"] + (" (ended)" if one["until"] < status["created"][:10] else "")
            what = one["headline"] + (" (its hold stands)" if one["headline"] in held else "")
            rows.append(Row(name, (what, until, one["reason"])))
    return rows


def tally(status: FleetStatus) -> str:
    counts = ", ".join(f"{count} {word}" for word, count in status["counts"].items() if count)
    line = f"{counted(len(status['nodes']), 'node')}: {counts}."
    states = [node["scheduler"] for node in status["nodes"].values() if node["scheduler"]]
    if any(state["takes_jobs"] is not None for state in states):
        line += f" Taking jobs: {sum(bool(state['takes_jobs']) for state in states)}."
        line += f" Out of service: {sum(map(is_out, states))}."
    return line


def events_line(events: Iterable[Happening]) -> str:
    """Such as "3 new faults, 2 drains, 1 reboot"."""
    kinds = collections.Counter(
        "new fault" if one["serious"] and one["kind"] in ("found", "incident") else _COUNTED_STEPS.get(one["kind"])
        for one in events
    )
    nouns = [noun for noun in ("new fault", *_COUNTED_STEPS.values()) if kinds[noun]]
    return ", ".join(counted(kinds[noun], noun) for noun in nouns) or "no new fault"


def loss_lines(status: FleetStatus) -> list[str]:
    lost = status["lost"]
    lines = [f"GPU-hours lost while nodes were faulty or out: {lost['nodes_gpu_hours']:,.0f}"]
    if lost["failed_jobs"] is None:
        return [*lines, "GPU-hours lost with failed jobs: not known until gpufleet job-failures has run"]
    jobs = f"{counted(lost['failed_jobs'], 'failed job')}, counted {ago(status, lost['failed_jobs_until'])}"
    return [*lines, f"GPU-hours lost with failed jobs: {lost['failed_jobs_gpu_hours']:,.0f} ({jobs})"]


def age_lines(status: FleetStatus) -> list[str]:
    nodes = status["nodes"]
    ages = sorted(node["age_s"] for node in nodes.values() if node["age_s"] is not None)
    ends = list(dict.fromkeys(duration(age) for age in (*ages[:1], *ages[-1:])))
    lines = [f"The verdicts are {' to '.join(ends)} old."] if ends else []
    old = [f"{name} ({checked(nodes[name])})" for name in status["not_checked_lately"]]
    return [*lines, f"Not checked lately: {first_few(old, _MOST_NAMES)}."] if old else lines


def story(status: FleetStatus, name: str) -> list[tuple[str, list[str]]]:
    """How one node stands, as labels and their lines."""
    node = status["nodes"][name]

    def own(items: Sequence[Task]) -> list[str]:
        return [line for one in items if one["node"] == name for line in (one["what"], one["command"]) if line]

    in_service = _drain_commands(status) if name in status["faulty_in_service"] else []
    suspicions = [one for one in status["suspects"] if one["node"] == name]
    rows = {
        "Checked": [f"{checked(node)}, by the run {node['run']}" if node["run"] else "never"],
        "Scheduler": [state_line(node["scheduler"])] if node["scheduler"] else [],
        "Not read": [node["why"]] if node["status"] == "unknown" else [],
        "Findings": [finding["summary"] for finding in node["findings"]],
        "Held": [
            f"{hold['reason']}, since {clock(hold['since'])}, by the {hold['opened_by']}: until {hold['until']}"
            for hold in node["holds"]
        ],
        "Silenced": [f"{one['headline']}, until {one['until']}: {one['reason']}" for one in node["silenced"]],
        "Getting worse": [f"{one['part']}, {growth_text(one)}" for one in status["worsening"] if one["node"] == name],
        "Suspected": [line for one in suspicions for line in (one["why"], one["command"])],
        "Lost": [f"{node['lost_gpu_hours']:,.0f} GPU-hours in {period(status)}"] if node["lost_gpu_hours"] else [],
        "Drain it": in_service,
        "To do": own(status["waiting"]),
    }
    return [(label, lines) for label, lines in rows.items() if lines]
