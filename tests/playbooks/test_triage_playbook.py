import pytest
import yaml

from tests.support import PROJECT, SimNode, ids, playbook, reasons, verdict, xid


def test_a_mixed_fleet(fleet):
    inventory = fleet(
        7,
        "gpu02:ecc_dbe:3",
        "gpu03:unreachable",
        "gpu04:smi_hang",
        "gpu05:dcgm_memory_fail:1",
        "gpu06:app_xid",
        "gpu07:driver_drift",
    )
    SimNode(inventory.parent / "nodes/gpu06").log(xid(31, "{{ 7*7 }}", gpu=1, process="{{ nosuch }}"))
    done = playbook("triage.yml", inventory, "-l", "suspect_nodes", gpufleet_policy={"xids": {13: "monitor"}})
    assert done.returncode == 0, done.text
    assert {name: verdict(node) for name, node in done.report["nodes"].items()} == {
        "gpu02": ("faulty", "reset_gpu"),
        "gpu03": ("unknown", "none"),
        "gpu04": ("faulty", "reboot"),
        "gpu05": ("faulty", "reset_gpu"),
        "gpu06": ("degraded", "monitor"),
        "gpu07": ("degraded", "monitor"),
    }
    assert done.report["schema"] == 1
    assert "No route to host" in reasons(done.report["nodes"]["gpu03"])
    assert "{{ nosuch }}" in done.report["nodes"]["gpu06"]["findings"][1]["summary"]
    assert done.stdout.split("PLAY RECAP")[1].split("WHY\n")[1].startswith("gpu04")
    assert done.stdout.rstrip().endswith(f"{done.folder}/report.html")
    assert "Xid 48 on GPU 3" in (done.folder / "report.md").read_text()

    # The run's own inventory is enough to look at its nodes again.
    written = inventory.with_name("written.yml")
    written.write_text((done.folder / "inventory.yml").read_text())
    assert list(yaml.safe_load(written.read_text())["faulty_nodes"]["hosts"]) == ["gpu02", "gpu04", "gpu05"]
    assert ids(playbook("triage.yml", written, "-l", "gpu02", "--check").report["nodes"]["gpu02"]) == ["xid.48"]


@pytest.mark.parametrize(("fail_on", "fails"), [("never", False), ("faulty", False), ("unknown", True)])
def test_the_report_is_written_when_every_node_is_unreachable(fleet, fail_on, fails):
    done = playbook("triage.yml", fleet(2, "gpu01:unreachable", "gpu02:unreachable"), gpufleet_fail_on=fail_on)
    assert (done.returncode != 0, done.report["counts"]["unknown"]) == (fails, 2)


def test_a_node_where_the_module_cannot_run(fleet):
    inventory = fleet(3)
    sudo = inventory.with_name("sudo")
    sudo.write_text("#!/bin/sh\necho 'sudo: a password is required' >&2; exit 1\n")
    sudo.chmod(0o755)
    groups = yaml.safe_load(inventory.read_text())
    groups["gpu_nodes"]["hosts"]["gpu01"].update(
        ansible_become=True, ansible_become_user="operator", ansible_become_exe=str(sudo)
    )
    groups["gpu_nodes"]["hosts"]["gpu02"].update(ansible_python_interpreter="/no/python")
    inventory.write_text(yaml.safe_dump(groups))
    done = playbook("triage.yml", inventory)
    nodes = done.report["nodes"]
    assert (done.returncode, [node["status"] for node in nodes.values()]) == (0, ["unknown", "unknown", "healthy"])
    assert "no root rights" in reasons(nodes["gpu01"]) and "/no/python" in reasons(nodes["gpu02"])


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["-e", "gpufleet_hosts=nosuch"], "no host matches 'nosuch'"),
        (["-e", "gpufleet_hosts=gpu01", "-l", "gpu02"], "selects no host"),
        (["-e", "gpufleet_output_dir=/dev/null/x"], "gpufleet_output_dir"),
        ([], "did you mean 'thresholds'? (for gpu02)"),
    ],
)
def test_a_mistake_stops_the_run_before_it_starts(fleet, arguments, named):
    inventory = fleet(2)
    (inventory.parent / "host_vars").mkdir()
    (inventory.parent / "host_vars/gpu02.yml").write_text("gpufleet_policy: {tresholds: {}}\n")
    done = playbook("triage.yml", inventory, *arguments)
    assert (done.returncode != 0, done.report) == (True, None)
    assert named in " ".join(done.text.split())
    assert not list(inventory.parent.glob("nodes/*/answers/*"))


def test_no_play_gathers_facts():
    for path in (PROJECT / "playbooks").glob("*.yml"):
        assert all(play["gather_facts"] is False for play in yaml.safe_load(path.read_text()))
