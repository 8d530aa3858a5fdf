"""The shapes of the facts that the sources publish. results.PublishedFacts puts them together."""

from __future__ import annotations

from typing import Any, TypedDict

from .._base.vocabulary import Action


class HostFacts(TypedDict):
    hostname: str | None
    kernel: str | None
    boot_id: str | None
    uptime_s: float | None
    virtual: bool | None
    is_root: bool | None


class KernelDriverFacts(TypedDict):
    version: str | None
    modules: list[str] | None
    gpus: list[str] | None
    containerised: bool


class ProcessFacts(TypedDict):
    pid: int | None
    name: str | None
    type: str | None
    used_memory_mib: int | None


class GpuFacts(TypedDict):
    index: int | None
    bus_id: str | None
    uuid: str | None
    name: str | None
    serial: str | None
    module_id: int | None
    minor: int | None
    device_id: str | None
    part_number: str | None
    architecture: str | None
    vbios_version: str | None
    virtualization_mode: str | None
    lost: bool
    recovery_action: str | None
    persistence_mode: bool | None
    compute_mode: str | None
    addressing_mode: str | None
    mig_enabled: bool | None
    mig_pending_enabled: bool | None
    mig_device_count: int | None
    mig_profiles: list[str] | None
    memory_total_mib: int | None
    memory_used_mib: int | None
    utilization_percent: int | None
    processes: list[ProcessFacts] | None
    ecc_enabled: bool | None
    ecc_pending_enabled: bool | None
    ecc_corrected_volatile: int | None
    ecc_corrected_aggregate: int | None
    ecc_uncorrected_volatile: int | None
    ecc_uncorrected_aggregate: int | None
    sram_threshold_exceeded: bool | None
    channel_repair_pending: bool | None
    tpc_repair_pending: bool | None
    unrepairable_memory: bool | None
    remapped_rows_corrected: int | None
    remapped_rows_uncorrected: int | None
    remap_pending: bool | None
    remap_failure: bool | None
    retired_pages_single_bit: int | None
    retired_pages_double_bit: int | None
    retirement_pending: bool | None
    temperature_c: int | None
    temperature_limit_c: int | None
    temperature_margin_c: int | None
    memory_temperature_c: int | None
    fan_percent: int | None
    power_draw_w: float | None
    power_limit_w: float | None
    power_default_limit_w: float | None
    power_min_limit_w: float | None
    power_max_limit_w: float | None
    performance_state: str | None
    sm_clock_mhz: int | None
    sm_max_clock_mhz: int | None
    memory_clock_mhz: int | None
    clock_event_reasons: list[str] | None
    pcie_generation: int | None
    pcie_max_generation: int | None
    pcie_width: int | None
    pcie_max_width: int | None
    pcie_replays: int | None
    fabric_state: str | None
    fabric_status: str | None
    fabric_health: str | None
    fabric_route_unhealthy: bool | None
    fabric_bandwidth: str | None
    fabric_route_recovering: bool | None
    fabric_access_recovering: bool | None
    fabric_incorrect_configuration: str | None
    fabric_cluster_uuid: str | None
    fabric_clique_id: int | None
    chassis_serial: str | None
    tray_index: int | None
    nvlinks_up: int | None
    nvlinks_down: list[int] | None
    nvlinks_all_inactive: bool | None
    nvlink_speeds_gbs: list[float] | None
    nvlink_errors: dict[str, int] | None
    unreadable_fields: dict[str, str]


class XidTally(TypedDict):
    code: int | None
    bus_id: str | None
    count: int
    incidents: int
    first_time: str | None
    last_time: str | None
    current_boot: bool


class LoggedProcess(TypedDict):
    pid: int | None
    name: str | None


class LoggedIncident(TypedDict):
    kind: str
    bus_id: str | None
    uuid: str | None
    serial: str | None
    codes: list[int]
    action: Action | None
    drain: bool
    label: str | None
    count: int
    time: str | None
    last_time: str | None
    uptime_s: float | None
    boot: int
    boot_id: str | None
    reset_since: bool
    processes: list[LoggedProcess]
    lines: list[str]


class OomKill(TypedDict):
    pid: int | None
    process: str | None
    time: str | None


class PortFacts(TypedDict):
    device: str
    port: int
    state: str | None
    physical_state: str | None
    rate_gbps: float | None
    link_layer: str | None
    adapter_type: str | None
    link_downed: int | None
    manages_nvswitch: bool
    protocol: str | None
    bus_id: str | None
    virtual_function: bool
    pcie: dict[str, float | None] | None
    interface: str | None
    interface_state: str | None
    mtu: int | None
    carrier_down_count: int | None
    has_default_route: bool


class UnitFacts(TypedDict):
    installed: bool | None
    enabled: bool | None
    state: str | None
    sub_state: str | None
    result: str | None
    command: str | None


class FabricRegistration(TypedDict):
    bus_id: str | None
    state: str | None
    status: str | None


class FabricManagerFacts(TypedDict):
    needed: bool | None
    reason: str
    running: bool | None
    unit: UnitFacts | None
    version: str | None
    driver_version: str | None
    version_matches: bool | None
    fabric: list[FabricRegistration]
    log: dict[str, Any] | None


class ImexMember(TypedDict):
    index: int
    address: str
    status: str
    version: str | None
    is_local: bool


class NvlinkDomainFacts(TypedDict):
    cliques: list[str]
    chassis_serial: str | None
    tray_index: int | None
    imex_unit: UnitFacts | None
    imex_state: str | None
    imex_members: list[ImexMember] | None


class PersistencedFacts(TypedDict):
    running: bool | None
    unit: UnitFacts | None
    sets_persistence_mode: bool | None


class DiagErrorFacts(TypedDict):
    id: int | None
    name: str | None
    severity: str | None
    kind: str
    message: str
    advice: str


class DiagTestFacts(TypedDict):
    test: str
    category: str | None
    gpu_id: int | None
    status: str
    errors: list[DiagErrorFacts]
    info: list[str]
    bus_id: str | None


class DiagFacts(TypedDict):
    result: str
    reason: str | None
    version: str | None
    driver_version: str | None
    serials: dict[str, str]
    test_results: list[DiagTestFacts]


class NicFirmware(TypedDict):
    device: str
    firmware: str | None
    board_id: str | None


class GpuPlace(TypedDict):
    bus_id: str
    module: int | None
    slot: str | None


class ServerFacts(TypedDict):
    vendor: str | None
    model: str | None
    serial: str | None
    chassis_serial: str | None
    bios_version: str | None
    bios_date: str | None
    bmc_firmware: str | None
    nics: list[NicFirmware]
    gpus: list[GpuPlace]


class HostMemoryFacts(TypedDict):
    usable_mib: int | None
    installed_mib: int | None


class KernelErrorKind(TypedDict):
    count: int
    line: str


class UnmatchedKernelErrors(TypedDict):
    count: int
    is_complete: bool
    commonest: list[KernelErrorKind]
