"""The oldest ansible-core on the controller with the oldest Python on the nodes, from the built collection."""

import shutil
import sys

import pytest

from tests.support import ENV, PROJECT, SimNode, node_in, playbook, run, verdict, xid
from tests.system.conftest import CACHE


@pytest.fixture(scope="session")
def oldest_ansible():
    folder = CACHE / "ansible-2.15"
    if not (folder / "bin/ansible-playbook").exists():
        assert run(sys.executable, "-m", "venv", folder).returncode == 0
        done = run(folder / "bin/pip", "install", "ansible-core==2.15.13")
        assert done.returncode == 0, done.text
    return folder / "bin"


def test_the_playbooks_on_ansible_2_15_and_python_3_8(oldest_ansible, fleet, tmp_path):
    python = shutil.which("python3.8", path=f"{CACHE}/tools/bin:{ENV['PATH']}") or pytest.fail("python3.8 is needed")
    env = {**ENV, "PATH": f"{oldest_ansible}:{ENV['PATH']}", "ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "installed")}
    assert run("ansible-galaxy", "collection", "build", PROJECT, "--output-path", tmp_path, env=env).returncode == 0
    assert run("ansible-galaxy", "collection", "install", *tmp_path.glob("*.tar.gz"), env=env).returncode == 0
    inventory = fleet(4, "gpu01:off_bus:2", "gpu02:unreachable")
    SimNode(inventory.parent / "nodes/gpu03").log(xid(31, process="{{ 7*7 }}"))
    done = playbook("gpufleet.diagnostics.triage", inventory, env=env, ansible_python_interpreter=python)
    assert done.returncode == 0, done.text
    assert [verdict(node) for node in done.report["nodes"].values()] == [
        ("faulty", "reboot"),
        ("unknown", "none"),
        ("healthy", "fix_job"),
        ("healthy", "none"),
    ]
    assert "{{ 7*7 }}" in done.report["nodes"]["gpu03"]["findings"][0]["summary"]
    consent = {"gpufleet_no_jobs_will_start": True, "gpufleet_allow_reboot": True, "ansible_python_interpreter": python}
    node_in(inventory, "gpu04").fault("persistence_off").fault("ecc_dbe")
    for name in ("remediate", "enforce"):
        done = playbook(f"gpufleet.diagnostics.{name}", inventory, "-l", "gpu01,gpu04", env=env, **consent)
        assert done.returncode == 0, done.text
    assert done.report["counts"]["healthy"] == 2
    node_in(inventory, "gpu03").fault("slow_nccl")
    consent.update(
        gpufleet_archive_host="gpu01", gpufleet_archive_dir=str(tmp_path / "archive"), gpufleet_soak_seconds=1
    )
    done = playbook("gpufleet.diagnostics.acceptance", inventory, "-l", "gpu03,gpu04", env=env, **consent)
    assert [node["acceptance"]["result"] for node in done.report["nodes"].values()] == ["fail", "pass"], done.text
    assert run("gpufleet", "inspect", tmp_path / "archive/latest/bundles/gpu03.tar.gz").returncode == 2
    done = playbook("gpufleet.diagnostics.find_slow_node", inventory, env=env, **consent)
    assert list(done.report["slow_node_search"]["blamed"]) == ["gpu03"], done.text
    assert playbook("gpufleet.diagnostics.triage", inventory, env=env, gpufleet_timout=1).report is None
