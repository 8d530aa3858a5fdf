"""Read jobs from Slurm's accounting, and the logs of those that failed."""

from __future__ import annotations

import codecs
import io
import math
import os
import pwd
import re
import time
from typing import Container, Mapping, Sequence

from .._base.capture import TIMED_OUT
from .._base.serialize import plain
from .._catalogs.job_signatures import Signature
from .._parsers import sacct
from .._parsers.job_attempt import Job
from .._parsers.sacct import Origin, SacctError
from .._system.node import Node
from .._system.runner import CappedBuffer
from .log_paths import options_of_scripts, outputs_shown, patterns_for
from .logs.diagnosis import diagnose
from .logs.order import Window
from .logs.reading import read_logs
from .logs.scanner import Scanner

MOST_BYTES = 1024**3
_FILE_CLOCK_SLACK_S = 600
_MOST_ASKED = 200  # each is a call to the controller
_SCRIPTS_AT_ONCE, _MOST_OF_SCRIPTS = 100, 256 * 1024**2
_ENVIRONMENT = {"TZ": "UTC0", "SLURM_TIME_FORMAT": "standard"}


def query(host: Node, since: float, until: float, job_id: str | None) -> list[tuple[Job, Origin]]:
    known = host.run("sacct", "--helpformat").stdout.split()
    fields = [*(name for name in sacct.NEWER_FIELDS if name in known), *sacct.FIELDS]
    fields = [name for name in fields if name != "SubmitLine" or name in known]
    moments = [time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at)) for at in (since, until)]
    which = [f"--jobs={job_id}"] if job_id else [f"--starttime={moments[0]}", f"--endtime={moments[1]}"]
    # The delimiter is random, so that no job's name can contain it.
    layout = ["--parsable2", f"--delimiter=<<{os.urandom(8).hex()}>>", f"--format={','.join(fields)}"]
    capture = host.run(
        "sacct", "--allusers", "--duplicates", *which, *layout, env=_ENVIRONMENT, sink=CappedBuffer(MOST_BYTES)
    )
    if not capture.ok or capture.truncated:
        raise SacctError(f"sacct printed more than {MOST_BYTES >> 20} MiB" if capture.truncated else capture.problem)
    return _seen_at(sacct.parse(capture.stdout.split("\n")), time.time())


def add_outputs(host: Node, jobs: Sequence[tuple[Job, Origin]]) -> None:
    """Before 24.05 accounting has no log paths. The controller has them while it remembers the job; then its script."""
    missing = [(job, origin) for job, origin in jobs if not origin.outputs]
    if missing:
        _add_remembered_outputs(host, [origin for __, origin in missing])
        _add_options_of_scripts(host, [(job, origin) for job, origin in missing if not origin.outputs])


def _add_remembered_outputs(host: Node, origins: Sequence[Origin]) -> None:
    remembered = set(host.run("squeue", "--all", "--noheader", "--states=all", "--format=%A").stdout.split())
    for origin in [origin for origin in origins if origin.raw_id in remembered][-_MOST_ASKED:]:
        capture = host.run("scontrol", "show", "job", origin.raw_id)
        if capture.outcome == TIMED_OUT:
            return
        origin.outputs = outputs_shown(capture.stdout, origin.raw_id)


def _add_options_of_scripts(host: Node, jobs: Sequence[tuple[Job, Origin]]) -> None:
    """Accounting keeps scripts with AccountingStoreFlags=job_script. Otherwise sacct prints NONE for each."""
    for first in range(0, len(jobs), _SCRIPTS_AT_ONCE):
        batch = jobs[first : first + _SCRIPTS_AT_ONCE]
        which = f"--jobs={','.join(origin.raw_id for __, origin in batch)}"
        capture = host.run("sacct", "--allusers", "--batch-script", which, sink=CappedBuffer(_MOST_OF_SCRIPTS))
        if not capture.ok:
            return
        options = options_of_scripts(capture.stdout)
        for job, origin in batch:
            origin.script_options = options.get(job.id, [])


