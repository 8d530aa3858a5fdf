"""Drains that Slurm's short state hides, the jobs on a node, and the budget's order, on real Slurm."""

import datetime

import pytest

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._schedulers.request import carry_out
from tests.support import playbook, steps
from tests.system.stacks import until

ECC = "reboot for the ECC mode"


@pytest.fixture
def ask(slurm, monkeypatch):
    """What the scheduler_node module does, without Ansible around it."""
    monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])

    def call(state, reasons=None, check=False, **options):
        nodes = [{"name": name, "host": None, "reason": reason} for name, reason in (reasons or {}).items()]
        defaults = {"max_drained": "9", "wait": 0, "evict": False, "allow_others_drains": False, "with_jobs": True}
        client = {"scheduler": "slurm", "tool_path": [], "timeout": 60}
        return carry_out({**client, **defaults, "state": state, "nodes": nodes, **options}, check)

    return call


def outcomes(result):
    return {name: entry["outcome"] for name, entry in result["by_node"].items()}


def test_each_job_comes_with_its_owner_and_its_end(slurm, ask, monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    monkeypatch.setenv("SLURM_TIME_FORMAT", "relative")
    # A job that names no limit gets one of 365 days if the backfill scheduler happens to start it.
    endless = slurm.job("gpu01", "sleep 600", "--time=UNLIMITED")
    limited = slurm.job("gpu02", "sleep 600", "--time=2-0")
    ask("drained", dict.fromkeys(["gpu01", "gpu02", "gpu03"], "Xid 48"))
    nodes = ask("read")["nodes"]
    start = int(slurm.call("env", "SLURM_TIME_FORMAT=%s", "squeue", "-h", "-j", limited, "-o", "%S"))
    end = datetime.datetime.fromtimestamp(start + 2 * 86400, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    assert [(nodes[f"gpu0{number}"]["jobs"], nodes[f"gpu0{number}"]["idle"]) for number in (1, 2, 3, 4)] == [
        ([{"id": endless, "owner": "root", "end_time": None}], False),
        ([{"id": limited, "owner": "root", "end_time": end}], False),
        ([], True),
        (None, False),
    ]
    assert f"job {limited} of root until {end}" in ask("idle", {"gpu02": ""})["by_node"]["gpu02"]["left"][0]


def test_a_node_that_registers_with_too_few_gpus(slurm, ask):
    both, replaces = dict.fromkeys(["gpu01", "gpu02"], "Xid 79"), slurm.version >= (23, 2)
    ask("drained", {"gpu01": "Xid 79"})
    with slurm.missing_a_gpu("gpu01"):
        node = ask("read")["nodes"]["gpu01"]
        assert [node[key] for key in ("state", "held", "idle", "invalid")] == ["inval", True, True, True]
        assert (node["ours"], node["reason_replaced"]) == (not replaces, replaces)
        assert ask("drained", {**both, "gpu01": "GPU 7 is missing"})["ready"] == list(both)
        assert ask("idle", both, allow_others_drains=replaces)["ready"] == list(both)
        result = ask("resumed", dict.fromkeys(both, ""))
        assert outcomes(result) == {"gpu01": "foreign" if replaces else "error", "gpu02": "resumed"}
        assert ("unknown who drained" if replaces else "restart slurmd") in result["by_node"]["gpu01"]["left"][-1]
    assert outcomes(ask("resumed", {"gpu01": ""})) == {"gpu01": "foreign" if replaces else "resumed"}


def test_a_reboot_that_waits_hides_no_drain_and_is_not_cancelled(slurm, ask):
    slurm.job("gpu01", "sleep 600")
    ask("drained", {"gpu02": "Xid 48"})
    slurm.call("scontrol", "reboot", "gpu01,gpu02,gpu03")
    until(lambda: all(slurm.states()[name][0].startswith("reboot") for name in ("gpu02", "gpu03")), "the reboots")
    result = ask("drained", dict.fromkeys(["gpu01", "gpu02", "gpu03"], "Xid 48"))
    assert outcomes(result) == {"gpu01": "drained", "gpu02": "ours", "gpu03": "drained"}
    assert outcomes(ask("idle", {"gpu01": "", "gpu02": ""})) == {"gpu01": "busy", "gpu02": "idle"}
    assert outcomes(ask("resumed", {"gpu01": ""})) == {"gpu01": "resumed"}
    assert slurm.states()["gpu01"][0] == "mixed@"
    assert outcomes(ask("drained", {"gpu01": "Xid 48"})) == {"gpu01": "drained"}


def test_an_ecc_rollout_has_drained_busy_nodes_and_then_a_gpu_falls_off_the_bus(slurm, ask, fleet):
    job = slurm.job("gpu03", "sleep 600")
    ask("drained", {"gpu02": ECC, "gpu03": ECC})
    rollout = slurm.out()
    assert ask("drained", {"gpu01": "Xid 79"}, check=True, max_drained="2")["displaced"] == {"gpu03": "gpu01"}
    assert (outcomes(ask("drained", {"gpu04": ECC}, max_drained="2")), slurm.out()) == (
        {"gpu04": "over_budget"},
        rollout,
    )
    done = playbook("drain.yml", fleet(1, "gpu01:off_bus:1"), gpufleet_max_drained=2, **slurm.variables)
    after = {"gpu01": "gpufleet: Xid 79 on GPU 1", "gpu02": f"gpufleet: {ECC}"}
    assert (done.returncode, slurm.out()) == (0, after), done.text
    action = done.report["actions"]["gpu01"]
    assert (steps(action), "resumed gpu03" in action["done"][0]["detail"]) == (["make room", "drain"], True)
    assert slurm.call("squeue", "-h", "-j", job, "-o", "%T").strip() == "RUNNING"
    # gpu02 has no jobs, so it may be rebooting. Nor does maintenance take a fault's drain over.
    result = ask("drained", {"gpu04": "Xid 48", "gpu01": ECC}, max_drained="2")
    assert (outcomes(result), slurm.out()) == ({"gpu04": "over_budget", "gpu01": "other_reason"}, after)
