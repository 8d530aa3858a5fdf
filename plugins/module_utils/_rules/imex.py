"""IMEX. A node answers for its own daemon alone: one tray that is out leaves the domain degraded for all the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._facts.nvlink_domain import IMEX, Imex, in_a_domain
from .._facts.system import is_starting
from .._model.facts import Facts, Unchecked
from .._model.finding import Finding, Results, finding
from .._model.policy import Policy

if TYPE_CHECKING:
    from .._parsers.imex import Domain, Member

_MISMATCHES = {"!V!": "version", "!M!": "list of nodes", "!A!": "authentication"}


def check_imex(facts: Facts, policy: Policy) -> Results:
    for imex in facts.readings.get(IMEX, ()):
        if facts.live and not _should_run(imex, facts, policy):
            continue
        for result in _judge(imex, facts):
            if isinstance(result, Finding) and is_starting(facts, policy):
                yield finding("fabric.starting", "IMEX starting", "look again in a few minutes", result.evidence)
                continue
            # Many sites start IMEX anew for each job, so only the inventory's word is firm enough for a drain.
            if isinstance(result, Finding) and not policy.expected.imex:
                result.drain = False
            yield result


def _should_run(imex: Imex, facts: Facts, policy: Policy) -> bool:
    """Under Kubernetes no daemon runs until a job asks for one, and HGX nodes can have the tool and no domain."""
    if policy.expected.imex is not None:
        return policy.expected.imex
    return in_a_domain(facts) and bool(imex.unit and imex.unit.enabled and imex.peers)


def _judge(imex: Imex, facts: Facts) -> Results:
    state = imex.unit.state if imex.unit else None
    local = next((member for member in imex.domain.members if member.is_local), None) if imex.domain else None
    answers = local is not None and local.status == "READY"
    if not imex.installed and facts.kernel_driver.containerised:
        yield Unchecked("imex", "it runs in a container, where gpufleet cannot ask it")
    elif not imex.installed or (state not in (None, "active") and not answers):
        evidence = [*(imex.unit.evidence if imex.unit else ()), *filter(None, [imex.problem])]
        detail = f"it is {state or 'not installed'}, so jobs cannot use NVLink between this node and others"
        yield finding("imex.down", "IMEX down", detail, evidence, momentary=state != "failed")
    elif imex.domain is None or imex.domain.state is None:
        yield Unchecked("imex", imex.problem or "the output of nvidia-imex-ctl is cut short", blocking=not facts.live)
    else:
        own = list(_judge_member(local, imex.domain)) if local else []
        yield from own
        # On a live node a peer's trouble is left to that peer's own verdict.
        if not own and not (facts.live and local and _has_company(local, imex.domain)):
            yield from _judge_peers(imex.domain)


def _judge_member(local: Member, domain: Domain) -> Results:
    ready = [peer for peer in domain.members if peer is not local and peer.status == "READY"]
    cut_off = {peer.index: _trouble(local, peer) for peer in ready if _trouble(local, peer)}
    evidence = [*local.evidence, *(peer.evidence[0] for peer in ready if peer.index in cut_off)]
    # Where the domain falls into equal halves, nothing says which is the wrong one.
    in_minority = len(cut_off) > (len(ready) + 1) / 2
    mismatch = next((_MISMATCHES[state] for state in cut_off.values() if state in _MISMATCHES), None)
    peers = f"{len(cut_off)} of its {len(ready)} ready peers"
    if local.status not in ("READY", "WAITING_FOR_PEERS"):
        yield finding("imex.down", "IMEX not ready", f"its state is {local.status}", local.evidence, momentary=True)
    elif in_minority and mismatch:
        yield finding("imex.mismatch", "IMEX mismatch", f"its {mismatch} does not fit {peers}", evidence)
    elif in_minority:
        yield finding("imex.isolated", "IMEX cut off", f"it is not connected to {peers}", evidence, momentary=True)


def _trouble(one: Member, other: Member) -> str | None:
    """I means that the daemon could not be asked, which says nothing of its connections."""
    states = (one.connections.get(other.index), other.connections.get(one.index))
    bad = [state for state in states if state not in ("C", "I", None)]
    return next((state for state in bad if state in _MISMATCHES), bad[0] if bad else None)


def _has_company(local: Member, domain: Domain) -> bool:
    """Whether this node is with most of the daemons that are ready, and not alone."""
    ready = [peer for peer in domain.members if peer is not local and peer.status == "READY"]
    connected = [peer for peer in ready if not _trouble(local, peer)]
    reaches_any = any(state == "C" for index, state in local.connections.items() if index != local.index)
    return reaches_any and len(connected) + 1 > (len(ready) + 1) / 2


def _judge_peers(domain: Domain) -> Results:
    ready = [member for member in domain.members if member.status == "READY"]
    troubles = {member.index: sum(bool(_trouble(member, peer)) for peer in ready) for member in ready}
    worst = max(troubles.values(), default=0)
    odd = [member for member in domain.members if member not in ready or 0 < troubles[member.index] == worst]
    if odd or domain.state != "UP":
        named = ", ".join(member.address for member in odd[:4]) + (f" and {len(odd) - 4} more" if odd[4:] else "")
        detail = f"not ready or not connected: {named}" if odd else f"its state is {domain.state}"
        evidence = [f"Domain State: {domain.state}", *(line for member in odd for line in member.evidence)]
        yield finding("imex.peers", "IMEX domain incomplete", detail, evidence)
