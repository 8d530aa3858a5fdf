"""Check the gpufleet_* variables against the roles' argument specs, before any node is touched."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils._base.consent import consent_text
from ...module_utils._model.bundle_results import MOST_LOG_MB
from ...module_utils._model.policy import PolicyError, load_policy
from ...module_utils._model.silence import silences_for
from ...module_utils._schedulers.budget import limit_of
from .._common.paths import ROOT
from .._common.role_specs import role_spec
from .._history import webhook
from .._history.slices import WHY_NOT_SLICED, bad_name
from .._jobs.failures.period import moment

PREFIX = "gpufleet_"
_SPEC_KEYS = ("type", "elements", "choices", "default")
_RESULTS = (
    "gpufleet_triage",
    "gpufleet_look",
    "gpufleet_report",
    "gpufleet_steps",
    "gpufleet_fleet_steps",
    "gpufleet_proof_steps",
)
# Read by a play's `hosts`, or handed on by AWX.
_NOT_IN_SPECS = ("gpufleet_hosts", "gpufleet_summary", *_RESULTS)
# The scheduler is read, and nodes are drained, by one task for all.
_ONE_FOR_ALL = (
    "gpufleet_scheduler",
    "gpufleet_scheduler_host",
    "gpufleet_scheduler_environment",
    "gpufleet_max_drained",
    "gpufleet_no_jobs_will_start",
    "gpufleet_drain_reason",
)
_HOSTS_NAMED = 5
_DRAIN_REASON = "gpufleet_drain_reason"

Spec = dict[str, Any]  # one option, in Ansible's own schema


def is_a_setting(name: str) -> bool:
    return name.startswith(PREFIX) and name not in _RESULTS


def _within(low: float, high: float) -> Callable[[float], str | None]:
    return lambda value: None if low <= value <= high else f"must be from {low:g} to {high:g}"


def _absolute(paths: list[str]) -> str | None:
    return None if all(path.startswith("/") for path in paths) else "must hold absolute paths"


def _size(value: str) -> str | None:
    from ...module_utils._load_tests.benchmarks import size_bytes  # late, since a triage needs no load test

    try:
        size_bytes(value)
    except ValueError:
        return "must be a size such as 256M or 4G"
    return None


def _budget(value: object) -> str | None:
    try:
        limit_of(value, 0)
    except ValueError:
        return "must be a count, or a share such as 10%"
    return None


def _moment(value: object) -> str | None:
    try:
        moment(str(value), 0)
    except ValueError as error:
        return str(error)
    return None


def _job_id(value: object) -> str | None:
    valid = re.fullmatch(r"\d+(?:[_+]\d+)?|(?:[a-z0-9][a-z0-9-]*/)?[a-z0-9][a-z0-9.-]*", str(value))
    return None if valid else "must be a Slurm job's id, or a pod as NAMESPACE/NAME"


_LIMITS: dict[str, Callable[[Any], str | None]] = {
    "gpufleet_max_drained": _budget,
    "gpufleet_job_wait_seconds": _within(0, 30 * 86400),
    "gpufleet_reboot_timeout": _within(1, 86400),
    "gpufleet_power_limit_w": _within(1, 10000),
    **dict.fromkeys(
        ("gpufleet_state_dir", "gpufleet_metrics_dir"),
        lambda value: None if value.startswith("/") else "must be an absolute path",
    ),
    "gpufleet_part_of": bad_name,
    "gpufleet_timeout": _within(0.1, 3600),
    "gpufleet_bundle_logs": _absolute,
    "gpufleet_bundle_work_dirs": lambda value: _absolute(value) if value else "must not be empty",
    "gpufleet_bundle_log_limit_mb": _within(1, MOST_LOG_MB),
    "gpufleet_bug_report_timeout": _within(0, 86400),
    "gpufleet_keep_days": _within(0.01, 36500),
    "gpufleet_keep_runs": _within(1, 10**6),
    "gpufleet_archive_dir": lambda value: None if value else "must not be empty",
    "gpufleet_soak_seconds": _within(0, 7 * 86400),
    "gpufleet_compute_seconds": _within(0, 3600),
    "gpufleet_nic_test_seconds": _within(0, 60),
    "gpufleet_reconnect_timeout": _within(5, 86400),
    "gpufleet_pair_tolerance_percent": _within(1, 50),
    "gpufleet_pair_floor_gbs": _within(0, 10**5),
    "gpufleet_pair_message_size": _size,
    **dict.fromkeys(
        ("gpufleet_benchmark_timeout", "gpufleet_pair_timeout", "gpufleet_search_timeout"), _within(1, 86400)
    ),
    **dict.fromkeys(("gpufleet_since", "gpufleet_until", "gpufleet_compare_date"), _moment),
    **dict.fromkeys(("gpufleet_compare_days", "gpufleet_journal_days"), _within(0.01, 3650)),
    **dict.fromkeys(("gpufleet_checkpoint_interval_minutes", "gpufleet_checkpoint_cost_minutes"), _within(0.01, 10**5)),
    "gpufleet_clock_skew_seconds": _within(0, 3600),
    "gpufleet_job_log_seconds": _within(0, 86400),
    "gpufleet_job_id": _job_id,
    "gpufleet_look_seconds": _within(0.1, 3600),
    "gpufleet_sample_seconds": _within(1, 3600),
    "gpufleet_gate_dir": lambda value: None if re.fullmatch(r"(/[\w.-]+)+", value) else "must be a plain absolute path",
    "gpufleet_health_check_seconds": _within(1, 65533),
    "gpufleet_root": lambda value: None if value else "must not be empty",
    "gpufleet_output_dir": lambda value: None if value else "must not be empty",
}


def load_specs() -> dict[str, Spec]:
    specs = {}
    for path in sorted(ROOT.glob("roles/*/meta/argument_specs.yml")):
        for name, option in role_spec(path.parents[1].name).get("options", {}).items():
            specs[name] = {key: option[key] for key in _SPEC_KEYS if key in option}
    return specs


def problems_of_the_hosts(by_host: Mapping[str, Mapping[str, object]], specs: Mapping[str, Spec]) -> list[str]:
    hosts_by_problem: dict[str, list[str]] = {}
    for host, variables in by_host.items():
        for problem in problems(variables, specs):
            hosts_by_problem.setdefault(problem, []).append(host)
    return [
        problem if len(hosts) == len(by_host) else f"{problem} (for {', '.join(hosts[:_HOSTS_NAMED])})"
        for problem, hosts in hosts_by_problem.items()
    ]


def scheduler_disagreements(
    own: Mapping[str, object],
    first: str,
    inventory: Mapping[str, Mapping[str, object]],
    slicing: str,
    specs: Mapping[str, Spec],
) -> list[str]:
    """`own` is what the task sees for the `first` host, whose values would otherwise decide for all."""
    only_looks = slicing != "never"
    loads_gpus = any(str(one.get("gpufleet_diag_level")) in ("2", "3", "4") for one in (own, *inventory.values()))
    if only_looks and not loads_gpus:  # such a triage changes nothing in a scheduler, and may span clusters
        return []
    found = []
    for name in _ONE_FOR_ALL:
        values = {host: variables.get(name, specs[name].get("default")) for host, variables in inventory.items()}
        set_by_the_play = name in own and own[name] != values[first]
        odd = next((host for host, value in values.items() if str(value) != str(values[first])), None)
        if odd and not set_by_the_play:
            # Not the values, since an environment may hold a secret.
            found.append(f"{name} differs between {first} and {odd}, and one run has one; use -l to take them in turn")
    return found


def problems(variables: Mapping[str, object], specs: Mapping[str, Spec]) -> list[str]:
    found, valid = [], {}
    for name, value in variables.items():
        if name == webhook.VARIABLE:  # a secret, which no message may quote
            continue
        if name not in specs:
            found += _misspelling(name, specs)
            continue
        spec = {key: item for key, item in specs[name].items() if key != "default"}
        if value in (None, "") and specs[name].get("default") in (None, "", {}):
            continue  # not set
        result = ArgumentSpecValidator({name: {**spec, "required": True}}).validate({name: value})
        if result.error_messages or (isinstance(value, bool) and specs[name]["type"] in ("int", "float", "path")):
            choices = ", ".join(str(choice) for choice in specs[name].get("choices", ()) if choice is not None)
            wanted = f"one of {choices}" if choices else f"of type {specs[name]['type']}"
            found.append(f"{name} is {value!r}, and must be {wanted}")
            continue
        valid[name] = result.validated_parameters[name]
        complaint = _LIMITS[name](valid[name]) if name in _LIMITS else None
        if complaint:
            found.append(f"{name} is {value!r}, and {complaint}")
    try:
        load_policy(valid.get("gpufleet_policy"), valid.get("gpufleet_expected"))
        silences_for(valid.get("gpufleet_silences") or [])
        if "gpufleet_profile" in valid:
            from .._acceptance.profiles import read_declared  # late, since a triage needs no load test

            read_declared(valid["gpufleet_profile"])
    except PolicyError as error:
        found.append(f"{PREFIX}{error}")
    return found


def problems_of_the_run(variables: Mapping[str, object], slicing: str, hosts: Container[str]) -> list[str]:
    """`slicing` is what the playbook does about slices: `never`, `stores` or `merges`."""
    # AWX deals the archive host out to one of the slices, like any other.
    is_a_slice = slicing == "stores" and variables.get("gpufleet_part_of")
    found = [
        f"{name} is {variables[name]!r}, which is no host of the inventory"
        for name in (() if is_a_slice else ("gpufleet_archive_host", "gpufleet_launch_host"))
        if variables.get(name) and variables[name] != "localhost" and str(variables[name]) not in hosts
    ]
    if variables.get("gpufleet_part_of") and slicing == "never":
        found.append(f"gpufleet_part_of is set, and only triage.yml and collect.yml can be sliced: {WHY_NOT_SLICED}")
    elif (variables.get("gpufleet_part_of") or slicing == "merges") and not variables.get("gpufleet_archive_host"):
        found.append("slices store their parts on gpufleet_archive_host, which is not set")
    try:
        webhook.url_of(variables.get(webhook.VARIABLE))
    except ValueError as error:
        found.append(str(error))
    return found


def problems_of_a_drain_reason(by_host: Iterable[Mapping[str, object]], limit: object) -> list[str]:
    """It takes out every node of the run, so it must be meant, and the nodes must be named."""
    reasons = [variables[_DRAIN_REASON] for variables in by_host if variables.get(_DRAIN_REASON) is not None]
    for reason in reasons:
        if not isinstance(reason, str) or not consent_text(reason):
            return [f"{_DRAIN_REASON} is {reason!r}, and must be a text that says why the nodes are taken out"]
    if reasons and not limit:
        return [f"{_DRAIN_REASON} would take out every node; name the nodes with -l"]
    return []


def _misspelling(name: str, specs: Mapping[str, object]) -> list[str]:
    """A site may have gpufleet_* variables of its own, so only a name close to one of ours is an error."""
    known = [other[len(PREFIX) :] for other in (*specs, *_NOT_IN_SPECS)]
    close = difflib.get_close_matches(name[len(PREFIX) :], known, n=1, cutoff=0.8)
    return [f"{name} is no variable; did you mean {PREFIX}{close[0]}?"] if close and name not in _NOT_IN_SPECS else []
