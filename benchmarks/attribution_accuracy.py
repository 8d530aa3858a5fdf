"""Score the causes that are given against the truth of simulated histories."""

from __future__ import annotations

import argparse
import collections

from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.commands import Site
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.attribution import attribute
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.suspect_nodes import rank_nodes

from .histories import simulate


def score(seed: int) -> collections.Counter[str]:
    history, records = simulate(seed)
    truths, verdicts = {str(job.id): job for job in history.jobs}, attribute(records)
    counts = collections.Counter({"failed": sum(job.cause != "none" for job in history.jobs), "found": len(verdicts)})
    for verdict, truth in ((one, truths[one.job.id]) for one in verdicts if one.cause != "unknown"):
        counts["given"] += 1
        counts["right"] += verdict.cause == truth.cause
        counts["OOMs blamed on hardware"] += str(truth.truth).endswith("oom") and verdict.cause == "hardware"
        counts["hardware given"] += verdict.cause == "hardware"
        counts["hardware right, with its node"] += (
            verdict.cause == truth.cause == "hardware" and verdict.node == truth.culprit
        )
    counts["hardware failures"] = sum(job.cause == "hardware" for job in history.jobs)
    named = {suspect["node"] for suspect in rank_nodes(records.jobs, verdicts, Site())}
    counts["histories that name the silent node"] = history.flaky_node in named
    counts["good nodes named"] = len(named - {history.flaky_node, history.bad_node})
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    seeds = parser.parse_args().seeds
    counts: collections.Counter[str] = collections.Counter()
    for seed in range(seeds):
        counts.update(score(seed))
    print(f"{seeds} SIMULATED histories of eight weeks on 32 nodes")
    for name, count in counts.items():
        print(f"{name:38}{count:8}")
    right, given = counts["right"] / counts["given"], counts["given"] / counts["failed"]
    print(f"{right:.2%} of the causes given are right, and {given:.1%} of the failed jobs get one")


if __name__ == "__main__":
    main()