def read_export(path: str) -> list[tuple[Job, Origin]]:
    """Its times are taken to be in this host's zone, as sacct prints them."""
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MOST_BYTES:
                raise SacctError(f"it is larger than {MOST_BYTES >> 20} MiB")
            wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            jobs = sacct.parse(io.TextIOWrapper(file, "utf-16" if wide else "utf-8-sig", "replace"), time.mktime)
            return _seen_at(jobs, max((job.end or job.start for job, __ in jobs), default=0))
    except OSError as error:
        raise SacctError(f"{path}: {error.strerror}") from error
    except SacctError as error:
        raise SacctError(f"{path}: {error}") from error


def _seen_at(jobs: list[tuple[Job, Origin]], moment: float) -> list[tuple[Job, Origin]]:
    for job in (job for job, __ in jobs if job.end is None):
        job.seen_running = moment
    return jobs


def is_job(job: Job, origin: Origin, wanted: str) -> bool:
    """An array's or a heterogeneous job's id stands for all of its parts."""
    return wanted in (job.id, origin.raw_id, re.split(r"[_+]", job.id)[0])


def add_logs(
    host: Node,
    jobs: Sequence[tuple[Job, Origin]],
    patterns: Sequence[str],
    known: Container[str],
    within_s: float,
    signatures: Mapping[str, Signature] | None = None,
) -> None:
    """Newest first. What is left when the time is up, or the file system hangs, is read by a later run."""
    deadline, stop = time.monotonic() + within_s, None
    next_attempts: dict[str, float] = {}
    for job, origin in sorted(jobs, key=lambda entry: -(entry[0].end or math.inf)):
        next_attempt = next_attempts.get(job.id, math.inf)
        next_attempts[job.id] = job.start
        if not job.suspect or job.key in known:
            continue
        if not stop and time.monotonic() > deadline:
            stop = "the time for reading logs was used up"
        try:
            job.log_problem = stop or _add_log(host, job, origin, patterns, next_attempt, Scanner(signatures))
        except TimeoutError:
            job.log_problem = stop = "the file system with the logs gave no answer"


def _add_log(
    host: Node, job: Job, origin: Origin, of_the_site: Sequence[str], next_attempt: float, scanner: Scanner
) -> str | None:
    end, patterns, owner = job.end or job.start, patterns_for(job, origin, of_the_site), _owner(job, origin)
    if owner is None and not os.geteuid():
        return "root reads a log only as its job's user, and accounting gives no UID and no known User"
    found = read_logs(host, patterns, owner, since=job.start - _FILE_CLOCK_SLACK_S, scanner=scanner)
    if not found.modified:
        missing = f"no file matches {' or '.join(patterns[:3]) or 'any pattern'}"
        return "; ".join(found.problems[:2]) or f"{missing}; if it lies elsewhere, set gpufleet_job_log_patterns"
    # A file with the job's id in its path is that job's, however late it was copied or touched.
    own_name = re.compile(rf"(?<!\d)(?:{re.escape(origin.raw_id)}|{re.escape(job.id)})(?!\d)")
    shared = [
        place
        for place, (path, modified) in enumerate(zip(found.scanner.files, found.modified))
        if modified >= next_attempt or (modified > end + _FILE_CLOCK_SLACK_S and not own_name.search(path))
    ]
    result = diagnose(found.scanner, Window(job.start, end, (time.localtime(end).tm_gmtoff, 0), shared, next_attempt))
    result.files = result.files[:8]
    job.log, job.log_patterns = plain(result), list(of_the_site)
    problems = list(found.problems)
    if result.left_out:
        problems.insert(0, f"it was written to later, so {', '.join(result.left_out)} may be another run's")
    return "; ".join(problems[:2]) or None


def _owner(job: Job, origin: Origin) -> int | None:
    try:
        return pwd.getpwnam(job.user).pw_uid if origin.uid is None else origin.uid
    except (KeyError, ValueError):
        return None
