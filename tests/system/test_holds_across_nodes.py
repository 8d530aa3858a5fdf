"""Holds that take other nodes to open or to close, through the playbooks."""

import re

import pytest

from gpufleet_sim import _lifecycle
from tests.support import ids, node_in, playbook, steps

pytestmark = pytest.mark.long


def test_a_blamed_node_is_out_until_an_all_reduce_with_good_partners_passes(fleet):
    inventory = fleet(4, "gpu03:slow_nccl")
    node, variables = node_in(inventory, "gpu03"), {"gpufleet_no_jobs_will_start": True, "gpufleet_bundle": "never"}
    found = playbook("find_slow_node.yml", inventory, **variables).report["nodes"]["gpu03"]
    assert ([hold["opened_by"] for hold in found["holds"]], ids(found)) == (["search"], ["nccl.slow_node"])
    assert node.reboot().check(diag_level=0)["status"] == "faulty"

    done = playbook("return_to_service.yml", inventory, gpufleet_override="we need it", **variables)
    assert (done.returncode != 0, steps(done.report["actions"]["gpu03"])[0]) == (True, "test failed"), done.text
    node.change(lambda state: _lifecycle.repair(state, None))
    done = playbook("remediate.yml", inventory, "-l", "gpu03", **variables)
    command = rf"run: gpufleet find-slow-node -i {inventory} -e gpufleet_output_dir=\S+ -l gpu03,gpu01,gpu02,gpu04"
    assert done.report["nodes"]["gpu03"]["status"] == "faulty"
    assert re.search(command, " ".join(done.report["actions"]["gpu03"]["left"])), done.text

    done = playbook("remediate.yml", inventory, **variables)
    assert (done.returncode, done.report["status"], list(done.report["actions"])) == (0, "healthy", ["gpu03"]), (
        done.text
    )
    assert steps(done.report["actions"]["gpu03"]) == ["test", "diagnostic", "return"]


def test_a_later_search_clears_a_held_node_and_uses_it_as_no_partner(fleet):
    inventory = fleet(4, "gpu03:slow_nccl")
    playbook("find_slow_node.yml", inventory, gpufleet_bundle="never")
    node = node_in(inventory, "gpu03").change(lambda state: _lifecycle.repair(state, None))
    assert node.check(diag_level=0)["status"] == "faulty"
    done = playbook("find_slow_node.yml", inventory, "-l", "gpu01,gpu02,gpu03", gpufleet_bundle="never")
    tested = [trial["nodes"] for trials in done.report["slow_node_search"]["rounds"] for trial in trials]
    assert tested == [["gpu01", "gpu02"], ["gpu03", "gpu01"], ["gpu03", "gpu02"]], done.text
    assert (done.report["status"], done.report["nodes"]["gpu03"]["holds"]) == ("healthy", [])


def test_a_node_below_the_fleet_is_held_where_the_policy_drains_it(fleet):
    inventory = fleet(3, "gpu02:slow_nccl")
    variables = {
        "gpufleet_policy": {"findings": {"acceptance.below_fleet": {"action": "service", "drain": True}}},
        "gpufleet_profile": {"all_reduce_busbw_gbs": 100},
        "gpufleet_test_network": False,  # it would hold the node too
        "gpufleet_bundle": "never",
        "gpufleet_no_jobs_will_start": True,
    }
    done = playbook("acceptance.yml", inventory, gpufleet_soak_seconds=0, gpufleet_diag_level=0, **variables)
    assert [len(node["holds"]) for node in done.report["nodes"].values()] == [0, 1, 0], done.text
    assert ids(done.report["nodes"]["gpu02"]) == ["acceptance.below_fleet"]
    done = playbook("return_to_service.yml", inventory, "-l", "gpu02", gpufleet_override="we need it", **variables)
    assert "It failed the acceptance test" in done.report["failures"][0], done.text
    node_in(inventory, "gpu02").change(lambda state: _lifecycle.repair(state, None))
    done = playbook(
        "acceptance.yml", inventory, "-l", "gpu02", gpufleet_soak_seconds=0, gpufleet_diag_level=0, **variables
    )
    assert done.report["nodes"]["gpu02"]["holds"] == []
