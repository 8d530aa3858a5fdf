import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.ledger_json import from_json
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.policy import Policy
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._operations.common import Account
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._recovery.recovery import recover
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._system import ledger_store
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._triage.examination import Examination
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._verdict import ledger_update
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._verdict.next_step import Consent
from gpufleet_sim import _lifecycle
from tests.support import BUS, ids, reasons, verdict, xid

FINE, SERVICE = ("healthy", "none"), ("faulty", "service")


def path(node):
    return node.root / "var/lib/gpufleet/ledger.json"


def incidents(result):
    return [(i["finding"], i["bus_id"], i["answered_by"]) for i in result["facts"]["history"]["incidents"]]


def age(node, seconds):
    """Move the ledger's records into the past."""
    ledger = json.loads(path(node).read_text())
    for incident in ledger["incidents"]:
        incident["time"] -= seconds
    for sample in (sample for gpu in ledger["gpus"] for sample in gpu["samples"]):
        sample[0] -= seconds
    path(node).write_text(json.dumps(ledger))


def test_one_event_counts_once_in_any_number_of_runs_and_logs(sim):
    node = sim("ecc_dbe:3")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: node.check(), range(10)))
    syslog = node.output("journalctl", "-k")
    node.replace_tool("journalctl", "exit 1").check()
    result = node.replace_tool("dmesg", "exit 1").write("var/log/kern.log", syslog).check()
    assert (result["facts"]["kernel_log_source"], incidents(result)) == ("syslog", [("xid.48", BUS[3], None)])
    assert result["facts"]["history"]["incidents"][0]["uuid"] == node.state.gpus[3].uuid


def test_a_reboot_does_not_lift_a_quarantine(sim):
    node = sim("ecc_dbe:3")
    node.check()
    result = node.reboot().check()
    assert (verdict(result), ids(result), result["findings"][0]["gpu"]) == (
        ("faulty", "reset_gpu"),
        ["history.quarantine"],
        BUS[3],
    )
    assert incidents(result) == [("xid.48", BUS[3], "reboot")]
    assert [entry["detail"] for entry in result["facts"]["history"]["recoveries"]] == ["by someone else"]


def test_a_memory_error_that_was_rebooted_away_between_two_runs(sim):
    node = sim()
    node.check()
    assert ids(node.fault("ecc_dbe").reboot().check()) == ["history.quarantine"]
    assert ids(sim("ecc_dbe").reboot().check()) == []  # on first contact it is history


def test_an_xid_from_before_a_reboot_is_history_and_counts_once(sim):
    node = sim("off_bus:2").reboot()
    for _ in range(2):
        assert (verdict(node.check()), incidents(node.check())) == (FINE, [("xid.79", BUS[2], "reboot")])


@pytest.mark.parametrize("watched", [False, True], ids=["first contact", "watched all along"])
@pytest.mark.parametrize("fault", ["off_bus:2", "ecc_dbe:2"])
def test_rebooted_twice_for_the_same_error(sim, fault, watched):
    node = sim()
    for _ in range(2):
        node.fault(fault)
        if watched:
            assert node.check()["action"] != "service"
        node.reboot()
    result = node.check()
    assert (verdict(result), ids(result), result["findings"][0]["gpu"]) == (SERVICE, ["history.repeat"], BUS[2])
    assert "2 untested reboots" in result["findings"][0]["summary"]
    age(node, 90 * 86400)
    assert verdict(node.check()) == SERVICE  # until a repair, however long that takes


@pytest.mark.parametrize(
    "faults",
    [
        ("off_bus:1", "off_bus:2"),
        ("off_bus:1", "gsp_timeout:1"),
        ("app_xid",) * 3,
        ("fm_down",) * 3,
        ("driver_mismatch",) * 3,
    ],
    ids=["two GPUs", "two faults", "application", "configuration", "driver"],
)
def test_what_is_no_repeat(sim, faults):
    node = sim()
    for fault in faults:
        node.fault(fault).check()
        node.change(lambda state: _lifecycle.repair(state, None))
    assert verdict(node.check()) == FINE


def test_incidents_older_than_30_days_do_not_count(sim):
    node = sim("off_bus").reboot()
    node.check()
    age(node, 31 * 86400)
    assert verdict(node.fault("off_bus").reboot().check()) == FINE


def test_bursts_within_an_hour_are_one_incident_and_hours_apart_are_several(sim):
    for spacing, action in ((600, "reset_gpu"), (20000, "service")):
        node = sim()
        for burst in (3, 2, 1):
            node.log(xid(140), ago_s=burst * spacing)
        assert node.check()["action"] == action


@pytest.mark.parametrize("watched", [False, True])
def test_a_replaced_gpu_starts_clean(sim, watched):
    node = sim("remap_failure:4").reboot().fault("ecc_dbe:4")
    if watched:
        node.check()
    result = node.change(lambda state: _lifecycle.repair(state, replace=4)).check()
    assert (verdict(result), incidents(result), result["facts"]["history"]["quarantines"]) == (FINE, [], [])


