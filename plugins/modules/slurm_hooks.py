#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_hooks
short_description: Read or edit the hooks and the admission script in Slurm's configuration
description:
  - A line of the site's that is replaced stays in slurm.conf as a comment, so that removal restores the file.
  - A host that has no slurm.conf at O(conf) is left alone.
author: The gpufleet developers (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.diagnostics.role_step
  - gpufleet.diagnostics.node.changes
options:
  step:
    description:
      - V(read) asks the controller. V(node) edits this host's slurm.conf.
      - V(copy) also places or removes C(job_submit.lua). V(apply) does that, reconfigures, and reads the result back.
    type: str
    choices: [read, node, copy, apply]
    required: true
  conf:
    description: The path of slurm.conf. For V(read), by default the controller's.
    type: str
  gate_dir:
    description: The folder of the hooks.
    type: str
    default: /opt/gpufleet
  hooks:
    description: For V(read), the hooks that are to be installed. It fails if one could not call the site's script.
    type: list
    elements: str
    choices: [prolog, epilog, health_check]
    default: []
  plan:
    description: The result of M(gpufleet.diagnostics.gate_plan).
    type: dict
    default: {}
  others_changed:
    description: Whether another host's copy has changed, which calls for a reconfiguration too.
    type: bool
    default: false
  root:
    description: The folder that prefixes O(conf).
    type: path
    default: /
  tool_path:
    description: The folders searched for Slurm's clients. When empty, PATH.
    type: list
    elements: path
    default: []
  timeout:
    description: Seconds for one command.
    type: float
    default: 60
"""

EXAMPLES = r"""
- name: Read Slurm's hooks
  gpufleet.diagnostics.slurm_hooks:
    step: read
  delegate_to: head01
  run_once: true
  register: found
"""

RETURN = r"""
slurm:
  description: The path of slurm.conf, the site's own scripts, and each node's partitions and GRES.
  returned: for V(read)
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._gate import wiring
from ..module_utils._gate.files import Files
from ..module_utils._gate.slurm_conf import KEYS
from ..module_utils._operations.common import Account, OperationError
from ..module_utils._schedulers.interface import SchedulerError
from ..module_utils._system.node import GATE_DIR, Node


def run_step(params: dict[str, Any], files: Files) -> dict[str, Any]:
    host, step, plan = Node(params["root"], params["tool_path"], params["timeout"]), params["step"], params["plan"]
    if step == "read":
        return {"slurm": wiring.survey(host, params["conf"], params["gate_dir"], params["hooks"])}
    conf = host.path(params["conf"])
    # slurmctld does not start with the Lua plugin and no script, so that comes first and goes last.
    if step != "node" and plan["script"]:
        wiring.place_script(conf, plan["script"], files)
    if plan["edit"]:
        wiring.edit(conf, plan["wanted"], files)
    if step == "apply" and plan["edit"]:
        wiring.reconfigure(host, conf, files, params["others_changed"])
    if step != "node" and not plan["script"] and (plan["wanted"] or plan["whole"]):
        wiring.remove_script(conf, files)
    if step == "apply" and plan["script"] and plan["edit"] and not files.check:
        wiring.probe_admission(host)
    return {}


def main() -> None:
    options = {
        "step": {"type": "str", "choices": ["read", "node", "copy", "apply"], "required": True},
        "conf": {"type": "str"},
        "gate_dir": {"type": "str", "default": GATE_DIR},
        "hooks": {"type": "list", "elements": "str", "choices": list(KEYS), "default": []},
        "plan": {"type": "dict", "default": {}},
        "others_changed": {"type": "bool", "default": False},
        "root": {"type": "path", "default": "/"},
        "tool_path": {"type": "list", "elements": "path", "default": []},
        "timeout": {"type": "float", "default": 60},
    }
    module, account = AnsibleModule(options, supports_check_mode=True), Account()
    try:
        result = run_step(module.params, Files(account, module.check_mode))
    except (OperationError, OSError, SchedulerError, ValueError) as error:
        result = {"failed": True, "msg": str(error)}
    if module.params["step"] != "node":  # it is no node's own account
        result.update(by_node={}, notes=[f"Slurm: {step['step']} {step['detail']}" for step in account.done])
    module.exit_json(**account.result(), **result)


if __name__ == "__main__":
    main()
