"""The part of `gpufleet status` that takes Ansible: the inventory's variables, the scheduler and the archive host."""

from __future__ import annotations

from typing import Any

from ...module_utils._schedulers.budget import budget_of
from .._fleet.results import why_it_failed
from .other_host import OtherHost
from .scheduler_states import scheduler_states
from .values import native, readable, setting
from .variables import is_a_setting, load_specs, problems

_GROUP = "gpu_nodes"


def gather(
    action: Any, task_vars: Any, limit: str | None, node: str | None, since: float, now: float
) -> dict[str, Any]:
    """Raises ValueError for what the user has to put right."""
    hosts = _hosts(action, task_vars, limit, is_narrowed=bool(limit or node))
    if node and hosts:
        hosts = [_host_named(node, hosts, task_vars)]
    hostvars = {host: task_vars["hostvars"][host] for host in hosts}
    # The task runs for localhost, and a playbook would go by the first node's variables.
    first = hostvars[hosts[0]] if hosts else task_vars["hostvars"]["localhost"]
    given, specs = readable(first, [name for name in first if is_a_setting(name)]), load_specs()
    messages = problems(given, specs)
    if messages:
        raise ValueError("; ".join(messages))
    variables = {**{name: value for name, value in task_vars.items() if not is_a_setting(name)}, **given}

    def own(name: str) -> Any:
        return setting(action, variables, name, specs[f"gpufleet_{name}"].get("default"))

    states, failures, cluster = scheduler_states(action, variables, hostvars)
    answer = {"hosts": hosts or None, "states": states, "problems": failures, "output_dir": own("output_dir")}
    answer["budget"] = budget_of(cluster, own("max_drained")) if cluster else None
    if own("archive_host"):
        arguments = {"archive_dir": own("archive_dir"), "since": since, "now": now, "nodes": answer["hosts"]}
        answer.update(_from_the_archive(action, variables, str(own("archive_host")), arguments))
    return answer


def _hosts(action: Any, task_vars: Any, limit: str | None, is_narrowed: bool) -> list[str]:
    """Empty where there is no inventory. As in a play, nodes that are named need no group."""
    inventory = action._task.get_variable_manager()._inventory
    if not task_vars["groups"]["all"]:
        return []

    def matching(pattern: object) -> list[str]:
        found = inventory.get_hosts(pattern, ignore_limits=True, ignore_restrictions=True)
        return [native(host.name) for host in found]

    pattern = setting(
        action, task_vars, "hosts", "all" if is_narrowed and _GROUP not in task_vars["groups"] else _GROUP
    )
    hosts = matching(pattern)
    if limit:
        within = set(matching(limit))
        hosts = [host for host in hosts if host in within]
    if not hosts:
        narrowed = f" and -l {limit}" if limit else ""
        raise ValueError(f"no host of the inventory matches {pattern}{narrowed}; gpufleet_hosts names another group")
    return hosts


def _host_named(node: str, hosts: list[str], task_vars: Any) -> str:
    if node in hosts:
        return node
    for host in hosts:
        if node in readable(task_vars["hostvars"][host], ["gpufleet_scheduler_name"]).values():
            return host
    raise ValueError(f"the inventory has no GPU node {node}")


def _from_the_archive(action: Any, variables: Any, host: str, arguments: dict[str, Any]) -> dict[str, str]:
    if host != "localhost" and host not in variables["groups"]["all"]:
        raise ValueError(f"gpufleet_archive_host is {host!r}, which is no host of the inventory")
    result: Any = OtherHost(action, variables, host).run("stored_runs_info", arguments, become=False)
    source = f"{host}:{arguments['archive_dir']}"
    if "packed" not in result:
        return {"archive_error": f"The runs in {source} cannot be read: {why_it_failed(result)}"}
    return {"archive": source, "packed": result["packed"]}
