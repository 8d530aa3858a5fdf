"""The public vocabularies. Statuses and actions are in rising order."""

from __future__ import annotations

from typing import Iterable, Literal, get_args

Status = Literal["healthy", "degraded", "unknown", "faulty"]
Action = Literal["none", "fix_job", "monitor", "fix_config", "reset_gpu", "reboot", "service", "rma"]
NOT_THE_NODES_FAULT = ("none", "fix_job")  # actions
# In the order in which causes are ruled out: the driver and the fabric before a GPU.
Layer = Literal["driver", "config", "fabric", "hardware", "network", "application"]
PartKind = Literal["gpu", "switch", "nic", "port", "dimm", "cpu", "disk", "mount", "fan", "psu", "node"]
Area = Literal["gpu", "network", "host", "storage", "bmc"]
Coverage = Literal["checked", "partly", "unchecked", "off"]  # of an area, by one verdict
JobCause = Literal["hardware", "communication", "storage", "config", "user", "unknown"]
LogCause = Literal[JobCause, "none"]  # a job's log may show no failure
JobEnding = Literal[
    "completed", "failed", "cancelled", "preempted", "time_limit", "signal", "node_failure", "running", "not_seen"
]
Retry = Literal["anywhere", "other_nodes", "after_a_fix"]  # where or when a failed job may be started again

STATUSES: tuple[Status, ...] = get_args(Status)
ACTIONS: tuple[Action, ...] = get_args(Action)
LAYERS: tuple[Layer, ...] = get_args(Layer)
AREAS: tuple[Area, ...] = get_args(Area)
JOB_CAUSES: tuple[JobCause, ...] = get_args(JobCause)
PART_KINDS: tuple[PartKind, ...] = get_args(PartKind)
EXIT_CODES: dict[Status, int] = {"healthy": 0, "degraded": 1, "faulty": 2, "unknown": 3}  # the monitoring convention


def area_check(area: Area) -> str:
    """The name under which an area that is switched off is listed as unchecked."""
    return f"{area} area"


def strength(action: Action) -> int:
    return ACTIONS.index(action)


def strongest(actions: Iterable[Action]) -> Action:
    return ACTIONS[max(map(strength, actions), default=0)]


def worst(statuses: Iterable[Status]) -> Status:
    ranks = [STATUSES.index(status) for status in statuses]
    return STATUSES[max(ranks)] if ranks else "unknown"


def drains_by_default(action: Action) -> bool:
    return strength(action) >= strength("reset_gpu")
