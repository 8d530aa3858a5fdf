"""Every kind of finding, with its default action. Xids and SXids get theirs from decoding instead."""

from __future__ import annotations

from .._base.vocabulary import Action, Area, Layer, PartKind
from .finding_kind import Kind, Proof, Remedy
from .fleet_events import EVENT_KINDS
from .host_findings import HOST_KINDS
from .network_findings import NETWORK_KINDS
from .storage_findings import STORAGE_KINDS
from .xids import MEMORY_XIDS, NVLINK_XIDS

MEMORY_FAULT = "memory"
LOST_GPU = "lost GPU"
NVLINK_FAULT = "NVLink"
NVSWITCH_FAULT = "NVSwitch"
RECOVERY_REQUEST = "recovery request"
OPERATOR = "operator.hold"

_LIST = "nvidia-smi -L"
_BUS = "lspci -d 10de:"
_ECC = "nvidia-smi -q -d ECC {gpu}"
_ROWS = "nvidia-smi -q -d ROW_REMAPPER,PAGE_RETIREMENT {gpu}"
_QUERY = "nvidia-smi -q {gpu}"
_CLOCKS = "nvidia-smi -q -d TEMPERATURE,POWER,PERFORMANCE {gpu}"
_LINKS = "nvidia-smi nvlink -s {gpu}"
_UNIT = "systemctl status nvidia-fabricmanager"
_CLIQUES = "nvidia-smi -q | grep -E '^GPU|CliqueId|ClusterUUID'"
_IMEX = "nvidia-imex-ctl -N"
_USERS = "nvidia-smi -q -d PIDS,MEMORY {gpu}"
_DIAG = "dcgmi diag -r 2"
_VERSION = "cat /proc/driver/nvidia/version"
_PORTS = "ibstat"
_COMPUTE = "gpufleet acceptance -i INVENTORY -l NODE -e gpufleet_diag_level=0 -e gpufleet_soak_seconds=0"
_COPY = "nvbandwidth -t host_to_device_memcpy_ce -t device_to_device_memcpy_read_ce"
_ALL_REDUCE = "all_reduce_perf -b 1G -e 1G -g 8"
_RANKS = "ps -eo pid,stat,wchan:24,time,comm --forest"
_STEPS = "sacct -j JOB -o JobID,State,ExitCode,MaxRSS"
_USE = "nvidia-smi --query-gpu=index,utilization.gpu,memory.used --format=csv"
_ACTIVITY = "dcgmi dmon -e 1002,1004 -c 20"
_TAINT = "sysctl kernel.tainted"
_HOLDS = "python3 -m json.tool /var/lib/gpufleet/ledger-2.json"
_LEDGER = "python3 -m json.tool /var/lib/gpufleet/ledger.json"

