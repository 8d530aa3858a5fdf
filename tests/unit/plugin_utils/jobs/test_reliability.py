import collections
import contextlib
import csv
import json
import shutil
import sqlite3
import statistics
from pathlib import Path

import pytest

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._base.packing import packed
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._parsers.sacct import Job
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._verdict.timeline import Incident
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.commands import Site
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures import (
    confidence_intervals as intervals,
)
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures import history, intake, reliability
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures import statistics as figures
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.period import Period, choose
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.records import Records
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.suspect_nodes import rank_nodes
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.reliability_files import write_reliability
from tests.support import corpus
from tests.unit.module_utils.jobs.test_job_logs import NOON, OOM, timeout
from tests.unit.plugin_utils.jobs.test_attribution import NODES, incident, job

DAY = 86400
HOURLY = figures.Checkpoints(3600, 120)
WEEKS = Period(NOON - 14 * DAY, NOON + 14 * DAY, NOON - DAY, 13 * DAY)


def report_on(records, period=WEEKS, site=None):
    verdicts, site = reliability.judge_period(records, period, 120), site or Site()
    return reliability.build(records, verdicts, period, HOURLY, [], site, rank_nodes(records.jobs, verdicts, site))


@corpus("traces/")
def test_rates_and_times_to_recover_on_a_real_fault_trace(text, expected):
    events, days, opened, incidents = json.loads(text), 349, {}, []
    for event in events:
        key = event["node_id"], event["fault_type"]["Desc"]
        if event["event_type"] == "fault_start":
            incidents.append(opened.setdefault(key, Incident(event["event_time"] * DAY, "fatal", key[1], node=key[0])))
        else:
            opened.pop(key).until = event["event_time"] * DAY
    servers = [*{one.node for one in incidents}, *range(400 - expected["nodes"])]
    found = figures.node_figures(incidents, dict.fromkeys(servers, days))

    # The check shares no step with that: SQL over the raw events, and a mean that needs no pairing at all.
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE e (node, day, starts, what)")
        rows = (
            (e["node_id"], e["event_time"], e["event_type"] == "fault_start", e["fault_type"]["Desc"]) for e in events
        )
        database.executemany("INSERT INTO e VALUES (?, ?, ?, ?)", rows)
        sums = "SELECT node, sum(starts), 24 * sum(CASE WHEN starts THEN -day ELSE day END) / sum(starts) FROM e GROUP BY node"
        by_node = {node: (count, mean) for node, count, mean in database.execute(sums)}
        next_end = (
            "SELECT min(day) FROM e b WHERE NOT b.starts AND b.node = a.node AND b.what = a.what AND b.rowid > a.rowid"
        )
        hours = collections.defaultdict(list)
        for node, took in database.execute(f"SELECT node, 24 * (({next_end}) - day) FROM e a WHERE starts"):
            hours[node].append(took)
    assert len(by_node) == expected["nodes"]
    for node, (count, mean) in by_node.items():
        row = found["nodes"][node]
        assert (row["incidents"], row["incidents_per_100_days"]) == (
            count,
            pytest.approx(100 * count / days, abs=0.001),
        )
        assert (row["recovery_hours"]["mean"], row["recovery_hours"]["median"]) == pytest.approx(
            (mean, statistics.median(hours[node])), abs=0.006
        )
    fleet, every = found["fleet"], [took for own in hours.values() for took in own]
    assert (fleet["incidents"], fleet["incidents_per_100_days"]) == (
        expected["faults"],
        round(100 * 584 / (400 * days), 3),
    )
    assert (fleet["recovery_hours"]["mean"], fleet["recovery_hours"]["median"]) == pytest.approx(
        (statistics.mean(every), statistics.median(every)), abs=0.006
    )


def test_the_intervals_are_those_of_the_tables():
    for count, ends in {0: (0, 3.689), 1: (0.0253, 5.572), 10: (4.795, 18.39), 100: (81.36, 121.63)}.items():
        assert intervals.count_interval(count) == pytest.approx(ends, rel=2e-3)
    assert intervals.share_interval(5, 20) == pytest.approx((0.0866, 0.4910), abs=1e-4)
    assert intervals.share_interval(20, 20) == pytest.approx((0.8316, 1), abs=1e-4)
    assert intervals.ratio_interval(5, 100, 15, 200) == pytest.approx(
        (2 * 0.0866 / 0.9134, 2 * 0.491 / 0.509), abs=1e-3
    )


