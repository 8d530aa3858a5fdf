"""Read jobs from Slurm's accounting, and the logs of those that failed."""

from __future__ import annotations

import codecs
import io
import os
import re
import time
from typing import Container, Sequence

from .._job_logs.diagnosis import diagnose
from .._job_logs.order import Window
from .._job_logs.reading import read_logs
from .._plain import plain
from .._probes.node import Node
from .._probes.runner import CappedBuffer
from . import sacct
from .log_paths import patterns_for
from .sacct import Job, Origin, SacctError

MOST_BYTES = 1024**3
_FILE_CLOCK_SLACK_S = 600
_ENVIRONMENT = {"TZ": "UTC0", "SLURM_TIME_FORMAT": "standard"}


def query(host: Node, since: float, until: float, job_id: str | None) -> list[tuple[Job, Origin]]:
    known = host.run("sacct", "--helpformat").stdout.split()
    fields = [*(name for name in sacct.NEWER_FIELDS if name in known), *sacct.FIELDS]
    fields = [name for name in fields if name != "SubmitLine" or name in known]
    moments = [time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at)) for at in (since, until)]
    which = [f"--jobs={job_id}"] if job_id else [f"--starttime={moments[0]}", f"--endtime={moments[1]}"]
    # No job's name can hold a delimiter that is drawn afterwards.
    layout = ["--parsable2", f"--delimiter=<<{os.urandom(8).hex()}>>", f"--format={','.join(fields)}"]
    capture = host.run(
        "sacct", "--allusers", "--duplicates", *which, *layout, env=_ENVIRONMENT, sink=CappedBuffer(MOST_BYTES)
    )
    if not capture.ok or capture.truncated:
        raise SacctError(f"sacct printed more than {MOST_BYTES >> 20} MiB" if capture.truncated else capture.problem)
    return sacct.parse(capture.stdout.split("\n"))


def read_export(path: str) -> list[tuple[Job, Origin]]:
    """Its times are taken to be in this host's zone, as sacct prints them."""
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MOST_BYTES:
                raise SacctError(f"it is larger than {MOST_BYTES >> 20} MiB")
            wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            return sacct.parse(io.TextIOWrapper(file, "utf-16" if wide else "utf-8-sig", "replace"), time.mktime)
    except OSError as error:
        raise SacctError(f"{path}: {error.strerror}") from error
    except SacctError as error:
        raise SacctError(f"{path}: {error}") from error


def is_job(job: Job, origin: Origin, wanted: str) -> bool:
    """An array's or a heterogeneous job's id stands for all of its parts."""
    return wanted in (job.id, origin.raw_id, re.split(r"[_+]", job.id)[0])


def add_logs(
    host: Node, jobs: Sequence[tuple[Job, Origin]], patterns: Sequence[str], known: Container[str], within_s: float
) -> None:
    """Newest first. What is left when the time is up, or the file system hangs, is read by a later run."""
    deadline, stop = time.monotonic() + within_s, None
    for job, origin in sorted(jobs, key=lambda entry: -(entry[0].end or 0)):
        if not job.suspect or job.key in known:
            continue
        stop = stop or ("the time for reading logs was used up" if time.monotonic() > deadline else None)
        try:
            job.log_problem = stop or _add_log(host, job, origin, patterns_for(job, origin, patterns))
        except TimeoutError:
            job.log_problem = stop = "the file system with the logs gave no answer"


def _add_log(host: Node, job: Job, origin: Origin, patterns: list[str]) -> str | None:
    end = job.end or job.start
    found = read_logs(host, patterns, origin.uid, since=job.start - _FILE_CLOCK_SLACK_S)
    if not found.modified:
        return "; ".join(found.problems[:2]) or f"no file matches {' or '.join(patterns[:3]) or 'any pattern'}"
    shared = [place for place, modified in enumerate(found.modified) if modified > end + _FILE_CLOCK_SLACK_S]
    result = diagnose(found.scanner, Window(job.start, end, (time.localtime(end).tm_gmtoff, 0), shared))
    result.files = result.files[:8]
    job.log = plain(result)
    return "; ".join(found.problems[:2]) or None
