"""Drain, wait for and resume nodes under the safety rules, whichever the scheduler. Every change is read back."""

from __future__ import annotations

import contextlib
import os
import time
from typing import TYPE_CHECKING, Collection, Iterator, Mapping, Sequence

from .._base.serialize import plain
from .._operations.common import Account
from .._system.files import acquire
from .._system.node import Node
from .budget import (
    MAINTENANCE_REASON,
    allot,
    is_loan,
    is_maintenance,
    is_operators,
    limit_for,
    may_give_way,
    our_reason,
    room_for_loans,
    room_in,
    why_recalled,
)
from .interface import Job, Outcome, Scheduler, SchedulerError, SchedulerNode
from .kubernetes import Kubernetes
from .maintenance import give_way, look_up_jobs
from .slurm import Slurm

if TYPE_CHECKING:
    from .._model.results import SchedulerState

_POLL_S = 5
_JOBS_SHOWN = 8
_RESERVED = ("reserved", "maint")  # Slurm's states for a node in a reservation
_INVALID = "Slurm will not resume it until slurmd registers with all that slurm.conf lists; restart slurmd when it has."
_MORE_ROOM = "Return another node first, or raise gpufleet_max_drained."
_REPLACED = "Slurm wrote that over any earlier reason, so it is unknown who drained the node; resume it with scontrol."


