"""From a log's messages to the first cause. Pure."""

from __future__ import annotations

import itertools
from typing import Any, Sequence

from ..._base.records import fresh, record
from ..._base.serialize import plain
from ..._base.vocabulary import JobEnding, LogCause, Retry
from ..._catalogs.findings import runbook_path
from ..._catalogs.job_signatures import CAPTURE_MORE, ENDING, FAULT, NOTICE, SYMPTOM
from ..._catalogs.jobs.signature import ENDS_A_HOSTS_RUN, NAMES_NO_CAUSE, OUTLASTS_A_STOP, SUCCESS
from ..._model.hang_results import Hang, JobLook
from ..._model.job_results import NcclError, RootCause, Straggler, Symptom
from ..hangs.conclusion import Findings
from ..hangs.evidence import Evidence
from ..hangs.saved import hang_keys
from . import cuda_memory
from .first_cause import ending_of, evidence_for, lead_of
from .messages import Message
from .order import Clock, Window, last_run
from .scanner import Scanner
from .survival import delay_s, fatal, is_schedulers

_CLOSING_STEPS = 50
_SOCKETS = "NCCL uses TCP sockets between nodes; if they have InfiniBand or RoCE, it is not in use"


@record
class Diagnosis:
    """The `job` of a verdict, and part of the stored history: add to it with a default, and rename nothing."""

    cause: LogCause = "none"
    signature: str | None = None
    role: str | None = None  # the signature's; SIGNATURES does not hold those of the site
    title: str | None = None  # likewise
    ending: JobEnding = "not_seen"
    retry: Retry | None = None
    summary: str = "The log shows no error, and not how the job ended."
    time: str | None = None  # as the log gives it
    epochs: list[float] = fresh(list)  # when that may have been, where the job's end is known
    rank: int | None = None
    host: str | None = None
    device: int | None = None
    gpu: str | None = None
    details: dict[str, Any] = fresh(dict)
    symptom: Symptom | None = None
    root_cause: RootCause | None = None  # torchrun's
    earliest_nccl_error: NcclError | None = None
    stragglers: list[Straggler] = fresh(list)
    socket_fallback: bool = False
    warnings: list[str] = fresh(list)
    evidence: list[str] = fresh(list)
    next_step: str | None = None
    capture_more: list[str] = fresh(list)
    runbook: str | None = None
    files: list[str] = fresh(list)
    left_out: list[str] = fresh(list)  # faults without a time, in a file that others wrote to as well
    hang: Hang | None = None
    look: JobLook | None = None


def diagnose(scanner: Scanner, window: Window | None = None, findings: Findings | None = None) -> Diagnosis:
    """`findings` are those of the job's nodes, which may explain a hang."""
    result, snapshots = _from_the_messages(scanner, window), scanner.snapshots
    if window and {scanner.files[place] for place in window.shared_files}.intersection(snapshots.files):
        snapshots = Evidence()  # a later run has overwritten them
    for key, value in hang_keys(plain(result), snapshots, scanner.ranks, findings or {}).items():
        setattr(result, key, value)
    return result


def _from_the_messages(scanner: Scanner, window: Window | None) -> Diagnosis:
    every = scanner.messages
    clock = Clock(every, window)
    run = last_run(every, clock)
    failure = fatal(run, clock, scanner.steps)
    notices = [one for one in _having(run, NOTICE) if one.row.next_step]
    result = Diagnosis(files=list(scanner.files), socket_fallback=scanner.ranks.socket_fallback)
    undated = (one for one in _having(every, FAULT) if not one.time and not clock.may_be_the_jobs(one))
    result.left_out = sorted({one.signature for one in undated})
    if result.socket_fallback:
        result.warnings.append(_SOCKETS)
    result.warnings += {one.signature: f"{one.row.title}: {one.line}" for one in notices}.values()
    survived = _survived(run, failure)
    notable = _having(survived, FAULT) or [one for one in survived if one.raised and not one.minor]
    result.warnings += [f"the job went on after {one.row.title}: {one.line}" for one in notable[:1]]
    if not failure:
        if notices:
            _take_over(result, notices[0])
        _add_success(result, run, scanner)
        return result
    lead = lead_of(failure)
    _take_over(result, lead)
    result.ending, result.evidence = ending_of(lead, failure), evidence_for(lead, failure, survived)
    _add_circumstances(result, lead, failure, run, clock)
    _locate(result, lead, scanner)
    result.summary = _summary(result, lead, scanner)
    if NAMES_NO_CAUSE in lead.row.traits:
        result.signature = None
    unsure = result.cause == "unknown" or (result.cause == "communication" and not result.stragglers)
    result.capture_more = list(CAPTURE_MORE) if unsure else []
    return result


def _having(messages: Sequence[Message], *roles: str) -> list[Message]:
    return [message for message in messages if message.row.role in roles]


def _survived(run: Sequence[Message], failure: Sequence[Message]) -> list[Message]:
    """The errors before the failure, unless they recur in it."""
    gists = {one.gist for one in failure}
    before = itertools.takewhile(lambda one: not failure or one is not failure[0], run)
    return [one for one in before if one.is_error and one.gist not in gists]


