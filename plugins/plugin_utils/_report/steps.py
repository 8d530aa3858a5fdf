"""The "do this next" list: for each kind of trouble, the commands, with the nodes and GPUs filled in."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

Json = dict[str, Any]

# Trouble: (title, advice). A node is listed once, under its strongest action.
_STEPS = {
    "rma": ("Replace the GPU", "Keep the node out of service and open a case; a reset does not repair this."),
    "service": ("Have the hardware serviced", "Keep the node out of service until someone has been to it."),
    "reboot": ("Reboot", "Drain the node and let its jobs end first. The bug report keeps what the reboot erases."),
    "reset_gpu": ("Reset the GPU and test it", "Drain the node and let its jobs end first."),
    "fix_config": ("Correct the set-up", "No hardware is at fault."),
    "unknown": ("Find out why the node could not be checked", "Nothing is known against it, and nothing for it."),
    "monitor": ("Keep an eye on it", "The node may go on working."),
    "fix_job": ("Tell the job's owner", "The node is fine; the program is at fault."),
}
_FIXES = {
    "config.persistence_off": ("nvidia-smi -pm 1",),
    "config.ecc_off": ("nvidia-smi -e 1",),
    "fabric_manager.down": ("systemctl enable --now nvidia-fabricmanager",),
}
_KEEP_EVIDENCE = "nvidia-bug-report.sh"


def next_steps(nodes: Mapping[str, Json], inventories: Sequence[str]) -> list[Json]:
    """`nodes` comes worst first, and so do the steps."""
    inventory = "".join(f" -i {shlex.quote(source)}" for source in inventories)
    groups: dict[tuple[str, bool], list[str]] = {}
    for name, node in nodes.items():
        trouble = "unknown" if node["status"] == "unknown" else node["action"]
        if trouble != "none":
            groups.setdefault((trouble, node["status"] == "faulty"), []).append(name)
    steps = []
    for (trouble, drain), names in groups.items():
        title, advice = _STEPS[trouble]
        if drain and trouble in ("fix_config", "monitor", "fix_job"):
            title, advice = f"{title}, with the node drained", "The node cannot run jobs properly until then."
        commands = [command for name in names for command in _commands(name, nodes[name], trouble, inventory)]
        steps.append(
            {"action": trouble, "drain": drain, "title": title, "advice": advice, "nodes": names, "commands": commands}
        )
    return steps


def _commands(name: str, node: Json, trouble: str, inventory: str) -> list[str]:
    if trouble == "unknown":
        return [f"ansible{inventory} {shlex.quote(name)} -b -a 'nvidia-smi -L'"]
    findings = [finding for finding in node["findings"] if finding["action"] == trouble]
    if trouble == "reset_gpu":
        gpus = ",".join(dict.fromkeys(gpu for finding in findings for gpu in finding["gpus"]))
        remote = [_KEEP_EVIDENCE, "nvidia-smi -r" + (f" -i {gpus}" if gpus else ""), "dcgmi diag -r 3"]
    elif trouble in ("reboot", "rma"):
        remote = [_KEEP_EVIDENCE, "systemctl reboot" if trouble == "reboot" else findings[0]["confirm"]]
    else:
        remote = [command for finding in findings for command in _FIXES.get(finding["id"], (finding["confirm"],))]
    return [
        f"ssh {shlex.quote(name)} " + shlex.quote(f"sudo {command}").replace("'\"'\"'", '"')
        for command in dict.fromkeys(remote)
    ]
