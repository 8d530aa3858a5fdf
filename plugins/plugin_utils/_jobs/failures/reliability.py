"""reliability.json, and the lines that sum it up. Pure."""

from __future__ import annotations

import collections
import math
from collections.abc import Mapping, Sequence

from ....module_utils._parsers.job_attempt import Job
from ....module_utils._parsers.log_stamps import iso_time
from ....module_utils._verdict.timeline import FATAL, Incident
from ..._common.commands import Site
from ..._common.ordering import natural
from ..._common.reliability_types import (
    FailureSeries,
    IncidentRates,
    NodeFigures,
    NodeIncident,
    PeriodComparison,
    Reliability,
    SeriesStep,
    Suspect,
)
from ..._common.wording import first_few
from . import statistics
from .attribution import NODE_FAILURES, Attribution, attribute, log_of
from .explanation import explain
from .period import DAY_S, Period
from .records import Records
from .remedies import node_that_cost, remedies
from .statistics import Checkpoints
from .suspect_nodes import mention_suspects

SCHEMA = 1
_MOST_BARS = 26
_MOST_NODES_NAMED = 3  # in the summary
_REPEATED_FAILURES = 3
_MOST_QUOTED = 2


def judge_period(records: Records, period: Period, skew_s: float) -> list[Attribution]:
    verdicts = (one for one in attribute(records, skew_s) if period.since < (one.job.end or 0) <= period.until)
    return sorted(verdicts, key=lambda verdict: -(verdict.job.end or 0))


def build(
    records: Records,
    verdicts: Sequence[Attribution],
    period: Period,
    checkpoints: Checkpoints,
    notes: list[str],
    site: Site,
    suspects: list[Suspect],
) -> Reliability:
    jobs, since, until = records.jobs, period.since, period.until
    sizes = statistics.by_size(jobs, verdicts, since, until, checkpoints)
    mention_suspects(verdicts, suspects)
    incidents = [one for one in records.incidents if one.is_fault and since <= one.time <= until]
    incidents += _crashes(verdicts)
    days_read = {
        name: sum(max(0, min(last, until) - max(first, since)) for first, last in node.read) / DAY_S
        for name, node in records.nodes.items()
    }
    rates = statistics.node_figures(incidents, days_read)
    states = collections.Counter(job.state for job in jobs if since < (job.end or 0) <= until)
    return {
        "schema": SCHEMA,
        **statistics.summarise(jobs, verdicts, since, until, checkpoints),
        "checkpoint_interval_minutes": checkpoints.interval_s / 60,
        "checkpoint_cost_minutes": checkpoints.cost_s / 60,
        "states": dict(states.most_common()),
        "signatures": dict(collections.Counter(one.signature or "none" for one in verdicts).most_common()),
        "sizes": sizes,
        "series": _series(verdicts, since, until),
        "comparison": _comparison(records, verdicts, period, checkpoints),
        "fleet": rates["fleet"],
        "nodes": _node_rows(records, verdicts, rates["nodes"], suspects, checkpoints),
        "incidents": [_published(one) for one in sorted(incidents, key=lambda one: one.time)],
        "suspects": suspects,
        "restart_hours": statistics.restart_hours(jobs, verdicts),
        "notes": notes + _gaps(verdicts),
        "failed_jobs": [explain(verdict, statistics.lost_gpu_hours(verdict, checkpoints)) for verdict in verdicts],
        "actions": remedies(verdicts, suspects, sizes, checkpoints, site),
    }


def _comparison(
    records: Records, verdicts: Sequence[Attribution], period: Period, checkpoints: Checkpoints
) -> PeriodComparison | None:
    since, until, divide, span_s = period
    if not divide:
        return None
    before = statistics.summarise(records.jobs, verdicts, max(since, divide - span_s), divide, checkpoints)
    after = statistics.summarise(records.jobs, verdicts, divide, min(until, divide + span_s), checkpoints)
    return statistics.compare(before, after)


def _published(incident: Incident) -> NodeIncident:
    return {
        "time": iso_time(incident.time),
        "node": incident.node,
        "name": incident.name,
        "gpu": incident.gpu,
        "gpu_index": incident.index,
        "recovered": iso_time(incident.until) if incident.until else None,
    }


