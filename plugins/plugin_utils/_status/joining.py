"""Join the scheduler's present state with what the stored runs say. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from ...module_utils._base.vocabulary import STATUSES, strength, worst
from ...module_utils._model.results import SchedulerState, Verdict
from ...module_utils._model.silence import in_force
from ...module_utils._parsers.log_stamps import iso_time
from ...module_utils._runs.past import OLD_AFTER_S, Latest, Past, Span
from ...module_utils._runs.stored_report import epoch_of
from ...module_utils._schedulers.budget import Budget
from ...module_utils._verdict.amend import why_unread
from .._common.commands import Site
from .._common.ordering import natural
from .._common.wording import first_few
from .._report.scheduling import is_out
from .happenings import happenings, worsening
from .status_types import FleetStatus, Happening, Losses, NodeStatus, OverBudget, Stretch, Suspicion
from .tasks import tasks_of

SCHEMA = 1
_MOST_PROBLEMS = 3


class Present(NamedTuple):
    """What the inventory and the scheduler say now."""

    hosts: list[str] | None  # None without an inventory
    states: Mapping[str, SchedulerState]
    problems: list[str]
    source: str  # where the runs are
    budget: Budget | None = None  # None unless all nodes are of one scheduler, which has answered


def build_status(present: Present, past: Past, since: float, now: float, site: Site) -> FleetStatus:
    names = sorted(past["latest"] if present.hosts is None else present.hosts, key=natural)
    usual_gpus = max((len(latest["gpus"]) for latest in past["latest"].values()), default=0)
    nodes = {name: _node(name, present, past, since, now, usual_gpus) for name in names}
    ranked = sorted(names, key=lambda name: (-STATUSES.index(nodes[name]["status"]), -strength(nodes[name]["action"])))
    in_service = [name for name in ranked if _is_faulty_in_service(nodes[name], past["latest"].get(name))]
    events = happenings(past, nodes, since)
    verdicts = {name: cast(Verdict, latest["verdict"]) for name, latest in past["latest"].items()}
    statuses = [node["status"] for node in nodes.values()]
    events_of: dict[str, list[Happening]] = {name: [] for name in names}
    for event in events:
        events_of[event["node"]].append(event)
    has_a_place = present.budget is None or present.budget.free > 0
    return {
        "schema": SCHEMA,
        "created": iso_time(now),
        "since": iso_time(since),
        "runs": past["runs"],
        "source": present.source,
        "status": worst([*statuses, "unknown"] if present.problems else statuses),
        "counts": {status: statuses.count(status) for status in reversed(STATUSES)},
        "notes": list(_notes(present, past)),
        "faulty_in_service": in_service,
        "drain_command": site.gpufleet("drain", in_service) if in_service and has_a_place else None,
        "over_budget": _over_budget(in_service, present.budget, site),
        "out": [name for name in ranked if is_out(nodes[name]["scheduler"])],
        "waiting": [
            task for name in ranked for task in tasks_of(name, nodes[name], verdicts.get(name), events_of[name], site)
        ],
        "worsening": worsening(past, nodes, now),
        "suspects": _suspects(past, nodes, site),
        "not_checked_lately": [name for name in names if is_old(nodes[name])],
        "lost": _losses(past, nodes),
        "events": events,
        "nodes": nodes,
    }


def _over_budget(to_drain: Sequence[str], budget: Budget | None, site: Site) -> OverBudget | None:
    """Apart from `drain_command`, which a script may run: to go beyond the budget is for a person to decide."""
    if not to_drain or budget is None or len(to_drain) <= budget.free:
        return None
    room = f"has room for only {budget.free} of them" if budget.free > 0 else "is used up"
    advice = f"The drain budget of {budget.limit} {room}. Return another node first or, if the fleet can spare more:"
    enough = budget.limit - budget.free + len(to_drain)
    return {"advice": advice, "command": site.gpufleet("drain", to_drain, "--max-drained", str(enough))}


def is_old(node: NodeStatus) -> bool:
    return node["age_s"] is None or node["age_s"] > OLD_AFTER_S


def _node(name: str, present: Present, past: Past, since: float, now: float, usual_gpus: int) -> NodeStatus:
    latest, state = past["latest"].get(name), present.states.get(name)
    spans = _up_to_date([Span(*span) for span in past["spans"].get(name, ())], state, latest)
    timeline = list(_stretches(spans, since, now))
    # A node that cannot be reached shows no GPU, and still has them.
    gpus = len(latest["gpus"]) if latest and latest["gpus"] else usual_gpus
    lost_s = sum(epoch_of(one["until"]) - epoch_of(one["since"]) for one in timeline if is_lost(one))
    node: NodeStatus = {
        "status": "unknown",
        "action": "none",
        "why": "No stored run has checked it.",
        "since": None,
        "checked": None,
        "age_s": None,
        "run": None,
        "findings": [],
        "holds": [],
        "silenced": [],
        "silences": [],
        "scheduler": state,
        "gpus": gpus,
        "lost_gpu_hours": round(gpus * lost_s / 3600, 1),
        "timeline": timeline,
    }
    return _with_verdict(node, latest, now) if latest else node


def _with_verdict(node: NodeStatus, latest: Latest, now: float) -> NodeStatus:
    verdict = cast(Verdict, latest["verdict"])
    history, first = verdict["facts"]["history"], [finding["id"] for finding in verdict["findings"][:1]]
    times = [hold["since"] for hold in verdict["holds"]]
    times += [item["since"] for item in latest["open"] if item["id"] in (first or ["node.unknown"])]
    return {
        **node,
        "status": verdict["status"],
        "action": verdict["action"],
        "why": _why(verdict, latest),
        "since": min(times, default=None),
        "checked": iso_time(latest["time"]),
        "age_s": max(0, round(now - latest["time"])),
        "run": latest["run"],
        "findings": verdict["findings"],
        "holds": verdict["holds"],
        "silenced": verdict["silenced"],
        "silences": in_force(history.get("silences", ()), iso_time(now)) if history else [],
    }


def _why(verdict: Verdict, latest: Latest) -> str:
    unread = why_unread(verdict)
    if verdict["status"] != "unknown":
        headlines = first_few([finding["headline"] for finding in verdict["findings"]], 2)
        return f"{headlines}; not read: {unread[0]}" if unread else headlines
    reason = next(iter(unread), "it was not read")
    faults = _faults_not_checked_again(latest)
    return f"{first_few(faults, 2)} when it was last read, and now: {reason}" if faults else reason


def _faults_not_checked_again(latest: Latest) -> list[str]:
    return [item["headline"] for item in latest["not_checked"] if item["drain"]]


def _is_faulty_in_service(node: NodeStatus, latest: Latest | None) -> bool:
    """A faulty node that has stopped answering gpufleet is no better for that."""
    was_faulty = node["status"] == "unknown" and latest is not None and _faults_not_checked_again(latest)
    return bool((node["status"] == "faulty" or was_faulty) and node["scheduler"] and node["scheduler"]["takes_jobs"])


def _up_to_date(spans: list[Span], state: SchedulerState | None, latest: Latest | None) -> list[Span]:
    """The scheduler knows when a node that is out went out. One that is back counts as back since the last run."""
    if state is None or state["takes_jobs"] is None:
        return spans
    out, last_run = is_out(state), latest["time"] if latest else None
    changed = epoch_of(state["since"]) if state["since"] else last_run
    if changed is None:
        return spans
    before = [span for span in spans if span.start < changed]
    then = Span(changed, before[-1].status if before else None, out)
    return [*before, then, *(span._replace(out=out) for span in spans if span.start >= changed)]


def _stretches(spans: Sequence[Span], since: float, now: float) -> Iterator[Stretch]:
    changes = [span for span, before in zip(spans, [None, *spans]) if before is None or span[1:] != before[1:]]
    for span, end in zip(changes, [*(span.start for span in changes[1:]), now]):
        if min(end, now) > max(span.start, since):
            first, last = iso_time(max(span.start, since)), iso_time(min(end, now))
            yield {"since": first, "until": last, "status": span.status, "out": span.out}


def is_lost(stretch: Stretch) -> bool:
    return stretch["out"] or stretch["status"] == "faulty"


def _losses(past: Past, nodes: Mapping[str, NodeStatus]) -> Losses:
    jobs = past["failed_jobs"]
    return {
        "nodes_gpu_hours": round(sum(node["lost_gpu_hours"] for node in nodes.values()), 1),
        "failed_jobs": jobs["count"] if jobs else None,
        "failed_jobs_gpu_hours": round(jobs["gpu_hours"], 1) if jobs else None,
        "failed_jobs_until": iso_time(jobs["until"]) if jobs else None,
    }


def _suspects(past: Past, nodes: Mapping[str, NodeStatus], site: Site) -> list[Suspicion]:
    """Without those that are faulty anyway, or have passed their tests since."""
    found: list[Suspicion] = []
    for one in (one for one in past["suspects"] if one["node"] in nodes):
        name, time, latest = one["node"], iso_time(one["time"]), past["latest"].get(one["node"])
        history = latest["verdict"]["facts"]["history"] if latest else None
        recoveries = history["recoveries"] if history else ()
        was_tested = any(entry["step"] == "return" and entry["time"] > time for entry in recoveries)
        if nodes[name]["status"] != "faulty" and not was_tested:
            command = site.gpufleet("drain", [name], "--reason", f"suspect: {one['why']}")
            found.append({"node": name, "why": one["why"], "time": time, "command": command})
    return found


def _notes(present: Present, past: Past) -> Iterator[str]:
    yield from present.problems
    if not (present.states or present.problems):
        yield "No scheduler is set, so which nodes are out, and which take jobs, is not known. Set gpufleet_scheduler."
    if not past["latest"]:
        yield f"{present.source} holds no run that checked these nodes. Run gpufleet triage first."
    yield from past["problems"][:_MOST_PROBLEMS]
    if len(past["problems"]) > _MOST_PROBLEMS:
        yield f"{len(past['problems']) - _MOST_PROBLEMS} more runs cannot be read."
    if past["note"]:
        yield past["note"]
