"""The kernel log: from journalctl, else dmesg, else the syslog files."""

from __future__ import annotations

import os
import time

from .._base.capture import Capture
from .._parsers import kernel_log
from .._parsers.log_condenser import LogCondenser
from .._parsers.text import leading_number
from .._system.node import Captures, Node

# JSON carries each message's boot and uptime, which name an event however the wall clock moves.
JOURNAL = ("--no-pager", "--quiet", "--output=json", "--output-fields=MESSAGE,_SOURCE_MONOTONIC_TIMESTAMP")
THIS_BOOT = ("-k", "-b")
_SYSLOG_FILES = ("/var/log/kern.log", "/var/log/messages", "/var/log/syslog")
_CHUNK = 1024 * 1024


def probe_kernel_log(node: Node) -> Captures:
    """Every source that was tried, so that a node with none can say why."""
    captures = {"journal": node.run("journalctl", *THIS_BOOT, *JOURNAL, sink=LogCondenser())}
    if not is_usable(captures["journal"]):
        captures["dmesg"] = node.run("dmesg", sink=LogCondenser())
        if not is_usable(captures["dmesg"]):
            captures["syslog"] = _read_syslog(node)
    return captures


def probe_earlier_boots(node: Node, days: float) -> Captures:
    """The journal across boots, for the events of the earlier ones."""
    capture = node.run("journalctl", "_TRANSPORT=kernel", f"--since=-{days:.0f}d", *JOURNAL, sink=LogCondenser())
    return {"journal_history": capture}


def is_usable(capture: Capture) -> bool:
    # Without the right to read it, journalctl prints no entry and still exits 0.
    return capture.ok and kernel_log.looks_like(capture.stdout)


def _read_syslog(node: Node) -> Capture:
    path = next((path for path in _SYSLOG_FILES if os.path.exists(node.path(path))), _SYSLOG_FILES[0])
    condenser = LogCondenser()

    def read(node: Node) -> str:
        uptime = leading_number(node.read("/proc/uptime"))
        if uptime and time.time() - os.stat(node.path(path)).st_mtime > uptime:
            raise OSError(0, "nothing was written to it since the boot")
        rotated = [f"{path}.1"] if os.access(node.path(f"{path}.1"), os.R_OK) else []
        for name in [*rotated, path]:
            with open(node.path(name), "rb") as file:
                # Anyone can write "NVRM: Xid" to syslog; only what syslog files under the kernel's name counts.
                for lines in iter(lambda: file.readlines(_CHUNK), []):
                    condenser.write(b"".join(line for line in lines if b" kernel: " in line[:120]))
        return condenser.text()

    capture = node.capture_files(path, read)
    capture.truncated = condenser.truncated
    return capture
