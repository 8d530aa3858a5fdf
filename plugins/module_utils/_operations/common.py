"""What every change to a node shares: the lock, the check that it is idle, and the account of what was done."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import time
from typing import Callable, Iterator

from .._facts.gpus import may_hold_host_pages, why_busy
from .._model.facts import Facts
from .._model.results import OperationResult, StepTaken
from .._parsers.log_stamps import iso_time
from .._system import ledger_store
from .._system.node import Node

# They keep the devices open without being anyone's job. Names as the kernel keeps them, cut at 15 characters.
_DAEMONS = re.compile(r"nvidia-(persiste|smi|imex|device-p|powerd)|nv-(hostengine|fabricmanage)|dcgm|nvsm|gpu-feature")
_DRIVER_OWNS_MEMORY = re.compile(r'^CoherentGPUMemoryMode: "?driver', re.MULTILINE)
_SETTLE_S = 20  # for our own load to leave the GPUs' readings


class OperationError(Exception):
    """A change was refused, or did not take effect; the message says why."""


class Account:
    """What was done to a node, and what was left. Every changing module returns these two lists, for the report."""

    def __init__(self) -> None:
        self.done: list[StepTaken] = []
        self.left: list[str] = []

    def did(self, step: str, detail: str, ok: bool = True) -> None:
        self.done.append({"time": iso_time(time.time()), "step": step, "ok": ok, "detail": detail})

    def result(self) -> OperationResult:
        return {"changed": bool(self.done), "done": self.done, "left": self.left}


@contextlib.contextmanager
def operating(node: Node) -> Iterator[None]:
    # A triage's quick diagnostic, which shares the lock, ends within the node's timeout.
    with exiting_cleanly(), ledger_store.lock(node, "operation", wait_s=node.timeout):
        yield


@contextlib.contextmanager
def exiting_cleanly() -> Iterator[None]:
    """Turn a request to stop into an exit that still runs every clean-up."""

    def stop(number: int, frame: object) -> None:
        for other in previous:  # a second signal must not cut the clean-up short
            signal.signal(other, lambda number, frame: None)
        raise SystemExit(128 + number)

    previous = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    for number in previous:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def why_not_idle(node: Node, facts: Facts) -> str | None:
    """Where nvidia-smi cannot tell, as with a lost GPU, a hung driver or Grace's memory, the open device files do."""
    answering = [gpu for gpu in facts.gpus if not gpu.lost and gpu.processes is not None]
    busy = next(filter(None, map(why_busy, answering)), None)
    unexplained = [gpu for gpu in answering if may_hold_host_pages(gpu)]
    if busy or (answering and len(answering) == len(facts.gpus) and facts.lists_every_gpu and not unexplained):
        return busy
    if unexplained and _DRIVER_OWNS_MEMORY.search(node.read("/proc/driver/nvidia/params") or ""):
        return f"{unexplained[0].label} is in use ({unexplained[0].memory_used_mib} MiB, none of it the host's)"
    pids = [name for name in node.folder("/proc") or () if name.isdecimal()]
    if "1" not in pids:  # hidepid hides other users' processes
        return "neither nvidia-smi nor the process list shows whether the GPUs are in use"
    for pid in pids:
        name = node.read(f"/proc/{pid}/comm") or ""
        if not _DAEMONS.match(name) and _holds_a_gpu(node, pid):
            return f"{name} (pid {pid}) has a GPU open"
    return None


def _holds_a_gpu(node: Node, pid: str) -> bool:
    for descriptor in node.folder(f"/proc/{pid}/fd") or ():
        with contextlib.suppress(OSError):
            if re.fullmatch(r".*/dev/nvidia\d+", os.readlink(node.path(f"/proc/{pid}/fd/{descriptor}"))):
                return True
    return False


def why_still_busy(node: Node, read: Callable[[], Facts], why_busy_now: Callable[[Facts], str | None]) -> str | None:
    """After a test of ours."""
    deadline = time.monotonic() + min(_SETTLE_S, node.timeout)
    while True:
        facts = read()
        reason = why_busy_now(facts)
        if not reason or facts.smi_hang or time.monotonic() >= deadline:
            return reason
        time.sleep(1)
