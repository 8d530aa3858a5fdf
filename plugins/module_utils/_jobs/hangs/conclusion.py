"""From a job's evidence and its nodes' findings to the answer: whether it hangs, on whom, and why."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

from ..._base.vocabulary import NOT_THE_NODES_FAULT, drains_by_default
from ..._catalogs.findings import kind_of
from ..._catalogs.hang_kinds import HANG_KINDS, HangKind
from ..._model.hang_results import Culprit, Hang, JobLook, MissingSource
from ..._model.results import FindingResult
from . import culprits, progress, stacks
from .blame import Blame, Charge, RankId, in_order, named
from .evidence import Evidence
from .groups import group_ranks
from .standing import Rank, stance, what_keeps

Findings = Mapping[str, Sequence[FindingResult]]

_CULPRITS_DESCRIBED = 16
_MISSING_LISTED = 16
_EVIDENCE = 10
ANY_HOST = ""  # the key for findings in saved files, which do not say whose they are


class Reason(NamedTuple):
    host: str
    finding: FindingResult


class Judgement(NamedTuple):
    look: JobLook
    hang: Hang | None


def judge(evidence: Evidence, findings: Findings, is_live: bool) -> Judgement:
    """Saved files show one moment, and are taken to be of a job that stood still."""
    blame = culprits.find(evidence)
    if is_live:
        suspected = blame or _all_away(evidence)
        reason = _reason(evidence, suspected, findings)
        # A link may flap for days under a job that works, but no job gets past a mount that hangs.
        is_blocked = reason is not None and reason.finding["drain"] and bool(suspected.charges)
        reading = progress.read(evidence, blame.charges if blame else (), is_blocked)
        blame = suspected if reading.progress == "hung" else None
    else:
        reason = _reason(evidence, blame, findings) if blame else None
        reading = progress.Reading("hung" if blame else "unknown", "")
    hang = _hang(evidence, blame, reason, reading.why) if blame else None
    look: JobLook = {
        "progress": reading.progress,
        "summary": hang["summary"] if hang else _summary_without_a_hang(reading),
        "groups": group_ranks(evidence.ranks, set(blame.charges) if blame else set()),
        "missing": _distinct(evidence.missing),
        "kept": [],
    }
    return Judgement(look, hang)


def _all_away(evidence: Evidence) -> Blame:
    """No rank waits for another. They may all wait for the same storage."""
    kept = {name: what_keeps(rank) for name, rank in evidence.ranks.items() if stance(rank) == "away"}
    blocked = {name: one for name, one in kept.items() if one and one.kind in ("storage", "kernel", "data_loader")}
    return Blame(blocked, [])


def _kind(blame: Blame) -> HangKind:
    kinds = {charge.kind for charge in blame.charges.values()}
    return next((kind for kind in HANG_KINDS if kind in kinds), blame.kind)


def _reason(evidence: Evidence, blame: Blame, findings: Findings) -> Reason | None:
    """A finding about a part that the named ranks depend on; if none is named, about such a part of any node."""
    ranks = [evidence.ranks.get(name) or Rank() for name in blame.charges]
    hosts = {rank.host for rank in ranks}
    gpus = {
        (rank.host, rank.gpu["bus_id"] if rank.gpu else None) for rank in ranks or evidence.ranks.values() or [Rank()]
    }
    parts = HANG_KINDS[_kind(blame)].parts

    def explains(host: str, finding: FindingResult) -> bool:
        kind = kind_of(finding["id"])
        part = "gpu" if finding["gpus"] else kind.part
        if kind.origin != "triage" or part not in parts or finding["action"] in NOT_THE_NODES_FAULT:
            return False
        if kind.survivable or kind.starting:
            return False
        if part != "gpu":
            return finding["drain"] or finding["action"] == "monitor"  # a mere setting stops no job halfway
        is_theirs = any(gpu in (None, *finding["gpus"]) and host in (own, ANY_HOST) for own, gpu in gpus)
        return is_theirs and drains_by_default(finding["action"]) and not kind.needs_load

    fitting = [
        Reason(host, finding)
        for host, own in findings.items()
        if not ranks or host in hosts or host == ANY_HOST
        for finding in own
        if explains(host, finding)
    ]
    return min(fitting, key=lambda one: not one.finding["drain"], default=None)


def _hang(evidence: Evidence, blame: Blame, reason: Reason | None, why_hung: str) -> Hang:
    kind, names = _kind(blame), in_order(blame.charges)
    ranks = {name: evidence.ranks.get(name) or Rank() for name in names}
    described = [_culprit(name, ranks[name], blame.charges[name]) for name in names[:_CULPRITS_DESCRIBED]]
    alike = [name for name in names if blame.charges[name].kind == kind]
    if alike:
        summary = _accusation(alike, ranks[alike[0]], blame.charges[alike[0]])
        others = [name for name in names if blame.charges[name].kind != kind]
        summary += f" It also waits for {named(others)}." if others else ""
    else:
        summary = f"The job hangs, and no rank is named. {HANG_KINDS[kind].phrase}."
        if evidence.unseen:
            summary += f" Begin with the nodes that could not be looked at: {', '.join(evidence.unseen[:4])}."
    explanation = None
    if reason:
        explanation = f"{reason.host}: {reason.finding['summary']}" if reason.host else reason.finding["summary"]
        summary += f" The likely reason is {'on ' if reason.host else 'this: '}{explanation}"
    lines = [f"{named([name])}: {blame.charges[name].detail}" for name in names[:3] if blame.charges[name].detail]
    return {
        "ranks": [name for name in names if isinstance(name, int)],
        "hosts": sorted({rank.host for rank in ranks.values() if rank.host}),
        "kind": kind,
        "summary": summary,
        "culprits": described,
        "reason": explanation,
        "finding": reason.finding["id"] if reason else None,
        "evidence": [*lines, *blame.evidence][:_EVIDENCE] + _how_long(evidence, why_hung, kind),
    }


def _how_long(evidence: Evidence, why_hung: str, kind: HangKind) -> list[str]:
    if not why_hung:
        return ["Saved files show one moment; a job that was still working would look the same"]
    silent_s = evidence.log_silent_s
    line = why_hung[0].upper() + why_hung[1:]
    line += "" if silent_s is None else f", and the log last grew {progress.duration(silent_s)} ago"
    if (silent_s or 0) < progress.LONG_SILENCE_S and kind not in ("stopped", "dead", "unresponsive"):
        line += ". If one step of this job can take longer, look again with more --seconds (gpufleet_look_seconds)"
    return [line]


def _culprit(name: RankId, rank: Rank, charge: Charge) -> Culprit:
    # Only a rank that is inside an operation still stands where the recorder saw it.
    recorded = rank.recording.frames if rank.recording and rank.recording.pending else ()
    own = stacks.own_frame(rank.frames or recorded)
    return {
        "rank": name if isinstance(name, int) else None,
        "kind": charge.kind,
        "host": rank.host,
        "pid": rank.pid,
        "device": rank.device,
        "local_rank": rank.local_rank,
        "gpu": rank.gpu["bus_id"] if rank.gpu else None,
        "line": str(own) if own else None,
        "detail": charge.detail,
    }


def _accusation(names: list[RankId], rank: Rank, charge: Charge) -> str:
    first, phrase = _culprit(names[0], rank, charge), HANG_KINDS[charge.kind].phrase
    known = [rank.host] if rank.host and isinstance(names[0], int) else []
    if rank.device is not None and f"GPU {rank.device}" not in str(names[0]):
        known.append(f"GPU {rank.device}" + (f" at {first['gpu']}" if first["gpu"] else ""))
    elif rank.local_rank is not None:
        known.append(f"local rank {rank.local_rank}")
    known += [f"process {rank.pid}"] if rank.pid and isinstance(names[0], int) else []
    who = named(names[:1]) + (f" ({', '.join(known)})" if known else "")
    where = f", at {first['line']}" if first["line"] else ""
    if len(names) == 1:
        return f"The job hangs on {who}, which {phrase}{where}."
    return f"The job hangs on {named(names)}. Like the others of these, {who} {phrase}{where}."


def _summary_without_a_hang(reading: progress.Reading) -> str:
    if not reading.why:
        return "The files show no rank that waits for another."
    if reading.progress == "unknown":
        return f"It cannot be told whether the job hangs: {reading.why}."
    return f"The job is not hung: {reading.why}."


def _distinct(missing: list[MissingSource]) -> list[MissingSource]:
    return list({(one["source"], one["reason"]): one for one in missing}.values())[:_MISSING_LISTED]
