"""Without a scheduler. tests/system has the same playbooks against Slurm and Kubernetes."""

from tests.support import members, node_in, playbook, steps

CONSENT = {"gpufleet_no_jobs_will_start": True, "gpufleet_allow_reboot": True}


def test_remediate_plans_asks_for_the_operators_word_and_then_acts(fleet):
    inventory = fleet(4, "gpu01:ecc_dbe:3", "gpu02:off_bus", "gpu03:off_bus", "gpu03:reboot_fails", "gpu04:unreachable")
    done = playbook("remediate.yml", inventory, "--check", **CONSENT)
    assert done.returncode == 0, done.text
    assert "gpu01 (Xid 48 on GPU 3): wait for jobs, collect evidence, reset 0000:5d:00.0" in done.stdout
    assert not list(inventory.parent.glob("nodes/*/root/var/lib/gpufleet"))

    done = playbook("remediate.yml", inventory, gpufleet_allow_reboot=True)
    assert (done.returncode != 0, "gpufleet_no_jobs_will_start" in done.stdout) == (True, True)
    assert not any(node_in(inventory, f"gpu0{number}").changes for number in (1, 2, 3))

    done = playbook("remediate.yml", inventory, gpufleet_reboot_timeout=2, **CONSENT)
    actions = done.report["actions"]
    assert {name: steps(entry) for name, entry in actions.items()} == {
        "gpu01": ["evidence", "reset", "diagnostic", "return"],
        "gpu02": ["evidence", "reboot", "diagnostic", "return"],
        "gpu03": ["evidence", "reboot failed"],
    }
    assert [node["status"] for node in done.report["nodes"].values()] == ["healthy", "healthy", "faulty", "unknown"]
    assert (done.returncode != 0, "recreate the VM" in actions["gpu03"]["left"][0]) == (True, True)
    # Each bundle shows the fault, also that of the node which never came back, and none is left on a node.
    for name, fault in (("gpu01", b"xid.48"), ("gpu02", b"xid.79"), ("gpu03", b"xid.79")):
        files = members(done.folder / f"bundles/{name}.tar.gz")
        assert fault in files["verdict.json"] and "nvidia-bug-report.log.gz" in files
    assert list(done.report["bundles"]) == ["gpu01", "gpu02", "gpu03"]
    assert not list(inventory.parent.glob("nodes/*/root/var/lib/gpufleet/evidence/*"))
    assert all("What was done" in (done.folder / name).read_text() for name in ("report.md", "report.html"))


def test_enforce_reports_an_owed_reboot_and_a_second_run_changes_nothing(fleet):
    inventory = fleet(2, "gpu01:persistence_off", "gpu01:ecc_off:1", "gpu01:fm_down", "gpu02:no_persistenced")
    first, second = (playbook("enforce.yml", inventory, gpufleet_power_limit_w=450) for _ in range(2))
    assert (first.returncode, second.returncode) == (0, 0), first.text
    assert (first.stdout.count("changed=0"), second.stdout.count("changed=0")) == (0, 2)
    assert "reboot is owed" in second.report["actions"]["gpu01"]["left"][0]
    assert "systemctl reboot" not in node_in(inventory, "gpu01").changes


def test_drain_needs_a_scheduler_and_one_that_is_missing_is_an_error(fleet, tmp_path):
    inventory = fleet(1, "gpu01:ecc_dbe")
    assert "set gpufleet_scheduler" in playbook("drain.yml", inventory).report["failures"][0]
    done = playbook(
        "remediate.yml", inventory, gpufleet_scheduler="slurm", gpufleet_scheduler_tool_path=[str(tmp_path)]
    )
    assert (done.returncode != 0, node_in(inventory, "gpu01").changes) == (True, [])
    assert done.report["failures"] == ["scheduler error: Slurm: sinfo is not installed, or not on the tool path"]


def test_a_repair_is_not_recorded_for_a_whole_fleet_by_accident(fleet):
    done = playbook("return_to_service.yml", fleet(2, "gpu01:ecc_dbe", "gpu02:ecc_dbe"), gpufleet_repair="x", **CONSENT)
    assert "name the nodes with -l" in done.report["failures"][0]
