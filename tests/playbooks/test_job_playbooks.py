import json
import re
from pathlib import Path

import pytest

from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.html import render_html
from tests.playbooks.test_modules_and_filters import run_tasks
from tests.support import playbook, run


def history_of(folder, *options):
    assert run("gpufleet", "sim", "create", folder, "--nodes", "8", "--history", "2", *options).returncode == 0
    return folder / "inventory.yml"


def failed_jobs(done):
    return {job["id"]: job for job in json.loads((done.folder / "reliability.json").read_text())["failed_jobs"]}


def test_a_job_keeps_its_cause_after_its_log_is_gone(tmp_path):
    inventory = history_of(tmp_path / "fleet")
    done = playbook("job_failures.yml", inventory)
    assert done.returncode == 0, done.text
    job = next(job for job in failed_jobs(done).values() if job["signature"] == "cuda_oom")
    for log in job["logs"]:
        Path(log).unlink()
    again = playbook("job_failures.yml", inventory, "-l", "gpu01", gpufleet_job_id=job["id"])
    assert (failed_jobs(again)[job["id"]]["signature"], "Cause: user" in again.stdout) == ("cuda_oom", True)


@pytest.mark.long
def test_the_pasted_command_for_a_repair_prepares_the_case(tmp_path):
    done = playbook("job_failures.yml", history_of(tmp_path / "fleet"))
    actions = json.loads((done.folder / "reliability.json").read_text())["actions"]
    command = next(one["command"] for one in actions if one["title"].endswith(" repaired"))
    pasted = run("sh", "-c", command, cwd=tmp_path)
    assert pasted.returncode == 0, pasted.text
    node = command.split()[-1]
    assert [path.name for path in tmp_path.glob(f"case-{node}-*/bundles/*")] == [f"{node}.tar.gz"]


def test_a_log_alone(fleet):
    inventory = fleet(1)
    (inventory.parent / "nodes/gpu01/root/job.out").write_text(
        "RuntimeError: CUDA error: uncorrectable ECC error encountered\n"
    )
    results = run_tasks(
        inventory,
        {"log": ("job_log_info", {"paths": ["/job.*"]}), "absent": ("job_log_info", {"paths": ["/absent"]})},
    )
    assert (results["log"]["job"]["cause"], results["absent"]["failed"]) == ("hardware", True)


def test_without_an_id_the_work_on_the_nodes_is_sampled(fleet):
    inventory = fleet(2)
    for name, workload in (("gpu01", "power_capped"), ("gpu02", "steady")):
        assert run("gpufleet", "sim", "run", inventory.parent, name, workload).returncode == 0
    done = playbook("slow_job.yml", inventory, gpufleet_sample_seconds=1)
    found = {name: [one["id"] for one in node["findings"]] for name, node in done.report["nodes"].items()}
    assert (done.returncode, found) == (0, {"gpu01": ["job.power_cap", "power.limit_lowered"], "gpu02": []}), done.text
    steady, report = [f"copy{number}" for number in range(100)], done.report
    report["nodes"].update(dict.fromkeys(steady, report["nodes"]["gpu02"]))
    report["slow_job"]["gpus"].update(dict.fromkeys(steady, report["slow_job"]["gpus"]["gpu02"]))
    sampled = re.findall(r'">(\w+)</a><td>0\n', render_html(report))
    assert (sampled[0], len(sampled)) == ("gpu01", 64)
