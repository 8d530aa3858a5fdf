"""The tests that close the holds of failures under load."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, NamedTuple, Sequence

from .._catalogs.finding_kind import Proof
from .._load_tests.acceptance import soak
from .._load_tests.acceptance.holds import misses_the_fleet, stages_of, why_not_proved
from .._load_tests.acceptance.results import FAIL, INCOMPLETE
from .._load_tests.acceptance.stages import Request, run_again
from .._model.ledger import Hold
from .._model.policy import Policy
from .._rules.diag_proof import Gap
from .._system.node import Node
from .._triage.gpu_facts import read_gpus
from .terms import Terms

# A GPU may run warm under a soak. What drained it was a slowdown, or a narrow link.
_MUST_PASS = ("soak.load", "soak.seconds", "soak.slowdowns")
_SHOWN_BY = {"pcie.narrow": "soak.pcie_width", "thermal.hot": "soak.max_temperature_c"}


class LoadProof(NamedTuple):
    name: str
    run: Callable[[Node, Policy, Sequence[Hold], Terms], Gap | None]


def _soak(node: Node, policy: Policy, holds: Sequence[Hold], terms: Terms) -> Gap | None:
    if not terms.soak_seconds:
        return Gap("gpufleet_soak_seconds is 0", failed=False)
    gpus = read_gpus(node).gpus
    node.clear_for("the soak")
    capture, samples = soak.run_soak(node, terms.soak_seconds, lambda progress: None)
    outcomes = [soak.judge_load(capture, gpus, policy)]
    if capture.argv:
        outcomes += soak.judge_soak(samples, capture.duration_s, terms.soak_seconds, gpus, {}, policy)
    wanted = {*_MUST_PASS, *(_SHOWN_BY[hold.finding] for hold in holds if hold.finding in _SHOWN_BY)}
    for result in (FAIL, INCOMPLETE):
        for outcome in outcomes:
            if outcome.id in wanted and outcome.result == result:
                return Gap(f"{outcome.name}: {outcome.detail or outcome.value}", failed=result == FAIL)
    return None


def _acceptance(node: Node, policy: Policy, holds: Sequence[Hold], terms: Terms) -> Gap | None:
    """The tests run as they did when they failed, whatever this run's variables say."""
    stored = [hold.test for hold in holds if hold.test]
    reasons = [] if len(stored) == len(holds) else ["a hold does not say which test failed"]
    requests: list[dict[str, Any]] = []
    for request in (test["request"] for test in stored):
        if request in requests:
            continue
        requests.append(request)
        own = [test for test in stored if test["request"] == request]
        stages = {stage for test in own for stage in stages_of(test)}
        known = Request(**{name: value for name, value in request.items() if name in Request._fields})
        tests, opened = run_again(node, policy, known, stages)
        if opened:
            return Gap(opened[0].evidence[0], failed=True)
        failed = {test["id"] for test in tests if test["result"] == FAIL}
        for test in own:
            reason = why_not_proved(test, tests, request)
            if reason and (failed or misses_the_fleet(test, tests)):
                return Gap(reason, failed=True)
            if reason:
                reasons.append(reason)
    return Gap(reasons[0], failed=False) if reasons else None


def _with_partners(advice: str, node: Node, policy: Policy, holds: Sequence[Hold], terms: Terms) -> Gap | None:
    """A node cannot run this alone. The playbook has tried it before this step, and a pass has closed the hold."""
    for hold in holds:
        if hold.test and hold.test.get("failed_again"):
            return Gap(hold.evidence[0], failed=True)
    return Gap(f"it has not run; {advice} runs it", failed=False)


LOAD_PROOFS: dict[Proof, LoadProof] = {
    "search": LoadProof("the all-reduce with good partners", partial(_with_partners, "find_slow_node.yml")),
    "partners": LoadProof(
        "ib_write_bw with good partners", partial(_with_partners, "acceptance.yml with two good nodes")
    ),
    "load": LoadProof("the soak", _soak),
    "acceptance": LoadProof("the acceptance test", _acceptance),
}
