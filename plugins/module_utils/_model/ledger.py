"""What a node remembers. These fields are the stored format: add to them with a default, and rename none.

Release 0.1.0 refuses a key that it does not know, so the records of format 1 can take no new field at all.
"""

from __future__ import annotations

from typing import Any

from .._base.records import fresh, record
from .._base.vocabulary import PART_KINDS, Action, Layer
from .._catalogs.finding_kind import Proof
from .machine import Machine
from .port_record import PortRecord
from .subject import Subject, whole_node

FORMAT = 2
WHOLE_NODE = "node"
HOUR_S, DAY_S = 3600, 86400
BY_SOMEONE_ELSE = "by someone else"  # the detail of a reboot that gpufleet did not ask for


@record
class GpuRecord:
    uuid: str
    bus_id: str
    index: int | None = None
    serial: str | None = None
    most_nvlinks_up: int = 0
    # [time, corrected ECC errors, remapped rows, NVLink errors], an hour apart; a count that was not read is null
    samples: list[list[Any]] = fresh(list)


@record
class IncidentRecord:
    gpu: str  # the part's key: see Ledger.key_of
    fault: str  # what "the same fault" means: several findings can be views of one
    finding: str
    layer: Layer
    action: Action
    headline: str
    time: float
    last_seen: float
    boot_id: str | None = None
    log_span_s: list[float] | None = None  # first and last event, on the kernel log's own clock
    evidence: list[str] = fresh(list)
    answered_by: str | None = None  # such as "reset", "reboot", "repair", "test" or "clean reading"
    answered_by_us: bool = False
    outlasted_remedy: bool = False  # it continues the incident before it, which we answered in vain
    retired: bool = False  # the node has since been proved and returned
    repaired: bool = False  # it no longer counts toward a repeat


@record
class Quarantine:
    """What format 1 had in place of holds. It is still written, for a gate of that release."""

    gpu: str
    action: Action
    headline: str
    since: float
    evidence: list[str] = fresh(list)


@record
class Recovery:
    time: float
    step: str  # reset, reboot, return, repair, override or ledger_damaged
    detail: str = ""
    gpus: list[str] = fresh(list)  # bus ids; none means all
    boot_id: str | None = None
    # [uptime, epoch] of the last kernel event that this step put an end to. The log's own stamps are used,
    # because its clock drifts from the system's by minutes.
    log_position: list[Any] | None = None
    remedy: bool = False  # a reboot that was meant to cure a fault


@record
class Hold:
    """One reason why the node is out. There is one for each part and fault."""

    part: str  # its key: see Ledger.key_of
    fault: str
    finding: str
    layer: Layer
    action: Action
    headline: str
    proof: Proof
    opened_by: str  # triage, gate, acceptance, search or operator
    since: float
    last_seen: float
    boot_id: str | None = None  # the boot in which it was last seen
    evidence: list[str] = fresh(list)
    remedied_by: str | None = None  # a "reset" or a "reboot" since it was last seen
    repaired: bool = False  # an operator has recorded a repair since it was last seen
    test: dict[str, Any] | None = None  # what it takes to run the same test again
    was_declared: bool = False  # it was seen against what the inventory declares

    @property
    def key(self) -> tuple[str, str]:
        return self.part, self.fault

    @property
    def awaits_remedy(self) -> bool:
        if self.proof not in ("remedy", "diagnostic"):
            return False
        if self.action == "reboot":
            return self.remedied_by != "reboot"
        return self.action == "reset_gpu" and not self.remedied_by

    @property
    def awaits_repair(self) -> bool:
        return self.proof == "repair" and not self.repaired

    @property
    def is_quarantine(self) -> bool:
        return self.proof in ("diagnostic", "repair")

    @property
    def action_now(self) -> Action:
        """Once the repair is recorded, remediation may take over."""
        if not self.repaired:
            return self.action
        return "monitor" if "/" in self.part else "reset_gpu"  # only a GPU or its board is ever reset


@record
class Excuse:
    """Names an incident that was an event of the fleet. It is a record of its own, as incidents can take no field."""

    part: str
    fault: str
    time: float
    cause: str

    def covers(self, incident: IncidentRecord) -> bool:
        return (self.part, self.fault, self.time) == (incident.gpu, incident.fault, incident.time)


@record
class FormerGpu:
    uuid: str
    bus_id: str
    until: float  # when it was first seen to be gone
    gone_in_boot: str | None = None


