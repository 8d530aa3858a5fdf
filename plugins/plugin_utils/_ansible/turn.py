"""One idle node's turn: recover, prove and resume it. Each function returns the results of its steps."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...module_utils._base.consent import consent_text
from ...module_utils._schedulers.budget import ECC_REASON
from ...module_utils._system.module_options import NODE_OPTIONS, POLICY_OPTIONS
from .answering import new_channel, resume
from .other_host import OtherHost
from .scheduler_host import SchedulerHost, is_true

_JUDGING = (*NODE_OPTIONS, *POLICY_OPTIONS)


class Turn:
    def __init__(self, node: OtherHost, name: str, scheduler: SchedulerHost) -> None:
        self._node, self._name, self._scheduler = node, name, scheduler
        accepted = "any_drain" if is_true(node.setting("allow_others_drains")) else "ours"
        self._channel = new_channel(name, accepted)

    def remediate(self, bundle_dir: str | None) -> list[dict[str, Any]]:
        node = self._node
        arguments = {
            **self._proving(),
            **self._node.settings(["reboot_timeout"]),
            "allow_reboot": is_true(node.setting("allow_reboot")),
            "wait": node.setting("job_wait_seconds") if self._scheduler.kind == "none" else 0,
        }
        if bundle_dir and node.setting("bundle") != "never":
            arguments["bundle_dir"] = bundle_dir
        return [node.run("node_recover", arguments)]

    def return_to_service(self, named: bool) -> list[dict[str, Any]]:
        words = {name: consent_text(self._node.setting(name)) for name in ("repair", "override")}
        return [self._node.run("node_return", {**self._proving(), **words, "close_operator_holds": named})]

    def ecc(self, reboot_owed: bool) -> list[dict[str, Any]]:
        node, results = self._node, []
        if reboot_owed:
            own = {"reason": "the ECC mode", "channel": self._channel}
            results.append(node.run("node_reboot", {**self._node.settings([*_JUDGING, "reboot_timeout"]), **own}))
            if has_failed(results) or "node" not in results[-1]:  # the latter where the scheduler said no
                return results
        verdict = node.run("node_triage", {**self._node.settings(_JUDGING), "pack_facts": True})
        if verdict.get("status") not in ("healthy", "degraded") or verdict["holds"]:
            return [*results, {"msg": f"it is {verdict.get('status')}", **verdict, "failed": True, "done": []}]
        mode = node.run("gpu_settings", {**self._node.settings(NODE_OPTIONS), "ecc": node.setting("ecc_enabled")})
        if has_failed([mode]) or mode["reboot_required"]:
            return [*results, {**mode, "failed": True}]
        return [*results, mode, resume(self._scheduler, node.name, self._name, ECC_REASON)]

    def _proving(self) -> dict[str, Any]:
        node = self._node
        return {
            **self._node.settings([*_JUDGING, "soak_seconds"]),
            "allow_reset": is_true(node.setting("allow_reset")),
            "node_name": node.name,
            "bug_report_timeout": 0 if node.setting("bundle") == "never" else node.setting("bug_report_timeout"),
            "extra_system_data": node.setting("bug_report_sysrq"),
            "job_logs": node.setting("bundle_logs"),
            "log_limit_mb": node.setting("bundle_log_limit_mb"),
            "note": node.setting("report_note") or "",
            "channel": self._channel,
        }


def has_failed(results: Iterable[dict[str, Any]]) -> bool:
    return any(result.get("failed") or result.get("unreachable") for result in results)
