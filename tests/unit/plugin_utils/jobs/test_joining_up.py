"""Attribution under Kubernetes, to faults outside the GPUs, and with what the history knows."""

import json
import shlex

import pytest

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._parsers.job_attempt import Job
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.commands import Site
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures import history
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.attribution import attribute
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.records import Records
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.suspect_nodes import rank_nodes
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.reliability_files import write_reliability
from tests.unit.module_utils.jobs.test_job_logs import BUG, ECC, NOON, PEER, timeout
from tests.unit.module_utils.jobs.test_kubernetes_jobs import GANG, attempts, batch_job, condition, ended, pod, running
from tests.unit.plugin_utils.jobs.test_attribution import NODES, incident, job, told
from tests.unit.plugin_utils.jobs.test_reliability import enter, report_on


def logged(cause, signature, host=None, **values):
    """A job whose log has a signature of the site's own."""
    log = {"cause": cause, "signature": signature, "role": "fault", "title": "an error", "runbook": "r", "host": host}
    found = job(None, **values)
    found.log = {**log, "ending": "failed"}
    return found


def fault(area, kind="fatal", at_s=0, **values):
    about = {"area": area, "finding": f"{area}.broken", "gpu": None, "whole_node": True}
    return incident(at_s, kind, f"a {area} fault", **about, **values)


def on_every_node(area, kind):
    return [fault(area, kind, node=name) for name in NODES]


STALE = {"cause": "storage", "signature": "stale", "ends_s": 10}
AREAS = {
    "dead NIC firmware": (job(timeout()), [fault("network")], "communication", "gpu17"),
    "a NIC, under a job on one node": (job(None, nodes="gpu17", gpus=8), [fault("network")], "unknown", None),
    "an oops": (job(timeout()), [fault("host")], "hardware", "gpu17"),
    "a dead disk, and a failed write": (logged(**STALE), [fault("storage")], "storage", "gpu17"),
    "a dead disk, and a timeout": (job(timeout()), [fault("storage")], "storage", "gpu17"),
    "a dead disk, and a bug": (job(BUG), [fault("storage", at_s=600)], "user", None),
    "a dead disk, and ECC": (job(ECC, ends_s=10), [fault("storage")], "hardware", None),
    "a hung mount that a check found": (job(timeout()), [fault("storage", "noticed", 700)], "storage", "gpu17"),
    "a failed write, and an Xid": (logged(**STALE), [incident()], "storage", None),
    "a failed write that names its node": (logged(**STALE, host="gpu12.site.org"), [], "storage", "gpu12"),
    "one flap": (job(PEER, ends_s=10), [fault("network", "minor")], "communication", "gpu17"),
    "one flap, hours before": (job(PEER, ends_s=10), [fault("network", "minor", -9000)], "communication", None),
    "one flap, and no log": (job(None, ends_s=10), [fault("network", "minor")], "unknown", None),
    "corrected host errors": (job(timeout()), [fault("host", "minor")], "communication", None),
    "a narrow link": (job(timeout()), [fault("network", "noticed", 700, survivable=True)], "communication", None),
    "a silent file server": (job(timeout()), on_every_node("storage", "minor"), "storage", None),
    "a switch": (job(timeout()), on_every_node("network", "noticed"), "communication", None),
    "a NaN": (logged("unknown", "nan_or_inf", "gpu12"), [], "unknown", "gpu12"),
}


@pytest.mark.parametrize(("one", "incidents", "cause", "culprit"), AREAS.values(), ids=AREAS)
def test_a_fault_of_any_area_counts_where_the_log_fits_it(one, incidents, cause, culprit):
    (found,) = told(one, *incidents)
    assert (found["cause"], found["culprit_node"]) == (cause, culprit)


def evicted(message):
    return [pod("a", "gpu17", ended(137), reason="Evicted", message=message)]