# fmt: off
KINDS: dict[str, Kind] = {
    "gpu.lost": Kind(
        "hardware", "reboot", True, "gpu-missing", _LIST, "The driver can no longer reach a GPU.",
        part="gpu", remedy="reboot", proof="remedy", fault=LOST_GPU, urgent=True),
    "gpu.missing": Kind(
        "hardware", "reboot", True, "gpu-missing", _BUS,
        "A GPU that should be there is not on the PCI bus, or the driver does not have it.",
        part="gpu", remedy="reboot", fault=LOST_GPU, urgent=True, declared_by="gpu_count"),
    "gpu.init_failed": Kind(
        "hardware", "reboot", True, "gpu-missing", "journalctl -k -b --grep RmInitAdapter",
        "The driver could not start a GPU.",
        part="gpu", remedy="reboot", proof="remedy", fault=LOST_GPU, urgent=True),
    "gpu.recovery_action": Kind(
        "hardware", "reset_gpu", True, "ecc-xid", _QUERY, "The driver itself asks for a reset or a reboot.",
        part="gpu", remedy="reset", fault=RECOVERY_REQUEST),
    "gpu.read_error": Kind(
        "hardware", "monitor", False, "gpu-missing", _QUERY, "nvidia-smi prints an error in place of a reading.",
        part="gpu"),
    "gpu.unresponsive": Kind(
        "hardware", "reset_gpu", True, "gpu-missing", _QUERY, "nvidia-smi prints an error for every sensor of a GPU.",
        part="gpu", remedy="reset"),
    "gpu.reset_required": Kind(
        "hardware", "reset_gpu", True, "ecc-xid", "journalctl -k -b --grep NV_ERR_RESET_REQUIRED",
        "The driver logs that a GPU needs a reset, with no Xid.",
        part="gpu", remedy="reset", proof="remedy"),
    "gpu.no_address_space": Kind(
        "config", "fix_config", True, "gpu-missing", "journalctl -k -b --grep 'BAR[01]'",
        "The firmware or the hypervisor gave a GPU no PCI address space, so the driver could not take it.",
        part="gpu"),
    "gpu.leftover_process": Kind(
        "config", "fix_config", False, "leftovers", _USERS, "A process is left on a GPU that no job holds.",
        part="gpu"),
    "gpu.leftover_memory": Kind(
        "config", "fix_config", False, "leftovers", _USERS, "Memory is in use on a GPU that no process or job holds.",
        part="gpu"),
    "gpu.inforom_corrupt": Kind(
        "hardware", "monitor", False, "ecc-xid", _QUERY,
        "The InfoROM, which holds the GPU's error history, is damaged.",
        part="gpu"),
    "gpu.power_cable": Kind(
        "hardware", "service", True, "thermal-power", _LIST, "A GPU lacks external power.",
        part="gpu"),
    "driver.hang": Kind(
        "driver", "reboot", True, "gpu-missing", "ps -C nvidia-smi -o pid,stat,etime,wchan",
        "nvidia-smi does not return.",
        remedy="reboot", proof="remedy", repeats=True, area="gpu"),
    "driver.mismatch": Kind(
        "driver", "reboot", True, "driver", _VERSION,
        "The loaded kernel module and the installed libraries have different versions.",
        remedy="reboot", area="gpu", points_to="upgrade"),
    "driver.fatal_error": Kind(
        "driver", "reboot", True, "driver", "journalctl -k -b --grep 'global fatal error'",
        "The driver's unified memory module has failed for all GPUs, and asks for a reboot.",
        remedy="reboot", proof="remedy", area="gpu"),
    "driver.not_loaded": Kind(
        "driver", "fix_config", True, "driver", "modprobe -v nvidia",
        "The NVIDIA kernel module is not loaded, or will not load.",
        area="gpu", points_to="upgrade"),
    "driver.library_missing": Kind(
        "driver", "fix_config", True, "driver", "ldconfig -p",
        "nvidia-smi cannot find libnvidia-ml. It drains unless the kernel module is loaded.",
        area="gpu", points_to="upgrade"),
    "memory.remap_failure": Kind(
        "hardware", "rma", True, "ecc-xid", _ROWS, "The GPU could not replace a bad memory row.",
        part="gpu", proof="repair", fault=MEMORY_FAULT, urgent=True),
    "memory.sram_threshold": Kind(
        "hardware", "rma", True, "ecc-xid", _ECC, "Uncorrectable SRAM errors passed NVIDIA's RMA threshold.",
        part="gpu", proof="repair", fault=MEMORY_FAULT, urgent=True),
    "memory.unrepairable": Kind(
        "hardware", "monitor", False, "ecc-xid", _ECC, "The driver reports memory that it cannot repair.",
        part="gpu", proof="diagnostic", fault=MEMORY_FAULT, urgent=True),
    "memory.uncorrectable": Kind(
        "hardware", "reset_gpu", True, "ecc-xid", _ECC,
        "Uncorrectable ECC errors occurred since the GPU was last reset.",
        part="gpu", remedy="reset", proof="diagnostic", fault=MEMORY_FAULT, urgent=True),
    "memory.repair_pending": Kind(
        "hardware", "reset_gpu", True, "ecc-xid", _ROWS,
        "A row remap, page retirement, or channel or TPC repair waits for a reset.",
        part="gpu", remedy="reset", proof="diagnostic", fault=MEMORY_FAULT),
    "memory.retired_pages": Kind(
        "hardware", "monitor", False, "ecc-xid", _ROWS, "The GPU has retired nearly as many pages as it can.",
        part="gpu", proof="diagnostic", fault=MEMORY_FAULT, urgent=True),
    "memory.corrected_count": Kind(
        "hardware", "monitor", False, "ecc-xid", _ECC, "A GPU has corrected a very large number of ECC errors.",
        part="gpu"),
    "fabric_manager.mismatch": Kind(
        "config", "fix_config", True, "fabric-manager", "nv-fabricmanager --version",
        "Fabric Manager's version is not the loaded driver's.",
        area="gpu", points_to="upgrade"),
    "fabric_manager.down": Kind(
        "config", "fix_config", True, "fabric-manager", _UNIT,
        "The node has NVSwitches, and Fabric Manager is not running.",
        remedy="start_fabric_manager", area="gpu", points_to="upgrade", declared_by="fabric_manager"),
    "fabric.not_ready": Kind(
        "config", "fix_config", True, "fabric-manager", _QUERY, "A GPU's fabric state is not Completed with Success.",
        part="gpu", remedy="reset", while_starting="fabric.starting", points_to="nvlink_switch"),
    "fabric.starting": Kind(
        "config", "monitor", False, "fabric-manager", _UNIT, "The fabric is not up yet, within the start-up grace.",
        starting=True, area="gpu"),
    "fabric.unhealthy": Kind(
        "fabric", "monitor", False, "fabric-manager", _QUERY,
        "A GPU is registered with the fabric, which reports bad routes or reduced bandwidth.",
        part="gpu", points_to="nvlink_switch"),
    "fabric.clique_split": Kind(
        "config", "fix_config", True, "nvl72", _CLIQUES, "The GPUs of one node are in different NVLink cliques.",
        part="gpu", while_starting="fabric.starting"),
    "fabric.misconfigured": Kind(
        "config", "fix_config", True, "nvl72", _QUERY,
        "The rack's fabric reports a wrong configuration for a GPU, such as no partition or too few links.",
        part="gpu", while_starting="fabric.starting", points_to="nvlink_switch"),
    "imex.down": Kind(
        "config", "fix_config", True, "nvl72", "systemctl status nvidia-imex",
        "The node's IMEX daemon is not running or not ready. It drains only where the inventory declares IMEX.",
        area="gpu", declared_by="imex"),
    "imex.mismatch": Kind(
        "config", "fix_config", True, "nvl72", _IMEX,
        "Most IMEX peers refuse the node's version or set-up. It drains only where the inventory declares IMEX.",
        area="gpu", declared_by="imex"),
    "imex.isolated": Kind(
        "config", "fix_config", True, "nvl72", _IMEX,
        "The node is not connected to most IMEX peers. It drains only where the inventory declares IMEX.",
        area="gpu", declared_by="imex"),
    "imex.peers": Kind(
        "config", "monitor", False, "nvl72", _IMEX,
        "The IMEX domain is incomplete, and nothing shows that this node is the cause.",
        area="gpu"),
    "nvlink.down": Kind(
        "fabric", "reset_gpu", True, "nvlink", _LINKS,
        "An NVLink that the board or the inventory calls for is inactive.",
        part="gpu", remedy="reset", fault=NVLINK_FAULT, while_starting="nvlink.starting", points_to="nvlink_switch",
        declared_by="nvlinks"),
    "nvlink.discovery_failed": Kind(
        "driver", "monitor", False, "nvlink", "journalctl -k -b --grep knvlink",
        "The driver failed to learn which NVLinks are connected.",
        area="gpu"),
    "nvlink.discovery_stuck": Kind(
        "driver", "reboot", True, "nvlink", "journalctl -k -b --grep knvlink",
        "The driver keeps failing to learn which NVLinks are connected, which ends in a hung nvidia-smi.",
        remedy="reboot", proof="remedy", area="gpu"),
    "nvlink.starting": Kind(
        "fabric", "monitor", False, "nvlink", _LINKS, "An NVLink is not up yet, within the start-up grace.",
        part="gpu", starting=True),
    "pcie.narrow": Kind(
        "hardware", "service", True, "pcie-p2p", _QUERY, "A GPU's PCIe link has fewer lanes than expected.",
        part="gpu", needs_load=True, while_starting="pcie.starting", declared_by="pcie_width"),
    "pcie.starting": Kind(
        "hardware", "monitor", False, "pcie-p2p", _QUERY, "A GPU's PCIe link is narrow, within the start-up grace.",
        part="gpu", starting=True),
    "pcie.errors": Kind(
        "hardware", "monitor", False, "pcie-p2p", "journalctl -k -b --grep 'AER|PCIe Bus Error'",
        "The kernel logged uncorrectable, or many correctable, PCIe errors on a GPU's path.",
        part="gpu"),
    "infiniband.port_down": Kind(
        "network", "service", True, "infiniband", _PORTS,
        "An InfiniBand or RoCE port that is declared, or was up before, is not active.",
        part="port", repeats=True, while_starting="infiniband.starting", points_to="switch",
        declared_by="infiniband_ports"),
    "infiniband.starting": Kind(
        "network", "monitor", False, "infiniband", _PORTS,
        "A port or its adapter is not up yet, within the start-up grace.",
        part="port", starting=True),
    "infiniband.port_inactive": Kind(
        "network", "monitor", False, "infiniband", _PORTS,
        "A port is not active while its siblings are; nothing says that it must be.",
        part="port", points_to="switch"),
    "infiniband.port_slow": Kind(
        "network", "monitor", False, "infiniband", _PORTS, "An active port runs below the declared rate.",
        part="port"),
    **NETWORK_KINDS,
    **EVENT_KINDS,
    "thermal.hw_slowdown": Kind(
        "hardware", "service", True, "thermal-power", _CLOCKS,
        "The hardware cut a GPU's clocks because it is overheating.",
        part="gpu", proof="load", needs_load=True, points_to="cooling"),
    "thermal.hot": Kind(
        "hardware", "monitor", False, "thermal-power", _CLOCKS,
        "A GPU is above the temperature threshold, at its own limit, or slowed by the driver for heat.",
        part="gpu", proof="load", needs_load=True, points_to="cooling"),
    "power.brake": Kind(
        "hardware", "service", True, "thermal-power", _CLOCKS,
        "The chassis asserts the power brake, often for a failed power supply.",
        part="gpu", proof="load", needs_load=True, points_to="power"),
    "power.hw_slowdown": Kind(
        "hardware", "monitor", False, "thermal-power", _CLOCKS,
        "The hardware cut a GPU's clocks without naming heat or the power brake.",
        part="gpu", proof="load", needs_load=True, points_to="power"),
    "power.limit_lowered": Kind(
        "config", "none", False, "thermal-power", _CLOCKS,
        "A busy GPU is held back by a power limit below its default.",
        part="gpu", proof="load", needs_load=True),
    "config.persistence_off": Kind(
        "config", "fix_config", False, "driver",
        "nvidia-smi --query-gpu=index,persistence_mode --format=csv", "Persistence mode is off.",
        part="gpu", enforceable=True),
    "config.ecc_off": Kind(
        "config", "fix_config", False, "ecc-xid", _ECC, "ECC is off, or will be after the next reboot.",
        part="gpu", enforceable=True),
    "config.acs_on": Kind(
        "config", "fix_config", False, "pcie-p2p", "lspci -vvv -d ::0604",
        "On bare metal, a PCIe switch port above a GPU redirects peer-to-peer traffic through the CPU.",
        area="gpu"),
    "config.mig": Kind(
        "config", "fix_config", False, "mig", _LIST, "MIG mode or the MIG layout is not as declared.",
        part="gpu"),
    "dcgm.rma": Kind(
        "hardware", "rma", True, "ecc-xid", _DIAG, "dcgmi diag reports an RMA condition.",
        part="gpu", proof="repair"),
    "dcgm.reboot": Kind(
        "hardware", "reboot", True, "gpu-missing", _DIAG, "dcgmi diag reports a state that only a reboot clears.",
        part="gpu", remedy="reboot", proof="diagnostic"),
    "dcgm.hardware": Kind(
        "hardware", "reset_gpu", True, "ecc-xid", _DIAG, "dcgmi diag found a hardware failure.",
        part="gpu", remedy="reset", proof="diagnostic"),
    "dcgm.config": Kind(
        "config", "fix_config", False, "driver", "dcgmi diag -r 1", "dcgmi diag failed on the node's set-up.",
        part="gpu", proof="diagnostic"),
    "dcgm.warning": Kind(
        "hardware", "monitor", False, "thermal-power", _DIAG,
        "dcgmi diag failed on heat, speed or an error that does not prove a fault.",
        part="gpu", proof="diagnostic"),
    "dcgm.hang": Kind(
        "driver", "monitor", False, "driver", "timeout 60 dcgmi diag -r 1",
        "dcgmi does not return from its quickest diagnostic, although nvidia-smi answers.",
        area="gpu"),
    "xid.many_programs": Kind(
        "hardware", "monitor", False, "ecc-xid", "dcgmi diag -r 3",
        "Several different programs hit application Xids on one GPU, and on no other, within a day.",
        part="gpu"),
    "xid.history": Kind(
        "hardware", "none", False, "ecc-xid", "journalctl _TRANSPORT=kernel --grep NVRM",
        "The log holds a serious fault from before the last reset or reboot.",
        part="gpu"),
    "history.repeat": Kind(
        "hardware", "service", True, "ecc-xid", _LEDGER,
        "The same fault keeps coming back on one GPU, or outlasted its remedy.",
        part="gpu", proof="repair", origin="ledger"),
    "history.quarantine": Kind(
        "hardware", "reset_gpu", True, "ecc-xid", _LEDGER,
        "A GPU had a memory fault or failed a diagnostic, and has not passed a level 3 diagnostic since.",
        part="gpu", remedy="reset", proof="diagnostic", origin="ledger"),
    "history.hold": Kind(
        "hardware", "reset_gpu", True, "held", _HOLDS,
        "A fault no longer shows, and the proof that its hold asks for is still owed. It has that fault's action.",
        origin="ledger"),
    OPERATOR: Kind(
        "config", "service", True, "held", _HOLDS, "An operator has taken the node out, and has given a reason.",
        proof="operator", origin="ledger"),
    "history.lost": Kind(
        "config", "monitor", False, "ecc-xid", "ls /var/lib/gpufleet",
        "The node's ledger was damaged, and has been set aside.",
        origin="ledger"),
    "memory.corrected_rate": Kind(
        "hardware", "monitor", False, "ecc-xid", _ECC, "Corrected ECC errors have grown fast since earlier runs.",
        part="gpu", proof="diagnostic", fault=MEMORY_FAULT, urgent=True),
    "memory.remap_rate": Kind(
        "hardware", "monitor", False, "ecc-xid", _ROWS, "Several rows were remapped, or pages retired, within a day.",
        part="gpu", proof="diagnostic", fault=MEMORY_FAULT, urgent=True),
    "nvlink.error_rate": Kind(
        "fabric", "monitor", False, "nvlink", "nvidia-smi nvlink -e {gpu}",
        "NVLink error counters have grown fast since earlier runs.",
        part="gpu", fault=NVLINK_FAULT, points_to="nvlink_switch"),
    "acceptance.conformance": Kind(
        "config", "fix_config", False, "acceptance", _QUERY,
        "The node's hardware or software is not what its profile, or most of the fleet, has.",
        proof="acceptance", origin="acceptance"),
    "acceptance.bandwidth": Kind(
        "fabric", "service", True, "acceptance", _COPY,
        "A bandwidth test was below its floor, crashed or hung twice, or gave wrong values.",
        proof="acceptance", origin="acceptance"),
    "acceptance.below_fleet": Kind(
        "fabric", "monitor", False, "acceptance", _COPY,
        "A bandwidth or a speed is well below the median of like nodes, though not below any floor.",
        proof="acceptance", origin="acceptance"),
    "acceptance.wrong_results": Kind(
        "hardware", "service", True, "arithmetic", _COMPUTE,
        "In two runs, a GPU's matrix products differed from those of like GPUs or from each other, or crashed it.",
        proof="acceptance", origin="acceptance"),
    "acceptance.slow_gpu": Kind(
        "hardware", "service", True, "arithmetic", _COMPUTE,
        "In two runs, a GPU multiplied matrices much more slowly than the others of its node.",
        proof="acceptance", origin="acceptance"),
    "acceptance.slow_nic": Kind(
        "network", "service", True, "slow-nic", "ib_write_bw",
        "RDMA writes through a port were slow, or failed, with two different good partners.",
        part="port", proof="partners", origin="acceptance"),
    "acceptance.soak": Kind(
        "hardware", "service", True, "thermal-power", "dcgmi diag -r targeted_power",
        "Under a long load a GPU grew too hot, slowed down, or lost PCIe speed.",
        proof="acceptance", origin="acceptance"),
    "acceptance.errors": Kind(
        "hardware", "monitor", False, "acceptance", _QUERY,
        "The node logged or counted new errors while it was tested.",
        proof="acceptance", origin="acceptance"),
    "benchmark.slow": Kind(
        "fabric", "monitor", False, "acceptance", _COPY, "One saved measurement is below the floor for its GPUs.",
        origin="benchmark"),
    "benchmark.failed": Kind(
        "fabric", "monitor", False, "slow-node", _ALL_REDUCE, "A saved benchmark run ended in an error.",
        origin="benchmark"),
    "benchmark.wrong_values": Kind(
        "fabric", "service", True, "slow-node", _ALL_REDUCE,
        "A collective gave wrong values. From several nodes it does not say which is at fault, and is only monitored.",
        origin="benchmark"),
    "nccl.slow_node": Kind(
        "network", "service", True, "slow-node", _PORTS,
        "An all-reduce was slow, hung or went wrong with two different good partners.",
        proof="search", origin="search"),
    "nccl.suspect": Kind(
        "network", "monitor", False, "slow-node", _PORTS,
        "An all-reduce with this node failed, and the tests could neither clear nor convict it.",
        proof="search", origin="search"),
    "nccl.shared_path": Kind(
        "network", "monitor", False, "slow-node", _PORTS,
        "All-reduces fail in a pattern that points to a switch, and not to a node.",
        proof="search", origin="search"),
    **STORAGE_KINDS,
    **HOST_KINDS,
    "kernel.oops": Kind(
        "driver", "reboot", True, "kernel", _TAINT,
        "The kernel has had an oops since the boot, and may be left in any state.",
        remedy="reboot", proof="remedy", area="host"),
    "kernel.soft_lockup": Kind(
        "driver", "monitor", False, "kernel", _TAINT, "A CPU has been stuck in the kernel since the boot.",
        area="host"),
    "kernel.machine_check": Kind(
        "hardware", "monitor", False, "kernel", _TAINT,
        "A processor has reported a machine check since the boot. The flag does not say for which part.",
        area="host"),
    "kernel.bad_page": Kind(
        "driver", "monitor", False, "kernel", _TAINT,
        "The kernel has found a memory page in an impossible state, from a driver's bug or bad memory.",
        area="host"),
    "gate.outdated": Kind(
        "config", "fix_config", False, "outdated-gate", "sudo head -n 2 /opt/gpufleet/gpufleet-gate",
        "The gate between Slurm jobs is from an earlier release, and still judges by that release's rules."),
    "job.user": Kind(
        "application", "fix_job", False, "training-oom", _STEPS, "A job's log shows that the job itself is at fault.",
        origin="job"),
    "job.config": Kind(
        "config", "fix_config", False, "driver", _LIST, "A job's log shows that a node was not set up for it.",
        origin="job"),
    "job.storage": Kind(
        "config", "monitor", False, "job-storage", "df -h; df -i",
        "A job's log shows that a file system failed it, and nothing from the node bears that out.",
        origin="job"),
    "job.hardware": Kind(
        "hardware", "monitor", False, "ecc-xid", "journalctl -k --grep Xid",
        "A job's log shows a hardware fault, and nothing from the node bears that out.",
        origin="job"),
    "job.hung": Kind(
        "application", "fix_job", False, "nccl-hang", _RANKS, "A job hangs on a rank, by its own program's mistake.",
        origin="job"),
    "job.hung_unexplained": Kind(
        "application", "monitor", False, "nccl-hang", _RANKS,
        "A job hangs on a rank of this node, and none of the node's findings says why.",
        origin="job"),
    "job.power_cap": Kind(
        "config", "monitor", False, "low-utilisation", _CLOCKS,
        "A power limit below the default holds a job's GPU back.",
        origin="job"),
    "job.thermal": Kind(
        "hardware", "monitor", False, "thermal-power", _CLOCKS, "A job's GPU is throttled for heat.",
        origin="job"),
    "job.slowdown": Kind(
        "hardware", "monitor", False, "thermal-power", _CLOCKS,
        "A job's GPU is slowed by the hardware, as by the power brake.",
        origin="job"),
    "job.uneven": Kind(
        "application", "fix_job", False, "low-utilisation", _USE, "Some of a job's GPUs are idle while others work.",
        origin="job"),
    "job.idle": Kind(
        "application", "fix_job", False, "low-utilisation", _USE, "None of a job's GPUs works.",
        origin="job"),
    "job.starved": Kind(
        "application", "fix_job", False, "low-utilisation", _USE,
        "A job's GPU works for part of the time only, as when it waits for input.",
        origin="job"),
    "job.small_kernels": Kind(
        "application", "fix_job", False, "low-utilisation", _ACTIVITY,
        "A kernel is nearly always running on a job's GPU, and few of its SMs are active.",
        origin="job"),
    "job.no_tensor_cores": Kind(
        "application", "fix_job", False, "low-utilisation", _ACTIVITY,
        "A job keeps a GPU's SMs busy without its tensor cores.",
        origin="job"),
    "job.memory_full": Kind(
        "application", "fix_job", False, "training-oom", "nvidia-smi -q -d MEMORY,PIDS {gpu}",
        "A job's GPU has less than a twentieth of its memory free.",
        origin="job"),
    "fleet.driver_version": Kind(
        "config", "monitor", False, "driver", _VERSION,
        "The driver differs from that of most nodes with the same GPUs.",
        origin="fleet", area="gpu"),
    "fleet.vbios_version": Kind(
        "config", "monitor", False, "driver", "nvidia-smi --query-gpu=index,vbios_version --format=csv",
        "A VBIOS differs from that of most nodes with the same GPUs.",
        part="gpu", origin="fleet"),
    "fleet.gpu_count": Kind(
        "hardware", "monitor", False, "gpu-missing", _LIST,
        "The node has another number of GPUs than most nodes with the same GPUs.",
        origin="fleet", area="gpu"),
    "fleet.nvlinks": Kind(
        "fabric", "monitor", False, "nvlink", _LINKS,
        "A GPU has fewer active NVLinks than the same slot on most nodes.",
        part="gpu", origin="fleet"),
    "fleet.clique": Kind(
        "config", "monitor", False, "nvl72", _CLIQUES, "No other node of the rack is in this node's NVLink clique.",
        origin="fleet", area="gpu"),
    "fleet.pcie_link": Kind(
        "hardware", "monitor", False, "pcie-p2p", _QUERY,
        "A GPU's PCIe link is narrower or of an older generation than the same slot's on most nodes.",
        part="gpu", origin="fleet"),
    "fleet.infiniband": Kind(
        "network", "monitor", False, "infiniband", _PORTS,
        "The node has fewer active RDMA ports, or slower ones, than most nodes.",
        origin="fleet", area="network"),
    "fleet.temperature": Kind(
        "hardware", "monitor", False, "thermal-power", _CLOCKS,
        "A GPU is much hotter than the same slot on other nodes under a like load.",
        part="gpu", origin="fleet", needs_load=True),
}
# fmt: on