@record
class Ledger:
    format: int = FORMAT
    boot_id: str | None = None
    gpus: list[GpuRecord] = fresh(list)
    infiniband_ports: list[str] = fresh(list)  # those that were ever seen active
    incidents: list[IncidentRecord] = fresh(list)
    quarantines: list[Quarantine] = fresh(list)
    recoveries: list[Recovery] = fresh(list)
    bundled: list[str] = fresh(list)  # the troubles of which a bundle has been collected

    # Format 2 adds these.
    machine: Machine = fresh(Machine)
    holds: list[Hold] = fresh(list)  # with those of parts that were taken out, and may come back
    former_gpus: list[FormerGpu] = fresh(list)
    trend: dict[str, list[list[Any]]] = fresh(dict)  # by UUID: samples like a GpuRecord's, a day apart
    watched_since: float | None = None  # the boot of the first examination
    history_boot_id: str | None = None  # the boot during which the earlier boots were last read
    ports: list[PortRecord] = fresh(list)
    gpu_modules: dict[str, int] = fresh(dict)  # by bus id, for when the GPU there no longer answers
    silences: list[Any] = fresh(list)  # as the last triage brought them, so that the gate knows them too
    # "PART FAULT" for each hold that a silence keeps from opening, and that adopt_quarantines opens all the same.
    silenced_holds: list[str] = fresh(list)
    load_tested: float | None = None  # when its last test under load ended
    excuses: list[Excuse] = fresh(list)
    memory_mib: int | None = None  # what the host could use when none was missing
    dimm_slots: list[str] = fresh(list)  # those that were filled then
    edac_samples: list[list[Any]] = fresh(list)  # [time, {label: corrected errors}], an hour apart
    drives: dict[str, str] = fresh(dict)  # the built-in NVMe drives: by PCI address, the model and serial number
    bmc_watched_since: float | None = None  # when the BMC's event log was first read
    bmc_entries: dict[str, float] = fresh(dict)  # by the marks of that log's entries, when each was first read

    @property
    def open_holds(self) -> list[Hold]:
        return [hold for hold in self.holds if self.is_installed(hold.part)]

    @property
    def own_reboot_times(self) -> list[float]:
        return [one.time for one in self.recoveries if one.step == "reboot" and one.detail != BY_SOMEONE_ELSE]

    @property
    def repaired_at(self) -> float:
        """The time of the last recorded repair, or 0."""
        return max((one.time for one in self.recoveries if one.step == "repair"), default=0)

    def add_incident(self, new: IncidentRecord) -> None:
        earlier = [old for old in self.incidents if (old.gpu, old.fault) == (new.gpu, new.fault)][-1:]
        new.outlasted_remedy = any(old.answered_by_us and not old.retired for old in earlier)
        self.incidents.append(new)

    def excuse_of(self, incident: IncidentRecord) -> str | None:
        """The cause of the fleet event that it belongs to."""
        return next((one.cause for one in self.excuses if one.covers(incident)), None)

    def owes_earlier_boots(self, boot_id: str | None) -> bool:
        """Whether the node has rebooted since it was watched, and the last boot's end is still unread."""
        return (self.history_boot_id or self.boot_id) not in (None, boot_id)

    def gpu_at(self, bus_id: str | None) -> GpuRecord | None:
        return next((gpu for gpu in self.gpus if gpu.bus_id == bus_id), None)

    def key_of(self, subject: Subject) -> str:
        """A GPU's UUID, or its bus id where none was ever known; KIND/ID for another part; else WHOLE_NODE."""
        if subject.kind == "gpu":
            known = self.gpu_at(subject.id)
            if known:
                return known.uuid
            return subject.id if ":" in subject.id else WHOLE_NODE
        # One fault makes several NVSwitches speak, and they are reset and replaced together.
        return WHOLE_NODE if subject.kind in ("node", "switch") else f"{subject.kind}/{subject.id}"

    def subject_of(self, key: str) -> Subject:
        for kind in PART_KINDS:
            if key.startswith(f"{kind}/"):
                return Subject(kind, key.partition("/")[2])
        return whole_node() if key == WHOLE_NODE else Subject("gpu", self.bus_id_of(key) or key)

    def bus_id_of(self, key: str) -> str | None:
        is_bus_id = ":" in key and "/" not in key
        return next((gpu.bus_id for gpu in self.gpus if gpu.uuid == key), key if is_bus_id else None)

    def is_installed(self, key: str) -> bool:
        """A GPU that was replaced leaves its records behind, and they count for nothing until it is put back."""
        return not key.startswith("GPU-") or not self.gpus or self.bus_id_of(key) is not None
