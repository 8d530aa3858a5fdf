"""Ask the scheduler what it has to say of the inventory's hosts."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...module_utils._model.results import SchedulerState
from .values import readable, setting

_OF_A_CLUSTER = tuple(f"gpufleet_scheduler{end}" for end in ("", "_host", "_environment", "_tool_path", "_become"))
_NAME = "gpufleet_scheduler_name"


class Answers(NamedTuple):
    states: dict[str, SchedulerState]  # of each host that has a scheduler
    problems: list[str]
    whole_cluster: dict[str, SchedulerState]  # by the scheduler's names; empty unless the hosts are of one cluster


def scheduler_states(action: Any, task_vars: Any, hostvars: Mapping[str, Any]) -> Answers:
    """A triage may span several clusters. `task_vars` are the first host's, and only they show what the play sets."""
    clusters: dict[str, dict[str, str]] = {}
    for host, variables in hostvars.items():
        own = readable(variables, [name for name in (*_OF_A_CLUSTER, _NAME) if name in variables])
        name = str(own.pop(_NAME, None) or host)
        clusters.setdefault(json.dumps(own, sort_keys=True), {})[host] = name
    states: dict[str, SchedulerState] = {}
    problems, overview = [], {}
    of_the_first = json.loads(next(iter(clusters), "{}"))
    for position, (settings, names) in enumerate(clusters.items()):
        variables = {**task_vars, **dict.fromkeys(of_the_first), **json.loads(settings)} if position else task_vars
        if setting(action, variables, "scheduler", "none") == "none":
            continue
        from .scheduler_host import SchedulerHost  # late, so that a triage without a scheduler does not compile it

        result = SchedulerHost(action, variables).overview()
        if result.get("failed"):
            problems.append(f"Which nodes take jobs is not known: {result['msg']}")
        missing = _no_word("unknown" if result.get("failed") else "not listed")
        overview = result.get("overview", {})
        states.update({host: overview.get(name, missing) for host, name in names.items()})
    return Answers(states, problems, overview if len(clusters) == 1 else {})


def _no_word(state: str) -> SchedulerState:
    return {
        "state": state,
        "reason": "",
        "ours": False,
        "takes_jobs": None,
        "by": None,
        "since": None,
        "has_gpus": False,
        "jobs": [],
    }
