#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_return
short_description: Test a drained node, and lift its quarantine
description:
  - Runs the level 3 diagnostic. The quarantine is lifted, and the earlier incidents retired, if the memory test passes
    on every GPU and no other finding calls for a drain. Otherwise the task fails, and says what is in the way.
  - The node must be drained. Called alone, this module does not resume it.
author: The gpufleet developers (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.diagnostics.node
  - gpufleet.diagnostics.node.bundle
  - gpufleet.diagnostics.node.changes
  - gpufleet.diagnostics.node.channel
  - gpufleet.diagnostics.node.policy
  - gpufleet.diagnostics.node.expected
options:
  repair:
    description: What was repaired. A V(service) or V(rma) node needs this. It is recorded, and clears the repeat count.
    type: str
    default: ""
  override:
    description:
      - Why the node may return although the memory test cannot run, as without DCGM or under MIG. It is recorded.
      - It never outweighs a test that failed, or a finding.
      - Here and in O(repair), V(false), V(no), V(0), null and blanks are no consent, and neither is
        V(WHAT WAS DONE), which suggested commands have in place of the repair.
    type: str
    default: ""
  allow_reset:
    description: Whether to give a reset that a hold still owes.
    type: bool
    default: true
  close_operator_holds:
    description: Whether a hold that an operator opened is closed too.
    type: bool
    default: true
  soak_seconds:
    description: The length of the soak that closes a hold on heat or on the power brake.
    type: float
    default: 600
"""

EXAMPLES = r"""
- name: Prove a repaired node
  gpufleet.diagnostics.node_return:
    repair: GPU 3 replaced, case 4711
  become: true
"""

RETURN = r"""
recovered:
  description: Whether the node is proved fit to be resumed.
  returned: always
  type: bool
node:
  description: The last verdict, as M(gpufleet.diagnostics.node_triage) gives it.
  returned: always
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.consent import consent_text
from ..module_utils._bundles.options import BUNDLE_OPTIONS, contents_of
from ..module_utils._operations.common import Account
from ..module_utils._operations.module_frame import run_operation
from ..module_utils._operations.reset import restore
from ..module_utils._recovery.return_to_service import have_resumed, prove
from ..module_utils._recovery.terms import Terms
from ..module_utils._system.module_options import CHANNEL_OPTIONS, NODE_OPTIONS, POLICY_OPTIONS, policy_of
from ..module_utils._system.node import Node


def main() -> None:
    options = {
        "repair": {"type": "str", "default": ""},
        "override": {"type": "str", "default": ""},
        "allow_reset": {"type": "bool", "default": True},
        "close_operator_holds": {"type": "bool", "default": True},
        "soak_seconds": {"type": "float", "default": 600},
    }
    shared = {**NODE_OPTIONS, **BUNDLE_OPTIONS, **POLICY_OPTIONS, **CHANNEL_OPTIONS}
    module = AnsibleModule({**shared, **options}, supports_check_mode=True)
    params = module.params
    repair, override = consent_text(params["repair"]), consent_text(params["override"])
    terms = Terms(params["allow_reset"], params["soak_seconds"], contents_of(module), params["close_operator_holds"])

    def operation(node: Node, account: Account) -> dict[str, Any]:
        if not module.check_mode:
            restore(node, account)
        proof = prove(node, policy_of(module), account, repair, override, module.check_mode, terms)
        if not (proof.refusal or module.check_mode):
            have_resumed(node, account)
        refusal = {"failed": True, "msg": proof.refusal} if proof.refusal else {}
        return {"recovered": not proof.refusal, "node": proof.verdict, **refusal}

    run_operation(module, operation)


if __name__ == "__main__":
    main()
