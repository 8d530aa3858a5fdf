"""The kinds of finding about the host's memory, processors, kernel and clock."""

from __future__ import annotations

from .finding_kind import Kind

CRASH = "crash"
# A dump is dated by its panic or by the boot after it, and a large server takes a while to boot.
DUMP_TO_BOOT_S, BOOT_TO_DUMP_S = 3600, 300
# The checks, as `unchecked` names them, and their keys in Facts.readings.
HOST_MEMORY, EDAC, CRASHES, CLOCK, GOVERNOR = "host memory", "EDAC", "crashes", "clock", "CPU governor"
KERNEL_ERRORS = "unmatched kernel errors"

_EDAC = "grep -H . /sys/devices/system/edac/mc/mc*/*/dimm_{label,ce_count,ue_count}"
_RECORDS = "journalctl _TRANSPORT=kernel --grep 'Hardware Error|EDAC MC|Memory failure'"
_DIMMS = "sudo dmidecode --type 17"
_GOVERNORS = "cat /sys/devices/system/cpu/cpufreq/policy*/scaling_governor | sort | uniq -c"

# fmt: off
HOST_KINDS: dict[str, Kind] = {
    "dimm.uncorrected": Kind(
        "hardware", "service", True, "host-memory", _RECORDS, "The host's memory has had an uncorrected error.",
        part="dimm", proof="repair"),
    "dimm.corrected_rate": Kind(
        "hardware", "monitor", False, "host-memory", _EDAC, "A DIMM has had many corrected errors within a day.",
        part="dimm", survivable=True),
    "dimm.missing": Kind(
        "hardware", "service", True, "host-memory", _DIMMS,
        "The host has less memory than is declared, or than it had before.",
        part="dimm", declared_by="memory_gib"),
    "dimm.poisoned_pages": Kind(
        "hardware", "monitor", False, "host-memory", "grep HardwareCorrupted /proc/meminfo",
        "The kernel has taken pages of memory out of use, after an error or as a precaution.",
        area="host"),
    "cpu.uncorrected": Kind(
        "hardware", "service", True, "cpu", _RECORDS, "A processor has reported an uncorrected or fatal error.",
        part="cpu", proof="repair"),
    "cpu.corrected_rate": Kind(
        "hardware", "monitor", False, "cpu", _RECORDS, "A processor has reported many corrected errors within a day.",
        part="cpu", survivable=True),
    "cpu.throttled": Kind(
        "hardware", "monitor", False, "cpu", "journalctl -k -b --grep 'cpu clock'",
        "A processor became so hot that it slowed down.",
        area="host", survivable=True),
    "cpu.governor": Kind(
        "config", "fix_config", False, "cpu", _GOVERNORS, "The CPU frequency governor is not the declared one.",
        area="host"),
    "host.firmware_error": Kind(
        "hardware", "monitor", False, "cpu", _RECORDS,
        "The firmware has reported a serious error, and does not place it in the memory or a processor.",
        area="host"),
    "kernel.hard_lockup": Kind(
        "driver", "reboot", True, "kernel", "journalctl -k -b --grep 'hard LOCKUP'",
        "A CPU has been stuck in the kernel with its interrupts off.",
        remedy="reboot", proof="remedy", area="host"),
    "kernel.hung_task": Kind(
        "driver", "monitor", False, "kernel", "journalctl -k -b --grep 'blocked for more than'",
        "A process has waited in the kernel for minutes, and could not be killed meanwhile.",
        area="host"),
    "kernel.panic": Kind(
        "hardware", "monitor", False, "unasked-reboot",
        "sudo grep -rs 'Kernel panic' /sys/fs/pstore /var/lib/systemd/pstore",
        "The kernel has panicked. It counts toward a repeat, together with unasked reboots.",
        fault=CRASH, area="host"),
    "host.unasked_reboot": Kind(
        "hardware", "monitor", False, "unasked-reboot", "last -x reboot shutdown",
        "The node has started again without having been shut down. It counts toward a repeat, together with panics.",
        fault=CRASH, area="host"),
    "host.clock": Kind(
        "config", "monitor", False, "clock", "timedatectl", "The system clock is not synchronised.",
        area="host"),
    "fleet.cpu_governor": Kind(
        "config", "monitor", False, "cpu", _GOVERNORS,
        "The CPU frequency governor differs from that of most nodes with the same GPUs.",
        origin="fleet", area="host"),
    "fleet.host_memory": Kind(
        "hardware", "monitor", False, "host-memory", _DIMMS,
        "The node has less memory installed than most nodes with the same GPUs.",
        origin="fleet", area="host"),
}
# fmt: on


def is_one_crash(dumped_at: float, booted_at: float) -> bool:
    return -BOOT_TO_DUMP_S <= booted_at - dumped_at <= DUMP_TO_BOOT_S
