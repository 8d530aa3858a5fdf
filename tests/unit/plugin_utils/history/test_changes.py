import copy
import itertools
import json
import os
import shutil
import time
from pathlib import Path

import pytest

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._base.packing import packed
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._catalogs.host_findings import GOVERNOR, HOST_MEMORY
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.finding import with_subject
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.policy import load_policy
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._runs import open_findings
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._triage import metrics
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._verdict.conclude import unknown_node
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._ansible.variables import (
    load_specs,
    problems_of_the_run,
)
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._ansible.webhook_sender import post_json
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._history import webhook
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._history.follow_up import FollowUp
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report import artifact
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.model import CHANGE_TITLES, build_report
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.store import write_run
from tests.support import BUS, REPORT_SCHEMA

UNREACHABLE = unknown_node("node", "unreachable")


def found(name, gpus=(0,), action="reset_gpu", **keys):
    texts = {
        "layer": "hardware",
        "headline": name,
        "summary": name,
        "confirm": "true",
        "runbook": "docs/runbooks/driver.md",
    }
    values = {"id": name, "action": action, "drain": action in ("reset_gpu", "rma"), "gpu": None, "evidence": []}
    return with_subject({**texts, **values, "gpus": [BUS[gpu] for gpu in gpus], "side_effects": [], **keys})


def node(*findings, unchecked=(), tests=(), load=0, **keys):
    made = copy.deepcopy(UNREACHABLE)
    made["facts"]["dcgm"] = {
        "test_results": [{"test": t, "status": s, "errors": [1] if s == "fail" else []} for t, s in tests]
    }
    made["facts"]["gpus"] = [{"bus_id": BUS[0], "utilization_percent": load}] if load else []
    gaps = [
        {"check": check, "reason": "no", "blocking": check in ("nvidia-smi", "all-reduce across nodes")}
        for check in unchecked
    ]
    status = "degraded" if findings else "healthy"
    if any(one["drain"] for one in findings):
        status = "faulty"
    return {**made, "status": status, "findings": list(findings), "unchecked": gaps, **keys}


@pytest.fixture
def runs(tmp_path):
    numbers = itertools.count(10)

    def one_run(url=None, archived=None, kind="json", began=None, policy=None, **nodes):
        number = next(numbers)
        report, folder = build_report(nodes, "triage", f"2026-01-{number}T00:00:00Z"), tmp_path / f"run{number}"
        folder.mkdir()
        follow_up = FollowUp(
            report, folder, archived, ["a", "b", "c"], began, dict.fromkeys(nodes, load_policy(policy))
        )
        one_run.delivery, one_run.report, one_run.folder = follow_up.announce(url, kind, post_json), report, folder
        changes = report["changes"] or {}
        return {key: [f"{i['node']} {i['id']}" for i in changes[key]] for key in CHANGE_TITLES if changes.get(key)}

    return one_run


@pytest.mark.parametrize(
    ("before", "after", "changes"),
    [
        (node(found("xid.48")), node(found("xid.48")), {"open": ["a xid.48"]}),
        (node(found("xid.48")), node(), {"resolved": ["a xid.48"]}),
        (node(found("xid.48")), node(found("xid.48", [1])), {"new": ["a xid.48"], "resolved": ["a xid.48"]}),
        (node(found("xid.48")), node(found("xid.48", [0, 1])), {"new": ["a xid.48"]}),
        (node(found("xid.48", [0, 1])), node(found("xid.48")), {"open": ["a xid.48"]}),
        (node(found("xid.48")), node(found("xid.48", action="rma")), {"new": ["a xid.48"]}),
        (node(found("xid.48")), UNREACHABLE, {"new": ["a node.unknown"], "not_checked": ["a xid.48"]}),
        (UNREACHABLE, node(), {"resolved": ["a node.unknown"]}),
        (node(found("xid.48")), node(found("history.quarantine")), {"new": ["a history.quarantine"], "open": ["a xid.48"]}),
        (node(found("nvlink.down")), node(found("xid.79", side_effects=["nvlink.down: 2"])), {"new": ["a xid.79"], "open": ["a nvlink.down"]}),
        (node(found("nvlink.down")), node(found("driver.hang"), unchecked=["nvidia-smi"]), {"new": ["a driver.hang"], "not_checked": ["a nvlink.down"]}),
        (node(found("config.acs_on")), node(unchecked=["ACS"]), {"not_checked": ["a config.acs_on"]}),
        (node(found("xid.48")), node(unchecked=["dcgmi diag"]), {"resolved": ["a xid.48"]}),
        (node(found("dcgm.warning"), tests=[("pcie", "fail")]), node(tests=[("software", "pass"), ("pcie", "skip")]), {"not_checked": ["a dcgm.warning"]}),
        (node(found("dcgm.warning"), tests=[("pcie", "fail")]), node(tests=[("pcie", "pass")]), {"resolved": ["a dcgm.warning"]}),
        (node(found("nccl.slow_node")), node(), {"not_checked": ["a nccl.slow_node"]}),
        (node(found("acceptance.soak")), node(), {"not_checked": ["a acceptance.soak"]}),
        (node(found("xid.79")), node(unchecked=["NVLink"]), {"resolved": ["a xid.79"]}),
        (node(found("thermal.hot"), load=99), node(load=1), {"not_checked": ["a thermal.hot"]}),
        (node(found("thermal.hot"), load=99), node(load=99), {"resolved": ["a thermal.hot"]}),
        (node(), node(unchecked=["all-reduce across nodes"], status="unknown"), {}),
        (node(found("job.starved")), node(), {}),
    ],
)  # fmt: skip
def test_what_becomes_of_a_finding(runs, before, after, changes):
    runs(a=before)
    assert runs(a=after) == changes


