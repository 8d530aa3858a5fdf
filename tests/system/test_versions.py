"""The built collection on the oldest ansible-core with the oldest Python on the nodes, and on the newest release."""

import functools
import json

import pytest

from gpufleet_sim import _fleet
from tests.support import node_in, run, verdict, xid
from tests.system import controllers
from tests.system.controllers import NEWEST_CORE, NEWEST_CORES_PYTHON, OLDEST_CORE, OLDEST_NODE_PYTHON, call

NODE_PYTHON = {OLDEST_CORE: OLDEST_NODE_PYTHON, NEWEST_CORE: NEWEST_CORES_PYTHON}  # the newest has dropped 3.8
on_both = pytest.mark.parametrize("play", NODE_PYTHON, indirect=True)
on_the_oldest = pytest.mark.parametrize("play", [OLDEST_CORE], indirect=True)  # CI has no time for both


@pytest.fixture(scope="module")
def play(request, tmp_path_factory):
    core, python = request.param, controllers.python(NODE_PYTHON[request.param])
    env = controllers.environment(controllers.core(core), tmp_path_factory.mktemp("home"))
    assert f"[core {core}]" in call("ansible-playbook", "--version", env=env)
    controllers.install_tarball(env)
    env["ANSIBLE_PIPELINING"] = "true"  # for speed; test_installation.py does without
    return functools.partial(controllers.play, env=env, ansible_python_interpreter=str(python))


@on_both
def test_triage(play, fleet):
    inventory = fleet(3, "gpu01:off_bus:2", "gpu02:unreachable")
    node_in(inventory, "gpu03").log(xid(31, process="{{ 7*7 }}"))
    done = play("triage", inventory)
    assert done.returncode == 0, done.text
    assert "DEPRECATION" not in done.text
    nodes = done.report["nodes"]
    assert [verdict(node) for node in nodes.values()] == [
        ("faulty", "reboot"),
        ("unknown", "none"),
        ("healthy", "fix_job"),
    ]
    assert "{{ 7*7 }}" in nodes["gpu03"]["findings"][0]["summary"]
    assert play("triage", inventory, gpufleet_timout=1).report is None


@on_the_oldest
def test_recovery_and_settings(play, fleet):
    inventory = fleet(2, "gpu01:off_bus:2", "gpu02:persistence_off", "gpu02:ecc_dbe")
    for name in ("remediate", "enforce"):
        done = play(name, inventory, gpufleet_no_jobs_will_start=True, gpufleet_allow_reboot=True)
        assert done.returncode == 0, done.text
        assert "DEPRECATION" not in done.text
    assert done.report["counts"]["healthy"] == 2


@on_the_oldest
def test_tests_under_load(play, fleet, tmp_path):
    inventory = fleet(4, "gpu03:slow_nccl")
    archive = {"gpufleet_archive_host": "gpu01", "gpufleet_archive_dir": str(tmp_path / "archive")}
    idle = {"gpufleet_no_jobs_will_start": True, "gpufleet_soak_seconds": 1}
    done = play("acceptance", inventory, "-l", "gpu03,gpu04", **idle, **archive)
    assert [node["acceptance"]["result"] for node in done.report["nodes"].values()] == ["fail", "pass"], done.text
    assert run("gpufleet", "inspect", tmp_path / "archive/latest/bundles/gpu03.tar.gz").returncode == 2
    done = play("find_slow_node", inventory, **idle)
    assert list(done.report["slow_node_search"]["blamed"]) == ["gpu03"], done.text


@on_both
def test_job_failures(play, tmp_path):
    done = play("job_failures", _fleet.create(tmp_path / "fleet", 4, history_weeks=1))
    assert done.returncode == 0, done.text
    assert "DEPRECATION" not in done.text
    failed = json.loads((done.folder / "reliability.json").read_text())["failed_jobs"]
    assert {"user", "hardware"} <= {job["cause"] for job in failed}
