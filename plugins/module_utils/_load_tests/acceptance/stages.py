"""The stages of an acceptance run that load a node, from first to last under its lock."""

from __future__ import annotations

import shlex
import time
from typing import Any, Callable, Collection, Mapping, NamedTuple, Sequence, TypedDict

from ..._base.capture import Capture
from ..._base.serialize import plain
from ..._catalogs.findings import kind_of
from ..._facts.diag import refusal
from ..._facts.gpus import read_smi
from ..._model.facts import Facts, Unchecked
from ..._model.ledger import Hold
from ..._model.load_results import AcceptanceTest, Soak, Threshold
from ..._model.policy import Policy
from ..._model.results import Verdict
from ..._operations.common import operating, why_still_busy
from ..._probes import dcgm, smi
from ..._sources.dcgm import DCGM
from ..._system import ledger_store
from ..._system.detached import Say
from ..._system.node import Captures, Node, NotClearedError
from ..._triage.examination import Examination
from ..._verdict.amend import why_unread
from ..._verdict.holds import close_holds, open_hold
from ..._verdict.snapshot import pack
from .. import benchmarks
from ..compute import run as compute_run
from . import bandwidth, compute, soak
from .diagnostic import LEAST_LEVEL, judge_diag, tolerance_parameter
from .holds import holds_for, why_not_proved
from .new_errors import judge_new_errors
from .results import (
    FAIL,
    INCOMPLETE,
    PASS,
    STAGES,
    UNTESTED,
    ZERO_BY_POLICY,
    Outcome,
    judged,
    not_run,
    overall,
    untested,
)

_MEASUREMENTS = 2
_LEAST_SHORT_LEVEL = 2  # the first that tests the memory


class Request(NamedTuple):
    profile: Mapping[str, Threshold]
    diag_level: int = LEAST_LEVEL
    soak_seconds: float = 600
    all_reduce_program: str = benchmarks.ALL_REDUCE
    nvbandwidth_program: str = benchmarks.NVBANDWIDTH
    benchmark_timeout: float = benchmarks.DEADLINE_S
    compute_command: Sequence[str] = compute_run.COMMAND
    compute_seconds: float = compute_run.SECONDS
    short: bool = False  # a level 2 diagnostic is then enough


class StagesResult(TypedDict):
    tests: list[AcceptanceTest]
    soak: Soak | None
    node: Verdict
    examination: str
    request: dict[str, Any]
    stopped: str | None  # why no further load is to follow


def run_stages(node: Node, policy: Policy, request: Request, say: Say) -> StagesResult:
    with operating(node):
        return _Run(node, policy, request, say).run(STAGES, may_close=True)


def run_again(
    node: Node, policy: Policy, request: Request, stages: Collection[str]
) -> tuple[list[AcceptanceTest], list[Hold]]:
    """For a return to service, which has the lock and closes holds itself. Return (the tests, the holds opened)."""
    run = _Run(node, policy, request, lambda progress: None)
    tests = run.run(stages, may_close=False)["tests"]
    if run.not_cleared:  # no override stands in for a test that the scheduler stopped
        raise run.not_cleared
    return tests, run.opened