def test_the_figures_of_a_history_that_can_be_worked_out_by_hand():
    def ran(number, day, hours, state="COMPLETED", log=None):
        return Job(
            str(number), NOON + day * DAY, NOON + day * DAY + hours * 3600, state, "gpu[10-17]", 64, "t", "ada", log=log
        )

    oom = job(OOM).log
    before = [ran(n, -13 + n, 10, "FAILED", oom) for n in range(10)]
    after = [ran(20 + n, 1 + n, 20) for n in range(10)]
    report = report_on(Records([*before, job(timeout()), *after], [incident(until=NOON + 7200)], NODES))
    hours, hung = 100 + 36610 / 3600 + 200, 64 * (0.5 + 610 / 3600)
    assert (report["failures"], report["mtbf_hours"], report["causes"]["user"]["share"]) == (
        11,
        round(hours / 11, 1),
        0.9091,
    )
    assert report["lost_gpu_hours"] == round(10 * 64 * 0.5 + hung, 1)
    assert report["sizes"][0]["checkpoint_minutes"] == round((2 * 120 * hours * 3600 / 11) ** 0.5 / 60)
    assert (report["comparison"]["change"], report["comparison"]["ratio"]) == (
        "better",
        round((1 / (hours - 100)) / (10 / 100), 2),
    )
    assert (report["nodes"]["gpu17"]["recovery_hours"]["median"], report["restart_hours"]["median"]) == (2, 14)
    assert [
        (action["title"], action["gpu_hours"]) for action in report["actions"] if "Checkpoint" not in action["title"]
    ] == [
        ("Stop jobs that cannot fit their GPUs", 320),
        ("Have gpu17 repaired", round(hung, 1)),
        ("Lower the NCCL timeout to 300 s", round(64 * 310 / 3600, 1)),
    ]


@pytest.mark.parametrize(
    "jobs", [[], [job(None, "COMPLETED")], [job(None, ends_s=0, began_s=0)]], ids=["no job", "no failure", "no time"]
)
def test_a_report_on_little(tmp_path, jobs):
    report = report_on(Records(jobs, [], {}))
    assert "reliability.html" in write_reliability(tmp_path, report, "")
    assert f"{len(jobs)} jobs" in reliability.summary_lines(report)[0]


def test_what_users_wrote_stays_text(tmp_path):
    name = "=1+1<script>{{ 7*7 }}\n\x1b[2J"
    write_reliability(tmp_path, report_on(Records([job(f"<img src=x> {OOM}", name=name)], [], NODES)), "")
    page = (tmp_path / "reliability.html").read_text()
    (row,) = csv.DictReader((tmp_path / "jobs.csv").read_text().splitlines())
    assert ("<script>" in page, "<img" in page, "{{ 7*7 }}" in page) == (False, False, True)
    assert row["name"] == "'=1+1<script>{{ 7*7 }} \\x1b[2J"


@pytest.mark.parametrize(
    ("given", "days"),
    [
        ((None, None, None), (-56, 0, None)),
        ((None, None, "2026-01-01T12:00Z"), (-87, -31, -59)),
        ((None, None, "7d"), (-35, 0, -7)),
        (("2w", None, None), (-14, 0, None)),
        (("2026-02-01 13:00+01:00", "2026-02-11T12:00", None), (-28, -18, None)),
    ],
)
def test_the_period(given, days):
    assert tuple(moment and (moment - NOON) / DAY for moment in choose(*given, 28, NOON)[:3]) == days


@pytest.mark.parametrize(
    "given", [("yesterday", None, None), ("1d", "2d", None), ("2d", None, "3d"), (None, None, "2027-01-01")]
)
def test_a_period_that_makes_no_sense(given):
    with pytest.raises(ValueError, match="must"):
        choose(*given, 28, NOON)


def enter(path, jobs, incidents=(), ahead=(-1, 1)):
    node = {"timeline": packed({"incidents": incidents, "from": NOON - DAY, "gpus": 8}), "clock_ahead_s": ahead}
    with history.opened(path) as stored:
        notes = intake.enter(
            stored, {"packed_jobs": packed(jobs), "clock_ahead_s": [-1, 1]}, {"gpu17": node}, NOON + DAY
        )
        return report_on(stored.records(*WEEKS[:2])), notes


def test_the_history_outlasts_the_logs_and_the_journal(tmp_path):
    first, _ = enter(tmp_path / "db", [job(timeout())], [incident()])
    again, _ = enter(tmp_path / "db", [job(timeout())], [incident(1)])
    rotated, _ = enter(tmp_path / "db", [job(None, log_problem="gone")])
    assert first["failed_jobs"] == enter(tmp_path / "db2", [job(timeout())], [incident()])[0]["failed_jobs"]
    assert again == rotated and (rotated["failed_jobs"][0]["confidence"], len(rotated["incidents"])) == ("high", 1)


