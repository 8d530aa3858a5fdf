"""Nodes that are in failed jobs more often than chance allows, whatever their logs say. Pure."""

from __future__ import annotations

import collections
import json
from collections.abc import Sequence
from typing import NamedTuple

from ....module_utils._catalogs.job_signatures import NOT_A_NUMBER
from ....module_utils._parsers.job_attempt import Job
from ..._common.commands import Site
from ..._common.reliability_types import Suspect
from .attribution import TIME_LIMITS, Attribution
from .confidence_intervals import binomial_tail
from .period import DAY_S

FALSE_ALARMS = 0.01  # the most that a report may risk, over all of its nodes together
_MOST_NAMED = 10


class _Trial(NamedTuple):
    stratum: tuple[str, int]
    hosts: Sequence[str]
    failed: bool


class _Score(NamedTuple):
    chance: float  # of this many failures or more, on a good node
    failed: int
    jobs: int
    expected: float


def rank_nodes(jobs: Sequence[Job], verdicts: Sequence[Attribution], site: Site) -> list[Suspect]:
    """Once a node is named, its jobs are set aside, so that the other nodes of those jobs are not named too."""
    trials = _trials(jobs, verdicts)
    named: list[Suspect] = []
    host_of = site.inventory_names(host for trial in trials for host in trial.hosts)
    nodes = len(host_of)
    while len(named) < _MOST_NAMED:
        scores = _scores(trials)
        worst = min(scores, key=lambda node: (scores[node].chance, node), default=None)
        if worst is None or scores[worst].chance * nodes > FALSE_ALARMS:
            break
        score = scores[worst]
        shared = [set(trial.hosts) for trial in trials if trial.failed and worst in trial.hosts]
        named.append(
            {
                "node": worst,
                "jobs": score.jobs,
                "failed_jobs": score.failed,
                "expected_failed_jobs": round(score.expected, 1),
                "chance": score.chance * nodes,
                "always_with": sorted(set.intersection(*shared) - {worst}),
                "host": host_of[worst],
                "command": _hold_command(host_of[worst], score, site),
            }
        )
        trials = [trial for trial in trials if worst not in trial.hosts]
    return named


def mention_suspects(verdicts: Sequence[Attribution], suspects: Sequence[Suspect]) -> None:
    """A timeout with no other evidence keeps its cause. The suspicion is a hint, and blames no node."""
    for verdict in verdicts:
        timed_out = verdict.cause == "communication" or verdict.signature in TIME_LIMITS
        if timed_out and not (verdict.node or verdict.incident):
            verdict.suspected = [one["node"] for one in suspects if one["node"] in verdict.job.hosts]


def _hold_command(host: str, score: _Score, site: Site) -> str:
    reason = json.dumps({"gpufleet_drain_reason": f"in {score.failed} failed jobs of {score.jobs}"})
    return site.playbook("drain", "-l", host, "-e", reason)


def _trials(jobs: Sequence[Job], verdicts: Sequence[Attribution]) -> list[_Trial]:
    """A job that its user broke says nothing of its nodes, and one that is tried again and again counts once a day."""
    by_key = {verdict.job.key: verdict for verdict in verdicts}
    trials = {}
    for job in (job for job in jobs if job.end):
        verdict = by_key.get(job.key)
        if not (verdict and verdict.cause == "user"):
            hosts = _counted_against(verdict) if verdict else job.hosts
            # A sweep's jobs have many names, and Slurm packs them onto one node.
            name = None if verdict and not verdict.incident else job.name
            same = (job.user, name, job.nodes, bool(verdict), job.start // DAY_S)
            trials[same] = _Trial((job.user, (len(job.hosts) - 1).bit_length()), hosts, bool(verdict))
    return list(trials.values())


def _counted_against(verdict: Attribution) -> Sequence[str]:
    """One node where an incident, a failed read or a NaN places it there. None where a switch or a server failed."""
    if verdict.incident:
        return [verdict.node] if verdict.node else []
    is_placed = verdict.cause == "storage" or verdict.signature == NOT_A_NUMBER
    return [verdict.node] if verdict.node and is_placed else verdict.job.hosts


def _scores(trials: list[_Trial]) -> dict[str, _Score]:
    """A job is expected to fail as often as its user's other jobs of about that size."""
    totals = collections.Counter(trial.stratum for trial in trials)
    failures = collections.Counter(trial.stratum for trial in trials if trial.failed)
    jobs = collections.Counter(host for trial in trials for host in trial.hosts)
    failed = collections.Counter(host for trial in trials if trial.failed for host in trial.hosts)
    expected: dict[str, float] = collections.defaultdict(float)
    for trial in trials:
        rate = failures[trial.stratum] / totals[trial.stratum]
        for host in trial.hosts:
            expected[host] += rate
    # With unequal rates, the binomial tail at their mean is an upper bound (Hoeffding, 1956).
    return {
        host: _Score(binomial_tail(failed[host], total, expected[host] / total), failed[host], total, expected[host])
        for host, total in jobs.items()
    }
