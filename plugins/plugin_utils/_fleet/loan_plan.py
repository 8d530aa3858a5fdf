"""Which nodes in service are most worth a load test. Pure."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import NamedTuple

from ...module_utils._model.results import Verdict
from ...module_utils._runs.stored_report import epoch_of
from .._common.ordering import natural
from .load_plan import Cluster, Host, refusal

# A suspect's turn comes this much sooner. Were it always first, a lasting warning would starve the other nodes.
_SUSPECTS_WEIGHT = 4


class Candidate(NamedTuple):
    host: str
    why: str
    has_new_incident: bool
    priority: float


def candidates(nodes: Mapping[str, Verdict], suspects: Container[str], now: float) -> list[Candidate]:
    """Most wanted first. `suspects` are those that the inventory calls so, as a report on failed jobs does."""
    fit = {host: node for host, node in nodes.items() if _may_be_borrowed(host, node)}
    ranked = [_candidate(host, node, host in suspects, now) for host, node in fit.items()]
    return sorted(ranked, key=lambda one: (not one.has_new_incident, -one.priority, natural(one.host)))


def _may_be_borrowed(host: str, node: Verdict) -> bool:
    """Without a ledger, a failure could not be held."""
    has_ledger = node["facts"]["history"] and not any(entry["check"] == "ledger" for entry in node["unchecked"])
    in_mig_mode = any(gpu["mig_enabled"] for gpu in node["facts"]["gpus"])
    is_fit = node["status"] in ("healthy", "degraded") and has_ledger and not in_mig_mode
    return bool(is_fit) and not refusal(Host(node, host), Cluster("none", None))


def _candidate(host: str, node: Verdict, is_named: bool, now: float) -> Candidate:
    history = node["facts"]["history"]
    tested = history and history["load_tested"]
    incidents = [
        one["headline"]
        for one in (history["incidents"] if history else ())
        if one["action"] not in ("none", "fix_job", "fix_config") and one["time"] > (tested or "")
    ]
    warnings = [one["headline"] for one in node["findings"] if one["action"] in ("monitor", "service")]
    suspicion = [*incidents[-1:], *warnings, *(["in suspect_nodes"] if is_named else [])]
    untested_s = now - (epoch_of(tested) if tested else 0)
    why = "; ".join([*suspicion[:1], f"last tested {tested}" if tested else "never tested under load"])
    return Candidate(host, why, bool(incidents), untested_s * (_SUSPECTS_WEIGHT if suspicion else 1))
