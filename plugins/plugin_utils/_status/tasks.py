"""What waits for a person, and the command that does it. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._catalogs.findings import kind_of, remedy_for
from ...module_utils._schedulers.budget import MAINTENANCE_REASON, is_operators
from .._common.commands import Site
from .._report.steps import owes_a_recorded_repair
from .status_types import NodeStatus, Task

_REPAIR = ("-e", 'gpufleet_repair="WHAT WAS DONE"')


def tasks_of(name: str, node: NodeStatus, site: Site) -> Iterator[Task]:
    needed, state = _needed(node), node["scheduler"]
    if not needed:
        return
    what, command, options = needed
    if node["status"] == "faulty" and state and state["takes_jobs"] is False and not state["ours"]:
        what += " gpufleet did not take it out, and will not resume it."
    since = node["since"] or (state["since"] if state else None)
    yield {"node": name, "what": what, "since": since, "command": site.gpufleet(command, [name], *options)}


def _needed(node: NodeStatus) -> tuple[str, str, Sequence[str]] | None:
    """What to do, the subcommand for it, and that one's options."""
    state, action = node["scheduler"], node["action"]
    ours = state["reason"] if state and state["ours"] else None
    if node["status"] == "faulty" and action in ("rma", "service"):
        if not owes_a_recorded_repair(action, node["holds"]):
            return "Have it serviced, then test and return it.", "return-to-service", ()
        work = "Have the part replaced" if action == "rma" else "Have it serviced"
        return f"{work}, then record the repair.", "return-to-service", _REPAIR
    if is_operators(ours) or any(hold["proof"] == "operator" for hold in node["holds"]):
        return "An operator holds it. Test and return it when that is done.", "return-to-service", ()
    if node["status"] == "faulty":
        return _recovery(node)
    if node["status"] == "unknown":
        return ("Find out why it could not be checked, then check it again.", "triage", ()) if node["checked"] else None
    if ours == MAINTENANCE_REASON:
        return "It is drained for the reboot that sets its ECC mode.", "enforce", ("-e", "gpufleet_allow_reboot=true")
    if ours and state and (state["since"] or "") > (node["checked"] or ""):
        return "It was drained after its last check. Check it again.", "triage", ()
    if ours:
        return "It shows no fault, and is still drained. Test and return it.", "return-to-service", ()
    if any(kind_of(finding["id"]).enforceable for finding in node["findings"]):
        return "Put its settings right.", "enforce", ()
    return ("Correct its set-up, then check it again.", "triage", ()) if action == "fix_config" else None


def _recovery(node: NodeStatus) -> tuple[str, str, Sequence[str]]:
    first = node["findings"][0]
    if node["action"] == "reboot":
        return "It needs a reboot, which takes your consent.", "remediate", ("-e", "gpufleet_allow_reboot=true")
    if kind_of(first["id"]).origin == "ledger":
        return "Its fault no longer shows. Test and return it.", "return-to-service", ()
    if remedy_for(first["id"], first["action"], first["subject"]["kind"]) == "none":
        return "Correct the fault by hand, then test and return it.", "return-to-service", ()
    return "Recover and test it.", "remediate", ()
