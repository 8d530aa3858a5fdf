"""The shape of case.json."""

from __future__ import annotations

from typing import TypedDict

from ...module_utils._base.vocabulary import Action, Status
from ...module_utils._model.fact_results import ServerFacts
from ...module_utils._model.load_results import CheckResult
from ...module_utils._model.results import FindingResult, StepTaken, UncheckedResult
from .._common.report_types import BundleFile


class Criterion(TypedDict):
    criterion: str
    met: bool | None  # None if the value was not read
    reading: str


class RmaConclusion(TypedDict):
    met: bool | None
    statement: str


class GpuIdentity(TypedDict):
    index: int | None
    uuid: str | None
    serial: str | None
    name: str | None
    vbios_version: str | None
    part_number: str | None


class GpuMemory(TypedDict):
    ecc_enabled: bool | None
    ecc_corrected_volatile: int | None
    ecc_corrected_aggregate: int | None
    ecc_uncorrected_volatile: int | None
    ecc_uncorrected_aggregate: int | None
    sram_threshold_exceeded: bool | None
    remapped_rows_corrected: int | None
    remapped_rows_uncorrected: int | None
    remap_pending: bool | None
    remap_failure: bool | None
    retired_pages_single_bit: int | None
    retired_pages_double_bit: int | None
    retirement_pending: bool | None


class CaseGpu(GpuIdentity, GpuMemory):
    bus_id: str
    suspect: bool
    label: str
    place: str | None  # its module or slot
    criteria: list[Criterion]


class CaseEvent(TypedDict):
    time: str | None
    event: str


class Diagnostics(TypedDict):
    result: str
    reason: str | None
    version: str | None
    tests: list[str]
    errors: list[str]


class CaseBundle(BundleFile):
    created: str


class CaseCertificate(TypedDict):
    path: str
    result: CheckResult
    created: str


class CaseNode(TypedDict):
    name: str
    status: Status
    action: Action
    status_now: Status
    hostname: str | None
    server: ServerFacts | None
    kernel: str | None
    driver_version: str | None
    fabric_manager_version: str | None
    findings: list[FindingResult]
    unchecked: list[UncheckedResult]
    gpus: list[CaseGpu]
    rma: RmaConclusion
    timeline: list[CaseEvent]
    diagnostics: Diagnostics
    certificate: CaseCertificate | None
    tried: list[StepTaken]
    no_bundle: str | None  # why there is none
    bundles: list[CaseBundle]


class CaseRun(TypedDict):
    playbook: str
    created: str
    note: str


class Case(TypedDict):
    schema: int
    created: str
    run: CaseRun
    failing_command: str | None
    recent_changes: list[str]
    also_tried: list[str]
    nodes: list[CaseNode]
    redacted: bool
    left_out: list[str]
