"""Time a triage of healthy simulated nodes over real SSH, as a ratio to `ansible -m ping` on the same nodes."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from gpufleet_sim._fleet import create

from .ssh_fleet import over_ssh

_PLAYBOOKS = Path(__file__).parents[1] / "playbooks"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, over_ssh(create(Path(scratch, "fleet"), options.nodes)) as fleet:
        inventory, environment = fleet
        reports = Path(scratch, "reports")
        ping = ["ansible", "-i", str(inventory), "gpu_nodes", "-m", "ping"]
        triage = ["ansible-playbook", "triage.yml", "-i", str(inventory), "-e", f"gpufleet_output_dir={reports}"]
        # The first round opens the connections and fills the caches for both, and is not counted.
        rounds = [(_time(ping, environment), _time(triage, environment)) for _ in range(options.rounds + 1)][1:]
        for report in reports.glob("*/report.json"):
            if json.loads(report.read_text())["counts"]["healthy"] != options.nodes:
                raise SystemExit("a timed triage did not find every node healthy, so its time means nothing")
    ratios = [triaged / pinged for pinged, triaged in rounds]
    print(f"{options.nodes} simulated nodes over SSH, {os.cpu_count()} cores in all, median of {len(rounds)} rounds")
    print(f"ansible -m ping  {statistics.median(pinged for pinged, _ in rounds):6.2f} s")
    print(f"triage.yml       {statistics.median(triaged for _, triaged in rounds):6.2f} s")
    print(f"ratio            {statistics.median(ratios):6.2f}   ({min(ratios):.2f} to {max(ratios):.2f})")


def _time(command: list[str], environment: dict[str, str]) -> float:
    started = time.perf_counter()
    done = subprocess.run(
        command, cwd=_PLAYBOOKS, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
