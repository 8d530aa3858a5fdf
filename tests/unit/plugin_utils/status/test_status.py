import copy
import json
import shutil
import time
from pathlib import Path

import pytest

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._base.packing import packed, unpacked
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._parsers.log_stamps import iso_time
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._runs.past import read_past
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._schedulers.budget import (
    MAINTENANCE_REASON,
    budget_of,
    loan_reason,
)
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._verdict.conclude import unknown_node
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.commands import Site
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._history.changes import track
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.markdown import render_markdown
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.model import add_scheduler, build_report
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.table import render_table
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._status import sections
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._status.joining import Present, build_status
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._status.page import render_page
from gpufleet._demo_past import store
from tests.support import REPORT_SCHEMA, SimNode

NOW, HOUR = int(time.time()) + 600, 3600
UNREACHABLE = unknown_node("node", "unreachable: no route")


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    faults = {"well": (), "ecc": ("ecc_dbe:3",), "lost": ("off_bus:2",), "rma": ("remap_failure:1",)}
    return {name: SimNode.create(tmp_path_factory.mktemp(name), *own).check() for name, own in faults.items()}


def ago(hours):
    return iso_time(NOW - hours * HOUR)


def state(word="idle", reason="", hours=None, by=None, jobs=()):
    return {
        "state": word,
        "reason": reason,
        "ours": reason.startswith("gpufleet:"),
        "takes_jobs": not reason,
        "by": by,
        "since": hours and ago(hours),
        "has_gpus": True,
        "jobs": [{"id": job, "owner": "ada", "end_time": None} for job in jobs],
    }


class Runs:
    def __init__(self, folder):
        self.folder, self._entries = folder, {}

    def add(self, hours, keys=None, **nodes):
        report, at = build_report(nodes, "triage", ago(hours)), NOW - hours * HOUR
        changes, self._entries = track(report, self._entries, nodes, at, at)
        return store(self.folder, {**report, "changes": changes, **(keys or {})}, ago(hours))

    def status(self, hosts=None, days=7, max_drained=None, **states):
        since = NOW - days * 24 * HOUR
        past = unpacked(packed(read_past(str(self.folder), since, NOW, hosts)))  # as from an archive host
        budget = max_drained and budget_of(states, max_drained)
        return build_status(Present(hosts, states, [], "runs", budget), past, since, NOW, Site(["-i", "inv"]))


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path / "runs")


def test_what_is_faulty_and_in_service_comes_first_then_what_is_out_and_what_waits(runs, kinds):
    well = kinds["well"]
    runs.add(3, a=kinds["lost"], b=kinds["rma"], c=well, d=well, e=kinds["ecc"])
    runs.add(1, a=kinds["lost"], b=kinds["rma"], c=well, d=well, e=UNREACHABLE)
    status = runs.status(
        a=state("mixed", jobs=["7"]),
        b=state("drained", "gpufleet: Row remap failure on GPU 1", 2, "root"),
        c=state("drained", "new cable", 30, "bob"),
        d=state("drained", "gpufleet: Xid 48 on GPU 3", 5, "root"),
        e=state(),
    )
    first, out, *_ = sections.sections(status)
    assert (first.title, first.commands) == ("Faulty and still taking jobs", ["gpufleet drain -i inv -l a,e"])
    assert first.rows[0].cells == ("Xid 79 on GPU 2", "3 h ago", "job 7 of ada", "60 min ago")
    assert first.rows[1].cells[0] == "Xid 48 on GPU 3 when it was last read, and now: unreachable: no route"
    assert out.rows[1][:2] == ("c", ("drained", "new cable", "bob", "30 h ago", "healthy", "60 min ago"))
    assert {task["node"]: task["command"].replace(" -i inv", "") for task in status["waiting"]} == {
        "a": "gpufleet remediate -l a -e gpufleet_allow_reboot=true",
        "b": "gpufleet return-to-service -l b -e 'gpufleet_repair=\"WHAT WAS DONE\"'",
        "d": "gpufleet return-to-service -l d",
        "e": "gpufleet triage -l e",
    }


