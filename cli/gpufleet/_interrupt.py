"""Ctrl-C during a playbook: end Ansible, stop the work that it left on the nodes, and say what remains."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import time
from pathlib import Path
from typing import Any

from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._ansible.detached import DRAINED, RESUMED
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.escaping import printable
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.wording import first_few

_ANSIBLE_ENDS_WITHIN_S = 10
_JOB_ENDS_WITHIN_S = 45  # DCGM takes up to 25 s to stop its tests
_DRAINED = ("drained", "ours")
_NAMES_SHOWN = 20


class Interruption:
    """Catches the signals. A signal from the terminal does not reach Ansible, which has a terminal of its own."""

    def __init__(self) -> None:
        self.ansible_pid: int | None = None
        self._asked_at: float | None = None
        self._passed_on = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    @property
    def happened(self) -> bool:
        return self._asked_at is not None

    def _on_signal(self, number: int, frame: object) -> None:
        self._asked_at = self._asked_at or time.monotonic()

    def must_kill_ansible(self) -> bool:
        """Polled by ansible-runner. SIGTERM comes first, since Ansible's workers would outlive a SIGKILL."""
        if self._asked_at is None:
            return False
        if self.ansible_pid is None:
            return True
        if not self._passed_on:
            self._passed_on = True
            with contextlib.suppress(OSError):
                os.killpg(self.ansible_pid, signal.SIGTERM)
        return time.monotonic() - self._asked_at > _ANSIBLE_ENDS_WITHIN_S


class Unfinished:
    """What the tasks' results so far say of the nodes."""

    def __init__(self) -> None:
        self.drained: set[str] = set()
        self.faulty: set[str] = set()
        self.in_mid_task: dict[str, str] = {}
        self.in_a_search: dict[str, dict[str, str]] = {}  # by host, the options that release it

    def on_progress(self, line: str) -> None:
        """Nodes are drained and resumed one by one within a task, long before it has a result."""
        host, __, said = line.strip().partition(": ")
        if said == DRAINED:
            self.drained.add(host)
        elif said == RESUMED:
            self.drained.discard(host)
            self.faulty.discard(host)

    def on_result(self, host: str, result: dict[str, Any]) -> None:
        self.in_mid_task.pop(host, None)
        if "release_with" in result:
            self.in_a_search[host] = result["release_with"]
        elif result.get("held") is False:
            self.in_a_search.pop(host, None)
        verdict = result["node"] if isinstance(result.get("node"), dict) else result
        if verdict.get("status") == "faulty":
            self.faulty.add(host)
        elif verdict.get("status") in ("healthy", "degraded"):
            self.faulty.discard(host)
        for name, entry in (result.get("by_node") or {}).items():
            if entry.get("outcome") in _DRAINED:
                self.drained.add(name)

    def lines(self) -> list[str]:
        by_task: dict[str, set[str]] = {}
        for host, task in self.in_mid_task.items():
            by_task.setdefault(f'Cut off in "{task}"', set()).add(host)
        groups = {**by_task, "Still drained": self.drained, "Faulty when last examined": self.faulty}
        groups["Locked for the search until its time is up"] = set(self.in_a_search)
        return [printable(f"{label}: {names(hosts)}") for label, hosts in groups.items() if hosts]


def names(hosts: set[str]) -> str:
    return first_few(sorted(hosts), _NAMES_SHOWN)


def running_jobs(folder: Path) -> list[dict[str, Any]]:
    jobs = []
    for path in sorted(folder.glob("*.json")):
        with contextlib.suppress(ValueError):  # a note that was cut short: its job was not started
            jobs.append(json.loads(path.read_text()))
    return jobs


def play_that_stops(jobs: list[dict[str, Any]]) -> dict[str, object]:
    """Detached jobs are made to outlive their connection, so they have to be told."""
    by_host: dict[str, list[dict[str, Any]]] = {}
    for job in jobs:
        by_host.setdefault(job["host"], []).append(job)
    task = {
        "name": "Stop the node's tests",
        "gpufleet.diagnostics.job_status": {
            "root": "{{ item.root }}",
            "job": {"id": "{{ item.id }}", "stop_within_s": _JOB_ENDS_WITHIN_S},
        },
        "loop": "{{ _gpufleet_jobs[inventory_hostname] }}",
        "delegate_to": "{{ item.delegate_to or inventory_hostname }}",
        "become": "{{ item.become }}",
        "tags": ["always"],
    }
    return {"hosts": list(by_host), "gather_facts": False, "vars": {"_gpufleet_jobs": by_host}, "tasks": [task]}


def play_that_releases(options: dict[str, dict[str, str]]) -> dict[str, object]:
    """The last step of a search for slow nodes, without which they would stay locked against the next run."""
    own = {name: f"{{{{ _gpufleet_held[inventory_hostname].{name} }}}}" for name in ("root", "state_dir", "search")}
    task = {
        "name": "End what is left of the ranks, and release the node",
        "gpufleet.diagnostics.node_hold": {**own, "state": "released"},
        "become": True,
        "tags": ["always"],
    }
    return {"hosts": list(options), "gather_facts": False, "vars": {"_gpufleet_held": options}, "tasks": [task]}