@pytest.mark.parametrize(
    ("edit", "finding_id"),
    [
        ({"corrected": 900_000}, "memory.corrected_rate"),
        ({"remapped_corrected": 4}, "memory.remap_rate"),
        ({"nvlink_errors": 9000}, "nvlink.error_rate"),
    ],
)
def test_growth_between_runs_is_news_and_a_lifetime_count_is_not(sim, edit, finding_id):
    assert ids(sim().change(gpu=1, **edit).check()) == []
    node = sim()
    node.check()
    result = node.change(gpu=1, **edit).check()
    assert (verdict(result), ids(result), result["findings"][0]["gpu"]) == (
        ("degraded", "monitor"),
        [finding_id],
        BUS[1],
    )


def test_slow_growth_is_a_figure_and_no_finding(sim):
    node = sim()
    node.check()
    age(node, 36000)
    result = node.change(gpu=0, corrected=5000).check()
    assert (ids(result), result["facts"]["history"]["growth"][0]["corrected_errors_per_hour"]) == (
        [],
        pytest.approx(500, rel=0.01),
    )


def test_the_nodes_own_history_says_what_to_expect(sim):
    node = sim(model="l40s")
    node.check()
    node.change(lambda state: state.gpus.pop(), port_down=2).write(
        "sys/class/infiniband/mlx5_2/ports/1/counters/link_downed", "0"
    )
    (node.root / "sys/bus/pci/devices" / BUS[7]).unlink()
    assert [(f["id"], f["gpu"]) for f in node.check()["findings"]] == [
        ("infiniband.port_down", None),
        ("gpu.missing", BUS[7]),
    ]
    assert ids(node.check(expected={"gpu_count": 7, "infiniband_ports": 7})) == []


@pytest.mark.parametrize(
    "damage",
    [
        "",
        "{",
        "[]",
        "{}",
        '{"format": 1, "incidents": [{"gpu": 3}]}',
        '{"format": 1, "gpus": [{"uuid": "a", "bus_id": "b", "samples": [["x"]]}]}',
        "\x00\xff",
    ],
)
def test_a_damaged_ledger_is_set_aside_and_reported(sim, damage):
    node = sim().write("var/lib/gpufleet/ledger.json", damage)
    assert ids(node.check()) == ["history.lost"]
    assert [aside.read_text() for aside in path(node).parent.glob("ledger.json.damaged-*")] == [damage]
    assert len(json.loads(path(node).read_text())["gpus"]) == 8


def test_a_newer_format_is_left_alone_and_the_node_unknown(sim):
    node = sim().write("var/lib/gpufleet/ledger.json", '{"format": 2}')
    assert (node.check()["status"], path(node).read_text()) == ("unknown", '{"format": 2}')


def test_a_full_disk_costs_neither_the_verdict_nor_the_old_ledger(sim, monkeypatch):
    node = sim()
    node.check()
    before = path(node).read_text()

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    result = node.fault("ecc_dbe").check()
    assert (verdict(result), path(node).read_text()) == (("faulty", "reset_gpu"), before)
    assert "No space left" in reasons(result)


def test_the_ledger_is_bounded(sim, monkeypatch):
    monkeypatch.setattr(ledger_update, "MAX_INCIDENTS", 5)
    node = sim()
    for burst in range(20, 0, -1):
        node.log(xid(119, gpu=burst % 8), ago_s=burst * 4000)
    node.check()
    assert len(json.loads(path(node).read_text())["incidents"]) == 5


@pytest.mark.parametrize(("outer", "inner", "is_warned_of"), [("ext4", "tmpfs", True), ("tmpfs", "ext4", False)])
def test_tmpfs_is_warned_of(sim, outer, inner, is_warned_of):
    table = f"1 0 8:1 / / rw - {outer} a rw\n2 1 8:2 / /var/lib rw - {inner} b rw\n"
    assert ("is on tmpfs" in reasons(sim().write("proc/1/mountinfo", table).check())) == is_warned_of


def test_triage_runs_no_diagnostic_on_a_locked_node(sim):
    node = sim()
    with ledger_store.lock(node.node(), "operation"):
        result = node.check()
    assert (result["facts"]["dcgm"], result["status"]) == (None, "healthy")
    assert "lock" in reasons(result)


def test_a_look_from_before_a_return_is_not_entered_after_it(sim):

    node = sim("ecc_dbe")
    slow = Examination(node.node(), Policy())
    assert recover(node.node(), Policy(), Consent(), [], Account())["recovered"]
    slow.remember()
    assert verdict(node.check()) == FINE


def test_a_stored_ledger_of_format_1_opens_whole(sim):
    node = sim()
    path(node).parent.mkdir(parents=True)
    stored = os.path.join(os.path.dirname(__file__), "ledger_format_1.json")
    shutil.copy(stored, path(node))
    with ledger_store.updating(node.node()) as ledger:
        assert [quarantine.action for quarantine in ledger.quarantines] == ["reset_gpu"]
    with open(stored) as file:
        assert json.loads(path(node).read_text()) == {**json.load(file), "bundled": []}


@pytest.mark.parametrize(("key", "value"), [("action", "rebot"), ("time", 1e30), ("log_span_s", []), ("evidence", [1])])
def test_a_value_that_would_crash_a_triage_is_damage(key, value):
    stored = json.loads(Path(__file__).with_name("ledger_format_1.json").read_text())
    stored["incidents"][0][key] = value
    with pytest.raises(ValueError, match=key):
        from_json(stored)