# Decoding replaces the first four fields of these two.
_XID = Kind(
    "hardware", "reset_gpu", True, "ecc-xid", "journalctl -k -b --grep 'Xid|fallen off'", "The driver logged an Xid.",
    part="gpu", remedy="reset", proof="remedy", from_log=True,
)  # fmt: skip
_SXID = Kind(
    "fabric", "reset_gpu", True, "nvlink", "journalctl -k -b --grep 'SXid'", "An NVSwitch logged an error.",
    part="switch", remedy="reset", proof="remedy", fault=NVSWITCH_FAULT, from_log=True,
)  # fmt: skip
_XIDS_THAT_DIFFER = {
    **dict.fromkeys(MEMORY_XIDS, _XID._replace(fault=MEMORY_FAULT, proof="diagnostic", urgent=True)),
    63: _XID._replace(fault=MEMORY_FAULT, proof="diagnostic"),  # a remap is only pending
    79: _XID._replace(fault=LOST_GPU, urgent=True),
    **dict.fromkeys((119, 120), _XID._replace(fault="GSP")),
    **dict.fromkeys(NVLINK_XIDS, _XID._replace(fault=NVLINK_FAULT)),
    154: _XID._replace(fault=RECOVERY_REQUEST),
}
# An id from a newer release's files. Nothing is done about it, and no mere reading clears it.
_UNKNOWN = Kind(
    "hardware", "monitor", False, "README", "", "A finding that this release does not know.", proof="repair"
)
_RESETTABLE = ("gpu", "switch")
_AREA_OF_PART: dict[PartKind, Area] = {
    "gpu": "gpu", "switch": "gpu", "nic": "network", "port": "network", "dimm": "host", "cpu": "host",
    "disk": "storage", "mount": "storage", "fan": "bmc", "psu": "bmc",
}  # fmt: skip


