# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._model.policy import load_policy
from ..module_utils._schedulers.interface import SchedulerNode
from ..plugin_utils._acceptance.verdicts import below_the_fleet
from ..plugin_utils._ansible.play import STEPS, hostvars_of, result_of
from ..plugin_utils._ansible.site_options import site_options
from ..plugin_utils._ansible.values import native, readable
from ..plugin_utils._common.commands import Site
from ..plugin_utils._fleet.load_plan import Cluster, Host, SearchPlan, plan_acceptance, plan_search
from ..plugin_utils._fleet.network_plan import plan_network
from ..plugin_utils._fleet.proof_plan import Fleet, plan_proof
from ..plugin_utils._fleet.results import node_of

_OPTIONS = {
    "job": {"type": "str", "choices": ["acceptance", "below_fleet", "network", "search", "proof"], "required": True},
    "test_network": {"type": "bool", "default": True},
    "ready": {"type": "list", "elements": "str", "default": []},
    "borrowed": {"type": "list", "elements": "str"},
    "variable": {"type": "str", "default": "gpufleet_triage"},
    "scheduler": {"type": "str", "default": "none"},
    "scheduler_nodes": {"type": "dict"},
    "launch_host": {"type": "str"},
    "scheduler_host": {"type": "str", "default": "localhost"},
    "scheduler_tool_path": {"type": "list", "elements": "str", "default": []},
    "search_timeout": {"type": "float", "default": 3600},
    "test_timeout": {"type": "float", "default": 300},
    "profile": {"type": "raw"},
    "expected": {"type": "dict"},
}
_OWN = (
    "gpufleet_scheduler_name",
    "gpufleet_profile",
    "gpufleet_expected",
    "gpufleet_test_group",
    "gpufleet_peer_address",
)
_WITH_PARTNERS = ("search", "partners")  # proofs


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, object]:
        options = native(self.validate_argument_spec(_OPTIONS)[1])
        hostvars = hostvars_of(task_vars, "ansible_play_hosts")
        if options["job"] == "below_fleet":
            return {"changed": False, "nodes": _below_the_fleet(hostvars, options["variable"])}
        triaged = (result_of(hostvars[name], options["variable"]) for name in options["ready"])
        owes_one = any(hold["proof"] in _WITH_PARTNERS for result in triaged for hold in result.get("holds", ()))
        if options["job"] == "proof" and not owes_one:
            return {"changed": False, "hosts": []}
        # The options are the first host's values. They stand for all only where they come from the play.
        first = readable(hostvars[task_vars["inventory_hostname"]], _OWN)
        shared = {f"gpufleet_{key}": options[key] for key in ("profile", "expected")}
        shared = {name: value for name, value in shared.items() if value and first.get(name) != value}
        hosts = {}
        for name, variables in hostvars.items():
            own = {**readable(variables, [key for key in _OWN if key in variables]), **shared}
            hosts[name] = Host(
                node_of(result_of(variables, options["variable"])),
                str(own.get("gpufleet_scheduler_name") or name),
                own.get("gpufleet_profile"),
                load_policy(None, own.get("gpufleet_expected")).expected,
                str(own.get("gpufleet_test_group") or ""),
                str(own.get("gpufleet_peer_address") or ""),
            )
        is_short = options["borrowed"] is not None
        if is_short:
            hosts = {name: hosts[name] for name in options["borrowed"]}
        read = options["scheduler_nodes"]
        known = read and {name: SchedulerNode(**values) for name, values in read.items()}
        cluster = Cluster(options["scheduler"], known, bool(self._task.check_mode))
        if options["job"] == "acceptance":
            return {"changed": False, **plan_acceptance(hosts, cluster, is_short)}
        if options["job"] == "proof":
            plan: SearchPlan = plan_proof(hosts, cluster, options["ready"], _fleet(self._loader, task_vars))
        elif options["job"] == "network":
            tested = {name: native(hostvars[name][STEPS][0]) for name in options["ready"]}
            plan = plan_network({name: hosts[name] for name in tested}, cluster, tested, options["test_network"])
        else:
            plan = plan_search(hosts, cluster)
        launch = _launch(options, [node["host"] for node in plan["search"]["nodes"]], task_vars["hostvars"])
        hold_s = options["search_timeout"] + options["test_timeout"]  # the last test may start as the time runs out
        if plan.get("nics"):  # the ports' test has as long again
            hold_s *= 2
        return {"changed": False, **plan, "launch": launch, "hold_seconds": hold_s}


def _below_the_fleet(hostvars: dict[str, Any], variable: str) -> dict[str, Any]:
    results = {name: result_of(variables, STEPS) for name, variables in hostvars.items()}
    loaded = {name: result for name, result in results.items() if "request" in result}
    failures = below_the_fleet(
        {name: result["node"] for name, result in loaded.items()},
        {name: result["acceptance"] for name, result in loaded.items()},
        {name: load_policy(result_of(hostvars[name], variable).get("policy")) for name in loaded},
    )
    return {name: {"tests": tests, "request": loaded[name]["request"]} for name, tests in failures.items()}


def _fleet(loader: Any, task_vars: Any) -> Fleet:
    groups, given = task_vars["groups"], str(task_vars.get("gpufleet_hosts"))
    is_a_group = given in groups  # a pattern may name the held node alone
    hosts = groups.get(given if is_a_group else "gpu_nodes", task_vars["ansible_play_hosts"])
    options = site_options(loader, task_vars, {"gpufleet_hosts": given if is_a_group else None})
    return Fleet(Site(options), native(hosts))


def _launch(options: dict[str, Any], hosts: list[str], hostvars: Any) -> dict[str, Any]:
    """Where the tests are started, and that host's seams."""
    if options["scheduler"] == "slurm":
        host = options["launch_host"] or options["scheduler_host"]
        return {"host": host, "root": "/", "tool_path": options["scheduler_tool_path"]}
    host = options["launch_host"] or next(iter(hosts), "localhost")
    own = readable(hostvars[host], ("gpufleet_root", "gpufleet_tool_path"))
    return {"host": host, "root": own.get("gpufleet_root", "/"), "tool_path": own.get("gpufleet_tool_path", [])}