def test_a_node_outside_the_limit_keeps_its_findings_and_their_age(runs):
    runs(a=node(found("xid.48")), b=node(), gone=node(found("xid.79")))
    for _ in range(10):
        assert runs(b=node()) == {"not_checked": ["a xid.48"]}
    assert runs(a=node(found("xid.48"))) == {"open": ["a xid.48"]}
    assert runs.report["changes"]["open"][0]["since"] == "2026-01-10T00:00:00Z"


def test_only_a_comparison_resolves_an_odd_one_out(runs):
    runs(a=node(found("fleet.driver_version", (), "monitor")), b=node(), c=node())
    assert runs(a=node()) == {"not_checked": ["a fleet.driver_version"]}
    assert runs(a=node(), b=node(), c=node()) == {"resolved": ["a fleet.driver_version"]}


def test_runs_that_overlap_lose_nothing(runs, tmp_path):
    before = {"packed": packed(open_findings.read(str(tmp_path))), "location": "head:/srv"}
    runs(archived=before, a=node(found("xid.48")))
    runs(archived=before, b=node(found("xid.79")))
    assert runs(a=node(), b=node()) == {"resolved": ["a xid.48", "b xid.79"]}


@pytest.mark.parametrize(
    "text", ["", "[]", '{"format": 2}', '{"format": 1, "nodes": {"a": {"seen": 1, "open": [{}], "told": []}}}']
)
def test_a_damaged_record_is_named_and_passed_over(runs, text):
    runs(a=node(found("xid.48")))
    runs(a=node(found("xid.48")))
    (runs.folder / open_findings.FILE_NAME).write_text(text)
    assert (runs(a=node()), "run11/open-findings.json" in runs.report["notes"][0]) == ({"resolved": ["a xid.48"]}, True)


def test_a_record_of_format_1_opens_whole(runs, tmp_path, hook):
    (tmp_path / "run1").mkdir()
    shutil.copy(Path(__file__).with_name("open_findings_format_1.json"), tmp_path / "run1" / open_findings.FILE_NAME)
    assert runs(hook.url, a=node(found("xid.48")), b=node()) == {"open": ["a xid.48"], "resolved": ["b node.unknown"]}
    assert (hook.messages[0]["new_count"], hook.messages[0]["resolved_count"]) == (0, 1)


def test_an_archive_that_cannot_be_read_raises_no_alarm(runs, hook):
    assert runs(hook.url, {"unreachable": True, "msg": "no route"}, a=node(found("xid.48"))) == {}
    assert (hook.messages, "no route" in runs.report["notes"][0]) == ([], True)


def test_the_webhook_hears_each_change_once(runs, hook):
    runs(hook.url, a=node(found("xid.13", action="fix_job")))
    runs(a=node(found("xid.48")))  # by hand, without the URL
    for expected in ("sent", "no_change"):
        runs(hook.url, a=node(found("xid.48")))
        assert runs.delivery == expected
    runs(hook.url, a=node())
    assert [(len(one["new"]), len(one["resolved"])) for one in hook.messages] == [(1, 0), (0, 1)]


@pytest.mark.parametrize(("status", "said"), [(404, "status 404"), (307, "status 307"), (None, "Connection refused")])
def test_a_failure_does_not_quote_the_url(runs, hook, status, said):
    hook.status = status
    if not status:
        hook.shutdown()
        hook.server_close()
    runs(hook.url, a=node(found("xid.48")))
    assert (runs.delivery, said in runs.report["notes"][0], "s3cret" in json.dumps(runs.report)) == (
        "failed",
        True,
        False,
    )


@pytest.mark.parametrize(
    "url", ["hooks.test/s3cret", "file:///s3cret", "https://[s3cret", "https://a:s3cret/", "http://a/s3cret x"]
)
def test_a_bad_url_is_refused_unquoted(url):
    assert problems_of_the_run({webhook.VARIABLE: url}, "never", []) == [
        "gpufleet_webhook_url must be an http or https URL"
    ]


