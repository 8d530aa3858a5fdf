"""The shape of `gpufleet status --json`. docs/status.md says what each key means."""

from __future__ import annotations

from typing import TypedDict

from ...module_utils._base.vocabulary import Action, Status
from ...module_utils._model.results import FindingResult, HoldResult, SchedulerState, SilencedFinding, SilenceResult


class Stretch(TypedDict):
    since: str
    until: str
    status: Status | None  # None where no run looked
    out: bool


class NodeStatus(TypedDict):
    status: Status
    action: Action
    why: str
    since: str | None  # when what is wrong was first found
    checked: str | None
    age_s: int | None
    run: str | None
    findings: list[FindingResult]
    holds: list[HoldResult]
    silenced: list[SilencedFinding]
    silences: list[SilenceResult]
    scheduler: SchedulerState | None
    gpus: int
    lost_gpu_hours: float
    timeline: list[Stretch]


class Task(TypedDict):
    """Something that a person has to do."""

    node: str
    what: str
    since: str | None
    command: str | None


class Happening(TypedDict):
    time: str
    node: str
    kind: str
    text: str
    serious: bool


class Worsening(TypedDict):
    node: str
    part: str
    counter: str
    growth: float
    days: float
    points: list[tuple[str, float]]


class Suspicion(TypedDict):
    node: str
    why: str
    time: str
    command: str


class Losses(TypedDict):
    nodes_gpu_hours: float
    failed_jobs: int | None  # None where no reliability report covers the period
    failed_jobs_gpu_hours: float | None
    failed_jobs_until: str | None


class OverBudget(TypedDict):
    advice: str
    command: str


class FleetStatus(TypedDict):
    schema: int
    created: str
    since: str
    runs: int
    source: str
    status: Status
    counts: dict[Status, int]
    notes: list[str]
    faulty_in_service: list[str]
    drain_command: str | None
    over_budget: OverBudget | None
    out: list[str]
    waiting: list[Task]
    worsening: list[Worsening]
    suspects: list[Suspicion]
    not_checked_lately: list[str]
    lost: Losses
    events: list[Happening]
    nodes: dict[str, NodeStatus]
