"""The "do this next" list: for each kind of trouble, the commands, with the nodes and GPUs filled in."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Literal

from ...module_utils._base.consent import REPAIR_PLACEHOLDER
from ...module_utils._catalogs.findings import kind_of
from ...module_utils._catalogs.fleet_events import OUTSIDE_EVENTS
from ...module_utils._model.results import HoldResult, Verdict
from ...module_utils._verdict.next_step import Consent, next_step
from .._common.commands import Site
from .._common.report_types import FleetEvent, NextStep, NodeActions

_RECOVERY = "This drains the node, waits for its jobs, keeps the evidence, and returns it only after a diagnostic."
# Trouble: (title, advice). A node is listed once, under its strongest action.
_STEPS = {
    "rma": (
        "Replace the GPU",
        "Take the node out and open a case, which gpufleet case prepares; a reset does not repair this.",
    ),
    "service": ("Have the hardware serviced", "Take the node out until a technician has serviced it."),
    "reboot": ("Reboot and test", _RECOVERY),
    "reset_gpu": ("Reset the GPU and test it", _RECOVERY),
    "fix_config": ("Correct the set-up", "No hardware is at fault."),
    "unknown": (
        "Find out why the node could not be checked",
        "The node may be healthy or faulty. Remove the cause, and check it again.",
    ),
    "monitor": ("Keep an eye on it", "The node can stay in service."),
    "fix_job": ("Tell the job's owner", "The node is fine; the program is at fault."),
}
_OVER_SSH = "ssh "
_MOST_CONFIRMATIONS = 3
_LOAD_TESTS = ("acceptance", "benchmark", "search")  # origins of findings
_REMEDIES = {"reset": "reset", "service": "start_fabric_manager"}  # by the name of the step in a report
NO_ACTIONS: Mapping[str, NodeActions] = MappingProxyType({})
WITH_A_REPAIR = ("-e", f'gpufleet_repair="{REPAIR_PLACEHOLDER}"')
WITH_A_REBOOT = ("-e", "gpufleet_allow_reboot=true")


def next_steps(
    nodes: Mapping[str, Verdict],
    site_options: Sequence[str],
    events: Sequence[FleetEvent] = (),
    actions: Mapping[str, NodeActions] = NO_ACTIONS,
) -> list[NextStep]:
    """`nodes` comes worst first, and so do the steps, after those for the fleet's events."""
    site = Site(site_options)
    failed = {name: [step["step"] for step in own["done"] if not step["ok"]] for name, own in actions.items()}
    groups: dict[tuple[str, bool], dict[str, Verdict]] = {}
    for name, verdict in nodes.items():
        trouble: str = "unknown" if verdict["status"] == "unknown" else verdict["action"]
        found = {one["id"] for one in verdict["findings"]}
        needs_only_the_events_step = trouble == "monitor" and found.issubset(OUTSIDE_EVENTS)
        if trouble != "none" and not needs_only_the_events_step:
            groups.setdefault((trouble, verdict["status"] == "faulty"), {})[name] = verdict
    steps = [_for_the_event(event) for event in events]
    for (trouble, drain), group in groups.items():
        title, advice = _STEPS[trouble]
        if drain and trouble in ("fix_config", "monitor", "fix_job"):
            title, advice = f"{title}, with the node drained", "The node cannot run jobs properly until then."
        commands = _commands(group, trouble, drain, site, failed)
        steps.append(
            {
                "action": trouble,
                "drain": drain,
                "title": title,
                "advice": advice,
                "nodes": list(group),
                "commands": commands,
            }
        )
    return steps


def acting_commands(step: NextStep) -> list[str]:
    """Without those that only confirm a finding."""
    return [command for command in step["commands"] if not command.startswith(_OVER_SSH)]


def abridged_commands(step: NextStep) -> list[str]:
    """In a large fleet, a confirmation for each node would push the commands that act out of sight."""
    confirmations = [command for command in step["commands"] if command.startswith(_OVER_SSH)]
    left_out = len(confirmations) - _MOST_CONFIRMATIONS
    remark = [f"# and {left_out} more like these; each finding has its own"] if left_out > 0 else []
    return [*confirmations[:_MOST_CONFIRMATIONS], *remark, *acting_commands(step)]


def _for_the_event(event: FleetEvent) -> NextStep:
    return {
        "action": "monitor",
        "drain": False,
        "title": event["headline"],
        "advice": event["advice"],
        "nodes": event["nodes"],
        "commands": [_over_ssh(event["nodes"][0], event["confirm"])],
    }