def test_a_nodes_text_stays_text(runs, hook):
    runs(a=node())
    runs(hook.url, kind="slack", a=node(found("xid.48", headline="<!channel> @here <b>\x1b[2J\n{{ 7 * 7 }}")))
    assert "&lt;!channel&gt; @\u200bhere &lt;b&gt;\\x1b[2J {{ 7 * 7 }}" in hook.messages[0]["text"]
    REPORT_SCHEMA.validate(runs.report)
    write_run(runs.folder, runs.report, {})
    assert "&lt;!channel&gt;" in (runs.folder / "report.html").read_text().partition("What changed")[2][:900]
    assert "New on a: \\<\\!channel\\>" in (runs.folder / "report.md").read_text()
    assert "{{" not in str(artifact.summary(runs.report, "run", None)).replace("{'", "")


def test_the_artifact_is_small_and_shadows_no_variable(runs):
    runs(**dict.fromkeys((f"gpu{number:05d}" for number in range(3000)), node(found("xid.48"))))
    summary = artifact.summary(runs.report, "run", None)
    assert (len(json.dumps(summary)) < 10_000, summary["more_nodes"], "gpufleet_summary" in load_specs()) == (
        True,
        2900,
        False,
    )


def test_the_schema_names_every_key_and_refuses_a_wrong_one():
    report = build_report({"a": node(found("xid.48"))}, "triage", "2026-01-01T00:00:00Z")
    newer_than_format_1 = {"fleet_events", "out_of_service"}  # so a stored report may lack them
    assert set(report) == {*REPORT_SCHEMA.schema["required"], *newer_than_format_1}
    assert newer_than_format_1 < set(REPORT_SCHEMA.schema["properties"])
    report["nodes"]["a"]["findings"][0]["gpu"] = "3B:00.0"
    assert not REPORT_SCHEMA.is_valid(report)


def test_metrics_are_readable_and_their_failure_is_only_told(sim):
    one, before = sim(), os.umask(0o077)
    (one.root / "text").mkdir()
    try:
        assert metrics.write_metrics(one.node(), "/text", node(found('a"b\\\n', ()))) is None
    finally:
        os.umask(before)
    (file,) = (one.root / "text").iterdir()
    assert (file.stat().st_mode & 0o777, 'id="a_b__",gpu=""' in file.read_text()) == (0o644, True)
    assert "could not be written" in metrics.write_metrics(one.node(), "/text/gpufleet.prom", node())


def test_a_slice_need_not_have_the_archive_host_in_its_inventory():
    variables = {"gpufleet_archive_host": "head", "gpufleet_part_of": 7}
    assert [len(problems_of_the_run(variables, slicing, [])) for slicing in ("stores", "merges")] == [0, 1]


def test_a_long_run_resolves_nothing_that_began_after_it_looked(runs, hook):
    began = time.time()
    runs(hook.url, a=node(found("xid.79")))
    assert (runs(hook.url, began=began, a=node()), len(hook.messages)) == ({"not_checked": ["a xid.79"]}, 1)
    write_run(runs.folder, runs.report, {})
    assert json.loads((runs.folder / "run.json").read_text())["well"] == []
    assert runs(a=node(found("xid.79"))) == {"open": ["a xid.79"]}


def test_the_hold_that_stands_in_for_a_failed_test_is_no_news(runs):
    runs(a=node(found("acceptance.wrong_results")))
    held = node(found("history.hold", headline="acceptance.wrong_results"))
    assert [runs(a=held), runs(a=held)] == [{"open": ["a acceptance.wrong_results"]}] * 2


def test_the_site_says_what_counts_as_a_load(runs):
    policy = {"thresholds": {"busy_utilization_percent": 30}}
    runs(a=node(found("thermal.hot"), load=40), policy=policy)
    assert runs(a=node(load=1), policy=policy) == {"not_checked": ["a thermal.hot"]}
    assert runs(a=node(load=40), policy=policy) == {"resolved": ["a thermal.hot"]}


@pytest.mark.parametrize(("finding", "check"), [("fleet.host_memory", HOST_MEMORY), ("fleet.cpu_governor", GOVERNOR)])
def test_a_difference_from_the_fleet_stays_open_until_it_is_read_again(runs, finding, check):
    runs(a=node(found(finding, (), "monitor")), b=node(), c=node())
    assert runs(a=node(unchecked=[check]), b=node(), c=node()) == {"not_checked": [f"a {finding}"]}
    assert runs(a=node(), b=node(), c=node()) == {"resolved": [f"a {finding}"]}


def test_a_quarantine_that_outlasts_its_xid_is_no_second_fault(runs):
    runs(a=node(found("xid.48")))
    assert runs(a=node(found("history.quarantine", headline="xid.48"))) == {"open": ["a xid.48"]}
    assert runs(a=node()) == {"resolved": ["a xid.48"]}
