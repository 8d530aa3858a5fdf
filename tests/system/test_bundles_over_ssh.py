import gzip
import json
import os
import tempfile
import time
from pathlib import Path

import pytest
import yaml

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._bundles import bug_report
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.facts import Facts
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._system.node import Node
from benchmarks.ssh_fleet import LOGIN_UID, over_ssh
from gpufleet_sim import _fleet
from gpufleet_sim._faults import FAULTS
from tests.support import ENV, MODEL_FOR_FAULT, inspect, members, node_in, playbook, reasons, run


@pytest.mark.long
def test_a_node_with_each_fault(fleet, command):
    possible = (fault for fault in FAULTS if "nccl" not in fault and fault not in MODEL_FOR_FAULT)
    faults = {fault: f"gpu{number:02d}" for number, fault in enumerate(possible, 1)}
    count = len(faults) + 1
    with over_ssh(fleet(count, *(f"{name}:{fault}:5" for fault, name in faults.items()))) as (inventory, environment):
        done = playbook("collect.yml", inventory, env={**environment, **ENV}, gpufleet_bug_report_timeout=30)
    bundles = done.report["bundles"]
    assert (done.returncode, len(bundles)) == (0, count), done.text
    assert {name for name in bundles if bundles[name]["error"]} == {faults["disk_full"], faults["unreachable"]}
    assert {name for name in bundles if not all(one["complete"] for one in bundles[name]["files"])} == {
        faults[hang] for hang in ("bug_report_hang", "smi_hang", "dcgmi_hang", "mount_hung")
    }
    hung = members(done.folder / f"bundles/{faults['bug_report_hang']}.tar.gz")
    attempts = [item for item in json.loads(hung["manifest.json"])["items"] if "bug-report" in item["path"]]
    assert (attempts[0]["outcome"], attempts[0]["duration_s"], attempts[1]["complete"]) == ("timed_out", 30, True)
    arrived = list((done.folder / "bundles").iterdir())
    for path in arrived:
        offline = json.loads(command("inspect", "--json", path)[1])
        assert offline == {**done.report["nodes"][path.name.partition(".")[0]], "bundle": offline["bundle"]}
    assert len(arrived) == count - 2 and not list(inventory.parent.glob("nodes/*/root/var/tmp/*"))


@pytest.mark.parametrize("method", ["smart", "piped"])
def test_through_sudo_to_an_archive_host_with_a_disk_that_is_really_full(method):
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)
        local = _fleet.create(Path(scratch, "fleet"), 3, "h100", ["gpu01:ecc_dbe", "gpu02:ecc_dbe"])
        log, full = os.urandom(9_000_000), node_in(local, "gpu02")
        (node_in(local, "gpu01").root / "job.log").write_bytes(log)
        (full.bin / "df").unlink()
        with over_ssh(local, through_sudo=True, full=[full.root / "var/tmp", full.root / "tmp"]) as (
            inventory,
            environment,
        ):
            groups = yaml.safe_load(inventory.read_text())
            groups["gpu_nodes"]["vars"].update(ansible_ssh_transfer_method=method, gpufleet_bundle_logs=["/job.log"])
            inventory.write_text(yaml.safe_dump(groups))
            archive = Path(scratch, "archive")
            done = playbook(
                "triage.yml",
                inventory,
                env={**environment, **ENV},
                gpufleet_archive_host="gpu03",
                gpufleet_archive_dir=str(archive),
            )
        assert done.returncode == 0, done.text
        assert "/var/tmp has 0 MiB free" in done.report["bundles"]["gpu02"]["error"]
        stored = archive / "latest/bundles/gpu01.tar.gz"
        assert (members(stored)["job-logs/job.log"] == log, stored.stat().st_uid) == (True, LOGIN_UID)
        assert not list(local.parent.glob("nodes/*/root/var/tmp/*"))


def test_a_bundle_that_is_damaged_on_the_way_is_not_kept(fleet, tmp_path):
    sftp = tmp_path / "sftp"
    sftp.write_text(
        f'#!/bin/sh\nsftp "$@"\nfor file in {tmp_path}/fleet/reports/2*/bundles/.arriving-*/*; do echo >>$file; done\n'
    )
    sftp.chmod(0o755)
    with over_ssh(fleet(1, "gpu01:ecc_dbe")) as (inventory, environment):
        done = playbook("triage.yml", inventory, env={**environment, **ENV}, ansible_sftp_executable=str(sftp))
    assert "its checksum differs" in done.report["bundles"]["gpu01"]["error"]
    assert not [*(done.folder / "bundles").iterdir(), *inventory.parent.glob("nodes/*/root/var/tmp/*")]
    assert json.loads((node_in(inventory, "gpu01").root / "var/lib/gpufleet/ledger.json").read_text())["bundled"] == []


def test_the_real_script(real_smi, tmp_path):
    """Its output describes this machine, and stays in the test's folder."""
    tools = tmp_path / "bin"
    tools.mkdir()
    (tools / "nvidia-bug-report.sh").symlink_to(real_smi[0] / "nvidia-bug-report.sh")
    smi = tools / "nvidia-smi"

    def collect(script, deadline_s):
        smi.write_text(f"#!/bin/sh\n{script}\n")
        smi.chmod(0o755)
        result = bug_report.write_into(
            Node("/", [str(tools)]), str(tmp_path), Facts(), bug_report.Settings(deadline_s), False
        )
        return result, [
            inspect(gzip.decompress(Path(one["path"]).read_bytes()).decode(errors="replace"))
            for one in result["attempts"]
        ]

    started = time.monotonic()
    result, (node,) = collect(
        f'LD_LIBRARY_PATH={real_smi[1]["LD_LIBRARY_PATH"]} exec {real_smi[0]}/nvidia-smi "$@"', 200
    )
    assert (result["complete"], node["status"], len(node["facts"]["gpus"])) == (True, "faulty", 2)
    assert node["facts"]["host"]["hostname"] == run("uname", "-n").stdout.strip()
    result, (partial, safe) = collect("exec sleep 999", 3 + 3 * (time.monotonic() - started))
    assert ([one["complete"] for one in result["attempts"]], result["safe_mode"]) == ([False, True], True)
    assert "incomplete" in reasons(partial) and "was taken in safe mode" in reasons(safe)
