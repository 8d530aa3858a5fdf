"""Store what was decided away from the node: an operator's word, or a comparison with other nodes."""

from __future__ import annotations

import copy
import time
from typing import Any, Callable, Mapping, Sequence

from .._catalogs.findings import OPERATOR
from .._load_tests.acceptance.holds import holds_for
from .._load_tests.acceptance.results import FAIL, PASS
from .._load_tests.nics.blame import enter_ports
from .._load_tests.slow_node.blame import enter_outcome
from .._model.ledger import Ledger
from .._model.load_results import SearchOutcome
from .._model.nic_results import PortResult
from .._model.policy import Policy
from .._model.results import ExcuseResult, Verdict
from .._operations.common import Account, OperationError
from .._system import ledger_store
from .._system.node import Node
from .._triage.examination import triage
from .._verdict.excuses import enter_excuses
from .._verdict.holds import open_hold, operators_hold

_LONGEST_REASON = 1000


def store_operators_word(node: Node, policy: Policy, reason: str, account: Account, check: bool) -> dict[str, Verdict]:
    reason = " ".join(reason.split())[:_LONGEST_REASON]
    if not reason:
        raise OperationError("the reason is blank")
    stored = ledger_store.read_ledger(node).open_holds
    is_news = not any((hold.finding, hold.headline) == (OPERATOR, reason) for hold in stored)
    # Also when it is no news: a return that is under way closes only what has not been said again since.
    if not check:
        _change(node, lambda ledger: open_hold(ledger, operators_hold(reason, time.time())))
    if is_news:
        account.did("hold", reason)
    return {"node": triage(node, policy, diag_level=0)} if is_news and not check else {}


def store_outcome(
    node: Node, policy: Policy, outcome: SearchOutcome, advice: str, account: Account, check: bool
) -> dict[str, Verdict]:
    result, lines = outcome["result"], "; ".join(outcome["lines"])
    changed = not check and _change(node, lambda ledger: enter_outcome(ledger, outcome, policy, time.time()))
    if result == "untested":
        account.left.append(f"Its all-reduce was not run: {lines}.")
    elif result != "blamed":
        account.did("test", f"the all-reduce {result} {lines}", ok=result == "passed")
    elif changed:
        account.did("hold", f"the all-reduce failed {lines}")
    if advice and result != "passed":
        account.left.append(advice)
    return {"node": triage(node, policy, diag_level=0)} if changed else {}


def store_ports(
    node: Node, policy: Policy, ports: Mapping[str, PortResult], advice: str, account: Account, check: bool
) -> dict[str, Verdict]:
    """`ports` are those that have failed ib_write_bw, or are held."""
    if check or not ports:
        return {}
    changed = _change(node, lambda ledger: enter_ports(ledger, ports, policy, time.time()))
    for name, port in ports.items():
        lines = "; ".join(port["lines"])
        if port["proved"] or port["result"] == FAIL:
            said = "passed" if port["proved"] else "failed"
            account.did("test", f"port {name} {said} ib_write_bw {lines}", ok=port["proved"])
        elif port["result"] == PASS:
            account.left.append(f"Port {name} stays held: it passed from the host's memory, and failed from a GPU's.")
        else:
            account.left.append(f"Port {name} stays held: {lines}.")
    if advice and not all(port["proved"] for port in ports.values()):
        account.left.append(advice)
    return {"node": triage(node, policy, diag_level=0)} if changed else {}


def store_failures(
    node: Node, policy: Policy, failures: Mapping[str, Any], account: Account, check: bool
) -> dict[str, Verdict]:
    """`failures` has the acceptance `tests` that were below the fleet's, and the `request` that they ran with."""

    def hold_them(ledger: Ledger) -> None:
        for hold in holds_for(failures["tests"], failures["request"], verdict, policy, ledger, time.time()):
            open_hold(ledger, hold)
            account.did("hold", hold.evidence[0])

    verdict = triage(node, policy, diag_level=0, remember=False)
    return {"node": triage(node, policy, diag_level=0)} if not check and _change(node, hold_them) else {}


def store_excuses(node: Node, excuses: Sequence[ExcuseResult], check: bool) -> dict[str, Verdict]:
    """The controller has changed the verdict already, so the node is not examined again."""
    if excuses and not check:
        _change(node, lambda ledger: enter_excuses(ledger, excuses))
    return {}


def _change(node: Node, edit: Callable[[Ledger], None]) -> bool:
    """Return whether the holds have changed."""
    with ledger_store.updating(node) as ledger:
        before = copy.deepcopy(ledger.holds)
        edit(ledger)
    changed = [hold for hold in (*before, *ledger.holds) if (hold in before) != (hold in ledger.holds)]
    stored = ledger_store.read_ledger(node).holds
    if any((hold in stored) != (hold in ledger.holds) for hold in changed):
        raise OperationError("the ledger does not have what was written to it")
    return bool(changed)
