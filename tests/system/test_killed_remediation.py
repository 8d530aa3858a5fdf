"""Kill remediate.yml, and everything that it started, at each of its steps. A second run must finish the job."""

import contextlib
import json
import os
import shutil
import signal
import subprocess

import pytest

from benchmarks.ssh_fleet import family
from tests.support import ENV, PROJECT, mostly_long, node_in, playbook
from tests.system.stacks import until

STEPS = [
    ("ecc_dbe:3", "nvidia-smi", "-r*", "after"),
    ("off_bus:3", "systemctl", "reboot", "after"),
    ("ecc_dbe:3 dcgm_memory_fail:3", "dcgmi", "*-r?3*", "after"),
    # CI has no time for the rest; make test-long runs them.
    ("ecc_dbe:3", "scontrol", "*DRAIN*", "after"),
    ("ecc_dbe:3", "squeue", "*", "after"),
    ("ecc_dbe:3", "systemctl", "stop*", "after"),
    ("ecc_dbe:3", "nvidia-smi", "-pm?0*", "after"),
    ("ecc_dbe:3", "nvidia-smi", "-pm?1*", "after"),
    ("ecc_dbe:3", "systemctl", "start*", "after"),
    ("ecc_dbe:3", "dcgmi", "*-r?3*", "after"),
    ("ecc_dbe:3", "scontrol", "*RESUME*", "before"),
    ("off_bus:3", "systemctl", "reboot", "before"),
    ("ecc_dbe:3 dcgm_memory_fail:3", "nvidia-smi", "-r*", "after"),
]


@pytest.mark.parametrize(("fault", "program", "arguments", "when"), mostly_long(STEPS, in_ci=1))
def test_a_second_run_ends_in_the_same_state(slurm, fleet, tmp_path, fault, program, arguments, when):
    inventory = fleet(1, *(f"gpu01:{name}" for name in fault.split()))
    node, reached = node_in(inventory, "gpu01"), tmp_path / "reached"
    for client in ("sinfo", "squeue", "scontrol"):
        (node.bin / client).symlink_to(shutil.which(client))
    act = '"$REAL" "$@";' if when == "after" else ""
    # The plan asks squeue too, before anything is drained. The step is the wait for jobs.
    too_early = f'[ -z "$({node.bin}/sinfo -h -t drain -o %N)" ]' if program == "squeue" else "false"
    stall = f"[ -e {reached} ] || {too_early} || {{ {act} touch {reached}; sleep 600; }}"
    node.replace_tool(program, f'case "$*" in {arguments}) {stall};; esac\nexec "$REAL" "$@"')
    variables = {**slurm.variables, "gpufleet_scheduler_tool_path": [str(node.bin)], "gpufleet_allow_reboot": True}
    extra = json.dumps({**variables, "gpufleet_output_dir": str(tmp_path / "killed")})
    command = ["ansible-playbook", "remediate.yml", "-i", inventory, "-e", extra]
    with open(tmp_path / "log", "w") as log:
        first = subprocess.Popen(
            command, cwd=PROJECT / "playbooks", env=ENV, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        until(reached.exists, f"{program} {arguments}")
    finally:
        for pid in family(first.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        first.wait()
    assert list(slurm.out()) == ["gpu01"]

    done = playbook("remediate.yml", inventory, **variables)
    state, result = node.state, done.report["nodes"]["gpu01"]
    assert done.returncode == 0, done.text
    assert (set(state.units.values()), {gpu.persistence for gpu in state.gpus}) == ({"active"}, {True})
    if "dcgm_memory_fail" in fault:
        assert (result["action"], list(slurm.out())) == ("service", ["gpu01"])
    else:
        assert (result["status"], result["unchecked"], slurm.out()) == ("healthy", [], {})
        assert [i["retired"] for i in result["facts"]["history"]["incidents"] if i["finding"].startswith("xid")] == [
            True
        ]
        assert "dcgmi diag -r 3" in node.changes
