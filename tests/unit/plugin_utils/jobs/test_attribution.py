import random

import pytest

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._base.serialize import plain
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._jobs.logs.diagnosis import diagnose
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._jobs.logs.order import Window
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.policy import Policy
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._parsers.sacct import Job
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._triage.examination import Examination
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._verdict.timeline import (
    Incident,
    read_from,
    timeline,
)
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.commands import Site
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._inspect.job_logs import scan
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.attribution import attribute
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.explanation import explain
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.records import NodeRecord, Records
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.suspect_nodes import rank_nodes
from benchmarks.attribution_accuracy import score
from tests.support import BUS
from tests.unit.module_utils.jobs.test_job_logs import (
    BUG,
    ECC,
    FILLER,
    ILLEGAL,
    NOON,
    OOM,
    PEER,
    block,
    collectives,
    raised,
    timeout,
)

NODES = {f"gpu{number}": NodeRecord(8, [[0, 2 * NOON]]) for number in range(10, 18)}


def job(log, state="FAILED", ends_s=610, nodes="gpu[10-17]", gpus=64, began_s=-36000, **values):
    found = Job("4812", NOON + began_s, NOON + ends_s, state, nodes, gpus, **values)
    found.log = log and plain(diagnose(scan("log", log), Window(found.start, found.end, (0,))))
    return found


def incident(at_s=0, kind="fatal", name="Xid 48", node="gpu17", **values):
    return Incident(NOON + at_s, kind, name, **{"gpu": BUS[3], "index": 3, "node": node, **values})


def told(one, *incidents):
    return [explain(verdict, 0) for verdict in attribute(Records([one], list(incidents), NODES))]


def test_the_story():
    (found,) = told(job(timeout()), incident(), incident(-90, "minor", "Xid 92", "gpu11"))
    assert found["summary"] == "job 4812: the NCCL timeout on 7 nodes followed Xid 48 on gpu17 GPU 3 by 600 s"
    assert (found["cause"], found["confidence"], found["culprit_gpu"], found["victims"]) == (
        "hardware",
        "high",
        BUS[3],
        list(NODES)[:7],
    )
    assert [entry["event"] for entry in found["timeline"]][1:4] == [
        "Xid 92 on gpu11 GPU 3, not counted as the cause",
        "Xid 48 on gpu17 GPU 3",
        "its log shows the NCCL timeout",
    ]


SHARED = {"nodes": "gpu17", "gpus": 2, "ends_s": 10}
BEHIND = "".join(
    collectives(host, device, 9 - (rank == 2), rank)
    for rank, (host, device) in enumerate([("gpu10", 0), ("gpu10", 1), ("gpu11", 0), ("gpu11", 1)])
)
PORT = incident(700, "noticed", "InfiniBand port down", layer="network", gpu=None, whole_node=True)
CASES = {
    "a skewed clock": (job(timeout()), [incident(-115)], "hardware", "gpu17"),
    "a log in another zone": (job(timeout("04:10:00")), [incident()], "hardware", "gpu17"),
    "a job that hung on for hours": (job(timeout(), "CANCELLED", 20000), [incident()], "hardware", "gpu17"),
    "a hang up to the time limit, with no log": (job(None, "TIMEOUT", 20000), [incident()], "hardware", "gpu17"),
    "no log": (job(None), [incident()], "hardware", "gpu17"),
    "the first of two": (job(timeout()), [incident(40, node="gpu12"), incident()], "hardware", "gpu17"),
    "an Xid hours before": (job(timeout()), [incident(-9000)], "communication", None),
    "an Xid after the end": (job(timeout()), [incident(900)], "communication", None),
    "an Xid on another node": (job(timeout()), [incident(node="gpu30")], "communication", None),
    "a harmless Xid": (job(timeout()), [incident(0, "minor")], "communication", None),
    "a slowdown": (job(timeout()), [incident(300, "noticed", "Thermal slowdown")], "communication", None),
    "a port that went down": (job(timeout()), [PORT], "communication", "gpu17"),
    "a straggler": (job(BEHIND + timeout()), [], "communication", "gpu11"),
    "a peer that went away": (job(PEER.replace("n2", "gpu12")), [], "communication", "gpu12"),
    "an OOM beside an Xid": (job(OOM + timeout()), [incident()], "user", None),
    "an OOM on a step alone": (job(PEER, "COMPLETED", step_states=["OUT_OF_MEMORY"]), [incident(600)], "user", None),
    "an OOM that took the node down": (job(OOM, "NODE_FAIL"), [incident()], "user", None),
    "an OOM kill in the kernel's log": (job(timeout()), [incident(0, "oom_kill", gpu=None)], "user", None),
    "a bug beside an Xid": (job(BUG + timeout()), [incident()], "user", None),
    "an illegal access": (job(ILLEGAL, ends_s=10), [incident(0, "application", "Xid 31")], "user", None),
    "an illegal access on a dying GPU": (job(ILLEGAL, ends_s=10), [incident()], "hardware", "gpu17"),
    "a neighbour's GPU": (job(None, **SHARED), [incident()], "unknown", None),
    "a neighbour's mistake": (job(None, **SHARED), [incident(0, "application", "Xid 31")], "unknown", None),
    "a shared node, and a log that agrees": (job(ECC, **SHARED), [incident()], "hardware", "gpu17"),
    "ECC in the log alone": (job(ECC), [], "hardware", None),
    "a node that had failed already": (
        job(timeout(), began_s=-60),
        [incident(-5000, standing=True)],
        "hardware",
        "gpu17",
    ),
    "a node that had been recovered": (
        job(timeout(), began_s=-60),
        [incident(-5000, until=NOON - 900)],
        "communication",
        None,
    ),
    "a node that died and booted": (
        job(None, "NODE_FAIL"),
        [incident(900, "boot", "a boot", gpu=None)],
        "hardware",
        "gpu17",
    ),
    "a node that Slurm names": (job("srun: error: Node failure on gpu13\n", "NODE_FAIL"), [], "hardware", "gpu13"),
    "a CUDA error on a dying GPU": (
        job(raised("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"), ends_s=10),
        [incident()],
        "hardware",
        "gpu17",
    ),
    "no GPU on a node that had lost one": (
        job(raised("No CUDA GPUs are available"), ends_s=10, began_s=-60),
        [incident(-5000, standing=True, whole_node=True)],
        "hardware",
        "gpu17",
    ),
    "a CUDA error alone": (job(raised("CUDA error: unknown error")), [], "unknown", None),
    "an OOM that was caught": (job(OOM + FILLER + timeout()), [incident()], "hardware", "gpu17"),
    "an Xid in the teardown": (job(BEHIND + timeout(), ends_s=660), [incident(630)], "communication", "gpu11"),
    "ECC on another node than the Xid": (job(ECC + block("gpu12", "12:10:00")), [incident(590)], "hardware", "gpu12"),
    "no evidence": (job("step 1 | loss 0.5\n"), [], "unknown", None),
    "the time limit": (job(None, "TIMEOUT"), [], "user", None),
}


