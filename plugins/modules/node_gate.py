#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_gate
short_description: Install or remove the check between Slurm jobs
description:
  - Builds C(gpufleet-gate), one precompiled file with the engine and these settings in it, and runs it once.
  - Writes the three hooks, each of which also calls the script that the site had there. Where Prolog or Epilog is a
    pattern such as C(prolog.d/*), a file in that folder calls the hook.
  - A node to which Slurm gives no GPU gets only the hooks.
author: The gpufleet developers (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.diagnostics.role_step
  - gpufleet.diagnostics.node
  - gpufleet.diagnostics.node.policy
  - gpufleet.diagnostics.node.expected
  - gpufleet.diagnostics.node.changes
options:
  state:
    description: With V(hooks_only), the hooks only call the site's scripts.
    type: str
    choices: [present, hooks_only, absent]
    default: present
  slurm:
    description: What M(gpufleet.diagnostics.slurm_hooks) has read.
    type: dict
    required: true
  name:
    description: The node's name in Slurm. By default its inventory name.
    type: str
  gate_dir:
    description: The folder for the gate and its hooks.
    type: str
    default: /opt/gpufleet
  hooks:
    description: The hooks that check the node.
    type: list
    elements: str
    choices: [prolog, epilog, health_check]
    default: [prolog, epilog, health_check]
  drains:
    description: Whether the gate drains a faulty node and requeues the job. Otherwise it only records.
    type: bool
    default: false
  max_drained:
    description: The drain budget.
    type: str
    default: 10%
  scheduler_tool_path:
    description: The folders in which the gate looks for Slurm's clients, before the usual ones.
    type: list
    elements: str
    default: []
  metrics_dir:
    description: The folder of node-exporter's textfile collector, in which each check replaces C(gpufleet.prom).
    type: str
  sources:
    description: Set by the action plugin.
    type: str
"""

EXAMPLES = r"""
- name: Install the gate
  gpufleet.diagnostics.node_gate:
    slurm: "{{ found.slurm }}"
  become: true
"""

RETURN = r"""
done:
  description: The files that were written or removed.
  returned: always
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.packing import unpacked
from ..module_utils._gate.files import Files
from ..module_utils._gate.installation import Installation
from ..module_utils._gate.main import HOOKS
from ..module_utils._operations.common import Account, OperationError
from ..module_utils._system.module_options import NODE_OPTIONS, POLICY_OPTIONS, node_of, policy_of
from ..module_utils._system.node import GATE_DIR

_SETTINGS = (*NODE_OPTIONS, *POLICY_OPTIONS, "name", "drains", "max_drained", "scheduler_tool_path", "metrics_dir")


def main() -> None:
    options = {
        "state": {"type": "str", "choices": ["present", "hooks_only", "absent"], "default": "present"},
        "slurm": {"type": "dict", "required": True},
        "name": {"type": "str"},
        "gate_dir": {"type": "str", "default": GATE_DIR},
        "hooks": {"type": "list", "elements": "str", "choices": list(HOOKS), "default": list(HOOKS)},
        "drains": {"type": "bool", "default": False},
        "max_drained": {"type": "str", "default": "10%"},
        "scheduler_tool_path": {"type": "list", "elements": "str", "default": []},
        "metrics_dir": {"type": "str"},
        "sources": {"type": "str"},
    }
    module = AnsibleModule({**NODE_OPTIONS, **POLICY_OPTIONS, **options}, supports_check_mode=True)
    params, node, account = module.params, node_of(module), Account()
    policy_of(module)
    settings = {**{key: params[key] for key in _SETTINGS}, "slurm_conf": params["slurm"]["conf"]}
    try:
        installation = Installation(node, params["gate_dir"], params["slurm"], Files(account, module.check_mode))
        if params["state"] == "present":
            installation.install(unpacked(params["sources"]), settings, params["hooks"])
        elif params["state"] == "hooks_only":
            installation.pass_through()
        else:
            installation.remove()
    except (OperationError, OSError, ValueError) as error:
        module.fail_json(msg=str(error), **account.result())
    module.exit_json(**account.result())


if __name__ == "__main__":
    main()
