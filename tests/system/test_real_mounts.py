"""Real mounts, each in a mount namespace of its own, under the real stat."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._gate import program
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._gate.sources import gate_sources
from tests.support import ids, reasons, run

POLICY = {"thresholds": {"mount_answer_s": 2}}
EXPECTED = {"mounts": ["/shared"]}
TRIAGE = """import json, sys
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._system.engine_copy import read_copy, state_folder_of
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.policy import load_policy
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._system.node import Node
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._triage.examination import triage
site = json.loads(sys.argv[1])
read_copy(state_folder_of(site["root"], site["state_dir"]), "any digest")
node = Node(site["root"], site["tool_path"], site["timeout"], site["state_dir"])
print(json.dumps(triage(node, load_policy(site["policy"], site["expected"]), 0)))
"""


@pytest.fixture
def node(sim):
    node = sim()
    (node.root / "shared").mkdir()
    return node.replace_tool("stat", f'exec {shutil.which("stat")} "$@"')


def site_of(node, state_dir="/var/lib/gpufleet"):
    seams = {"root": str(node.root), "tool_path": [str(node.bin)], "timeout": 30, "state_dir": state_dir}
    return {**seams, "policy": POLICY, "expected": EXPECTED, "drains": False}


def triage(enter, site):
    done = run(*enter, sys.executable, "-c", TRIAGE, json.dumps(site), timeout=60)
    assert done.returncode == 0, done.text
    return json.loads(done.stdout)


def show_mount(node, pid):
    """Put the kernel's own lines for /shared into the simulated node's tables."""
    for real, simulated in (("mountinfo", "proc/1/mountinfo"), ("mounts", "proc/1/mounts")):
        (line,) = [
            one for one in Path(f"/proc/{pid}/{real}").read_text().splitlines() if f" {node.root}/shared " in one
        ]
        with open(node.root / simulated, "a") as table:
            table.write(line.replace(str(node.root), "") + "\n")


def others_in_namespace(pid):
    def namespace(process):
        try:
            return (process / "ns/mnt").readlink()
        except OSError:
            return None

    own = Path(f"/proc/{pid}")
    return [one for one in Path("/proc").glob("[0-9]*") if one != own and namespace(one) == namespace(own)]


@pytest.mark.parametrize("state_dir", ["/var/lib/gpufleet", "/shared/gpufleet"])
def test_a_hung_mount_hangs_nothing_and_keeps_one_process(node, state_dir):
    server = [
        "unshare",
        "--mount",
        sys.executable,
        Path(__file__).with_name("dead_file_server.py"),
        node.root / "shared",
    ]
    site, gate = site_of(node, state_dir), node.folder / "gate"
    gate.write_bytes(program.build(gate_sources(), site))
    with subprocess.Popen(server, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as daemon:
        assert daemon.stdout.readline() == b"mounted\n"
        show_mount(node, daemon.pid)
        enter = ["nsenter", f"--mount=/proc/{daemon.pid}/ns/mnt"]

        first = triage(enter, site)
        (blocked,) = others_in_namespace(daemon.pid)
        assert "\nState:\tD" in (blocked / "status").read_text()  # it has outlived SIGKILL
        assert run(*enter, sys.executable, gate, "prolog", timeout=60).returncode == 0
        by_gate = json.loads(run(*enter, sys.executable, gate, "check", timeout=60).stdout)

        for result in (first, by_gate, triage(enter, site)):
            assert (result["status"], ids(result)) == ("faulty", ["mount.hung"])
            assert ("is on a mount that does not answer" in reasons(result)) == state_dir.startswith("/shared")
        assert others_in_namespace(daemon.pid) == [blocked]


@pytest.mark.parametrize(
    ("options", "then", "headlines"),
    [
        ("size=1m", "true", []),
        ("size=1m", "cat /dev/zero >fill", ["/shared is full"]),
        ("size=1m,nr_inodes=4", "touch a b c", ["/shared is out of inodes"]),
        ("size=1m,ro", "true", ["/shared is read-only"]),
    ],
)
def test_a_real_file_system(node, options, then, headlines):
    script = f'mount -t tmpfs -o {options} tmpfs "$0" && cd "$0" && {{ {then}; echo mounted; cat; }}'
    command = ["unshare", "--mount", "sh", "-c", script, node.root / "shared"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        show_mount(node, holder.pid)
        result = triage(["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt"], site_of(node))
    assert [one["headline"] for one in result["findings"] if one["subject"]["id"] == "/shared"] == headlines
