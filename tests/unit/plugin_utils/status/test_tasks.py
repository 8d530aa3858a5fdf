"""What the status suggests goes on from where the last command stopped."""

import re

import pytest

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._base.consent import REPAIR_PLACEHOLDER, consent_text
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._system import ledger_store
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._verdict.holds import open_hold, operators_hold
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.model import build_report
from tests.unit.module_utils.recovery.test_recovery import remediate
from tests.unit.plugin_utils.status.test_status import NOW, Runs, ago


@pytest.fixture
def suggested(tmp_path):
    def for_node(simulated):
        runs = Runs(tmp_path / "runs")
        runs.add(1, a=simulated.check())
        (task,) = runs.status()["waiting"]
        return task["what"], task["command"].removeprefix("gpufleet ").replace(" -i inv -l a", "")

    return for_node


def test_a_fault_that_outlasted_its_reset_is_offered_the_reboot(sim, suggested):
    simulated = sim("ecc_dbe:1@reboot")
    assert remediate(simulated, reboot=False)["steps"] == ["reset"]
    assert suggested(simulated)[1] == "remediate -e gpufleet_allow_reboot=true"


def test_a_reset_that_the_driver_refuses_is_followed_by_the_reboot(sim, tmp_path):
    simulated, runs = sim("ecc_dbe:1"), Runs(tmp_path / "runs")
    simulated.replace_tool("nvidia-smi", '[ "$1" != -r ] || { echo "Not Supported"; exit 3; }; exec "$REAL" "$@"')
    result = remediate(simulated, reboot=False)
    nodes, actions = {"a": result["node"]}, {"a": {"why": None, "plan": None, "done": result["done"], "left": []}}
    (step,) = build_report(nodes, "remediate", ago(1), actions=actions)["next_steps"]
    assert step["commands"][-1].endswith("remediate.yml -l a -e gpufleet_allow_reboot=true")
    runs.add(1, {"actions": actions}, **nodes)
    runs.add(0.5, a=simulated.check())
    assert runs.status()["waiting"][0]["command"].endswith("-l a -e gpufleet_allow_reboot=true")
    # The next fault gets a reset again.
    rebooted = {"step": "reboot", "ok": True, "detail": "", "time": ago(0)}
    runs.add(0, {"actions": {"a": {**actions["a"], "done": [rebooted]}}}, a=simulated.check())
    assert runs.status()["waiting"][0]["command"] == "gpufleet remediate -i inv -l a"


def test_a_pending_ecc_mode_is_offered_the_reboot(sim, suggested):
    simulated = sim("ecc_off")
    simulated.output("nvidia-smi", "-e", "1")
    assert suggested(simulated)[1] == "enforce -e gpufleet_allow_reboot=true"


def test_persistence_mode_comes_before_a_soak(sim, suggested):
    simulated = sim("thermal", "persistence_off")
    assert suggested(simulated)[1] == "enforce"
    (step,) = build_report({"a": simulated.check()}, "triage", ago(1))["next_steps"]
    assert re.findall(r"(\w+)\.yml", " ".join(step["commands"])) == ["enforce", "drain", "return_to_service"]


def test_an_operators_hold_calls_for_no_technician(sim, suggested):
    simulated = sim()
    with ledger_store.updating(simulated.node()) as ledger:
        open_hold(ledger, operators_hold("fan noise", NOW))
    assert suggested(simulated)[0].startswith("An operator holds it.")


def test_the_placeholder_for_a_repair_records_none(sim, suggested):
    assert REPAIR_PLACEHOLDER in suggested(sim("dimm_uncorrected"))[1]
    assert consent_text(REPAIR_PLACEHOLDER) == ""
