"""Triage 320 and 1,024 simulated nodes over real SSH, against 32: the time for each, and the controller's memory."""

from __future__ import annotations

import argparse
import contextlib
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.policy import Policy
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._system.node import Node
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._triage.examination import triage
from gpufleet_sim._fleet import create

from .measuring import PLAYBOOKS, require, require_all_healthy
from .ssh_fleet import family, over_ssh

_BASELINE_RUNS = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[32, 320, 1024], help="the first is the baseline")
    few, *larger = parser.parse_args().nodes
    before = _baseline(few)
    for count in larger:
        seconds = _triage(count)
        after = _baseline(few)
        ratio = (seconds / count) / (statistics.fmean(before + after) / few)
        print(f"{count} nodes against {few}: {ratio:.2f} times as long for each", flush=True)
        before = after


def _baseline(count: int) -> list[float]:
    """A large run lasts minutes, in which the machine's speed drifts. So several small ones stand on either side."""
    return [_triage(count) for __ in range(_BASELINE_RUNS)]


def _triage(count: int) -> float:
    """With new connections, as a schedule makes them: at 1,024 nodes none would outlast a first round anyway."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        local, reports, peak_mb = create(Path(scratch, "fleet"), count), Path(scratch, "reports"), 0.0
        for node in local.parent.glob("nodes/*"):  # so that the stand-ins have their answers ready
            triage(Node(str(node / "root"), [str(node / "bin")]), Policy())
        with over_ssh(local) as (inventory, environment):
            command = ["ansible-playbook", "triage.yml", "-i", str(inventory), "-e", f"gpufleet_output_dir={reports}"]
            started = time.perf_counter()
            run = subprocess.Popen(command, cwd=PLAYBOOKS, env=environment, stdin=subprocess.DEVNULL, stdout=output)
            while run.poll() is None:
                peak_mb = max(peak_mb, sum(map(_share_mb, family(run.pid))))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    run.wait(1)
            seconds = time.perf_counter() - started
        require(not run.returncode, "the triage failed")
        require_all_healthy(reports, count)
    print(f"{count} simulated nodes over SSH: {seconds:.1f} s, controller {peak_mb:.0f} MB", flush=True)
    return seconds


def _share_mb(pid: int) -> float:
    """Its proportional set size: Ansible's workers share most of their pages."""
    try:
        return sum(map(int, re.findall(r"\nPss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text()))) / 1000
    except OSError:
        return 0


if __name__ == "__main__":
    main()