DIED = condition("DisruptionTarget", "DeletionByTaintManager")
REFUSED = [pod("a", "gpu17", None, reason="UnexpectedAdmissionError", message="Allocate failed due to no healthy")]
BOOT = incident(-60, "boot", "a boot", gpu=None)
# fmt: off
PODS = {
    "its own limit": (
        evicted('Usage of EmptyDir volume "x" exceeds the limit "1Gi".'), [incident()],
        ("user", "kubernetes_storage_limit", None, "failed")),
    "a full disk": (
        evicted("The node had condition: [DiskPressure]."), [],
        ("storage", "kubernetes_disk_pressure", "gpu17", "failed")),
    "another eviction": (evicted("The node was low on resource: pids."), [], ("unknown", "kubernetes_evicted", None, "failed")),
    "no device": (REFUSED, [], ("config", "kubernetes_no_device", "gpu17", "failed")),
    "no device, after an Xid": (
        REFUSED, [incident(-50000, standing=True)], ("hardware", "kubernetes_no_device", "gpu17", "failed")),
    "the launcher's node": (
        [pod("l", "cpu1", running(), gpus=0, conditions=DIED), pod("w", "gpu17", running())], [],
        ("hardware", "kubernetes_node_lost", "cpu1", "node_failure")),
    "a reboot": (
        [pod("a", "gpu17", ended(255, reason="Unknown"))], [BOOT], ("hardware", "kubernetes_node_lost", "gpu17", "failed")),
    "an exit code alone": ([pod("a", "gpu17", ended(139))], [], ("unknown", None, None, "signal")),
    "a deadline": ([batch_job(failed="DeadlineExceeded")], [], ("user", "kubernetes_deadline", None, "time_limit")),
}
# fmt: on


@pytest.mark.parametrize(("items", "incidents", "expected"), PODS.values(), ids=PODS)
def test_what_kubernetes_did_to_a_pod(items, incidents, expected):
    report = report_on(Records(attempts(*items), incidents, NODES))
    (found,) = report["failed_jobs"]
    assert (found["cause"], found["signature"], found["culprit_node"], found["ending"]) == expected
    assert not [word for word in ("slurm", "sacct", "sbatch", "install_gate") if word in json.dumps(report).lower()]


def test_a_peer_that_is_named_by_its_pods_address():
    items = [pod("a", "gpu16", ended()), pod("b", "gpu17", ended(), podIP="10.1.0.7")]
    (found,) = told(*attempts(*items, logs={"a": PEER.replace("n2.site", "10.1.0.7")}))
    assert (found["cause"], found["culprit_node"]) == ("communication", "gpu17")


def test_an_attempt_stays_one_while_its_pods_are_deleted(tmp_path):
    failed, first = batch_job(failed="BackoffLimitExceeded", when=610, **GANG), pod("a", "gpu16", ended(1, 610, -100))
    alone = attempts(failed, first, logs={"a": timeout()})
    assert "nodes are not known" in enter(tmp_path / "other", alone)[0]["failed_jobs"][0]["unchecked"][0]
    enter(tmp_path / "db", attempts(pod("a", "gpu16", running(-100)), pod("b", "gpu17", running(-200))))
    for seen in (alone, attempts(failed, first), attempts(failed), []):
        report, _ = enter(tmp_path / "db", seen, [incident()])
        assert [(one["nodes"], one["culprit_node"]) for one in report["failed_jobs"]] == [("gpu16,gpu17", "gpu17")]
        assert (report["jobs"], report["failed_jobs"][0]["signature"]) == (1, "nccl_watchdog_timeout")


def test_a_deadline_ends_the_attempt_that_was_seen_running(tmp_path):
    enter(tmp_path / "db", attempts(pod("a", "gpu17", running(-100))))
    report, _ = enter(tmp_path / "db", attempts(batch_job(failed="DeadlineExceeded")))
    assert [(one["nodes"], one["ending"]) for one in report["failed_jobs"]] == [("gpu17", "time_limit")]


def test_a_node_with_a_full_name_in_the_scheduler_alone(tmp_path):
    report, _ = enter(tmp_path / "db", [job(timeout(), nodes="gpu[16-17].site.org", gpus=16)], [incident()])
    assert (report["failed_jobs"][0]["culprit_node"], len(report["nodes"])) == ("gpu17.site.org", 2)


def test_a_log_of_the_first_release_is_judged_again_and_read_again(tmp_path):
    old = job(None)
    old.log = {"cause": "user", "signature": "python_exception", "evidence": [ECC.strip().splitlines()[-1]]}
    report, _ = enter(tmp_path / "db", [old])
    assert report["failed_jobs"][0]["cause"] == "hardware"
    with history.opened(tmp_path / "db") as stored:
        assert stored.keys_with_logs(0, []) == []


