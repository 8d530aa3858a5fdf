import copy
import datetime

import pytest

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.policy import Policy, PolicyError
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.silence import in_force, silences_for
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._triage import metrics
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._triage.examination import examine
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._fleet.comparison import compare_fleet
from tests.support import BUS, ids
from tests.unit.module_utils.verdict.test_holds import rotate
from tests.unit.plugin_utils.history.test_changes import found, node, runs  # noqa: F401

TODAY = datetime.datetime.now(datetime.timezone.utc).date()
LATER, YESTERDAY = (TODAY + datetime.timedelta(days) for days in (30, -1))


def silence(finding, until=LATER, **more):
    return {"finding": finding, "until": until, "reason": "ticket 7", **more}


def triage(simulated, *silences):
    examination = examine(simulated.node(), Policy(), 0, may_write=True)
    examination.replace_silences(silences_for(list(silences)))
    return examination.remember()


def silenced(verdict):
    return [finding["id"] for finding in verdict["silenced"]]


@pytest.mark.parametrize(
    ("fault", "named", "shown"),
    [
        ("ecc_dbe:3", "xid.48", "xid.48"),
        ("remap_failure:3", "memory.remap_failure", "memory.remap_failure"),
        ("off_bus:2", "gpu.lost", "xid.79"),
        ("thermal:6", "thermal.hw_slowdown", "thermal.hw_slowdown"),
    ],
)
def test_a_silenced_fault_stays_visible_and_comes_back_under_no_name_until_the_silence_ends(sim, fault, named, shown):
    simulated = sim(fault)
    verdict = triage(simulated, silence(named))
    assert (verdict["status"], ids(verdict), verdict["holds"], silenced(verdict)) == ("healthy", [], [], [shown])
    assert (verdict["silenced"][0]["until"], verdict["silenced"][0]["reason"]) == (str(LATER), "ticket 7")
    assert f'gpufleet_silenced{{id="{shown}"' in metrics.render(verdict, 0)
    # As the gate and `gpufleet check` see it, and then the next triage.
    for later in (simulated.check(diag_level=0), triage(simulated, silence(named))):
        assert (later["status"], later["holds"], silenced(later)) == ("healthy", [], [shown])
    verdict = triage(simulated, silence(named, YESTERDAY))
    assert (verdict["status"], ids(verdict)[0], silenced(verdict)) == ("faulty", shown, [])


def test_a_reboot_does_not_give_a_silenced_xid_another_name(sim):
    simulated = sim("gsp_timeout:1")
    (named,) = ids(examine(simulated.node(), Policy(), 0, may_write=False).verdict())
    triage(simulated, silence(named))
    verdict = triage(simulated.reboot(), silence(named))
    assert (verdict["status"], ids(verdict)) == ("healthy", [])


def test_a_silence_closes_no_hold(sim):
    simulated = sim("ecc_dbe:3")
    before = triage(simulated)
    after = triage(simulated, silence("xid.48"))
    assert (after["status"], ids(after), after["holds"]) == ("faulty", ids(before), before["holds"])
    assert silenced(after) == ["xid.48"]
    assert triage(simulated.reboot(), silence("xid.48"))["status"] == "faulty"


def test_a_silence_for_one_part_spares_no_other(sim):
    pasted = f"0000{BUS[3].upper()}"
    verdict = triage(sim("ecc_dbe:3", "ecc_dbe:5"), silence("xid.48", subject=pasted))
    assert [[one["gpu"] for one in verdict[key]] for key in ("silenced", "findings")] == [[BUS[3]], [BUS[5]]]
    assert [hold["subject"]["id"] for hold in verdict["holds"]] == [BUS[5]]


def test_a_silence_lasts_through_its_last_day():
    silences = silences_for([silence("xid.48", "2026-12-31")])
    assert (in_force(silences, "2026-12-31T23:59:59Z"), in_force(silences, "2027-01-01T00:00:00Z")) == (silences, [])


def test_a_lesser_fault_of_the_same_memory_does_not_silence_a_worse_one(sim):
    verdict = triage(sim("ecc_dbe:3"), silence("xid.63"), silence("memory.corrected_rate"), silence("xid.94"))
    assert (verdict["status"], ids(verdict), silenced(verdict)) == ("faulty", ["xid.48"], [])


