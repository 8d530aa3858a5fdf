"""The smallest step that a verdict asks for. Pure, so that the plan and the node agree."""

from __future__ import annotations

from typing import Collection, Literal, NamedTuple

from .._catalogs.finding_kind import Remedy
from .._catalogs.findings import fault_of, kind_of, remedy_for
from .._model.results import FindingResult, HoldResult, Verdict
from .amend import why_unread

StepKind = Literal["start_fabric_manager", "reset", "reboot", "prove", "leave"]


class Consent(NamedTuple):
    reset: bool = True
    reboot: bool = False


class Step(NamedTuple):
    kind: StepKind
    why: str
    gpus: tuple[str, ...] = ()  # to reset; none means the whole board


class _Fault(NamedTuple):
    """A draining finding, or a hold whose fault no longer shows and has had no remedy."""

    id: str
    remedy: Remedy
    gpu: str | None
    headline: str
    summary: str


def next_step(verdict: Verdict, consent: Consent, tried: Collection[str] = ()) -> Step:
    """`tried` holds the kinds of step that this run has spent. All else is in the verdict, so a new run goes on."""
    draining = [finding for finding in verdict["findings"] if finding["drain"]]
    showing = [finding for finding in draining if kind_of(finding["id"]).origin != "ledger"]
    unread = why_unread(verdict)
    if unread and not showing:
        return Step("leave", f"Its state is unknown ({unread[0]}).")
    holds = verdict["holds"]
    needs_a_person = _why_a_person(holds, draining)
    if needs_a_person:
        return Step("leave", needs_a_person)
    uncured = [*map(_of_finding, showing), *(_of_hold(hold) for hold in holds if hold["owed"] == "remedy")]
    if not uncured:
        return Step("prove", draining[0]["headline"] if draining else "no draining finding is left")

    why = uncured[0].headline
    if all(fault.remedy != "reboot" for fault in uncured):
        for fault in uncured:
            if fault.remedy == "none":
                return Step("leave", f"{fault.summary} That takes a person: see gpufleet explain {fault.id}.")
        step = _short_of_a_reboot(verdict, uncured, consent, tried)
        if step:
            return step
    if "reboot" in tried:
        return Step("leave", f"{why} outlasted a reboot: service the host or, in a cloud, recreate the VM.")
    if not consent.reboot:
        return Step("leave", f"{why} needs a reboot, and gpufleet_allow_reboot is not set.")
    return Step("reboot", why)


def _why_a_person(holds: list[HoldResult], draining: list[FindingResult]) -> str | None:
    for hold in holds:
        if hold["proof"] == "operator":
            return f"An operator holds it ({hold['reason']}), until return_to_service.yml is run for it."
    if any(hold["owed"] == "repair" for hold in holds):
        return f"{draining[0]['summary']} It stays out until return_to_service.yml records a repair."
    for finding in draining:
        if finding["action"] in ("service", "rma") and kind_of(finding["id"]).origin != "ledger":
            return f"{finding['summary']} It stays out until that is mended."
    return None


def _of_finding(finding: FindingResult) -> _Fault:
    remedy = remedy_for(finding["id"], finding["action"], finding["subject"]["kind"])
    return _Fault(finding["id"], remedy, finding["gpu"], finding["headline"], finding["summary"])


def _of_hold(hold: HoldResult) -> _Fault:
    subject = hold["subject"]
    remedy = remedy_for(hold["finding"], hold["action"], subject["kind"])
    gpu = subject["id"] if subject["kind"] == "gpu" else None
    return _Fault(hold["finding"], remedy, gpu, hold["reason"], f"{hold['reason']}.")


def _short_of_a_reboot(
    verdict: Verdict, uncured: list[_Fault], consent: Consent, tried: Collection[str]
) -> Step | None:
    why = uncured[0].headline
    if verdict["facts"]["kernel_driver"]["containerised"]:  # its services are not ours to start or stop
        return None
    if any(fault.remedy == "start_fabric_manager" for fault in uncured):
        return None if "start_fabric_manager" in tried else Step("start_fabric_manager", why)
    if not consent.reset or "reset" in tried or any(_outlived_a_reset(verdict, fault) for fault in uncured):
        return None
    addresses = [fault.gpu for fault in uncured if fault.gpu]
    return Step("reset", why, tuple(dict.fromkeys(addresses)) if len(addresses) == len(uncured) else ())


def _outlived_a_reset(verdict: Verdict, fault: _Fault) -> bool:
    history = verdict["facts"]["history"]
    return any(
        (incident["bus_id"], incident["fault"]) == (fault.gpu, fault_of(fault.id))
        and (incident["answered_by"], incident["answered_by_us"], incident["retired"]) == ("reset", True, False)
        for incident in (history["incidents"] if history else ())
    )