class Control:
    def __init__(self, kind: str, host: Node, check: bool = False) -> None:
        self._scheduler: Scheduler = Slurm(host) if kind == "slurm" else Kubernetes(host)
        self._host, self._check = host, check
        self.accounts: dict[str, Account] = {}
        self.outcomes: dict[str, Outcome] = {}
        self.jobs: dict[str, list[Job]] = {}  # of the nodes that were waited for
        self.errors: dict[str, str] = {}
        self.displaced: dict[str, str] = {}  # the nodes that were resumed, each with the node that got its place

    def _account(self, name: str) -> Account:
        return self.accounts.setdefault(name, Account())

    @contextlib.contextmanager
    def going_on_after_errors(self, name: str) -> Iterator[None]:
        """One node's failure never ends the work on the others."""
        try:
            yield
        except SchedulerError as error:
            self.outcomes[name], self.errors[name] = "error", str(error)
            self._account(name).left.append(f"Scheduler error: {error}")

    def read(
        self, with_jobs: bool, only: Collection[str] = (), max_drained: str = "100%"
    ) -> dict[str, dict[str, object]]:
        nodes = self._scheduler.nodes()
        if with_jobs:
            for name, node in nodes.items():
                kept_free = node.held or node.state.startswith(_RESERVED)
                if name in only or (kept_free and not only):
                    node.jobs = self._scheduler.jobs(name)
                node.idle = kept_free and node.jobs == []
            self._recall_loans(nodes, max_drained)
        else:
            look_up_jobs(self._scheduler, nodes)
        return dict(plain(nodes))

    def _recall_loans(self, nodes: Mapping[str, SchedulerNode], max_drained: str) -> None:
        loans = {name: node for name, node in nodes.items() if is_loan(node)}
        awaited = self._scheduler.awaited() if loans else {}
        for name, node in loans.items():
            node.recalled = why_recalled(name, nodes, awaited)
            if not node.recalled and room_for_loans(nodes, max_drained) < 0:
                node.recalled = "a fault needs its place in the drain budget"

    def overview(self) -> dict[str, SchedulerState]:
        return self._scheduler.overview()

    def drain(self, reasons: Mapping[str, str], max_drained: str) -> None:
        """Outcomes: drained, ours, foreign (each of them held), or over_budget, not_found, not_held, other_reason."""
        faulty = {name for name, reason in reasons.items() if our_reason(reason) != MAINTENANCE_REASON}
        with self._one_run_at_a_time():
            nodes = self._scheduler.nodes()
            if faulty and room_in(nodes, max_drained) < len(reasons):
                look_up_jobs(self._scheduler, nodes)
            for name, outcome in allot(nodes, list(reasons), max_drained, faulty).items():
                with self.going_on_after_errors(name):
                    if outcome == "drain" and not self._take_a_place(name, nodes, max_drained, faulty):
                        outcome = "over_budget"
                    limit = limit_for(nodes, max_drained)
                    self.outcomes[name] = self._act_on(outcome, name, nodes.get(name), reasons[name], limit)

    def _take_a_place(
        self, name: str, nodes: Mapping[str, SchedulerNode], max_drained: str, faulty: Collection[str]
    ) -> bool:
        """Resume waiting maintenance drains until there is room. `nodes` keeps the count."""
        while room_in(nodes, max_drained) <= 0:
            waiting = may_give_way(nodes, faulty) if name in faulty else []
            other = next(iter(waiting), None) if self._check else give_way(self._scheduler, waiting)
            if other is None:
                return False
            nodes[other].ours, self.displaced[other] = False, name
            self._account(name).did("make room", f"resumed {other}, whose maintenance still waited for its jobs")
        nodes[name].ours = True
        return True

    def _act_on(self, outcome: Outcome, name: str, node: SchedulerNode | None, wanted: str, limit: int) -> Outcome:
        left, reason = self._account(name).left, our_reason(wanted)
        if node is None:
            left.append(f"The scheduler has no node {name}; set gpufleet_scheduler_name.")
        elif outcome == "over_budget":
            left.append(f"It is not drained: the budget of {limit} drained nodes is used up. {_MORE_ROOM}")
        elif outcome == "foreign":
            left.append(f"It is out for another's reason, which is kept: {node.reason}.")
            if node.reason_replaced:
                left.append(_REPLACED)
            return outcome if node.held else "not_held"
        elif outcome == "ours" and reason == MAINTENANCE_REASON and not is_maintenance(node):
            left.append(f"It is out for a fault, which comes before maintenance: {node.reason}.")
            return "other_reason"
        elif outcome == "ours" and node.held and is_operators(node.reason) and not is_operators(reason):
            return outcome  # the reason may be the only record of the operator's word
        elif outcome == "drain" or (wanted and reason != node.reason):
            return self._drain_one(name, reason, outcome)
        return outcome

    def _drain_one(self, name: str, reason: str, outcome: Outcome) -> Outcome:
        if not self._check:
            self._scheduler.drain(name, reason)
            node = self._scheduler.nodes().get(name)
            if not (node and node.held and (node.ours or node.reason_replaced)):
                raise SchedulerError(f"{name} is {node and node.state} after it was told to drain")
        self._account(name).did("drain", reason)
        return "drained" if outcome == "drain" else outcome

    def wait(self, name: str, within_s: float, evict: bool, use_others_drains: bool) -> None:
        """Outcomes: idle, busy, stuck (an eviction did not work), taken_over or not_held."""
        deadline, account = time.monotonic() + within_s, self._account(name)
        evicted: set[str] = set()
        evict = evict and isinstance(self._scheduler, Kubernetes) and not self._check
        while True:
            node = self._scheduler.nodes().get(name)
            if not (node and node.held):
                self.outcomes[name] = "not_held"
                account.left.append("It is not drained, so a job could start on it.")
                return
            if not (node.ours or use_others_drains):  # someone can take a drain over during a long wait
                self.outcomes[name] = "taken_over"
                account.left.append(f"Someone else has drained it: {node.reason}.")
                return
            jobs = self.jobs[name] = self._scheduler.jobs(name)
            refusals = {
                job["id"]: self._scheduler.evict(job["id"]) for job in jobs if evict and job["id"] not in evicted
            }
            accepted = [job for job, refusal in refusals.items() if not refusal]
            evicted.update(accepted)
            if accepted:
                account.did("evict", ", ".join(accepted))
            elif not jobs or self._check or time.monotonic() >= deadline:
                break
            else:
                time.sleep(max(0, min(_POLL_S, deadline - time.monotonic())))
        if not jobs:
            self.outcomes[name] = "idle"
            return
        self.outcomes[name] = "stuck" if evict else "busy"
        refusal = next(filter(None, refusals.values()), None)
        why = f" ({refusal})" if refusal else ""
        verb = "Eviction did not remove" if evict else "Still running:"
        after = f" after {within_s:g} s" if within_s else ""
        account.left.append(f"{verb} {describe_jobs(jobs)}{why}{after}. The node stays drained.")

    def resume(self, name: str, only_reason: str = "") -> None:
        """Outcomes: resumed, in_service, foreign, other_reason or not_found."""
        node, account = self._scheduler.nodes().get(name), self._account(name)
        if node is None or not node.out:
            self.outcomes[name] = "in_service" if node else "not_found"
        elif not node.ours or (only_reason and node.reason != our_reason(only_reason)):
            self.outcomes[name] = "other_reason" if node.ours else "foreign"
            account.left.append(f"It is not resumed, being out for another reason: {node.reason}.")
            if node.reason_replaced:
                account.left.append(_REPLACED)
        elif node.invalid:
            raise SchedulerError(f"{name} is {node.state}. {_INVALID}")
        else:
            if not self._check:
                self._scheduler.resume(name)
                after = self._scheduler.nodes().get(name)
                if after is None or after.held:
                    raise SchedulerError(f"{name} is {after and after.state} after it was told to resume")
            self.outcomes[name] = "resumed"
            account.did("resume", f"it was out as {node.reason}")

    @contextlib.contextmanager
    def _one_run_at_a_time(self) -> Iterator[None]:
        """Two runs at once could together exceed the drain budget. The scheduler client's program file is the lock."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # without a client, the first command says so
                descriptor = os.open(self._host.which(self._scheduler.client) or "", os.O_RDONLY)
                stack.callback(os.close, descriptor)
                if not acquire(descriptor, self._host.timeout):
                    raise SchedulerError("another run has been draining nodes for too long")
            yield


def describe_jobs(jobs: Sequence[Job]) -> str:
    """Those that end last come first, since they decide the wait."""
    shown = sorted(jobs, key=lambda job: job["end_time"] or "never", reverse=True)[:_JOBS_SHOWN]
    more = f" and {len(jobs) - len(shown)} more" if len(jobs) > len(shown) else ""
    return ", ".join(map(_describe, shown)) + more


def _describe(job: Job) -> str:
    owner = f" of {job['owner']}" if job["owner"] else ""
    end = f" until {job['end_time']}" if job["end_time"] else ""
    return f"job {job['id']}{owner}{end}"
