"""What a folder of runs says of each node: its newest verdict, and what has happened to it since a given time.

It runs where the runs are, which may be the archive host, and returns little enough to send.
"""

from __future__ import annotations

import json
import os
from typing import Any, Collection, Iterator, NamedTuple, Sequence, TypedDict

from .._base.vocabulary import STATUSES, Status
from .._model.finding import with_subject
from . import counters
from .folders import own_run
from .stored_report import DAMAGE, StoredReport, epoch_of

OLD_AFTER_S = 26 * 3600  # a daily triage may come a little late

_OVERLAP_S = 86400  # a folder is named when its run begins, and runs overlap
_SAMPLES = 8  # of the counters; each is a whole report to read
_MOST_NODE_SAMPLES = 2048  # so a large fleet gets fewer
_RELIABILITY = "job_failures"


class Latest(TypedDict):
    time: float
    run: str
    verdict: dict[str, Any]  # a NODE, with only the facts that decide its next step
    gpus: dict[str, str]  # their labels, by bus id
    open: list[dict[str, Any]]  # as under a report's `changes`
    not_checked: list[dict[str, Any]]


class Span(NamedTuple):
    """A node's state, from `start` to the next span's."""

    start: float
    status: Status | None  # None where no run looked for a long time
    out: bool


class Event(TypedDict):
    time: float
    node: str
    kind: str  # found, resolved, or the name of a step
    text: str
    serious: bool


class Growth(TypedDict):
    node: str
    part: str
    counter: str
    points: list[tuple[float, float]]  # a time, and how much it had grown by then


class FailedJobs(TypedDict):
    count: int
    gpu_hours: float
    until: float  # how far the reliability reports reach


class Past(TypedDict):
    runs: int
    note: str
    latest: dict[str, Latest]
    spans: dict[str, list[Span]]
    events: list[Event]
    growth: list[Growth]
    suspects: list[dict[str, Any]]
    failed_jobs: FailedJobs | None
    problems: list[str]


def read_past(parent: str, since: float, now: float, names: Collection[str] | None) -> Past:
    """Without `names`, every node that a run since then, or the last one before, has looked at."""
    return _Reader(parent, since, now, names).past()


