"""The shapes of what modules return and reports store. docs/report.md says what each key means.

Code that the gate runs imports these under TYPE_CHECKING, since building the classes takes time at each start.
"""

from __future__ import annotations

from typing import Any, Literal, Mapping, TypedDict

from .._base.vocabulary import Action, Area, Coverage, Layer, PartKind, Status
from .._catalogs.finding_kind import Proof
from .bundle_results import InspectedBundle
from .fact_results import (
    DiagFacts,
    FabricManagerFacts,
    GpuFacts,
    HostFacts,
    HostMemoryFacts,
    KernelDriverFacts,
    LoggedIncident,
    NvlinkDomainFacts,
    OomKill,
    PersistencedFacts,
    PortFacts,
    ServerFacts,
    UnmatchedKernelErrors,
    XidTally,
)
from .job_results import JobDiagnosis, Waiting
from .load_results import Acceptance

REBOOT_OWED = "A reboot is owed for the ECC mode; enforce.yml does it with gpufleet_allow_reboot=true."


class SubjectResult(TypedDict):
    kind: PartKind
    id: str


class FindingResult(TypedDict):
    id: str
    layer: Layer
    action: Action
    drain: bool
    gpu: str | None
    gpus: list[str]
    subject: SubjectResult
    headline: str
    summary: str
    evidence: list[str]
    confirm: str
    runbook: str
    side_effects: list[str]


class UncheckedResult(TypedDict):
    check: str
    reason: str
    blocking: bool


Owed = Literal["repair", "remedy", "proof"]


class HoldResult(TypedDict):
    subject: SubjectResult
    reason: str
    since: str
    opened_by: str
    proof: Proof
    owed: Owed  # what has to come first
    until: str
    finding: str
    action: Action
    evidence: list[str]
    test: dict[str, Any] | None  # what it takes to run the same test again


class Trend(TypedDict):
    bus_id: str | None
    days: float
    corrected_errors: int | None
    remaps: int | None
    nvlink_errors: int | None


class PastIncident(TypedDict):
    time: str
    uuid: str | None
    bus_id: str | None
    subject: SubjectResult
    fault: str
    finding: str
    action: Action
    headline: str
    answered_by: str | None
    answered_by_us: bool
    retired: bool
    repaired: bool
    fleet_event: str | None  # its cause, if most nodes had the same at once


class ExcuseResult(TypedDict):
    """What a node's ledger is told of a fleet event."""

    subject: SubjectResult
    finding: str
    cause: str
    time: str | None  # the incident's; a finding that does not drain has none
    is_current: bool


class QuarantineResult(TypedDict):
    since: str
    uuid: str | None
    bus_id: str | None
    subject: SubjectResult
    action: Action
    headline: str


class PastRecovery(TypedDict):
    time: str
    step: str
    detail: str


class SilenceResult(TypedDict):
    finding: str
    until: str  # its last day
    reason: str
    subject: str | None


class _Silences(TypedDict, total=False):
    silences: list[SilenceResult]  # those in force; an earlier release's verdicts lack them


class History(_Silences):
    incidents: list[PastIncident]
    quarantines: list[QuarantineResult]
    recoveries: list[PastRecovery]
    growth: list[dict[str, Any]]
    trend: list[Trend]
    load_tested: str | None


class _OfSavedBenchmarks(TypedDict, total=False):
    nccl_tests: list[object]
    nvbandwidth: list[object]


class PublishedFacts(_OfSavedBenchmarks):
    """The keys that the controller reads. A source may publish more. The untyped ones are a parser's own record."""

    driver_version: str | None
    cuda_version: str | None
    gpus: list[GpuFacts]
    nvlink_domain: NvlinkDomainFacts | None
    kernel_log_source: str | None
    xids: list[XidTally]
    sxids: list[XidTally]
    incidents: list[LoggedIncident]
    oom_kills: list[OomKill]
    host: HostFacts
    server: ServerFacts | None  # an earlier release's verdicts lack it
    kernel_driver: KernelDriverFacts
    pci: dict[str, Any] | None
    topology: dict[str, Any] | None
    infiniband_ports: list[PortFacts] | None
    fabric_manager: FabricManagerFacts
    nvidia_persistenced: PersistencedFacts
    dcgm: DiagFacts | None
    history: History | None
    # An earlier release's verdicts lack these.
    host_memory: HostMemoryFacts | None
    cpu_governors: dict[str, int] | None
    unmatched_kernel_errors: UnmatchedKernelErrors | None


class SchedulerState(TypedDict):
    """A node as Slurm or Kubernetes has it."""

    state: str  # the scheduler's own word
    reason: str
    ours: bool
    takes_jobs: bool | None  # None where the scheduler did not say
    by: str | None  # who took it out
    since: str | None
    has_gpus: bool
    jobs: list[Mapping[str, Any]]  # each with id, owner and end_time


class SilencedFinding(FindingResult):
    until: str
    reason: str


class _EveryVerdict(TypedDict):
    status: Status
    action: Action
    findings: list[FindingResult]
    unchecked: list[UncheckedResult]
    holds: list[HoldResult]
    facts: PublishedFacts


class Verdict(_EveryVerdict, total=False):
    """The result for one node. The docs call it a NODE."""

    scheduler: SchedulerState
    silenced: list[SilencedFinding]
    job: JobDiagnosis
    waiting: Waiting
    acceptance: Acceptance
    bundle: InspectedBundle
    areas: dict[Area, Coverage]  # an earlier release's verdicts lack it
    hosts: dict[str, Verdict]  # from saved output of several hosts; the rest is then the worst one's


class StepTaken(TypedDict):
    time: str
    step: str
    ok: bool
    detail: str


class OperationResult(TypedDict):
    """What every module that changes something returns, beside its own keys."""

    changed: bool
    done: list[StepTaken]
    left: list[str]


class _EveryClassification(TypedDict):
    id: str
    code: int
    action: Action
    drain: bool
    layer: Layer
    label: str
    detail: str | None
    runbook: str


class Classification(_EveryClassification, total=False):
    """What an Xid or an SXid means. Only an Xid has these."""

    known: bool
    catalog_action: str | None
    catalog_follow_up: str | None