def kind_of(finding_id: str) -> Kind:
    family, __, code = finding_id.partition(".")
    if family == "xid" and code.isdecimal():
        return _XIDS_THAT_DIFFER.get(int(code), _XID)
    if family == "sxid":
        return _SXID
    return KINDS.get(finding_id, _UNKNOWN)


def catalog_name(finding_id: str) -> str:
    """The id, with N in place of an Xid's or SXid's number."""
    family, __, code = finding_id.partition(".")
    return f"{family}.N" if code.isdecimal() else finding_id


def area_of(finding_id: str) -> Area | None:
    """None for what no switch may hide: holds, the results of tests that someone asked for, and jobs."""
    kind = kind_of(finding_id.replace(".N", ".0"))
    return kind.area or _AREA_OF_PART.get(kind.part) if kind.origin in ("triage", "fleet") else None


def fault_of(finding_id: str) -> str:
    return kind_of(finding_id).fault or finding_id


def remedy_for(finding_id: str, action: Action, part: PartKind) -> Remedy:
    """The catalog's remedy, unless decoding, a side effect or the site has given the finding another action."""
    kind = kind_of(finding_id)
    if action == "reboot":
        return "reboot"
    remedy = kind.remedy if action == kind.action else "none"
    if remedy == "reset" or action == "reset_gpu":
        # A GPU's finding is about the node where it names several GPUs, or none.
        return "reset" if kind.part in _RESETTABLE and part in (*_RESETTABLE, "node") else "none"
    return remedy


def proof_for(finding_id: str, action: Action) -> Proof:
    """The catalog's proof, unless decoding or the site has asked for more than a reset or a reboot can give."""
    proof = kind_of(finding_id).proof
    if action == "rma" or (action == "service" and proof in ("remedy", "diagnostic")):
        return "repair"
    return proof


def outlasts_a_reboot(finding_id: str) -> bool:
    """A port that is down, or a GPU that overheats, is still the same incident after a reset or a reboot."""
    kind = kind_of(finding_id)
    return kind.remedy == "none" and kind.proof in ("reading", "load")


def counts_toward_repeats(finding_id: str, layer: Layer) -> bool:
    """An Xid's layer comes from its decoding, so the layer is the finding's own."""
    return layer in ("hardware", "fabric") or kind_of(finding_id).repeats


def runbook_path(name: str) -> str:
    """Where a runbook lives, relative to the collection's root."""
    return f"docs/runbooks/{name}.md"
