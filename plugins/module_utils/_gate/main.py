"""The gate as it runs on a node: `gpufleet-gate prolog`, `epilog`, `health_check`, or `check`."""

from __future__ import annotations

import json
import os
import sys
import time
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from .._base.capture import TIMED_OUT
from .._base.vocabulary import EXIT_CODES
from .._model.facts import Unchecked
from .._model.policy import load_policy
from .._sources.table import SOURCES
from .._system import ledger_store
from .._system.mounts import keep_off_hung_mounts
from .._system.node import Node, within
from .._triage.examination import Examination
from .._verdict.amend import why_unread
from .log import record

if TYPE_CHECKING:
    from .._model.results import Verdict

HOOKS = ("prolog", "epilog", "health_check")
REFUSE = 75  # the one exit code that a hook passes on to Slurm; any other means that the gate broke
LIMIT_S = 43  # a hook kills the gate then

_PROBE_S = 12  # twice, for a second look
_CHECK_S = 28
_KILL_ARRIVES_S = 2


def main(settings: Mapping[str, Any], arguments: Sequence[str]) -> int:
    started, hook = time.monotonic(), arguments[0] if arguments else ""
    if hook not in (*HOOKS, "check"):
        sys.stderr.write(f"usage: gpufleet-gate {{check,{','.join(HOOKS)}}}\n")
        return EXIT_CODES["unknown"]
    node = Node(settings["root"], settings["tool_path"], min(settings["timeout"], _PROBE_S), settings["state_dir"])
    if hook == "check":
        verdict = _check(node, settings, remember=False)
        sys.stdout.write(json.dumps(verdict, indent=2) + "\n")
        return EXIT_CODES[verdict["status"]]
    entry: dict[str, object] = {"hook": hook, "job": os.environ.get("SLURM_JOB_ID")}
    try:
        return _gate(node, settings, entry, started + LIMIT_S - 1)
    except Exception as error:  # whatever it is, jobs must go on
        entry.update(error=f"{type(error).__name__}: {error}"[:500])
        return 0
    finally:
        if "error" in entry or "outcome" in entry or entry.get("status") != "healthy":
            record(node, entry)
        if entry.get("job_outcome") == "requeued":
            # slurmd starts the job once its Prolog ends, unless the controller's order to kill it has arrived by then.
            time.sleep(max(0, min(_KILL_ARRIVES_S, started + LIMIT_S - 1 - time.monotonic())))


def _gate(node: Node, settings: Mapping[str, Any], entry: dict[str, object], deadline: float) -> int:
    keep_off_hung_mounts(node)
    if _is_being_worked_on(node):
        entry.update(status="unknown", why="gpufleet is recovering or testing this node")
        return 0
    verdict = within(_CHECK_S, lambda: _check(node, settings, remember=True))
    entry.update(status=verdict["status"], why=_why(verdict))
    if settings.get("metrics_dir"):
        from .._triage.metrics import write_metrics  # a site without metrics should not pay for their code

        problem = write_metrics(node, settings["metrics_dir"], verdict)
        if problem:
            entry["error"] = problem
    if entry["hook"] == "health_check" and settings["drains"] and verdict["status"] in ("healthy", "degraded"):
        from .overdue_loan import end_overdue_loan  # no job waits for this hook

        if end_overdue_loan(node, settings, deadline):
            entry["outcome"] = "given back"
    if verdict["status"] != "faulty":
        return 0
    if not settings["drains"]:
        entry.update(outcome="recorded only")
        return 0
    from .response import respond  # a healthy node should not pay for the scheduler's code

    return REFUSE if respond(verdict, settings, entry, deadline) else 0


def _why(verdict: Verdict) -> str | None:
    if verdict["status"] == "unknown":
        return why_unread(verdict)[0]
    return verdict["findings"][0]["summary"] if verdict["findings"] else None


def _is_being_worked_on(node: Node) -> bool:
    """In mid-reset a GPU looks lost, and nvidia-smi would make the reset fail."""
    try:
        with ledger_store.lock(node, "operation", shared=True):
            return False
    except ledger_store.LockedError:
        return True
    except OSError:  # a full or read-only disk is no reason not to look
        return False


def _check(node: Node, settings: Mapping[str, Any], remember: bool) -> Verdict:
    policy = load_policy(settings["policy"], settings["expected"])
    examination = Examination(node, policy, sources=[source for source in SOURCES if source.in_gate], examiner="gate")
    answers = [capture for look in examination.snapshot.looks for capture in look.values()]
    slow = [capture for capture in answers if capture.outcome == TIMED_OUT and capture.source.startswith("nvidia-smi")]
    # The site allows nvidia-smi more time than the gate has. Only one that cannot be killed is known to hang.
    if slow and node.timeout < settings["timeout"] and not any(capture.abandoned for capture in slow):
        examination.look.findings = [one for one in examination.look.findings if one.id != "driver.hang"]
        examination.skip(Unchecked("nvidia-smi", f"no answer in the gate's {node.timeout:g} s", blocking=True))
    return examination.remember() if remember else examination.verdict()
