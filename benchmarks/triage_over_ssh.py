"""Time a triage of healthy simulated nodes over real SSH, against `ansible -m ping` and a task for each probe."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import tempfile
from pathlib import Path

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.policy import Policy
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._system import engine_copy
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._system.node import STATE_DIR, Node
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._triage.examination import Examination
from gpufleet_sim._fleet import create

from .measuring import PLAYBOOKS, Measured, require, require_all_healthy, succeeding
from .ssh_fleet import over_ssh


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only-ping", action="store_true", help="leave out the slow playbook of command tasks")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, over_ssh(create(Path(scratch, "fleet"), options.nodes)) as fleet:
        inventory, environment = fleet
        reports, play = Path(scratch, "reports"), ["ansible-playbook", "-i", inventory]

        def run(*command: object) -> Measured:
            return succeeding(command, environment, PLAYBOOKS)

        triage = [*play, "triage.yml", "-e", f"gpufleet_output_dir={reports}"]
        ping = ["ansible", "-i", inventory, "gpu_nodes", "-m", "ping"]
        # The first round opens the connections and fills the caches for both, and is not counted.
        rounds = [(run(*ping), run(*triage)) for _ in range(options.rounds + 1)][1:]
        require_all_healthy(reports, options.nodes)
        pinged, triaged = (statistics.median(one.seconds for one in runs) for runs in zip(*rounds))
        print(f"{options.nodes} simulated nodes over SSH, {os.cpu_count()} cores, median of {len(rounds)} rounds")
        print(f"ansible -m ping {pinged:.2f} s, triage.yml {triaged:.2f} s")
        for title, ratios in (
            ("elapsed time", [second.seconds / first.seconds for first, second in rounds]),
            ("the controller's processor time", [second.cpu_s / first.cpu_s for first, second in rounds]),
        ):
            print(f"ratio of {title} {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
        copies = list(inventory.parent.glob(f"nodes/*/root{STATE_DIR}/{engine_copy.FOLDER}"))
        require(len(copies) == options.nodes, "not every node has kept a copy of the engine")
        for folder in copies:
            shutil.rmtree(folder)
        baseline, first = run(*ping), run(*triage)
        require_all_healthy(reports, options.nodes)
        print(
            f"first contact, one round: {first.seconds:.2f} s, ratio of elapsed time"
            f" {first.seconds / baseline.seconds:.2f}, of processor time {first.cpu_s / baseline.cpu_s:.2f}"
        )
        if not options.only_ping:
            tasks = _command_tasks(inventory.parent / "nodes/gpu01")
            Path(scratch, "tasks.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
            taken = run(*play, Path(scratch, "tasks.yml")).seconds
            print(f"{len(tasks)} command tasks {taken:.2f} s: triage.yml is {taken / triaged:.2f} times as fast")


def _command_tasks(node: Path) -> list[dict[str, object]]:
    """One for each probe. Those that read files get a single grep each, which flatters the playbook."""
    tasks: list[dict[str, object]] = []
    for capture in Examination(Node(str(node / "root"), [str(node / "bin")]), Policy(), 1).captures.values():
        if capture.argv:
            argv = [f"{{{{ gpufleet_tool_path[0] }}}}/{Path(capture.argv[0]).name}", *capture.argv[1:]]
        else:
            argv = ["grep", "-rsI", "", f"{{{{ gpufleet_root }}}}/{capture.source}"]
        fails = "probe.rc > 1" if capture.argv else "probe.stderr | length > 0"  # a healthy node lacks some files
        tasks.append({"ansible.builtin.command": {"argv": argv}, "register": "probe", "failed_when": fails})
    return tasks


if __name__ == "__main__":
    main()