class _Reader:
    def __init__(self, parent: str, since: float, now: float, names: Collection[str] | None) -> None:
        self._parent, self._since, self._now = parent, since, now
        self._wanted = None if names is None else set(names)
        self._problems: list[str] = []
        self._folders = sorted(os.listdir(parent), reverse=True) if os.path.exists(parent) else []
        self._reports = sorted(self._back_to_the_start(), key=lambda report: report.ended)
        self._recent = [report for report in self._reports if report.ended >= since]
        self._sightings: dict[str, list[tuple[float, StoredReport]]] = {}
        for report in self._reports:
            for name in filter(self._is_wanted, report.statuses):
                self._sightings.setdefault(name, []).append((report.time_of(name), report))
        for sightings in self._sightings.values():
            sightings.sort(key=lambda sighting: sighting[0])
        self._readings: dict[str, dict[float, counters.Readings]] = {}

    def past(self) -> Past:
        latest = self._latest()
        return {
            "runs": len(self._recent),
            "note": str(self._reports[-1].head.get("note", "")) if self._reports else "",
            "latest": latest,
            "spans": {name: self._spans(name) for name in self._sightings},
            "events": [event for report in self._recent for event in self._guarded(report, _events(report))],
            "growth": self._growth(),
            "suspects": self._suspects(),
            "failed_jobs": self._failed_jobs(),
            "problems": list(dict.fromkeys(self._problems)),
        }

    def _is_wanted(self, name: str) -> bool:
        return self._wanted is None or name in self._wanted

    def _passed_over(self, folder: str, error: Exception) -> None:
        what = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        self._problems.append(f"The run {folder} cannot be read, and was passed over: {what}")

    def _guarded(self, report: StoredReport, items: Iterator[Any]) -> list[Any]:
        """What a report says of the wanted nodes."""
        try:
            return [item for item in items if self._is_wanted(item["node"])]
        except DAMAGE as error:
            self._passed_over(report.run.name, error)
            return []

    def _open(self, folders: Sequence[str]) -> Iterator[StoredReport]:
        for folder in folders:
            run = own_run(os.path.join(self._parent, folder))
            try:
                if run:
                    yield StoredReport(self._parent, run)
            except DAMAGE as error:
                self._passed_over(folder, error)

    def _back_to_the_start(self) -> Iterator[StoredReport]:
        """Newest first, until each node's state at the start is known. Older runs are never opened."""
        missing = set(self._wanted or ())
        for report in self._open(self._folders):
            yield report
            missing.difference_update(report.statuses)
            if report.ended < self._since - _OVERLAP_S and not missing:
                return

    def _latest(self) -> dict[str, Latest]:
        """A report whose nodes are damaged gives way to the one before it."""
        latest: dict[str, Latest] = {}
        while True:
            due: dict[StoredReport, list[str]] = {}
            for name, sightings in self._sightings.items():
                if sightings and name not in latest:
                    due.setdefault(sightings[-1][1], []).append(name)
            if not due:
                return latest
            for report, names in due.items():
                try:
                    verdicts = self._verdicts(report, names)
                    latest.update({name: _latest_of(report, name, verdicts[name]) for name in names})
                except DAMAGE as error:
                    self._passed_over(report.run.name, error)
                    for name in names:
                        self._sightings[name].pop()

    def _verdicts(self, report: StoredReport, names: Collection[str]) -> dict[str, Any]:
        verdicts = report.verdicts(names)
        for name, verdict in verdicts.items():
            self._readings.setdefault(name, {})[report.time_of(name)] = counters.readings(verdict["facts"])
        return verdicts

    def _spans(self, name: str) -> list[Span]:
        spans: list[Span] = []
        seen = 0.0
        for time, report in self._sightings[name]:
            _mark_a_gap(spans, seen, time)
            listed = report.head.get("out_of_service")  # null where the scheduler was not asked
            out = bool(spans) and spans[-1].out if listed is None else name in listed
            if not spans or spans[-1][1:] != (report.statuses[name], out):
                spans.append(Span(time, report.statuses[name], out))
            seen = time
        _mark_a_gap(spans, seen, self._now)
        return spans

    def _growth(self) -> list[Growth]:
        """From a few runs, spread evenly, of those that looked at most of the nodes."""
        most = max((len(report.statuses) for report in self._recent), default=0)
        wide = [report for report in self._recent if 2 * len(report.statuses) > most]
        count = min(len(wide), _SAMPLES, max(2, _MOST_NODE_SAMPLES // max(most, 1)))
        for report in (wide[len(wide) * step // count] for step in range(count)):
            try:
                self._verdicts(report, self._sightings)
            except DAMAGE as error:
                self._passed_over(report.run.name, error)
        return [growth for name, by_time in self._readings.items() for growth in _grown(name, by_time)]

    def _reliability_reports(self) -> Iterator[StoredReport]:
        """Newest first, without those about a single job."""
        for report in self._open([folder for folder in self._folders if _RELIABILITY in folder]):
            if report.head.get("reliability") and not report.head["reliability"].get("job_id"):
                yield report

    def _suspects(self) -> list[dict[str, Any]]:
        """Those of the last reliability report, however old, and of the last search in the period."""
        searches = [report for report in self._recent if report.head.get("slow_node_search")][-1:]
        newest = next(self._reliability_reports(), None)
        found = self._guarded(newest, _suspects_of_jobs(newest)) if newest else []
        return found + [one for report in searches for one in self._guarded(report, _suspects_of_a_search(report))]

    def _failed_jobs(self) -> FailedJobs | None:
        """Reports overlap, so each earlier one adds only the time before the later ones begin."""
        found: FailedJobs | None = None
        covered_from = self._now
        for report in self._reliability_reports():
            try:
                first, last = (epoch_of(report.head["reliability"][key]) for key in ("since", "until"))
                if report.ended < self._since or covered_from <= self._since:
                    break
                if first >= covered_from or last < self._since:
                    continue
                with open(os.path.join(report.folder, "reliability.json"), "rb") as file:
                    jobs = json.load(file)["failed_jobs"]
                lost = [job["lost_gpu_hours"] for job in jobs if self._since < epoch_of(job["end"]) <= covered_from]
            except DAMAGE as error:
                self._passed_over(report.run.name, error)
                continue
            found = found or {"count": 0, "gpu_hours": 0, "until": last}
            found["count"] += len(lost)
            found["gpu_hours"] += sum(lost)
            covered_from = first
        return found


def _latest_of(report: StoredReport, name: str, verdict: dict[str, Any]) -> Latest:
    if verdict["status"] not in STATUSES:
        raise ValueError(f"node {name} has no known verdict")
    facts = verdict["facts"]
    on_the_bus = {gpu["bus_id"]: f"GPU {gpu['bus_id']}" for gpu in (facts["pci"] or {}).get("gpus", ())}
    modes = [{key: gpu.get(key) for key in ("ecc_enabled", "ecc_pending_enabled")} for gpu in facts["gpus"]]
    few_facts = {"history": facts["history"], "kernel_driver": facts["kernel_driver"], "gpus": modes}
    kept = {"holds": [], "silenced": [], **verdict, "facts": few_facts}
    kept["findings"] = [with_subject(finding) for finding in verdict["findings"]]

    def own(*kinds: str) -> list[dict[str, Any]]:
        return [item for kind in kinds for item in report.changes.get(kind, ()) if item["node"] == name]

    return {
        "time": report.time_of(name),
        "run": report.run.name,
        "verdict": kept,
        "gpus": {**on_the_bus, **{gpu["bus_id"]: counters.gpu_label(gpu) for gpu in facts["gpus"] if gpu["bus_id"]}},
        "open": own("new", "open"),
        "not_checked": own("not_checked"),
    }


def _mark_a_gap(spans: list[Span], seen: float, until: float) -> None:
    """A fault stands until a run finds it gone. Any other verdict grows old."""
    if spans and until - seen > OLD_AFTER_S and spans[-1].status != "faulty":
        spans.append(Span(seen + OLD_AFTER_S, None, spans[-1].out))


def _events(report: StoredReport) -> Iterator[Event]:
    for kind, word in (("new", "found"), ("resolved", "resolved")):
        for item in report.changes.get(kind, ()):
            name, serious = item["node"], item["drain"] and kind == "new"
            if item["action"] != "fix_job":  # a user's own mistake is no event of the fleet's
                yield Event(time=report.time_of(name), node=name, kind=word, text=item["headline"], serious=serious)
    for name, entry in report.actions.items():
        for step in entry["done"]:
            kind = step["step"] if step["ok"] else f"{step['step']} failed"
            yield Event(time=epoch_of(step["time"]), node=name, kind=kind, text=step["detail"], serious=not step["ok"])


def _grown(name: str, by_time: dict[float, counters.Readings]) -> Iterator[Growth]:
    times = sorted(time for time in by_time if by_time[time])
    for counter, (identity, __) in by_time[times[-1]].items() if times else ():
        read = [(time, by_time[time][counter]) for time in times if counter in by_time[time]]
        counts = [(time, count) for time, (part, count) in read if part == identity]
        points: list[tuple[float, float]] = [(counts[0][0], 0)]
        for (__, earlier), (time, later) in zip(counts, counts[1:]):
            # A counter that fell was cleared, as by a reboot.
            points.append((time, points[-1][1] + (later - earlier if later >= earlier else later)))
        if points[-1][1]:
            yield {"node": name, "part": counter[0], "counter": counter[1], "points": points}


def _suspects_of_jobs(report: StoredReport) -> Iterator[dict[str, Any]]:
    for one in report.head["reliability"].get("suspects", ()):
        why = f"in {one['failed_jobs']} failed jobs, where chance gives {one['expected_failed_jobs']:.0f}"
        yield {"node": one.get("host") or one["node"], "why": why, "time": report.ended}


def _suspects_of_a_search(report: StoredReport) -> Iterator[dict[str, Any]]:
    for name in report.head["slow_node_search"]["suspects"]:
        yield {"node": name, "why": "the search for a slow node could not clear it", "time": report.ended}
