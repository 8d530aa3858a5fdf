"""Time a command, and take its peak memory."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

PLAYBOOKS = Path(__file__).parents[1] / "playbooks"
_SCHEDULER_CLOCK = 2


class Measured(NamedTuple):
    seconds: float
    own_cpu_s: float  # without that of its children
    cpu_s: float  # with theirs
    peak_mb: float
    code: int
    output: str


def measure(command: Sequence[object], env: Mapping[str, str] | None = None, cwd: Path | None = None) -> Measured:
    """The peak is that of its largest process. Output goes to a file: grep stops early if it sees /dev/null."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env, cwd=cwd
        )
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.perf_counter() - started
        own_cpu_s = time.clock_gettime(((~process.pid) << 3) | _SCHEDULER_CLOCK)  # as clock_getcpuclockid(3) gives it
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        cpu_s, text = usage.ru_utime + usage.ru_stime, output.read().decode(errors="replace")
        return Measured(seconds, own_cpu_s, cpu_s, usage.ru_maxrss / 1000, process.returncode, text)


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise SystemExit(otherwise)


def succeeding(command: Sequence[object], env: Mapping[str, str] | None = None, cwd: Path | None = None) -> Measured:
    done = measure(command, env, cwd)
    require(not done.code, done.output[-3000:])
    return done


def require_all_healthy(reports: Path, count: int) -> None:
    found = [json.loads(report.read_bytes())["counts"]["healthy"] for report in reports.glob("*/report.json")]
    require(set(found) == {count}, "a timed triage did not find every node healthy, so its time means nothing")
