"""report.json, and the summaries of it that the HTML, Markdown and terminal output share."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence

from ...module_utils._base.vocabulary import STATUSES, worst
from ...module_utils._model.results import FindingResult, SchedulerState, Verdict
from ...module_utils._verdict.amend import why_unread
from .._acceptance.verdicts import summary, why_not_passed
from .._common.ordering import natural, worst_first
from .._common.report_types import ChangeKind, NodeActions, Report
from .._common.wording import counted, first_few
from .._fleet.slow_nodes import search_lines
from .events import fleet_events, is_told_by_events
from .scheduling import is_out, remark
from .steps import NO_ACTIONS, next_steps

SCHEMA = 1
SYMBOLS = {"healthy": "✓", "degraded": "▲", "unknown": "?", "faulty": "✕"}
CHANGE_TITLES: dict[ChangeKind, str] = {
    "new": "New",
    "open": "Still open",
    "resolved": "Resolved",
    "not_checked": "Not checked again",
}
MOST_CHANGES = 200  # of one kind, on a page
_MOST_NAMES = 4


def build_report(
    nodes: Mapping[str, Verdict],
    playbook: str,
    created: str,
    note: str = "",
    site_options: Sequence[str] = (),
    actions: Mapping[str, NodeActions] = NO_ACTIONS,
) -> Report:
    """`site_options` go into the suggested commands."""
    ordered = dict(sorted(nodes.items(), key=lambda item: natural(item[0])))
    statuses = [verdict["status"] for verdict in nodes.values()]
    events = fleet_events(ordered)
    return {
        "schema": SCHEMA,
        "playbook": playbook,
        "began": created,
        "created": created,
        "note": note,
        "status": worst(statuses),
        "counts": {status: statuses.count(status) for status in reversed(STATUSES)},
        "fleet_events": events,
        "next_steps": next_steps(dict(worst_first(ordered)), site_options, events, actions),
        "check_mode": False,
        "finished": True,
        "part_of": None,
        "changes": None,
        "out_of_service": None,
        "actions": dict(actions),
        "failures": [],
        "notes": [],
        "bundles": {},
        "acceptance": summary(nodes),
        "slow_node_search": None,
        "reliability": None,
        "slow_job": None,
        "nodes": ordered,
    }


def add_scheduler(report: Report, states: Mapping[str, SchedulerState], problems: Sequence[str]) -> None:
    for name, state in states.items():
        report["nodes"][name]["scheduler"] = state
    report["notes"] += problems
    if states and not problems:
        report["out_of_service"] = [name for name in report["nodes"] if is_out(states.get(name))]


def noteworthy(report: Report) -> list[tuple[str, Verdict]]:
    """The nodes that are not healthy, need an action or are out of service, worst first."""
    return [
        (name, verdict)
        for name, verdict in worst_first(report["nodes"])
        if verdict["status"] != "healthy" or verdict["action"] != "none" or is_out(verdict.get("scheduler"))
    ]


def listed_singly(report: Report) -> list[tuple[str, Verdict]]:
    """The noteworthy nodes, but for those of which a fleet event says all."""
    return [(name, verdict) for name, verdict in noteworthy(report) if not is_told_by_events(verdict)]


def overview(report: Report) -> list[tuple[str, str, str, str]]:
    """(who, status, action, why) for each fleet event, and then for each node that has more to say."""
    events = [
        (counted(len(one["nodes"]), "node"), one["status"], one["action"], one["summary"])
        for one in report["fleet_events"]
    ]
    return [*events, *((name, one["status"], one["action"], standing(one)) for name, one in listed_singly(report))]


def cause(verdict: Verdict) -> str:
    """Why the node has its status, in one line."""
    findings = verdict["findings"]
    if verdict["status"] == "unknown":
        return why_unread(verdict)[0]
    if not findings:
        return "No finding but what is silenced." if verdict.get("silenced") else "No finding."
    more = f" (+{len(findings) - 1} more)" if len(findings) > 1 else ""
    return f"{findings[0]['summary']}{more}"


def standing(verdict: Verdict) -> str:
    """The cause, after what the scheduler has done about it."""
    return f"{remark(verdict)} {cause(verdict)}".strip()


def silenced_lines(report: Report) -> list[str]:
    """One line for each silenced finding, with the nodes that have it."""
    names: dict[tuple[str, str, str], list[str]] = {}
    for name, verdict in report["nodes"].items():
        for one in verdict.get("silenced", ()):
            names.setdefault((one["headline"], one["until"], one["reason"]), []).append(name)
    return [
        f"Silenced on {first_few(own, _MOST_NAMES)} until {until}: {headline} ({reason})"
        for (headline, until, reason), own in names.items()
    ]


def other_part(finding: FindingResult) -> str | None:
    """Such as "port mlx5_4". None if the finding is about a GPU or the whole node."""
    subject = finding["subject"]
    if subject["kind"] in ("gpu", "node"):
        return None
    return f"{subject['kind']} {subject['id']}"


def status_counts(report: Report) -> str:
    return ", ".join(f"{count} {status}" for status, count in report["counts"].items() if count)


def tally(report: Report) -> str:
    counts = status_counts(report)
    return f"{counted(len(report['nodes']), 'node')}: {counts}" if counts else "No node was examined"


def change_tally(report: Report) -> str:
    """Empty for a first run."""
    changes = report["changes"]
    if not changes or not changes["previous_run"]:
        return ""
    counts = [f"{len(changes[kind])} {title.lower()}" for kind, title in CHANGE_TITLES.items() if changes[kind]]
    return f"Since {changes['previous_run']}: {', '.join(counts) or 'no change'}"


def change_lines(report: Report, most: int) -> list[str]:
    """What is new, and what is resolved. Empty for a first run."""
    changes = report["changes"]
    if not changes or not changes["previous_run"]:
        return []
    lines = []
    for kind in ("new", "resolved"):
        items, title = changes[kind], CHANGE_TITLES[kind]
        lines += [f"{title} on {item['node']}: {item['headline']}" for item in items[:most]]
        if len(items) > most:
            lines.append(f"{title}: {len(items) - most} more")
    return lines


def timeline(verdict: Verdict) -> list[tuple[str, str, str]]:
    """The ledger's incidents and recoveries as (time, what, detail), oldest first."""
    history = verdict["facts"]["history"]
    if not history:
        return []
    rows = [(entry["time"], "incident", entry["headline"]) for entry in history["incidents"]]
    rows += [(entry["time"], entry["step"], entry["detail"]) for entry in history["recoveries"]]
    return sorted(rows, key=lambda row: row[0])


