"""End a node's loan: stop whatever still tests it, and have it resumed unless something now speaks against it."""

from __future__ import annotations

import time
from functools import partial
from typing import TypedDict

from .._load_tests.slow_node.hold import release
from .._model.policy import Policy
from .._model.results import Verdict
from .._operations.common import Account, OperationError, operating, why_not_idle, why_still_busy
from .._system.detached import Job
from .._system.ledger_store import read_hold
from .._system.loan_note import forget_loan, read_loan, rebooted_under_test
from .._system.node import Node
from .._triage.examination import Examination
from .._triage.gpu_facts import read_gpus
from .._verdict.amend import why_unread
from .return_to_service import have_resumed

_STOP_WITHIN_S = 45  # DCGM takes up to 25 s to stop its tests
_LAST_ROUND_S = 15


class Ending(TypedDict):
    node: Verdict
    kept_for: str | None  # the fault, if the node was not resumed


def fault_in(verdict: Verdict) -> str | None:
    return next((finding["headline"] for finding in verdict["findings"] if finding["drain"]), None)


def give_back(node: Node, policy: Policy, reason: str, fault: str | None, account: Account) -> Ending:
    """`reason` is the loan's drain reason. `fault` is one that the controller knows of, and no hold may show."""
    loan = read_loan(node)
    loan = loan if loan and loan.is_behind(reason) else None
    if loan and loan.job:
        _stop_tests(node, loan.job)
    with operating(node):
        busy = why_still_busy(node, partial(read_gpus, node), partial(why_not_idle, node))
        verdict = Examination(node, policy).remember()
        crash = "Rebooted during a load test" if loan and rebooted_under_test(node, loan) else None
        fault = fault or fault_in(verdict) or crash
        if not fault:
            unread = why_unread(verdict)
            if unread or busy:
                raise OperationError(unread[0] if unread else busy)
            have_resumed(node, account)
            forget_loan(node, reason)
    return {"node": verdict, "kept_for": fault}


def _stop_tests(node: Node, job: str) -> None:
    if not Job(node, job).stop(_STOP_WITHIN_S):
        raise OperationError(f"its tests still run {_STOP_WITHIN_S} s after they were told to stop")
    search = read_hold(node).get("token")
    # The network stage's launcher is on another host, and may start one more round when its ranks are ended.
    deadline = time.monotonic() + _LAST_ROUND_S
    while search and time.monotonic() < deadline:
        if release(node, search):
            raise OperationError("ranks of its network test outlived SIGKILL, so the driver hangs")
        time.sleep(0.5)