@pytest.mark.parametrize(
    ("others", "said", "enough"),
    [
        ([state("drained", "new cable"), state("drained", loan_reason(ago(1)))], None, None),
        ([state("draining", MAINTENANCE_REASON, jobs=["7"])], None, None),
        ([state("drained", MAINTENANCE_REASON)], "has room for only 1 of them", 3),
        ([state("drained", "gpufleet: Xid 48")] * 2, "is used up", 4),
        ([state("drained", "gpufleet: Xid 48")] * 3, "is used up", 5),
    ],
    ids=["no places of ours", "maintenance gives way", "it may be rebooting", "full", "the gate went beyond it"],
)
def test_a_drain_that_the_budget_would_refuse_is_said_to_be(runs, kinds, others, said, enough):
    runs.add(1, a=kinds["lost"], b=kinds["ecc"])
    elsewhere = {f"other{number}": one for number, one in enumerate(others)}
    status, drain = runs.status(max_drained=2, a=state(), b=state(), **elsewhere), "gpufleet drain -i inv -l a,b"
    assert status["drain_command"] == (None if said == "is used up" else drain)
    comments = [line for line in sections.sections(status)[0].commands if line != drain]
    if said:
        assert comments[0].startswith(f"# The drain budget of 2 {said}.")
        assert comments[1:] == [f"# {drain} --max-drained {enough}"]
    else:
        assert (comments, status["over_budget"]) == ([], None)


def test_gpu_hours_are_lost_while_a_node_is_faulty_or_out_within_the_period(runs, kinds):
    well, ecc = kinds["well"], kinds["ecc"]
    runs.add(100, a=ecc, b=well, c=well)
    runs.add(40, {"out_of_service": ["b"]}, a=well, b=well, c=well)
    runs.add(30, {"out_of_service": None}, a=well, b=well, c=well)  # the scheduler did not answer
    runs.add(20, {"out_of_service": []}, a=well, b=well, c=well)
    status = runs.status(["a", "b", "c"], days=2, a=state(), b=state(), c=state("drained", "fan", 5, "bob"))
    assert [node["lost_gpu_hours"] for node in status["nodes"].values()] == [8 * 8, 8 * 20, 8 * 5]
    assert (status["lost"]["nodes_gpu_hours"], status["lost"]["failed_jobs"], status["runs"]) == (264, None, 3)
    assert [(one["node"], one["kind"]) for one in status["events"]] == [("c", "taken out"), ("a", "resolved")]


def test_no_node_is_healthy_unchecked_and_each_verdict_has_its_own_age(runs, kinds):
    runs.add(24 * 40, old=kinds["ecc"], fresh=kinds["ecc"])
    for hours in (24 * 20, 60, 2):
        runs.add(hours, fresh=kinds["well"])
    status = runs.status(["fresh", "never", "old"])
    assert [(node["status"], node["age_s"]) for node in status["nodes"].values()] == [
        ("healthy", 2 * HOUR),
        ("unknown", None),
        ("faulty", 24 * 40 * HOUR),
    ]
    assert status["not_checked_lately"] == ["never", "old"]
    assert [one["status"] for one in status["nodes"]["fresh"]["timeline"]] == [None, "healthy", None, "healthy"]
    assert (status["faulty_in_service"], status["notes"][0][:19]) == ([], "No scheduler is set")


def test_a_triage_during_a_long_recovery_is_newer_for_the_nodes_that_it_left_alone(runs, kinds):
    runs.add(3, a=kinds["ecc"], b=kinds["ecc"])
    done = [{"time": ago(1), "step": "return", "ok": True, "detail": "passed"}]
    runs.add(1, {"began": ago(5), "actions": {"a": {"done": done}}}, a=kinds["well"], b=kinds["well"])
    assert [node["status"] for node in runs.status()["nodes"].values()] == ["healthy", "faulty"]


def test_counters_grow_across_a_reboot_and_start_anew_on_a_new_gpu(runs, kinds):
    for hours, errors, uuid in ((72, 100, "old"), (48, 150, "old"), (24, 20, "old"), (1, 90, "new")):
        verdict = copy.deepcopy(kinds["well"])
        verdict["facts"]["gpus"][2]["ecc_corrected_aggregate"] = errors
        verdict["facts"]["gpus"][4].update(ecc_corrected_aggregate=errors, uuid=uuid)
        verdict["facts"]["infiniband_ports"][1]["link_downed"] = int(hours < 30)
        runs.add(hours, a=verdict)
    assert [(one["part"], one["counter"], one["growth"]) for one in runs.status()["worsening"]] == [
        ("GPU 2", "corrected memory errors", 50 + 20 + 70),
        ("mlx5_1", "link downed", 1),
    ]


