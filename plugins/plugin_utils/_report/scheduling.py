"""What the scheduler says of the nodes, in the words that the table, the reports and the status share."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._model.results import SchedulerState, Verdict
from .._common.wording import clock, counted, first_few

_MOST_NAMES = 8
_MOST_JOBS = 3


def is_out(state: SchedulerState | None) -> bool:
    return state is not None and state["takes_jobs"] is False


def is_faulty_in_service(verdict: Verdict) -> bool:
    return verdict["status"] == "faulty" and "scheduler" in verdict and verdict["scheduler"]["takes_jobs"] is True


def who_took_it_out(state: SchedulerState) -> str | None:
    if state["ours"]:
        return "gpufleet" if state["by"] in (None, "gpufleet") else f"gpufleet, as {state['by']}"
    return state["by"]


def jobs_text(state: SchedulerState) -> str:
    """Such as "job 7 of ada, job 9 of bob"."""
    jobs = [f"job {job['id']} of {job['owner']}" if job["owner"] else "a hidden job" for job in state["jobs"]]
    return first_few(jobs, _MOST_JOBS)


def state_line(state: SchedulerState) -> str:
    """Such as "draining, by ada, since 2026-01-31 12:00 UTC: new cable. Running: job 7 of bob"."""
    who = who_took_it_out(state)
    words = [state["state"], who and f"by {who}", state["since"] and f"since {clock(state['since'])}"]
    line = ", ".join(filter(None, words))
    if state["takes_jobs"]:
        line += ", and takes jobs"
    elif state["reason"]:
        line += f": {state['reason']}"
    return f"{line}. Running: {jobs_text(state)}" if state["jobs"] else line


def remark(verdict: Verdict) -> str:
    """What to put before the cause in a node's row. Empty where the scheduler has the node as its verdict suggests."""
    if is_faulty_in_service(verdict):
        return "STILL TAKES JOBS."
    state = verdict.get("scheduler")
    if not (state and is_out(state)):
        return ""
    reason_is_news = state["reason"] and not (state["ours"] and verdict["status"] == "faulty")
    return state["state"].capitalize() + (f" ({state['reason']})." if reason_is_news else ".")


def faulty_in_service_line(nodes: Mapping[str, Verdict]) -> str:
    names = [name for name, verdict in nodes.items() if is_faulty_in_service(verdict)]
    return f"Faulty and still taking jobs: {first_few(names, _MOST_NAMES)}" if names else ""


def out_line(nodes: Mapping[str, Verdict]) -> str:
    """Such as "Scheduler: 3 nodes out of service (2 drained, 1 down)". Empty where no scheduler is set."""
    states = {name: verdict["scheduler"] for name, verdict in nodes.items() if "scheduler" in verdict}
    if not states:
        return ""
    out = [state["state"] for state in states.values() if is_out(state)]
    unknown = [name for name, state in states.items() if state["takes_jobs"] is None]
    parts = []
    if len(unknown) < len(states):
        kinds = ", ".join(f"{out.count(word)} {word}" for word in dict.fromkeys(out))
        parts.append(
            f"{counted(len(out), 'node')} out of service ({kinds})" if out else "none of these nodes is out of service"
        )
    if unknown:
        parts.append(f"no word on {first_few(unknown, _MOST_NAMES)}")
    return f"Scheduler: {'; '.join(parts)}"
