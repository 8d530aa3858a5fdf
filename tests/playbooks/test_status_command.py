import json

import yaml

from gpufleet_sim import _fleet, _slurm
from tests.support import playbook, run, with_archive_host


def test_a_silence_and_the_scheduler_reach_the_report_and_the_status_from_the_archive_host(fleet, tmp_path):
    inventory = fleet(3, "gpu01:persistence_off", "gpu02:persistence_off", "gpu03:off_bus:1", "gpu03:busy")
    drains = {"gpu02": _slurm.Drain("new cable", "bob", 7200)}
    variables = _slurm.install(inventory.parent, drains)
    variables.update(with_archive_host(inventory, tmp_path / "archive"), gpufleet_bundle="never")
    silences = "[{finding: config.persistence_off, until: 2099-01-01, reason: on trial, nodes: 'gpu[01,03],gup02'}]"
    groups = yaml.safe_load(inventory.read_text())
    groups["gpu_nodes"]["vars"].update(variables, gpufleet_silences=yaml.safe_load(silences))
    inventory.write_text(yaml.safe_dump(groups))

    done = playbook("triage.yml", inventory)
    nodes = done.report["nodes"]
    assert [node["status"] for node in nodes.values()] == ["healthy", "degraded", "faulty"], done.text
    assert done.report["notes"] == ["gpufleet_silences names what is no node or group of the inventory: gup02."]
    assert [one["until"] for one in nodes["gpu01"]["silenced"]] == ["2099-01-01"]
    assert (nodes["gpu02"]["scheduler"]["by"], nodes["gpu03"]["scheduler"]["jobs"][0]["owner"]) == ("bob", "chen")
    for text in (done.stdout, *((done.folder / name).read_text() for name in ("report.md", "report.html"))):
        assert all(words in text for words in ("still taking jobs: gpu03", "new cable", "on trial"))

    for tool in inventory.parent.glob("nodes/*/bin/*"):
        tool.unlink()
    done = run("gpufleet", "status", "-i", inventory, cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[0]) == (2, "Faulty and still taking jobs (1)"), done.text
    assert "on trial" in (tmp_path / "gpufleet-reports/status.html").read_text()
    done = run("gpufleet", "status", "gpu02", "-i", inventory, "--json", cwd=tmp_path)
    status = json.loads(done.stdout)
    assert (done.returncode, list(status["nodes"]), status["source"]) == (1, ["gpu02"], f"head:{tmp_path}/archive")

    (inventory.parent / "scheduler/bin/sinfo").write_text(
        "#!/bin/sh\necho Unable to contact slurm controller >&2; exit 1"
    )
    done = run("gpufleet", "status", "gpu01", "-i", inventory, cwd=tmp_path)
    assert (done.returncode, "Unable to contact" in done.stdout, "on trial" in done.stdout) == (3, True, True)


def test_bad_input_is_named(fleet, command, tmp_path, monkeypatch):
    inventory = fleet(1)
    monkeypatch.chdir(tmp_path)
    for arguments, message in (
        (["--since", "lately"], "--since must be a date"),
        (["-i", "nowhere.yml"], "does not exist"),
        (["-i", inventory, "gpu99"], "has no GPU node gpu99"),
        (["-i", inventory, "-e", "gpufleet_schedulr=slurm"], "did you mean gpufleet_scheduler?"),
        ([], "holds no run, and there is no inventory"),
    ):
        code, out, err = command("status", *arguments)
        assert (code, out, message in err) == (3, "", True), err


def test_a_named_node_needs_no_group(fleet, command, tmp_path, monkeypatch):
    inventory = fleet(2)
    inventory.write_text(inventory.read_text().replace("gpu_nodes:", "mine:"))
    monkeypatch.chdir(tmp_path)
    for selection in (["gpu02"], ["-l", "gpu02"]):
        assert list(json.loads(command("status", "-i", inventory, "--json", *selection)[1])["nodes"]) == ["gpu02"]


def test_why_says_which_of_the_jobs_nodes_a_limit_leaves_out(tmp_path):
    inventory = _fleet.create(tmp_path / "fleet", 3, slurm=True)
    job = _fleet.fail_a_job(inventory.parent, "gpu02:off_bus:1")
    done = playbook("why.yml", inventory, "-l", "gpu01", gpufleet_job_id=str(job.id))
    assert "gpu02" in done.report["notes"][0] and done.report["notes"][0] in done.stdout, done.text


def test_why_goes_by_the_silences_and_touches_only_the_jobs_nodes(tmp_path):
    inventory = _fleet.create(tmp_path / "fleet", 3, faults=["gpu01:unreachable"], slurm=True)
    job = _fleet.fail_a_job(inventory.parent, "gpu02:off_bus:1")
    silences = [{"finding": "xid.79", "until": "2099-01-01", "reason": "on order"}]
    done = playbook("why.yml", inventory, gpufleet_job_id=str(job.id), gpufleet_silences=silences)
    nodes = done.report["nodes"]
    assert (list(nodes), "UNREACHABLE" in done.text) == (job.nodes, False)
    assert ([one["id"] for one in nodes["gpu02"]["silenced"]], nodes["gpu02"]["holds"]) == (["xid.79"], [])