def test_failed_jobs_count_once_and_a_report_on_one_job_replaces_no_suspect(runs, kinds):
    suspect = {"node": "n1", "host": "a", "failed_jobs": 30, "expected_failed_jobs": 9.5}
    for hours, first, ends, job_id in ((50, 400, (300, 90, 60), None), (10, 80, (60, 20), None), (5, 21, (20,), "7")):
        summary = {"since": ago(first), "until": ago(hours), "suspects": [] if job_id else [suspect], "job_id": job_id}
        folder = runs.add(hours, {"reliability": summary}, a=kinds["well"])
        jobs = [{"end": ago(end), "lost_gpu_hours": end} for end in ends]
        (folder / "reliability.json").write_text(json.dumps({"failed_jobs": jobs}))
        (folder / "run.json").write_text((folder / "run.json").read_text().replace("triage", "job_failures"))
        folder.rename(str(folder).removesuffix("triage") + "job_failures")
    status = runs.status()
    assert (status["lost"]["failed_jobs"], status["lost"]["failed_jobs_gpu_hours"]) == (3, 90 + 60 + 20)
    assert [(one["node"], one["why"]) for one in status["suspects"]] == [
        ("a", "in 30 failed jobs, where chance gives 10")
    ]


@pytest.mark.parametrize(
    "damage", [lambda text: "", lambda text: text[:-500], lambda text: text.replace('"schema": 1', '"schema": 2')]
)
def test_a_damaged_run_is_named_and_the_one_before_it_counts(runs, kinds, damage):
    runs.add(2, a=kinds["ecc"])
    report = runs.add(1, a=kinds["well"]) / "report.json"
    report.write_text(damage(report.read_text()))
    (runs.folder / "lost+found").mkdir()
    status = runs.status(["a"], a=state())
    assert (status["nodes"]["a"]["status"], status["nodes"]["a"]["age_s"]) == ("faulty", 2 * HOUR)
    assert [note.partition(" cannot")[0] for note in status["notes"]] == [f"The run {report.parent.name}"]


def test_a_run_of_the_first_release_is_read(runs):
    shutil.copytree(Path(__file__).parents[1] / "history/run_format_1", runs.folder)
    (stored,) = runs.folder.glob("*/report.json")
    expected = {name: node["status"] for name, node in json.loads(stored.read_text())["nodes"].items()}
    status = runs.status(days=3650)
    assert {name: node["status"] for name, node in status["nodes"].items()} == expected
    assert all(name in render_page(status) for name in expected)


def test_a_reason_stays_text_on_the_page(runs, kinds):
    runs.add(1, a=kinds["well"])
    page = render_page(runs.status(a=state("drained", "<img src=x>{{ 7*7 }}\x1b[2J", 1, "<b>bob")))
    assert ("<img" in page, "<b>bob" in page, "\x1b" in page, "{{ 7*7 }}" in page) == (False, False, False, True)


def test_a_report_says_which_nodes_are_drained_and_which_faulty_ones_take_jobs(kinds):
    nodes = {"a": kinds["lost"], "b": kinds["ecc"], "c": kinds["well"], "d": kinds["well"]}
    report = build_report({name: dict(node) for name, node in nodes.items()}, "triage", ago(0))
    states = {"a": state(), "b": state("draining", "gpufleet: Xid 48"), "c": state("drained", "fan"), "d": state()}
    add_scheduler(report, states, [])
    REPORT_SCHEMA.validate(report)
    assert report["out_of_service"] == ["b", "c"]
    for text in (render_table(report, None), render_markdown(report)):
        for words in ("STILL TAKES JOBS. Xid 79", "Draining. Xid 48", "Drained (fan).", "still taking jobs: a"):
            assert words in text
        assert "2 nodes out of service (1 draining, 1 drained)" in text