def _take_over(result: Diagnosis, lead: Message) -> None:
    row = lead.row
    result.cause, result.signature, result.retry = row.cause, row.published_as or lead.signature, row.retry
    result.role, result.title, result.runbook = row.role, row.title, runbook_path(row.runbook)
    result.next_step = cuda_memory.ADVICE.get(lead.details.get("kind", ""), row.next_step)
    result.details, result.time, result.evidence = lead.details, lead.time, [lead.line]
    result.rank, result.host, result.device = lead.rank, lead.host, lead.device


def _add_success(result: Diagnosis, run: Sequence[Message], scanner: Scanner) -> None:
    """A success that more steps follow was only that of one stage."""
    last = [one for one in _having(run, SUCCESS) if scanner.steps[one.file] - one.steps <= _CLOSING_STEPS][-1:]
    if last:
        result.ending, result.summary = "completed", "The job completed, and its log shows no failure."
        result.evidence.append(last[0].line)


def _add_circumstances(
    result: Diagnosis, lead: Message, failure: list[Message], run: list[Message], clock: Clock
) -> None:
    symptoms = _having(failure, SYMPTOM)
    own_clock = is_schedulers(lead)
    last = [one for one in failure if one.time and is_schedulers(one) == own_clock] or [lead]
    result.epochs = clock.epochs(lead, last[-1])
    if symptoms:
        first = next((one for one in symptoms if delay_s(one)), symptoms[0])
        alike = [one for one in symptoms if one.signature == first.signature]
        ranks = {one.details.get("group_rank") if one.rank is None else one.rank for one in alike}
        first_s, lead_s = (clock.seconds(one) if one.exact else None for one in (first, lead))
        after_s = None if first is lead or first_s is None or lead_s is None else first_s - lead_s
        result.symptom = {
            "signature": first.signature,
            "time": first.time,
            "after_s": after_s,
            "timeout_s": delay_s(first) or None,
            "ranks": sorted(rank for rank in ranks if rank is not None),
        }
    blocks = [one for one in failure if ENDS_A_HOSTS_RUN in one.row.traits and one.host]
    if blocks:
        block = min(blocks, key=lambda one: clock.seconds(one) or 0)
        result.root_cause = {"time": block.time, "host": block.host, "rank": block.rank}
        for key in ("local_rank", "exitcode", "pid"):
            if key in block.details:
                result.root_cause[key] = block.details[key]
    since = next(place for place, one in enumerate(run) if one is failure[0])
    warned = _nccl_warnings(run[since:]) or _nccl_warnings(run)[-1:]
    if warned:
        first = warned[0]
        result.earliest_nccl_error = {
            "time": first.time,
            "host": first.host,
            "device": first.device,
            "line": first.line,
        }
        if first.line not in result.evidence:
            result.evidence.append(first.line)


def _nccl_warnings(messages: list[Message]) -> list[Message]:
    return [message for message in messages if "NCCL WARN" in message.line]


def _locate(result: Diagnosis, lead: Message, scanner: Scanner) -> None:
    ranks, block = scanner.ranks, result.root_cause
    is_symptom = lead.row.role == SYMPTOM
    if block and not is_symptom and not result.host and result.rank in (None, block["rank"]):
        result.rank, result.host = block["rank"], block["host"]
    place = ranks.place_of(result.rank)
    if place and result.host in (None, place.host):
        result.host, result.device = place.host, place.device
    result.host = lead.details.get("failed_node") or result.host
    result.gpu = ranks.gpu_of(result.host, result.device)
    if result.symptom or lead.row.role == ENDING:
        result.stragglers = ranks.stragglers() or [_reported(rank, scanner) for rank in ranks.lagging[:16]]


def _reported(rank: int, scanner: Scanner) -> Straggler:
    """A rank that PyTorch's desync report names."""
    place = scanner.ranks.place_of(rank)
    host, device, gpu = (place.host, place.device, place.gpu) if place else (None, None, None)
    return {"host": host, "device": device, "gpu": gpu, "rank": rank, "op_count": None, "others_op_count": None}


def _rank_on_host(rank: int | None, host: str | None) -> str:
    if rank is None:
        return host or ""
    return f"rank {rank} on {host}" if host else f"rank {rank}"


def _summary(result: Diagnosis, lead: Message, scanner: Scanner) -> str:
    signature = lead.row
    if signature.cause == "none":
        return f"The job was {signature.title}, with no error before that."
    where = _rank_on_host(result.rank, result.host)
    kind = {"fragmentation": " (fragmentation)", "other_process": " (another process holds the memory)"}
    text = f"The first cause is {signature.title}{kind.get(result.details.get('kind', ''), '')}"
    if where and signature.role == SYMPTOM:
        text += f", reported by {where}"
    elif where:
        text += f", on {where}" if result.rank is None else f", in {where}"
    symptom = result.symptom
    if symptom and signature.role != SYMPTOM:
        later = f" {symptom['after_s']} s later" if (symptom["after_s"] or 0) > 0 else ""
        text += f"; {scanner.catalog.rows[symptom['signature']].title}{later} is its symptom"
    if result.stragglers and (OUTLASTS_A_STOP in signature.traits or signature.ending == "time_limit"):
        first = result.stragglers[0]
        others = " and others" if len(result.stragglers) > 1 else ""
        text += f"; {_rank_on_host(first['rank'], first['host'])}{others} fell behind"
    return f"{text}."
