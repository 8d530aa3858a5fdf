from ansible_collections.gpufleet.diagnostics.plugins.module_utils._verdict.conclude import unknown_node
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.steps import next_steps


def test_an_owed_reboot_is_suggested_with_its_consent(sim):
    unset, pending = sim("ecc_off"), sim("ecc_off")
    pending.output("nvidia-smi", "-e", "1")
    (step,) = next_steps({"gpu01": unset.check(), "gpu02": pending.check()}, [])
    assert [command.split("enforce.yml ")[1] for command in step["commands"]] == [
        "-l gpu01",
        "-l gpu02 -e gpufleet_allow_reboot=true",
    ]


def test_a_repair_is_to_be_recorded_only_where_a_hold_asks_for_one(sim):
    nodes = {"gpu01": sim("dimm_uncorrected").check(), "gpu02": sim("ib_down").check()}
    (step,) = next_steps(nodes, ["-i", "my inventory"])
    assert [command.partition("return_to_service.yml ")[2] for command in step["commands"][-2:]] == [
        """-i 'my inventory' -l gpu01 -e 'gpufleet_repair="WHAT WAS DONE"'""",
        "-i 'my inventory' -l gpu02",
    ]


def test_only_a_node_that_did_not_answer_is_pinged_before_the_next_triage():
    nodes = {"gpu01": unknown_node("node", "unreachable"), "gpu02": unknown_node("nvidia-smi", "not found")}
    (step,) = next_steps(nodes, ["-i", "inv"])
    ping, again = step["commands"]
    assert ping == "ansible -i inv gpu01 -b -m ping"
    assert again.endswith("triage.yml -i inv -l gpu01,gpu02")


def test_a_fault_that_takes_a_person_is_not_sent_to_remediate(sim):
    (step,) = next_steps({"gpu01": sim("mount_stale").check(expected={"mounts": ["/shared"]})}, [])
    drain, afterwards = step["commands"][-2:]
    assert drain.endswith("drain.yml -l gpu01")
    assert afterwards.startswith("# Once it is corrected") and afterwards.endswith("return_to_service.yml -l gpu01")
