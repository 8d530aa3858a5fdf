"""Make up the runs before a simulated triage, so that the status has a week to show without a week of triages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.results import StepTaken, Verdict
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._parsers.log_stamps import iso_time
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._runs import folders
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._system.engine_copy import (
    Engine,
    keep_copy,
    state_folder_of,
)
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._system.node import STATE_DIR
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._ansible.engine import EngineSources
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.report_types import Report
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._history.changes import Entry, track
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.model import build_report
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.store import write_json

_MOST_EPISODES = 4


def past_reports(today: Report, count: int, step_s: float, now: float) -> Iterator[Report]:
    """Oldest first. Some nodes that are healthy today have one of today's faults for a while, and are returned."""
    nodes = today["nodes"]
    healthy = [name for name, verdict in nodes.items() if verdict["status"] == "healthy" and not verdict["findings"]]
    faults = [verdict for verdict in nodes.values() if verdict["status"] == "faulty"][:_MOST_EPISODES]
    episodes = {}
    for place, (name, fault) in enumerate(zip(healthy[2::5], faults)):
        first = 1 + place * count // (_MOST_EPISODES + 1)
        episodes[name] = (range(first, first + 1 + place % 3), fault)
    entries: Mapping[str, Entry] = {}
    for number in range(count):
        time = now - (count - number) * step_s
        verdicts = {name: _earlier(nodes[name if name in healthy else healthy[0]], number / count) for name in nodes}
        sick = {name: fault for name, (runs, fault) in episodes.items() if number in runs}
        report = build_report({**verdicts, **sick}, "triage", iso_time(time), today["note"])
        report["out_of_service"] = list(sick)
        for name, (runs, fault) in episodes.items():
            steps = {runs.start: ("drain", fault["findings"][0]["headline"]), runs.stop: ("return", "its tests passed")}
            if number in steps:
                done = StepTaken(time=iso_time(time), step=steps[number][0], ok=True, detail=steps[number][1])
                report["actions"][name] = {"why": None, "plan": None, "done": [done], "left": []}
        changes, entries = track(report, entries, nodes, time, time)
        report["changes"] = cast(Any, {"previous_run": None, **changes})
        yield report


def _earlier(verdict: Verdict, share: float) -> Verdict:
    """Corrected errors come faster and faster, as they do in memory that wears out."""
    gpus = [
        {**gpu, "ecc_corrected_aggregate": round((gpu["ecc_corrected_aggregate"] or 0) * share**3)}
        for gpu in verdict["facts"]["gpus"]
    ]
    return cast(Verdict, {**verdict, "facts": {**verdict["facts"], "gpus": gpus}})


def store(parent: Path, report: Report, created: str, same_as: Path | None = None) -> Path:
    """Only what the status reads of a run. With `same_as`, the report is a link to that run's, and takes no room."""
    folder = Path(folders.claim(str(parent), f"{re.sub(r'[-:]', '', created)}-triage"))
    if same_as:
        os.link(same_as / "report.json", folder / "report.json")
    else:
        write_json(folder, report)
    well = [name for name, verdict in report["nodes"].items() if verdict["status"] in ("healthy", "degraded")]
    folders.mark(str(folder), folders.Run(folder.name, "triage", created, True, ["report.json"], [], well), False)
    return folder


def leave_the_engine(fleet: Path) -> None:
    """As the earlier runs would have. Otherwise each node compiles it, and all of them on this machine's cores."""
    sources = EngineSources()
    engine = Engine({name: compile(text, name, "exec", dont_inherit=True) for name, text in sources.files.items()})
    for root in fleet.glob("nodes/*/root"):
        keep_copy(state_folder_of(str(root), STATE_DIR), sources.digest, engine)