@pytest.mark.parametrize(("one", "incidents", "cause", "culprit"), CASES.values(), ids=CASES)
def test_the_join(one, incidents, cause, culprit):
    (found,) = told(one, *incidents)
    assert (found["cause"], found["culprit_node"], found["confidence"] is None) == (cause, culprit, cause == "unknown")


@pytest.mark.parametrize("state", ["COMPLETED", "CANCELLED", "REQUEUED", "PREEMPTED"])
def test_these_are_no_failures(state):
    assert told(job(BUG, state), incident()) == []


def test_a_node_that_was_not_read_is_said_to_be():
    (found,) = told(job(None, nodes="gpu[17-18]", log_problem="no file matches x"))
    assert found["unchecked"] == ["log: no file matches x", "kernel log: that of gpu18 was not read for that time"]


def test_a_nodes_timeline_joins_its_journal_and_its_ledger(sim):
    node = sim("ecc_dbe:3", "app_xid:1", "ib_down:2")
    node.check()
    node.change(
        lambda state: vars(state).update(kernel_log=state.kernel_log[:-5])
    )  # the application's lines are rotated away
    node.reboot()
    node.check()
    examination = Examination(node.node(), Policy(), history_days=56)
    found = timeline(examination.look.facts, examination.ledger, Policy())
    assert [(one.kind, one.index, one.standing) for one in found if one.kind != "boot"] == [
        ("fatal", 3, False),
        ("noticed", None, True),  # the port is still down after the reboot, which is one incident
    ]
    assert next(one.until for one in found if one.kind == "fatal") == pytest.approx(node.state.booted_at, abs=5)


@pytest.mark.parametrize("seed", [101, 102, 103])
def test_on_simulated_histories_the_causes_are_right_and_the_silent_node_is_named(seed):
    counts = score(seed)
    assert counts["right"] / counts["given"] >= 0.95 and counts["given"] / counts["failed"] >= 0.8
    assert (
        counts["OOMs blamed on hardware"],
        counts["good nodes named"],
        counts["histories that name the silent node"],
    ) == (0, 0, 1)


def suspects(fails, place, count=1500, seed=0):
    chance, jobs = random.Random(seed), []
    for number in range(count):
        user, hosts = chance.choice("abc"), place(chance)
        state = "FAILED" if chance.random() < fails(user, hosts) else "COMPLETED"
        jobs.append(
            Job(
                str(number),
                number * 3000,
                number * 3000 + 99,
                state,
                ",".join(f"n{n}" for n in hosts),
                8,
                str(number),
                user,
            )
        )
    return [(one["node"], one["always_with"]) for one in rank_nodes(jobs, attribute(Records(jobs, [], {})), Site())]


def test_chance_names_no_node_for_large_jobs_or_a_careless_user():
    def packed(chance):  # large jobs always get the first nodes
        return range(8) if chance.random() < 0.3 else [chance.randrange(32)]

    for seed in range(10):
        assert suspects(lambda user, hosts: 0.04 * len(hosts) + (0.4 if user == "a" else 0), packed, seed=seed) == []


def test_chance_says_when_it_cannot_tell_two_nodes_apart():
    def pairs(chance):
        first = 2 * chance.randrange(16)
        return [first, first + 1]

    assert suspects(lambda user, hosts: 0.5 if 5 in hosts else 0.05, pairs) == [("n4", ["n5"])]


def test_a_sweep_that_fails_on_one_node_does_not_blame_it():
    passed = [Job(str(n), NOON + n, NOON + n + 60, "COMPLETED", f"gpu{11 + n % 7}", 1, f"run{n}") for n in range(200)]
    failed = [Job(f"9{n}00", NOON + n, NOON + n + 5, "FAILED", "gpu10", 1, f"sweep{n}") for n in range(8)]
    assert rank_nodes(passed + failed, attribute(Records(passed + failed, [], NODES)), Site()) == []


def test_logs_that_were_not_read_are_not_called_clean():
    assert told(job(timeout(), nodes="gpu[18-19]"))[0]["summary"].endswith("its nodes' kernel logs were not read")


def test_a_kernel_log_covers_only_what_it_still_holds(sim):
    node = sim().replace_tool("journalctl", "exit 1").replace_tool("dmesg", "echo '[  500.000000] eth0: link up'")
    examination = Examination(node.node(), Policy(), history_days=9)
    facts = examination.look.facts
    assert read_from(facts, examination.snapshot.looks[0]) == facts.host.booted_at + 500
