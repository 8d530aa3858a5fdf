"""Everything that is known about one node, in the shape that the rules read."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._base.records import fresh, record
from .._parsers.host import GpuUser, Host, KernelDriver, Processes

if TYPE_CHECKING:
    from .._parsers.dcgm import Diag
    from .._parsers.fabric_log import FabricLog
    from .._parsers.gpu import Gpu
    from .._parsers.infiniband import Infiniband
    from .._parsers.kernel_log import Event, KernelLog
    from .._parsers.pci import PciBus, PciDevice
    from .._parsers.services import Unit
    from .._parsers.smi_messages import SmiMessage
    from .._parsers.topology import Topology
    from .job_results import Waiting
    from .ledger import Ledger


@record
class Unchecked:
    check: str
    reason: str
    blocking: bool = False  # without this check the node cannot be called healthy


@record
class Facts:
    live: bool = False  # read from the node in one go, not from files that someone saved
    host: Host = fresh(Host)
    kernel_driver: KernelDriver = fresh(KernelDriver)
    processes: Processes = fresh(Processes)

    driver_version: str | None = None
    cuda_version: str | None = None
    gpus: list[Gpu] = fresh(list)
    gpu_users: dict[int, GpuUser] = fresh(dict)  # by pid; read only where a scheduler runs
    lists_every_gpu: bool = False
    smi_messages: list[SmiMessage] = fresh(list)
    smi_hang: list[str] = fresh(list)  # the evidence, if it hangs

    pci: PciBus | None = None
    infiniband: Infiniband | None = None
    topology: Topology | None = None
    units: dict[str, Unit] = fresh(dict)
    fabric_manager_version: str | None = None
    fabric_log: FabricLog | None = None
    kernel_log: KernelLog | None = None
    kernel_log_source: str | None = None
    read_earlier_boots: bool = False
    dcgm: Diag | None = None
    gates: dict[str, str | None] = fresh(dict)  # by its path, the release of each installed gate
    readings: dict[str, list[Any]] = fresh(dict)  # by the name of a source or a check: what was read
    benchmarks: list[tuple[str, Any]] = fresh(list)  # saved output: the file's name, a parsed run
    job_logs: Any = None  # saved output: the Scanner that has read them
    waiting: Waiting | None = None  # saved output: why a pod is not scheduled
    ledger: Ledger | None = None  # as it was before this examination

    unchecked: list[Unchecked] = fresh(list)

    def skip(self, check: str, reason: str, blocking: bool = False) -> None:
        self.unchecked.append(Unchecked(check, reason, blocking))

    def gpu_at(self, bus_id: str | None) -> Gpu | None:
        return next((gpu for gpu in self.gpus if bus_id and gpu.bus_id == bus_id), None)

    def gpu_numbered(self, index: int | None) -> Gpu | None:
        return next((gpu for gpu in self.gpus if index is not None and gpu.index == index), None)

    def on_the_bus(self, role: str) -> list[PciDevice]:
        """Empty too if the PCI bus was not read."""
        return self.pci.having_role(role) if self.pci else []

    def label(self, bus_id: str | None) -> str:
        gpu = self.gpu_at(bus_id)
        if gpu:
            return gpu.label
        return f"GPU {bus_id}" if bus_id else "a GPU"

    def messages(self, kind: str) -> list[SmiMessage]:
        return [message for message in self.smi_messages if message.kind == kind]

    @property
    def events(self) -> list[Event]:
        return self.kernel_log.events if self.kernel_log else []

    @property
    def driver_answers(self) -> bool:
        return any(not gpu.lost for gpu in self.gpus)

    @property
    def bare_metal(self) -> bool | None:
        modes = {gpu.virtualization_mode for gpu in self.gpus} - {None}
        if self.host.virtual or modes - {"None"} or (self.pci and self.pci.emulated):
            return False
        return True if modes or self.host.virtual is False else None
