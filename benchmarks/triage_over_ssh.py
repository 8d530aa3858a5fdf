"""Time a triage of healthy simulated nodes over real SSH, against `ansible -m ping` and a task for each probe."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import tempfile
from pathlib import Path

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._policy import Policy
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._probes.node import Node
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._triage import Examination
from gpufleet_sim._fleet import create

from .measuring import PLAYBOOKS, require_all_healthy, succeeding
from .ssh_fleet import over_ssh

_FILES = {
    "processes": "/proc",
    "host": "/proc/sys",
    "driver": "/proc/driver",
    "fm_log": "/var/log/fabricmanager.log",
    "pci": "/sys/bus/pci",
    "infiniband": "/sys/class/infiniband",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only-ping", action="store_true", help="leave out the slow playbook of command tasks")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, over_ssh(create(Path(scratch, "fleet"), options.nodes)) as fleet:
        inventory, environment = fleet
        reports, play = Path(scratch, "reports"), ["ansible-playbook", "-i", inventory]

        def seconds(*command: object) -> float:
            return succeeding(command, environment, PLAYBOOKS).seconds

        triage = [*play, "triage.yml", "-e", f"gpufleet_output_dir={reports}"]
        ping = ["ansible", "-i", inventory, "gpu_nodes", "-m", "ping"]
        # The first round opens the connections and fills the caches for both, and is not counted.
        rounds = [(seconds(*ping), seconds(*triage)) for _ in range(options.rounds + 1)][1:]
        require_all_healthy(reports, options.nodes)
        ratios, triaged = [triaged / pinged for pinged, triaged in rounds], statistics.median(t for _, t in rounds)
        print(f"{options.nodes} simulated nodes over SSH, {os.cpu_count()} cores, median of {len(rounds)} rounds")
        print(f"ansible -m ping {statistics.median(pinged for pinged, _ in rounds):.2f} s, triage.yml {triaged:.2f} s")
        print(f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
        if not options.only_ping:
            tasks = _command_tasks(inventory.parent / "nodes/gpu01")
            Path(scratch, "tasks.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
            taken = seconds(*play, Path(scratch, "tasks.yml"))
            print(f"{len(tasks)} command tasks {taken:.2f} s: triage.yml is {taken / triaged:.2f} times as fast")


def _command_tasks(node: Path) -> list[dict[str, object]]:
    """One for each probe. Those that read files get a single grep each, which flatters the playbook."""
    tasks: list[dict[str, object]] = []
    for name, capture in Examination(Node(str(node / "root"), [str(node / "bin")]), Policy(), 1).captures.items():
        if capture.argv:
            argv = [f"{{{{ gpufleet_tool_path[0] }}}}/{Path(capture.argv[0]).name}", *capture.argv[1:]]
        else:
            argv = ["grep", "-rs", "", f"{{{{ gpufleet_root }}}}{_FILES[name]}"]
        tasks.append({"ansible.builtin.command": {"argv": argv}, "register": name, "failed_when": f"{name}.rc > 1"})
    return tasks


if __name__ == "__main__":
    main()