def _commands(
    group: dict[str, Verdict], trouble: str, drain: bool, site: Site, failed: Mapping[str, Collection[str]]
) -> list[str]:
    def playbook(name: str, hosts: Sequence[str], options: Sequence[str] = ()) -> str:
        return site.playbook(name, "-l", ",".join(hosts), *options)

    names = list(group)
    if trouble == "unknown":
        # Ansible's ping shows whether the login, sudo or Python is at fault. For the rest, the report quotes the tool.
        silent = [name for name in names if any(gap["check"] == "node" for gap in group[name]["unchecked"])]
        ping = [shlex.join(["ansible", *site.options, ",".join(silent), "-b", "-m", "ping"])] if silent else []
        return [*ping, playbook("triage", names)]
    to_enforce, confirmations = [], []
    for name, verdict in group.items():
        if cannot_pass_its_soak(verdict):
            to_enforce.append(name)
        for finding in verdict["findings"]:
            if finding["action"] != trouble or finding["id"] in OUTSIDE_EVENTS:
                continue
            if kind_of(finding["id"]).enforceable:
                to_enforce.append(name)
            else:
                confirmations.append(_over_ssh(name, finding["confirm"]))
    commands = list(dict.fromkeys(confirmations))
    for reboots in (False, True):
        hosts = [name for name in dict.fromkeys(to_enforce) if owes_a_reboot_for_ecc(group[name]) == reboots]
        if hosts:
            commands.append(playbook("enforce", hosts, WITH_A_REBOOT if reboots else ()))
    if not drain:
        return commands
    by_playbook = [name for name in names if _a_triage_would_drain(group[name])]
    by_hand = [name for name in names if not _a_triage_would_drain(group[name])]
    if by_hand:
        commands.append(f"# It shows only under load, so drain or cordon by hand: {', '.join(by_hand)}")
    if not by_playbook:
        return commands
    if trouble in ("rma", "service"):
        # A comment, so that pasting the whole block records no repair.
        commands.append(playbook("drain", by_playbook))
        recorded = [name for name in by_playbook if owes_a_recorded_repair(trouble, group[name].get("holds", ()))]
        for hosts, options in ((recorded, WITH_A_REPAIR), ([name for name in by_playbook if name not in recorded], ())):
            if hosts:
                commands.append(f"# After the repair: {playbook('return_to_service', hosts, options)}")
        return commands
    remedies = {name: remedy_of(group[name], failed.get(name, ())) for name in by_playbook}
    for remedy, consent in (("short_of_a_reboot", ()), ("reboot", WITH_A_REBOOT)):
        if hosts := [name for name in by_playbook if remedies[name] == remedy]:
            commands.append(playbook("remediate", hosts, consent))
    if hosts := [name for name in by_playbook if remedies[name] == "a_person"]:
        commands += [playbook("drain", hosts), f"# Once it is corrected: {playbook('return_to_service', hosts)}"]
    return commands


def remedy_of(verdict: Verdict, failed_steps: Collection[str]) -> Literal["short_of_a_reboot", "reboot", "a_person"]:
    """What remediate.yml would do next, so that a suggestion goes on from where the last one stopped."""
    tried = [remedy for step, remedy in _REMEDIES.items() if step in failed_steps]
    step = next_step(verdict, Consent(reboot=True), tried).kind
    if step == "leave":
        return "a_person"
    return "reboot" if "reboot" in (step, verdict["action"]) else "short_of_a_reboot"


def owes_a_recorded_repair(action: str, holds: Sequence[HoldResult]) -> bool:
    """A port or heat does not. Recording one anyway would clear the count of its repeats."""
    return action == "rma" or not holds or any(hold["proof"] == "repair" for hold in holds)


def owes_a_reboot_for_ecc(verdict: Verdict) -> bool:
    """Then enforce.yml has nothing left to set, and without consent to the reboot it would change nothing."""
    gpus = verdict["facts"].get("gpus", [])
    return any(gpu.get("ecc_enabled") is False and gpu.get("ecc_pending_enabled") for gpu in gpus)


def cannot_pass_its_soak(verdict: Verdict) -> bool:
    """DCGM refuses to load a GPU that is not in persistence mode."""
    owes_a_load = any(hold["proof"] in ("load", "acceptance") for hold in verdict.get("holds", ()))
    return owes_a_load and any(finding["id"] == "config.persistence_off" for finding in verdict["findings"])


def _a_triage_would_drain(verdict: Verdict) -> bool:
    """drain.yml runs its own triage, which applies no load. It knows what a load test found only from a hold."""
    if verdict.get("holds"):
        return True
    return any(finding["drain"] and kind_of(finding["id"]).origin not in _LOAD_TESTS for finding in verdict["findings"])


def _over_ssh(name: str, command: str) -> str:
    return f"{_OVER_SSH}{shlex.quote(name)} " + shlex.quote(f"sudo {command}".replace("'", '"'))
