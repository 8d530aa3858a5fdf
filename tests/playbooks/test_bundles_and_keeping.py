import json
import os

from tests.playbooks.test_modules_and_filters import run_tasks
from tests.support import node_in, playbook, run, with_archive_host


def test_triage_collects_once_for_each_incident_and_stores_its_runs(fleet, tmp_path):
    inventory = fleet(2, "gpu01:ecc_dbe", "gpu01:disk_full")
    keeping = {**with_archive_host(inventory, tmp_path / "archive"), "gpufleet_keep_runs": 2}
    assert "no room" in playbook("triage.yml", inventory, **keeping).report["bundles"]["gpu01"]["error"]

    node_in(inventory, "gpu01").change(disk_full=False)
    done = playbook("triage.yml", inventory, gpufleet_fail_on="faulty", **keeping)
    assert (done.returncode != 0, list(done.report["bundles"])) == (True, ["gpu01"])
    assert run("diff", "-r", done.folder, tmp_path / "archive/latest").text == ""
    assert (tmp_path / "archive/latest/bundles/gpu01.tar.gz").stat().st_mode & 0o777 == 0o600

    last = playbook("triage.yml", inventory, **keeping)
    assert (last.returncode, last.report["bundles"]) == (0, {})
    for parent in (tmp_path / "archive", done.folder.parent):
        assert sorted(os.listdir(parent)) == [done.folder.name, last.folder.name, "latest"]

    assert run("gpufleet", "case", last.folder, "gpu01", "-o", tmp_path / "case").returncode == 0
    assert (tmp_path / "case/bundles/gpu01.tar.gz").exists()  # from the run before

    done = playbook(
        "triage.yml", inventory, gpufleet_bundle="always", **{**keeping, "gpufleet_archive_dir": "/dev/null/x"}
    )
    assert (done.returncode != 0, "is not stored on head" in done.stdout, list(done.report["bundles"])) == (
        True,
        True,
        ["gpu01", "gpu02"],
    )
    assert last.folder.exists() and len(os.listdir(done.folder.parent)) == 4  # nothing is removed after a failure
    assert "no host of the inventory" in playbook("triage.yml", inventory, gpufleet_archive_host="haed").stdout


def test_a_case_after_a_remediation_shows_the_fault_and_what_was_tried(fleet, tmp_path):
    done = playbook("remediate.yml", fleet(1, "gpu01:ecc_dbe:3"), gpufleet_no_jobs_will_start=True)
    assert run("gpufleet", "case", done.folder, "gpu01", "-o", tmp_path / "case").returncode == 0
    (node,) = json.loads((tmp_path / "case/case.json").read_text())["nodes"]
    assert (node["status"], node["status_now"], node["gpus"][3]["ecc_uncorrected_volatile"]) == ("faulty", "healthy", 1)
    assert ([step["step"] for step in node["tried"]], node["rma"]["met"]) == (["reset", "diagnostic", "return"], False)
    assert node["diagnostics"]["result"] == "pass"


def test_the_modules_alone(fleet, tmp_path):
    inventory = fleet(1, "gpu01:bug_report_hang", "gpu01:fm_down")
    results = run_tasks(
        inventory,
        {
            "script": ("nvidia_bug_report", {"deadline": 3}),
            "nowhere": ("nvidia_bug_report", {"dest": "/nowhere"}),
            "bundle": ("node_bundle", {"bundle_dir": str(tmp_path / "here"), "bug_report_timeout": 0}),
            "again": ("node_bundle", {"bundle_dir": str(tmp_path / "here"), "bug_report_timeout": 0}),
        },
    )
    script = results["script"]
    assert (script["complete"], script["safe_mode"], [one["complete"] for one in script["attempts"]]) == (
        True,
        True,
        [False, True],
    )
    assert [os.stat(one["path"]).st_mode & 0o777 for one in script["attempts"]] == [0o600, 0o600]
    assert "/nowhere is not a folder" in results["nowhere"]["msg"]
    assert sorted(os.listdir(tmp_path / "here")) == ["gpu01+2.tar.gz", "gpu01.tar.gz"]
    assert run("gpufleet", "inspect", results["bundle"]["bundles"][0]["path"]).returncode == 2
