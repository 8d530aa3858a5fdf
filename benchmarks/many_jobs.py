"""Time the attribution and the report for 100,000 simulated jobs, against a tenth of them."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.commands import Site
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures import history, reliability
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.period import Period
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.statistics import Checkpoints
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.suspect_nodes import rank_nodes
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.reliability_files import write_reliability

from .histories import simulate
from .measuring import require

_JOBS_IN_A_WEEK = 185


def _seconds_for(count: int) -> float:
    _, records = simulate(1, 1.1 * count / _JOBS_IN_A_WEEK)
    jobs = records.jobs[-count:]
    require(len(jobs) == count, f"the history has only {len(jobs)} jobs")
    since, until = jobs[0].start, time.time()
    period, started = Period(since, until, (since + until) / 2, until - since), time.process_time()
    with tempfile.TemporaryDirectory() as scratch, history.opened(Path(scratch, history.FILE_NAME)) as stored:
        stored.add_jobs(jobs)
        for name, node in records.nodes.items():
            stored.add_node(name, node.gpus, node.read[0], [one for one in records.incidents if one.node == name], 0)
        known = stored.records(since, until)
        verdicts = reliability.judge_period(known, period, 120)
        suspects = rank_nodes(known.jobs, verdicts, Site())
        report = reliability.build(known, verdicts, period, Checkpoints(3600, 120), [], Site(), suspects)
        stored.add_verdicts(zip((verdict.job for verdict in verdicts), report["failed_jobs"]))
        write_reliability(Path(scratch), report, "")
    seconds = time.process_time() - started
    print(f"{count:7} jobs, {len(verdicts):6} failed: {seconds:6.2f} s to store, attribute and report")
    return seconds


def main() -> None:
    few, many = _seconds_for(10_000), _seconds_for(100_000)
    print(f"ratio of the time for each job: {many / few / 10:.2f}")


if __name__ == "__main__":
    main()
