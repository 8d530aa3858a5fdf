# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._gate.main import HOOKS
from ..module_utils._system.node import GATE_DIR
from ..plugin_utils._ansible.play import result_of
from ..plugin_utils._ansible.values import native
from ..plugin_utils._gate.planning import Host, plan_wiring

_OPTIONS = {
    "slurm": {"type": "dict", "required": True},
    "installed": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "gate_dir": {"type": "str", "default": GATE_DIR},
    "hooks": {"type": "list", "elements": "str", "choices": list(HOOKS), "default": list(HOOKS)},
    "health_check_seconds": {"type": "int", "default": 300},
    "admission": {"type": "str", "choices": ["none", "warn", "reject"], "default": "none"},
    "edit_conf": {"type": "bool", "default": True},
}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, object]:
        options = native(self.validate_argument_spec(_OPTIONS)[1])
        hosts: dict[str, Host] = {}
        for host in map(native, task_vars["ansible_play_hosts_all"]):
            own = task_vars["hostvars"][host]
            result = result_of(own, options["installed"])
            hosts[host] = {
                "name": native(own.get("gpufleet_scheduler_name")) or host,
                "triage": native(own.get("gpufleet_triage")),
                "ready": options["state"] == "absent" or ("done" in result and not result.get("failed")),
            }
        try:
            plan = plan_wiring(options["slurm"], hosts, options)
        except ValueError as error:
            return {"failed": True, "msg": str(error), "by_node": {}}
        ready = [host for host, own in hosts.items() if own["ready"]]
        return {"changed": False, "by_node": {}, "hosts": ready, **plan}
