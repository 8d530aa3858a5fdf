"""What a borrowed node knows of its loan, so that it can be given back after the run that took it has died."""

from __future__ import annotations

import contextlib
import json
import os
import time
from typing import NamedTuple

from .files import write_atomically
from .node import Node
from .state_folder import own_file

_NOTE = "loan.json"
_BOOT_ID = "/proc/sys/kernel/random/boot_id"


class Loan(NamedTuple):
    reason: str  # of its drain, which tells one run's loan from another's
    noted: float
    job: str | None = None  # the detached job that runs its tests
    boot_id: str | None = None

    def is_behind(self, drain_reason: str) -> bool:
        """A later run adds to the reason."""
        return drain_reason.startswith(self.reason)


def read_loan(node: Node) -> Loan | None:
    try:
        note = json.loads(node.read(own_file(node, _NOTE)) or "{}")
        return Loan(str(note["reason"]), float(note["noted"]), note["job"], note["boot_id"])
    except (KeyError, TypeError, ValueError):
        return None


def note_loan(node: Node, reason: str, job: str | None = None) -> None:
    path = node.path(own_file(node, _NOTE))
    loan = Loan(reason, time.time(), job, node.read(_BOOT_ID))
    write_atomically(path, json.dumps({"format": 1, **loan._asdict()}).encode(), 0o600)


def note_tests(node: Node, job: str) -> None:
    """Tests that could not be found again must not start."""
    loan = read_loan(node)
    if loan is None:
        raise FileNotFoundError(f"the loan is not noted in {own_file(node, _NOTE)}")
    note_loan(node, loan.reason, job)


def rebooted_under_test(node: Node, loan: Loan) -> bool:
    """A crash under load may leave nothing in any log."""
    return loan.job is not None and loan.boot_id != node.read(_BOOT_ID)


def forget_loan(node: Node, reason: str) -> None:
    loan = read_loan(node)
    if loan and loan.is_behind(reason):
        with contextlib.suppress(FileNotFoundError):
            os.remove(node.path(own_file(node, _NOTE)))
