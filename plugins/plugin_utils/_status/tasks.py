"""What waits for a person, and the command that does it. Pure."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from ...module_utils._catalogs.findings import OPERATOR, kind_of
from ...module_utils._model.results import Verdict
from ...module_utils._schedulers.budget import MAINTENANCE_REASON, is_operators
from .._common.commands import Site
from .._report.steps import (
    WITH_A_REBOOT,
    WITH_A_REPAIR,
    cannot_pass_its_soak,
    owes_a_reboot_for_ecc,
    owes_a_recorded_repair,
    remedy_of,
)
from .status_types import Happening, NodeStatus, Task

_Need = tuple[str, str, Sequence[str]]  # what to do, the subcommand for it, and that one's options


def tasks_of(
    name: str, node: NodeStatus, verdict: Verdict | None, events: Sequence[Happening], site: Site
) -> Iterator[Task]:
    """`verdict` is None if no run has checked the node. `events` are its own, newest first."""
    needed, state = _needed(node, verdict, events), node["scheduler"]
    if not needed:
        return
    what, command, options = needed
    if node["status"] == "faulty" and state and state["takes_jobs"] is False and not state["ours"]:
        what += " gpufleet did not take it out, and will not resume it."
    since = node["since"] or (state["since"] if state else None)
    yield {"node": name, "what": what, "since": since, "command": site.gpufleet(command, [name], *options)}


def _needed(node: NodeStatus, verdict: Verdict | None, events: Sequence[Happening]) -> _Need | None:
    state, action = node["scheduler"], node["action"]
    ours = state["reason"] if state and state["ours"] else None
    if verdict and cannot_pass_its_soak(verdict):
        return "Put its settings right, or its test under load cannot pass.", "enforce", ()
    has_a_fault = any(finding["drain"] and finding["id"] != OPERATOR for finding in node["findings"])
    if has_a_fault and action in ("rma", "service"):
        if not owes_a_recorded_repair(action, node["holds"]):
            return "Have it serviced, then test and return it.", "return-to-service", ()
        work = "Have the part replaced" if action == "rma" else "Have it serviced"
        return f"{work}, then record the repair.", "return-to-service", WITH_A_REPAIR
    if is_operators(ours) or any(hold["proof"] == "operator" for hold in node["holds"]):
        return "An operator holds it. Test and return it when that is done.", "return-to-service", ()
    if verdict is None:
        return None
    if node["status"] == "faulty":
        return _recovery(verdict, _steps_that_failed_last(events))
    if node["status"] == "unknown":
        return "Find out why it could not be checked, then check it again.", "triage", ()
    if ours == MAINTENANCE_REASON:
        return "It is drained for the reboot that sets its ECC mode.", "enforce", WITH_A_REBOOT
    if ours and state and (state["since"] or "") > (node["checked"] or ""):
        return "It was drained after its last check. Check it again.", "triage", ()
    if ours:
        return "It shows no fault, and is still drained. Test and return it.", "return-to-service", ()
    if any(kind_of(finding["id"]).enforceable for finding in node["findings"]):
        if owes_a_reboot_for_ecc(verdict):
            return "Its ECC mode needs a reboot, which takes your consent.", "enforce", WITH_A_REBOOT
        return "Put its settings right.", "enforce", ()
    return ("Correct its set-up, then check it again.", "triage", ()) if action == "fix_config" else None


def _steps_that_failed_last(events: Sequence[Happening]) -> list[str]:
    """Those since the node was last reset, rebooted or returned."""
    kinds = itertools.takewhile(lambda kind: kind not in ("reset", "reboot", "return"), (one["kind"] for one in events))
    return [kind.removesuffix(" failed") for kind in kinds if kind.endswith(" failed")]


def _recovery(verdict: Verdict, failed_steps: Sequence[str]) -> _Need:
    remedy = remedy_of(verdict, failed_steps)
    if remedy == "reboot":
        return "It needs a reboot, which takes your consent.", "remediate", WITH_A_REBOOT
    if kind_of(verdict["findings"][0]["id"]).origin == "ledger":
        return "Its fault no longer shows. Test and return it.", "return-to-service", ()
    if remedy == "a_person":
        return "Correct the fault by hand, then test and return it.", "return-to-service", ()
    return "Recover and test it.", "remediate", ()