class _Run:
    def __init__(self, node: Node, policy: Policy, request: Request, say: Say) -> None:
        self._node, self._policy, self._request, self._say = node, policy, request, say
        self._before = Examination(node, policy).look.facts
        self._gpus = self._before.gpus
        self._captures: Captures = {}
        self._soak: Soak | None = None
        self.opened: list[Hold] = []
        self.not_cleared: NotClearedError | None = None

    def run(self, wanted: Collection[str], may_close: bool) -> StagesResult:
        # Compute comes first: DCGM's tolerance would stop the run at a slow GPU, on one measurement and with no hold.
        loads = {
            "compute": self._compute,
            "diagnostic": self._diagnostic,
            "bandwidth": self._bandwidth,
            "soak": self._run_soak,
        }
        stages = {stage: run for stage, run in loads.items() if stage in wanted}
        outcomes: list[Outcome] = []
        stop = refusal(self._before)
        for number, (stage, run) in enumerate(stages.items()):
            if number and not stop:
                stop = self._why_not_idle()
            stop = stop or self._why_not_cleared(stage)
            own = [not_run(stage, stop)] if stop else run()
            outcomes += own
            if not stop:
                results = [outcome.result for outcome in own]
                self._say(f"{stage}: {UNTESTED if UNTESTED in results else overall(results)}")
                stop = f"the node failed at {STAGES[stage]}" if any(one.result == FAIL for one in own) else None

        last = Examination(self._node, self._policy, diag=self._captures.pop("dcgm", None))
        verdict = last.remember()
        outcomes += [*judge_new_errors(self._before, last.look.facts), _state_afterwards(verdict, outcomes)]
        tests = plain(outcomes)
        verdict = self._store_holds(tests, last, verdict, may_close)
        last.snapshot.looks[0].update(self._captures)  # for the bundle
        examination = pack(last.snapshot, verdict, [])
        return {
            "tests": tests,
            "soak": self._soak,
            "node": verdict,
            "examination": examination,
            "request": self._request._asdict(),
            "stopped": stop,
        }

    def _store_holds(
        self, tests: list[AcceptanceTest], last: Examination, verdict: Verdict, may_close: bool
    ) -> Verdict:
        """Return the verdict with them."""
        request = self._request._asdict()
        self.opened = holds_for(tests, request, verdict, self._policy, last.ledger_after, time.time())
        own = [hold for hold in last.ledger_after.open_holds if hold.proof == "acceptance" and may_close]
        was_loaded = any(test["result"] not in (INCOMPLETE, UNTESTED) for test in tests if test["stage"] != "errors")
        proved = [hold for hold in own if hold.test and not why_not_proved(hold.test, tests, request)]
        if not (self.opened or proved or was_loaded):
            return verdict
        try:
            with ledger_store.updating(self._node, [gpu.uuid for gpu in self._gpus if gpu.uuid]) as ledger:
                close_holds(ledger, proved, "test")
                if was_loaded and not self.not_cleared:  # a node that gave way to a job keeps its turn
                    ledger.load_tested = time.time()
                for hold in self.opened:
                    open_hold(ledger, hold)
            last.ledger = ledger
        except (OSError, ledger_store.LedgerError, ledger_store.LockedError) as error:
            last.skip(Unchecked("ledger", f"the tests' results were not stored, so no later run knows them: {error}"))
        return last.verdict()

    def _why_not_cleared(self, stage: str) -> str | None:
        try:
            self._node.clear_for(f"the {stage} stage")
        except NotClearedError as error:
            self.not_cleared = error
            return error.reason
        return None

    def _why_not_idle(self) -> str | None:
        def read() -> Facts:
            facts = Facts(live=True)
            read_smi(facts, smi.probe_report(self._node))
            return facts

        return why_still_busy(self._node, read, refusal)

    def _compute(self) -> list[Outcome]:
        request, gpus = self._request, self._gpus
        if not (request.compute_seconds and request.compute_command):
            why = "gpufleet_compute_seconds is 0" if request.compute_command else "gpufleet_compute_command is empty"
            return [untested("compute", why)]
        if any(gpu.mig_enabled or not gpu.uuid for gpu in gpus):
            return [untested("compute", "a GPU is divided by MIG, or has no UUID")]
        runs: compute.Runs = {str(gpu.bus_id): [] for gpu in gpus}
        while compute.needs_another_run(runs):
            captures = compute_run.run_on_each(
                self._node, gpus, request.compute_command, request.compute_seconds, request.benchmark_timeout
            )
            for gpu in gpus:
                own, capture = runs[str(gpu.bus_id)], captures[str(gpu.bus_id)]
                own.append(compute_run.read_run(capture))
                self._captures[f"compute-gpu{gpu.index}-{len(own)}"] = capture
            if any(capture.abandoned for capture in captures.values()):
                break
        return compute.judge_compute(runs, gpus, request.profile)

    def _diagnostic(self) -> list[Outcome]:
        level, waived = self._request.diag_level, self._request.profile.get("waived_diag_tests")
        if not level:
            return [not_run("diagnostic", "gpufleet_diag_level is 0")]
        self._say(f"diagnostic: level {level} has started")
        percent, parameters = compute.tolerance_percent(self._request.profile), ""
        if level >= LEAST_LEVEL:  # the first with DCGM's matrix products
            parameters = tolerance_parameter(dcgm.version(self._node), percent)
        capture = self._captures["dcgm"] = dcgm.run_diag(
            self._node, str(level), dcgm.default_deadline(self._node, level), parameters=parameters
        )
        name = f"dcgmi diag, level {level}"
        outcome = judge_diag(
            "diagnostic.dcgm", name, capture, self._gpus, self._policy, waived["value"] if waived else ()
        )
        outcome.command = shlex.join(capture.argv) or None
        if parameters and outcome.conditions:
            outcome.conditions += f"; no GPU may be {percent:g}% slower than their mean"
        if outcome.result == PASS and level < (_LEAST_SHORT_LEVEL if self._request.short else LEAST_LEVEL):
            outcome.result, outcome.detail = INCOMPLETE, f"gpufleet_diag_level is {level}, and it takes 3 or 4"
        return [outcome]

    def _bandwidth(self) -> list[Outcome]:
        node, request, count = self._node, self._request, len(self._gpus)
        threshold, outcomes = request.profile[bandwidth.ALL_REDUCE], []
        if count > 1:
            arguments = benchmarks.all_reduce_arguments(threshold["min_size"], threshold["max_size"], count)
            program, deadline = request.all_reduce_program, request.benchmark_timeout
            runs = self._run_twice("all_reduce", lambda: benchmarks.run_all_reduce(node, program, arguments, deadline))
            outcomes.append(bandwidth.judge_all_reduce(runs, count, threshold))
        cases = benchmarks.COPY_CASES[: 3 if count > 1 else 2]
        runs = self._run_twice(
            "nvbandwidth",
            lambda: benchmarks.run_nvbandwidth(node, request.nvbandwidth_program, cases, request.benchmark_timeout),
        )
        return outcomes + bandwidth.judge_copies(runs, self._gpus, request.profile)

    def _run_twice(self, name: str, run: Callable[[], Capture]) -> list[Capture]:
        captures: list[Capture] = []
        while len(captures) < _MEASUREMENTS and not any(capture.abandoned for capture in captures):
            captures.append(run())
            self._captures[f"{name}-{len(captures)}"] = captures[-1]
        return captures

    def _run_soak(self) -> list[Outcome]:
        seconds, profile = self._request.soak_seconds, self._request.profile
        if not seconds:
            return [not_run("soak", "gpufleet_soak_seconds is 0")]
        capture, samples = soak.run_soak(self._node, seconds, self._say)
        self._captures["soak"] = capture
        load = soak.judge_load(capture, self._gpus, self._policy)
        if not capture.argv:
            return [load]
        self._soak = soak.soak_view(samples, self._gpus)
        outcomes = [load, *soak.judge_soak(samples, capture.duration_s, seconds, self._gpus, profile, self._policy)]
        for outcome in outcomes:
            outcome.command = shlex.join(capture.argv)
        return outcomes


def _state_afterwards(verdict: Verdict, outcomes: list[Outcome]) -> Outcome:
    """A link that went down under load, say, leaves no error behind. The diagnostic's own findings count once."""
    found = [one for one in verdict["findings"] if one["drain"] and kind_of(one["id"]).origin != "ledger"]
    if any(outcome.result == FAIL for outcome in outcomes):
        found = [finding for finding in found if finding["id"] not in DCGM.findings]
    unread = why_unread(verdict)
    count = len(found) if found or not unread else None
    outcome = judged("errors.findings", "Faults afterwards", count, "<=", ZERO_BY_POLICY)
    outcome.detail = " ".join(finding["summary"] for finding in found[:4]) or next(iter(unread), None)
    return outcome