def steps_taken(entry: NodeActions) -> str:
    """Each step's name. A changed setting is named by its detail, since "setting" alone says nothing."""
    names = []
    for step in entry["done"]:
        name = step["detail"].split(" on GPU")[0] if step["step"] == "setting" else step["step"]
        names.append(name if step["ok"] else f"{name} (failed)")
    return ", ".join(name for name, __ in itertools.groupby(names))


def acceptance_tally(report: Report) -> str:
    counts = report["acceptance"]["counts"] if report["acceptance"] else {}
    return "Acceptance: " + ", ".join(f"{count} {result}" for result, count in counts.items() if count)


def lines_on_tests(report: Report) -> list[str]:
    """The outcome of an acceptance run, or of a search for slow nodes."""
    tested = {name: verdict for name, verdict in report["nodes"].items() if "acceptance" in verdict}
    if not tested:
        return search_lines(report["slow_node_search"])
    names_by_reason: dict[tuple[str, str], list[str]] = {}
    for name, verdict in tested.items():
        result = verdict["acceptance"]["result"]
        if result != "pass":
            names_by_reason.setdefault((result, why_not_passed(verdict)), []).append(name)
    lines = [
        f"{result.capitalize()} on {first_few(names, _MOST_NAMES)}: {why}"
        for (result, why), names in sorted(names_by_reason.items(), key=lambda item: item[0][0])
    ]
    return [acceptance_tally(report), *lines]


def lines_on_jobs(report: Report) -> list[str]:
    """Why jobs failed, or why one is pending or slow."""
    sections = (report.get("slow_job"), report.get("reliability"))
    return [line for section in sections if section for line in section["lines"]]


def size(count: int) -> str:
    return f"{count / 1024**2:.1f} MiB" if count >= 1024**2 else f"{math.ceil(count / 1024)} KiB"


def bundle_lines(report: Report) -> list[str]:
    """How many bundles there are, and then whatever is wrong with each."""
    entries = report["bundles"]
    if not entries:
        return []
    files = [(name, file) for name, entry in entries.items() for file in entry["files"]]
    lines = [f"No bundle from {name}: {entry['error']}" for name, entry in entries.items() if entry["error"]]
    lines += [f"Left on {name}: {text}" for name, entry in entries.items() for text in entry["left"]]
    names_by_note: dict[str, list[str]] = {}
    for name, file in files:
        for note in file["notes"]:
            names_by_note.setdefault(note, []).append(name)
    for note, names in names_by_note.items():
        lines.append(f"In the bundle of {first_few(names, 1)}: {note}")
    incomplete = [file for __, file in files if not file["complete"]]
    total = f"Bundles: {len(files)}, {size(sum(file['size_bytes'] for __, file in files))} in all"
    if incomplete:
        total += f", {len(incomplete)} incomplete"
    return [total, *lines]


def minor_gaps(report: Report) -> list[tuple[str, str, list[str]]]:
    """(check, reason, nodes) for what went unchecked without making a node unknown."""
    gaps: dict[tuple[str, str], list[str]] = {}
    for name, verdict in report["nodes"].items():
        for entry in verdict["unchecked"]:
            if not entry["blocking"] and verdict["status"] in ("healthy", "degraded"):
                gaps.setdefault((entry["check"], entry["reason"]), []).append(name)
    return sorted(((*key, names) for key, names in gaps.items()), key=lambda gap: -len(gap[2]))