def _crashes(verdicts: Sequence[Attribution]) -> list[Incident]:
    """A node that dies logs nothing. Only its jobs show it, and several of them at once."""
    crashes = {}
    for one in verdicts:
        if one.signature in NODE_FAILURES and one.node and not (one.incident and one.incident.is_fault):
            end = one.job.end or 0
            back = max(end, one.incident.time) if one.incident else None
            crashes[one.node, end // 60] = Incident(end, FATAL, "node failure", until=back, node=one.node)
    return list(crashes.values())


def _series(verdicts: Sequence[Attribution], since: float, until: float) -> FailureSeries:
    days = (until - since) / DAY_S
    step_days = 1 if days <= _MOST_BARS else 7 * math.ceil(days / 7 / _MOST_BARS)
    steps = [
        _empty_step(since + place * step_days * DAY_S) for place in range(math.ceil(round(days / step_days, 3)) or 1)
    ]
    for verdict in verdicts:
        place = int(((verdict.job.end or 0) - since) / DAY_S / step_days)
        steps[min(len(steps) - 1, place)][verdict.cause] += 1
    return {"step_days": step_days, "steps": steps}


def _empty_step(since: float) -> SeriesStep:
    return {
        "since": iso_time(since),
        "hardware": 0,
        "communication": 0,
        "storage": 0,
        "config": 0,
        "user": 0,
        "unknown": 0,
    }


def _node_rows(
    records: Records,
    verdicts: Sequence[Attribution],
    rates: Mapping[str, IncidentRates],
    suspects: Sequence[Suspect],
    checkpoints: Checkpoints,
) -> dict[str, NodeFigures]:
    jobs = collections.Counter(host for job in records.jobs for host in job.hosts)
    failed = collections.Counter(host for verdict in verdicts for host in verdict.job.hosts)
    blamed: dict[str | None, list[float]] = collections.defaultdict(list)
    suspected: dict[str | None, list[float]] = collections.defaultdict(list)
    for verdict in verdicts:
        hours = blamed if verdict.node else suspected
        hours[node_that_cost(verdict, suspects)].append(statistics.lost_gpu_hours(verdict, checkpoints))
    unread = statistics.incident_rates([], days=0)
    rows: dict[str, NodeFigures] = {
        name: {
            "jobs": jobs[name],
            "failed_jobs": failed[name],
            "jobs_it_ended": len(blamed[name]),
            "suspected_failures": len(suspected[name]),
            "lost_gpu_hours": round(sum(blamed[name]) + sum(suspected[name]), 1),
            **rates.get(name, unread),
        }
        for name in sorted({*jobs, *rates}, key=natural)
    }
    # Evidence comes before suspicion.
    return dict(sorted(rows.items(), key=lambda item: (-round(sum(blamed[item[0]]), 1), -item[1]["incidents"])))


def _gaps(verdicts: Sequence[Attribution]) -> list[str]:
    logless = [verdict.job for verdict in verdicts if verdict.job.log is None]
    unread = sorted({host for verdict in verdicts for host in verdict.unread}, key=natural)
    notes = []
    if logless:
        example = f"job {logless[0].id}: {logless[0].log_problem}"
        notes.append(f"{len(logless)} of the failed jobs have no log ({example}).")
    if unread:
        notes.append(f"The kernel logs of {first_few(unread, 6)} were not read for the time of some failures.")
    return notes


def summary_lines(report: Reliability) -> list[str]:
    head = f"{report['jobs']} jobs from {report['since'][:10]} to {report['until'][:10]}: {report['failures']} failed"
    if not report["failures"]:
        return [f"{head}.", *report["notes"]]
    shares = (f"{cause} {own['share']:.0%}" for cause, own in report["causes"].items() if own["failures"])
    lines = [f"{head}, and {report['lost_gpu_hours']:.0f} GPU-hours were lost. Causes: {', '.join(shares)}."]
    size = next((size for size in reversed(report["sizes"]) if size["failures"]), None)  # the largest
    if size:
        lines.append(f"Jobs of {statistics.size_label(size)} fail every {size['mtbf_hours']:.0f} hours.")
    for place, name in enumerate(list(report["nodes"])[:_MOST_NODES_NAMED]):
        own = [job for job in report["failed_jobs"] if job["culprit_node"] == name and job["cause"] == "hardware"]
        if len(own) >= (1 if place == 0 else _REPEATED_FAILURES):
            costliest = max(own, key=lambda job: job["lost_gpu_hours"])
            lines.append(f"The hardware of {name} ended {len(own)}, such as {costliest['summary']}.")
    silent = [one for one in report["suspects"][:_MOST_NODES_NAMED] if not report["nodes"][one["node"]]["incidents"]]
    for suspect in report["suspects"][:_MOST_NODES_NAMED]:
        lines += [f"With no incident of its own, {suspect_line(suspect)}"] if suspect in silent else []
        lines.append(_hold_line(suspect))
    lines += [f"Do first: {action['title']} ({action['gpu_hours']:.0f} GPU-hours)." for action in report["actions"][:1]]
    return [*lines, *report["notes"]]


def suspect_line(suspect: Suspect) -> str:
    twins = f" It cannot be told apart from {', '.join(suspect['always_with'][:8])}." if suspect["always_with"] else ""
    counts = f"{suspect['failed_jobs']} jobs that failed with no user error"
    return f"{suspect['node']} was in {counts}, where chance gives {suspect['expected_failed_jobs']:g}.{twins}"


def _hold_line(suspect: Suspect) -> str:
    return f"To hold {suspect['node']} until it is tested: {suspect['command']}"


def job_lines(records: Records, report: Reliability) -> list[str]:
    """For a run about one job id."""
    lines, logged = [], {line for job in records.jobs for line in log_of(job).get("evidence", ())}
    for job in report["failed_jobs"][:20]:
        sure = f", with {job['confidence']} confidence" if job["confidence"] else ""
        lines += [f"{job['summary']}. Cause: {job['cause']}{sure}."]
        lines += [f"  {entry['time']}  {entry['event']}" for entry in job["timeline"]]
        lines += [f"  > {line}" for line in _quotes(job["evidence"], logged)]
        lines += [f"  {text}" for text in (job["next_step"], *job["capture_more"]) if text]
        lines += [f"  Not checked: {gap}" for gap in job["unchecked"]]
    if not lines:
        return [_not_failed(job) for job in records.jobs[-20:]]
    return lines + [line for suspect in report["suspects"] for line in (suspect_line(suspect), _hold_line(suspect))]


def _quotes(evidence: list[str], logged: set[str]) -> list[str]:
    """One line from the node or the scheduler, and the first from the job's own log."""
    own = [line for line in evidence if line in logged]
    return [line for line in evidence if line not in logged][:1] + own[:_MOST_QUOTED]


def _not_failed(job: Job) -> str:
    if job.end is None:
        return f"job {job.id} was {job.state} when it was last seen, at {iso_time(job.last_moment)}."
    return f"job {job.id} is {job.state}, and has not failed." + (f" ({job.reason})" if job.reason else "")
