"""nvidia-bug-report.sh, with the sections that gpufleet reads, and df."""

from __future__ import annotations

import base64
import contextlib
import gzip
import io
import os
import time
from collections.abc import Callable

from .._models import MODELS
from .._state import Node
from . import logs, nvidia_smi
from .main import Exit
from .smi_report import Report

_RULE = "_" * 44
_REASONS = (
    "SW Power Cap",
    "HW Slowdown",
    "    HW Thermal Slowdown",
    "    HW Power Brake Slowdown",
    "SW Thermal Slowdown",
)
_HANG_S = 3600
_DISK_KIB = 900_000_000


def main(node: Node, arguments: list[str]) -> int:
    name, flags, words = "nvidia-bug-report.log", [], iter(arguments)
    for word in words:
        if word in ("-o", "--output-file"):
            name = next(words, "")
        elif word in ("--safe-mode", "--extra-system-data"):
            flags.append(word)
        else:
            raise Exit(1, "nvidia-bug-report.sh: NVIDIA Linux Graphics Driver bug reporting shell script.")

    def append(text: str) -> None:
        with open(f"{name}.gz", "ab") as file:
            file.write(gzip.compress(f"{_RULE}\n\n{text}\n".encode()))

    append(_header(node, arguments))
    append(f"Scanning kernel log files for NVIDIA kernel messages:\n{_journal(node)}")
    append("dmesg:\n\n" + _printed(logs.dmesg, node, []))
    append(_file(node, "/proc/driver/nvidia/./version"))
    append(f"/usr/bin/nvidia-debugdump -D\n\n{base64.encodebytes(node.name.encode() * 99).decode()}")
    if "--safe-mode" not in flags:
        if node.bug_report_hangs or node.smi_hangs:
            time.sleep(_HANG_S)
        status = _printed(nvidia_smi.main, node, ["nvlink", "--status"])
        append(f"/usr/bin/nvidia-smi --query\n\n{_query(node)}\n/usr/bin/nvidia-smi nvlink --status\n\n{status}")
    append(_file(node, "/var/log/fabricmanager.log"))
    append("End of NVIDIA bug report log file.")
    print("Running nvidia-bug-report.sh... complete.")
    return 0


def _header(node: Node, arguments: list[str]) -> str:
    return (
        f"Start of NVIDIA bug report log file.\n\nDate: {time.strftime('%a %b %d %H:%M:%S %Z %Y')}\n"
        f"uname: Linux {node.name} 6.8.0-79-generic #79-Ubuntu SMP x86_64 GNU/Linux\n"
        f"command line flags: {' '.join(arguments)}\n"
    )


def _printed(program: Callable[[Node, list[str]], int], node: Node, arguments: list[str]) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as out:
        try:
            program(node, arguments)
        except Exit as stop:
            print(stop.message)
    return out.getvalue()


def _journal(node: Node) -> str:
    text = ""
    for boot in ("-0", "-1", "-2"):
        lines = _printed(logs.journalctl, node, ["-b", boot]).splitlines(keepends=True)
        found = "".join(line for line in lines if "NVRM" in line or "nvidia-" in line)
        text += f"\n  journalctl -b {boot}:\n{found}" if found else ""
    return text


def _file(node: Node, path: str) -> str:
    if not os.path.exists(node.root + path):
        return f"*** {path} does not exist"
    with open(node.root + path) as file:
        return (
            f"*** {path}\n*** ls: -r--r--r-- 1 root root 0 {time.strftime('%F %T.000000000 %z')} {path}\n{file.read()}"
        )


def _query(node: Node) -> str:
    """`nvidia-smi -q`, with a few of its blocks."""
    failure = _printed(nvidia_smi.main, node, ["-q", "-x"])
    if not failure.startswith("<?xml"):
        return failure
    lines = ["==============NVSMI LOG==============", f"Driver Version : {node.driver_version}"]
    lines.append(f"Attached GPUs : {len(node.gpus)}")
    for gpu in node.gpus:
        tree = Report(node, MODELS[node.model], gpu).tree()
        shown = {"Product Name": "product_name", "Persistence Mode": "persistence_mode", "Serial Number": "serial"}
        lines += [f"GPU {gpu.smi_bus_id}", *(f"    {label} : {tree[tag]}" for label, tag in shown.items())]
        lines += [f"    GPU UUID : {gpu.uuid}", "    Temperature", f"        GPU Current Temp : {gpu.temperature_c} C"]
        active = {gpu.slowdown, "hw_slowdown"} if gpu.slowdown else set()
        lines.append("    Clocks Event Reasons")
        for label in _REASONS:
            state = "Active" if label.strip().lower().replace(" ", "_") in active else "Not Active"
            lines.append(f"        {label} : {state}")
        counts = {"SRAM Uncorrectable Parity": 0, "SRAM Uncorrectable SEC-DED": 0}
        counts["DRAM Uncorrectable"] = gpu.uncorrected_volatile
        lines += ["    ECC Errors", "        Volatile", *(f"            {name} : {n}" for name, n in counts.items())]
        lines += ["    Processes : None", ""]
    return "\n".join(lines)


def df(node: Node, arguments: list[str]) -> int:
    if arguments[:2] != ["-P", "-k"] or len(arguments) != 3:
        raise Exit(1, "the simulated df knows only: -P -k FOLDER", on_stderr=True)
    free = 0 if node.disk_full else _DISK_KIB // 2
    print("Filesystem     1024-blocks      Used Available Capacity Mounted on")
    print(f"/dev/nvme0n1p2   {_DISK_KIB} {_DISK_KIB - free} {free:9} {100 - 100 * free // _DISK_KIB:7}% /")
    return 0