def test_the_comparison_with_the_fleet_honours_silences(sim):
    healthy = triage(sim())
    nodes = {name: copy.deepcopy(healthy) for name in "abc"}
    nodes["drift"] = triage(sim("driver_drift"), silence("fleet.driver_version"))
    nodes["link"] = triage(sim("nvlink_down:1"), silence("nvlink.down"))
    for _ in range(2):  # as a merge of stored runs does
        compare_fleet(nodes, dict.fromkeys(nodes, Policy()))
    assert {verdict["status"] for verdict in nodes.values()} == {"healthy"}
    assert (silenced(nodes["drift"]), silenced(nodes["link"])) == (["fleet.driver_version"], ["nvlink.down"])


def test_a_silenced_finding_is_never_resolved_and_is_news_when_its_silence_ends(runs, hook):  # noqa: F811
    hot = found("thermal.hot", action="monitor")
    loud, quiet = node(hot), node(silenced=[{**hot, "until": str(LATER), "reason": "fan"}])
    seen = [(runs(url=hook.url, a=one), runs.delivery) for one in (loud, quiet, loud, quiet, node(), quiet)]
    new, still_open = ({"new": ["a thermal.hot"]}, "sent"), ({"open": ["a thermal.hot"]}, "no_change")
    assert seen == [new, still_open, new, still_open, ({}, "no_change"), still_open]


def test_which_nodes_a_silence_is_for():
    given = [silence("xid.1", nodes="gpu[01-03]"), silence("xid.2", nodes=["rack1", "gpu09"]), silence("xid.3")]
    chosen = [silences_for(given, names) for names in (["gpu02"], ["gpu07", "rack1"], ["gpu0"])]
    assert [[one["finding"] for one in own] for own in chosen] == [["xid.1", "xid.3"], ["xid.2", "xid.3"], ["xid.3"]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (silence("xid.48"), "must be a list"),
        ([{"finding": "xid.48", "reason": "x"}], "lacks 'until'"),
        ([silence("xid.48", "next week")], "must be a date"),
        ([silence("xid.48", "2026-02-30")], "must be a date"),
        ([silence("xid.48", reason=" ")], "says why"),
        ([silence("nvlink.dwon")], "did you mean 'nvlink.down'"),
        ([silence("history.quarantine")], "cannot be silenced"),
        ([silence("xid.48", node="gpu01")], "did you mean 'nodes'"),
        ([silence("xid.48", nodes=[])], "names no node"),
        ([silence("xid.48", nodes="gpu*")], "no list of hosts"),
        ([silence("xid.48", subject=["a", "b"])], "must name one part"),
    ],
)
def test_a_bad_silence_is_refused(given, message):
    with pytest.raises(PolicyError, match=message):
        silences_for(given)


@pytest.mark.parametrize("was_seen", [True, False])
def test_a_silenced_memory_error_opens_no_quarantine_after_a_reboot(sim, was_seen):
    simulated = sim()
    triage(simulated, silence("xid.48"))
    simulated.fault("ecc_dbe:1")
    if was_seen:
        triage(simulated, silence("xid.48"))
    verdict = triage(simulated.reboot(), silence("xid.48"))
    assert (verdict["status"], verdict["holds"]) == ("healthy", [])


def test_a_second_lost_gpu_does_not_bring_the_silenced_one_back(sim):
    simulated, known = sim(), silence("xid.79", subject=BUS[3])
    triage(simulated, known)
    simulated.fault("off_bus:3")
    assert triage(simulated, known)["status"] == "healthy"
    simulated.fault("off_bus:6")
    verdict = triage(simulated, known)
    assert [one["gpu"] for one in verdict["findings"]] == [BUS[6]]
    assert [hold["subject"]["id"] for hold in verdict["holds"]] == [BUS[6]]


def test_a_silenced_xid_outlasts_its_log_and_is_held_when_the_silence_ends(sim):
    simulated = sim("gsp_timeout:1")
    triage(simulated, silence("xid.119"))
    verdict = triage(rotate(simulated), silence("xid.119"))
    assert (verdict["status"], verdict["holds"], silenced(verdict)) == ("healthy", [], ["xid.119"])
    verdict = triage(simulated, silence("xid.119", YESTERDAY))
    assert (verdict["status"], verdict["holds"][0]["finding"]) == ("faulty", "xid.119")


def test_a_silenced_adapter_is_not_missed_again_in_the_comparison(sim):
    simulated = sim()
    nodes = {name: copy.deepcopy(triage(simulated)) for name in "abc"}
    nodes["short"] = triage(simulated.fault("nic_missing:2"), silence("nic.missing"))
    compare_fleet(nodes, dict.fromkeys(nodes, Policy()))
    assert (ids(nodes["short"]), silenced(nodes["short"])) == ([], ["nic.missing"])