def history_with(log):
    """Pairs of sixteen nodes. Half of the jobs on n3 fail."""
    jobs = []
    for number in range(480):
        hosts = [f"n{number % 16}", f"n{(number + 1 + number // 16 % 15) % 16}"]
        start, fails = NOON + number * 2000, "n3" in hosts and number % 4 < 2
        jobs.append(Job(str(number), start, start + 99, "FAILED" if fails else "COMPLETED", ",".join(hosts), 16))
        jobs[-1].name, jobs[-1].log = str(number), log if fails else None
    return Records(jobs, [], {})


@pytest.mark.parametrize("log", [logged("storage", "stale").log, logged("unknown", "nan_or_inf", "n3").log])
def test_storage_and_nan_failures_count_against_a_node(log):
    records = history_with(log)
    (suspect,) = rank_nodes(records.jobs, attribute(records), Site(hosts={"n3.site.org": "third"}))
    *_, limit, host, _, variables = shlex.split(suspect["command"])
    assert (suspect["node"], limit, host, list(json.loads(variables))) == (
        "n3",
        "-l",
        "third",
        ["gpufleet_drain_reason"],
    )


def test_a_timeout_mentions_the_node_that_the_history_suspects_and_blames_none(tmp_path):
    report = report_on(history_with(job(timeout()).log))
    found = report["failed_jobs"][0]
    assert (found["cause"], found["culprit_node"], found["suspected_nodes"]) == ("communication", None, ["n3"])
    assert found["summary"].endswith("it ran on n3, which the history suspects")
    write_reliability(tmp_path, report, "")
    assert "-l n3 -e" in (tmp_path / "reliability.html").read_text()


def test_the_page_leads_with_what_to_do_and_gives_a_suspect_one_figure(tmp_path):
    report = report_on(history_with(job(timeout()).log))
    (action,) = (one for one in report["actions"] if one["title"] == "Drain and test n3")
    row = report["nodes"]["n3"]
    assert (row["lost_gpu_hours"], row["suspected_failures"]) == (action["gpu_hours"], report["failures"])
    assert (row["lost_gpu_hours"] > 0, row["jobs_it_ended"]) == (True, 0)
    write_reliability(tmp_path, report, "")
    page = (tmp_path / "reliability.html").read_text()
    assert page.partition("<h2>")[2].startswith("What to do")


def test_what_to_do_has_the_runs_options_and_the_inventorys_names():
    site = Site(["-i", "my hosts.yml"], {"gpu17.site.org": "rack2-17"}, "my runs")
    actions = report_on(Records([job(timeout())], [incident()], NODES), site=site)["actions"]
    command = next(action["command"] for action in actions if action["title"] == "Have gpu17 repaired")
    program, playbook, *words = shlex.split(command)
    assert (program, playbook.rpartition("/")[2]) == ("ansible-playbook", "collect.yml")
    assert words == ["-i", "my hosts.yml", "-l", "rack2-17", "&&", "gpufleet", "case", "my runs/latest", "rack2-17"]


@pytest.mark.parametrize("found", [incident, lambda **values: fault("host", **values)])
def test_no_recovery_is_advised_for_a_fault_that_has_ended(found):
    (standing,) = told(job(timeout()), found())
    (over,) = told(job(timeout()), found(until=NOON + 3600))
    assert standing["next_step"].startswith("Have gpu17 ")
    assert over["next_step"].startswith("The fault on gpu17 ended at 2026-03-01T13:00:00Z.")


@pytest.mark.parametrize(
    ("values", "command"),
    [
        ({}, "sacct -j 400_2 -o JobID,State,MaxRSS,ReqMem"),
        ({"scheduler": "kubernetes", "user": "vision"}, "kubectl --namespace vision top pod --containers"),
    ],
)
def test_a_command_for_users_is_about_their_costliest_job(values, command):
    small, large = (job(None, "OUT_OF_MEMORY", gpus=gpus, **values) for gpus in (8, 64))
    large.id = "400_2"
    actions = report_on(Records([small, large], [], NODES))["actions"]
    (action,) = (one for one in actions if "host memory" in one["title"])
    assert (action["command"], action["why"].partition(":")[0]) == (command, "2 failed jobs")
