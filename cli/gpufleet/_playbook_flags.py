"""The subcommands that run a playbook: for each, the variables that have a flag, and an example."""

from __future__ import annotations

import argparse
import json
from typing import Any, NamedTuple

_PREFIX = "gpufleet_"


class Playbook(NamedTuple):
    summary: str
    example: str
    flags: tuple[str, ...] = ()  # variables, without their prefix
    roles: tuple[str, ...] = ()  # those that describe its variables, where it has no role of its name


_EVERYWHERE = ("scheduler", "scheduler_host", "output_dir", "report_note")
_CONSENTS = ("allow_reboot", "allow_evict", "no_jobs_will_start")
PLAYBOOKS = {
    "triage": Playbook(
        "judge every node of a fleet, and write the report",
        "-i inventory.yml -l 'gpu[01-04]' --diag-level 0",
        ("diag_level", "bundle", "keep_days"),
    ),
    "merge-slices": Playbook(
        "merge the parts of a sliced triage into one report",
        "-i inventory.yml --part-of 4711 --archive-host head",
        ("part_of", "archive_host"),
    ),
    "collect": Playbook(
        "fetch a bundle of evidence from every node",
        "-i inventory.yml -l gpu03 --bundle-logs '/scratch/logs/*.out'",
        ("bundle_logs", "bug_report_timeout"),
    ),
    "enforce": Playbook(
        "set persistence mode, ECC, Fabric Manager and limits",
        "-i inventory.yml --power-limit-w 600 --check",
        ("power_limit_w", "compute_mode", *_CONSENTS, "max_drained"),
        ("gpu_limits", "ecc"),
    ),
    "drain": Playbook(
        "triage, and drain the faulty nodes within the budget",
        "-i inventory.yml --scheduler slurm -l gpu03 --reason 'fan noise'",
        ("drain_reason", "max_drained"),
    ),
    "remediate": Playbook(
        "drain, recover, test and return the faulty nodes",
        "-i inventory.yml --scheduler slurm -l gpu03 --allow-reboot",
        (*_CONSENTS, "allow_others_drains", "max_drained", "job_wait_seconds"),
    ),
    "acceptance": Playbook(
        "test idle nodes against their profile, and write a certificate for each",
        "-i inventory.yml -l 'gpu[33-40]' --no-jobs-will-start",
        ("diag_level", "soak_seconds", "profile", "no_jobs_will_start"),
    ),
    "test-idle-nodes": Playbook(
        "borrow a few idle nodes, test them under load, and give them back",
        "-i inventory.yml --scheduler slurm --idle-nodes 4 --check",
        ("idle_nodes", "idle_diag_level", "idle_soak_seconds", "profile", "max_drained", "no_jobs_will_start"),
        ("test_idle_nodes", "acceptance"),
    ),
    "find-slow-node": Playbook(
        "find the nodes that slow an all-reduce down",
        "-i inventory.yml --scheduler slurm -l 'gpu[01-16]'",
        ("launcher", "pair_message_size", "pair_floor_gbs", "no_jobs_will_start"),
    ),
    "job-failures": Playbook(
        "say why each job failed, and write the reliability report",
        "-i inventory.yml --scheduler slurm --since 7d",
        ("since", "until", "job_id", "compare_date", "job_log_patterns"),
    ),
    "slow-job": Playbook(
        "say why a job is slow, or will not start",
        "-i inventory.yml --scheduler slurm --job-id 4711",
        ("job_id", "sample_seconds"),
    ),
    "install-gate": Playbook(
        "check each node between Slurm jobs, and refuse jobs that cannot fit",
        "-i inventory.yml --scheduler slurm --gate-drains",
        ("gate_state", "gate_drains", "admission"),
    ),
    "return-to-service": Playbook(
        "test nodes that are out, lift their quarantine and resume them",
        "-i inventory.yml --scheduler slurm -l gpu03 --repair 'replaced GPU 5'",
        ("repair", "override", "max_drained", "allow_evict", "allow_others_drains", "no_jobs_will_start"),
    ),
}
_SHORTER = {"drain_reason": "reason", "report_note": "note"}
_METAVARS = {"int": "N", "float": "N", "path": "DIR"}


def add_flags(parser: argparse.ArgumentParser, command: str) -> None:
    """Each flag's help, type and default are those of its variable."""
    from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.role_specs import options_of, plain

    playbook = PLAYBOOKS[command]
    options = options_of(playbook.roles or [command.replace("-", "_")])
    parser.add_argument("-i", "--inventory", action="append", default=[], help="an Ansible inventory")
    parser.add_argument("-l", "--limit", metavar="HOSTS", help="only these, such as suspect_nodes or 'gpu[01-04,07]'")
    parser.add_argument("--check", action="store_true", help="say what would be done, and change nothing")
    group = parser.add_argument_group("variables", "A flag such as --output-dir sets gpufleet_output_dir.")
    for name in (*playbook.flags, *_EVERYWHERE):
        option = options[_PREFIX + name]
        help_text = plain(option["description"])
        if option.get("default"):
            help_text += f" Default: {option['default']}."
        group.add_argument(_flag(name), dest=_PREFIX + name, help=help_text.replace("%", "%%"), **_shape(option))


def _flag(name: str) -> str:
    return f"--{_SHORTER.get(name, name).replace('_', '-')}"


def _shape(option: dict[str, Any]) -> dict[str, Any]:
    """Values stay text here. The playbook checks them, as it does a variable."""
    if option["type"] == "bool":
        return {"action": "store_true", "default": None}
    if option.get("choices"):
        return {"choices": [str(choice) for choice in option["choices"] if choice is not None]}
    return {
        "action": "append" if option["type"] == "list" else "store",
        "metavar": _METAVARS.get(option["type"], "TEXT"),
    }


def _given(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name.startswith(_PREFIX) and value is not None}


def for_ansible(arguments: argparse.Namespace) -> list[str]:
    variables = {name: _never_templated(value) for name, value in _given(arguments).items()}
    return ["-e", json.dumps(variables)] if variables else []


def _never_templated(value: object) -> object:
    if isinstance(value, list):
        return [_never_templated(item) for item in value]
    return {"__ansible_unsafe": value} if isinstance(value, str) else value


def as_typed(arguments: argparse.Namespace) -> list[str]:
    words = []
    for name, value in _given(arguments).items():
        flag = _flag(name.removeprefix(_PREFIX))
        for one in value if isinstance(value, list) else [value]:
            words.append(flag if one is True else f"{flag}={one}")
    return words