def test_a_clock_that_is_far_off_is_measured_and_its_incidents_keep_their_correction(tmp_path):
    report, notes = enter(tmp_path / "db", [job(timeout())], [incident(2700)], ahead=(2699, 2701))
    assert (report["failed_jobs"][0]["summary"][-8:], "2700 s ahead" in notes[0]) == ("by 600 s", True)
    assert enter(tmp_path / "db", [], [incident(2700)])[0]["failed_jobs"] == report["failed_jobs"]


def test_accounting_without_gpus_counts_whole_nodes():
    records = Records([job(None, gpus=0)], [], NODES)
    assert ("AccountingStorageTRES" in intake.keep_gpu_jobs(records)[0], records.jobs[0].gpus) == (True, 64)


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("PRAGMA user_version = 2", "newer gpufleet"),
        ("PRAGMA application_id = 1", "not gpufleet's"),
        (None, "not a database"),
    ],
)
def test_a_history_that_cannot_be_used_is_left_alone(tmp_path, statement, named):
    enter(tmp_path / "db", [job(None)])
    if statement:
        with contextlib.closing(sqlite3.connect(tmp_path / "db")) as database:
            database.execute(statement)
    else:
        (tmp_path / "db").write_text("someone's notes" * 99)
    before = (tmp_path / "db").read_bytes()
    with pytest.raises(history.HistoryError, match=named):
        enter(tmp_path / "db", [job(OOM)])
    assert (tmp_path / "db").read_bytes() == before


def test_a_history_of_format_1_opens_whole(tmp_path):
    shutil.copy(Path(__file__).with_name("history_format_1.sqlite"), tmp_path / "db")
    report, _ = enter(tmp_path / "db", [])
    assert [one["summary"] for one in report["failed_jobs"]] == [
        "job 4812: the NCCL timeout on 7 nodes followed Xid 48 on gpu17 GPU 3 by 600 s"
    ]
    assert report["nodes"]["gpu17"]["recovery_hours"]["median"] == 2


def test_a_boot_ends_a_stored_fault_and_a_job_runs_only_for_as_long_as_it_was_seen(tmp_path):
    running = Job("1", NOON - 7200, None, "RUNNING", "gpu17", 8, seen_running=NOON - 3600)
    enter(tmp_path / "db", [running], [incident(-9000, standing=True)])
    report, _ = enter(tmp_path / "db", [job(timeout(), began_s=-60)], [incident(-5000, "boot", "a boot", gpu=None)])
    assert (report["failed_jobs"][0]["cause"], report["job_hours"]) == ("communication", round(1 + 670 / 3600, 3))


def test_other_patterns_have_the_logs_read_again(tmp_path):
    enter(tmp_path / "db", [job(timeout())])
    with history.opened(tmp_path / "db") as stored:
        assert [len(stored.keys_with_logs(0, patterns)) for patterns in ([], ["%j.err"])] == [1, 0]
        assert (stored.knows_gpus(), len(stored.records_of("4813", ["4812"]).jobs)) == (True, 1)


@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
def test_two_histories_are_joined_without_loss(tmp_path, order):
    enter(tmp_path / "a", [job(timeout())], [incident(2700)], ahead=(2699, 2701))
    enter(tmp_path / "b", [job(None), job(None, began_s=-50000, ends_s=-40000)], [incident(-45000)])
    for _ in range(2):
        history.join(tmp_path / order[0], into=tmp_path / order[1], source_is_newer=False)
    report, _ = enter(tmp_path / order[1], [])
    assert (report["failures"], len(report["incidents"]), report["failed_jobs"][0]["summary"][-8:]) == (
        2,
        2,
        "by 600 s",
    )


def test_an_older_history_undoes_nothing(tmp_path):
    enter(tmp_path / "old", [job(timeout())], [incident(-9000, standing=True)])
    enter(tmp_path / "new", [job(OOM)], [incident(-9000, until=NOON - 8000)])
    history.join(tmp_path / "old", into=tmp_path / "new", source_is_newer=False)
    with history.opened(tmp_path / "new") as stored:
        records = stored.records(*WEEKS[:2])
    assert (records.jobs[0].log["signature"], records.incidents[0].standing) == ("cuda_oom", False)
