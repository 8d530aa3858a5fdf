# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._ansible_values import native
from ..plugin_utils._rebooting import reboot


class ActionModule(ActionBase):
    """The module does all that it can from inside the node. A reboot has to be watched from outside."""

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        results = [self._recover(task_vars, rebooted=False)]
        if results[-1].get("reboot_for"):
            results.append(reboot(self, task_vars, results[-1]["reboot_for"]))
            if not results[-1].get("failed"):
                results.append(self._recover(task_vars, rebooted=True))
        self._remove_tmp_path(self._connection._shell.tmpdir)
        done = [step for result in results for step in result.get("done", [])]
        return {"recovered": False, **results[-1], "done": done, "changed": bool(done)}

    def _recover(self, task_vars: Any, rebooted: bool) -> dict[str, Any]:
        arguments = {**self._task.args, "rebooted": rebooted}
        return dict(native(self._execute_module("gpufleet.diagnostics.node_recover", arguments, task_vars=task_vars)))
