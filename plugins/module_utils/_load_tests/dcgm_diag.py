"""Run one DCGM diagnostic, if it is safe to."""

from __future__ import annotations

import contextlib
import re
from typing import Sequence

from .._base.serialize import plain
from .._facts.diag import add_diag, read_diag, refusal
from .._model.fact_results import DiagFacts
from .._parsers.dcgm import Diag
from .._probes import dcgm
from .._system.ledger_store import LockedError, lock
from .._system.node import Node
from .._triage.gpu_facts import read_gpus

_LONGEST_TESTS = {"memtest", "pulse_test", "4", "xlong"}


class DiagRun(DiagFacts):
    refused: bool
    exit_code: int | None
    duration_s: float


def loads_gpus(level: int, tests: Sequence[str]) -> bool:
    return any(test != "software" for test in tests) if tests else level > 1


def diagnose(
    node: Node,
    level: int,
    tests: Sequence[str] = (),
    gpus: Sequence[int] = (),
    parameters: Sequence[str] = (),
    deadline_s: float | None = None,
) -> DiagRun:
    for test in tests:
        if not re.fullmatch(r"\w[\w ]*", test):
            raise ValueError(f"tests: '{test}' is not the name of a test")
    if deadline_s is not None and deadline_s <= 0:
        raise ValueError(f"deadline must be above 0, not {deadline_s}")
    facts = read_gpus(node)
    unknown = [index for index in gpus if facts.lists_every_gpu and not facts.gpu_numbered(index)]
    if unknown:
        raise ValueError(f"gpus: this node has no GPU {unknown[0]}")
    if _LONGEST_TESTS & set(tests):
        level = 4
    elif tests:
        level = 3 if loads_gpus(level, tests) else 1
    reason = refusal(facts, gpus) if level > 1 else next(iter(facts.smi_hang), None)
    if reason:
        return _refused(reason)
    deadline = deadline_s or dcgm.default_deadline(node, level)
    try:
        with lock(node, "operation") if level > 1 else contextlib.nullcontext():
            capture = dcgm.run_diag(node, ",".join(tests) or str(level), deadline, gpus, ";".join(parameters))
    except (LockedError, OSError) as error:
        return _refused(f"the node's lock cannot be taken: {error}")
    add_diag(facts, read_diag(capture))
    diag: DiagFacts = plain(facts.dcgm)
    return {**diag, "refused": False, "exit_code": capture.exit_code, "duration_s": capture.duration_s}


def _refused(reason: str) -> DiagRun:
    diag: DiagFacts = plain(Diag(reason=f"refused: {reason}"))
    return {**diag, "refused": True, "exit_code": None, "duration_s": 0.0}
