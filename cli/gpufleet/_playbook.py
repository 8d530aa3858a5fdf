"""Run one of the collection's playbooks through ansible-runner, with live progress."""

from __future__ import annotations

import argparse
import functools
import getpass
import json
import os
import shlex
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ansible_runner
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._parsers.text import clean
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._ansible.detached import JOBS_FOLDER, PROGRESS
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.escaping import printable
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.paths import ROOT
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.report_types import Report
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.table import render_plan

from ._ansible_options import environment, error_in, inventory_options, limit_for_ansible
from ._exit import BAD_INPUT, BY_RESULT, BY_STATUS, UserError
from ._interrupt import Interruption, Unfinished, names, play_that_releases, play_that_stops, running_jobs
from ._playbook_flags import as_typed, for_ansible
from ._terminal import console, show_fleet, status_text

# ansible-runner gives Ansible a terminal of its own, so its questions are asked here and passed on.
_PASSWORDS = {
    ("-k", "--ask-pass"): ("SSH password: ", r"SSH password:\s*$"),
    ("-K", "--ask-become-pass"): ("BECOME password: ", r"BECOME password.*:\s*$"),
    ("-J", "--ask-vault-pass", "--ask-vault-password"): ("Vault password: ", r"Vault password.*:\s*$"),
}
_ONLY_PRINTING = {"--syntax-check", "--list-hosts", "--list-tasks", "--list-tags"}
_NOTICE_SIGNAL_WITHIN_S = 0.5
_ENDED = ("runner_on_ok", "runner_on_failed", "runner_on_unreachable", "runner_on_skipped")


class _Watcher:
    """Follows a run's events."""

    def __init__(self, progress: Progress, interruption: Interruption) -> None:
        self.unfinished = Unfinished()
        self._interruption = interruption
        self.folder: str | None = None
        self.failures: list[str] = []
        self._progress = progress
        self._bar = progress.add_task("Starting Ansible", total=None)
        self._started = 0

    def on_event(self, event: dict[str, Any]) -> bool:
        kind, data = event.get("event"), event.get("event_data", {})
        if kind == "playbook_on_start":
            self._interruption.ansible_pid = event.get("pid")
        if self._interruption.happened and kind != "runner_on_ok":
            return False  # the tasks that are cut off fail, which says nothing about their nodes
        for line in clean(event.get("stdout") or "").splitlines():
            if line.startswith(PROGRESS):
                self._progress.console.print(printable(line.removeprefix(PROGRESS)), soft_wrap=True)
                self.unfinished.on_progress(line.removeprefix(PROGRESS))
        if kind == "playbook_on_task_start":
            self._started = 0
            self._progress.update(self._bar, description=data.get("task", ""), completed=0)
        elif kind == "runner_on_start":
            self._started += 1
            if not str(data.get("task_action")).endswith("node_turns"):  # its host stands for all nodes
                self.unfinished.in_mid_task[data["host"]] = data.get("task", "")
            self._progress.update(self._bar, total=self._started)
        elif kind in _ENDED:
            self._progress.advance(self._bar)
            self.unfinished.on_result(data["host"], data.get("res") or {})
            self._on_result(kind, data, data.get("res") or {})
        return False  # do not store it

    def _on_result(self, kind: str, data: dict[str, Any], result: dict[str, Any]) -> None:
        action, out = str(data.get("task_action")), self._progress.console
        if action.endswith("fleet_report"):
            self.folder = result.get("folder") if "table" in result else None
            if result.get("due") and "folder" in result:
                out.print(f"While the bundles are collected, see {result['folder']}/report.html", soft_wrap=True)
        if action.endswith("keep_run") and "archived" in result:
            out.print(printable(f"Stored on the archive host: {result['archived']}"), soft_wrap=True)
        if kind == "runner_on_failed" and not data.get("ignore_errors") and "folder" not in result:
            self.failures.append(printable(result.get("msg", f"{data.get('task')} failed")))
        if action.endswith("recovery_plan") and result.get("by_node"):
            out.print(render_plan(result["by_node"]), soft_wrap=True)
        if action.endswith("node_triage") and kind != "runner_on_skipped" and result.get("status") != "healthy":
            status = status_text(result.get("status", "unknown"), out)
            out.print(Text.assemble(printable(data.get("host")), " ", status))


def run(arguments: argparse.Namespace) -> int:
    inventories = inventory_options(arguments.inventory)
    chosen = [*inventories, *arguments.ansible_arguments, *(["--check"] if getattr(arguments, "check", False) else [])]
    options, typed = [*chosen, *for_ansible(arguments)], [*chosen, *as_typed(arguments)]
    if arguments.limit is not None:
        options += ["-l", limit_for_ansible(arguments.limit, chosen)]
        typed += ["-l", arguments.limit]
    asked = [question for flags, question in _PASSWORDS.items() if set(flags) & set(options)]
    passwords = {pattern: getpass.getpass(prompt) for prompt, pattern in asked}
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    errors = console(stderr=True)
    progress = Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as scratch, progress:
        interruption, jobs = Interruption(), Path(scratch, "jobs")
        jobs.mkdir()
        watcher = _Watcher(progress, interruption)
        start = functools.partial(
            ansible_runner.run,
            private_data_dir=scratch,
            project_dir=os.getcwd(),
            cmdline=shlex.join(options),
            envvars={**environment(), JOBS_FOLDER: str(jobs)},
            passwords=passwords,
            settings={"pexpect_timeout": _NOTICE_SIGNAL_WITHIN_S},
            suppress_env_files=True,
            quiet=True,
        )
        runner = start(
            playbook=str(ROOT / "playbooks" / f"{arguments.command.replace('-', '_')}.yml"),
            event_handler=watcher.on_event,
            cancel_callback=interruption.must_kill_ansible,
        )
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if interruption.happened and runner.status != "successful":
            progress.stop()
            print("gpufleet: interrupted", file=sys.stderr)
            left = [*_stop_tests(start, jobs, watcher.unfinished), *watcher.unfinished.lines()]
            again = shlex.join(["gpufleet", arguments.command, *typed])
            print(*left, printable(f"To finish the work, run: {again}"), sep="\n", file=sys.stderr)
            return BAD_INPUT
        printed = clean(Path(runner.config.artifact_dir, "stdout").read_text(errors="replace"))
    if runner.status == "successful" and _ONLY_PRINTING.intersection(options):
        print(printed.strip())
        return 0
    if watcher.folder is None:
        raise UserError(
            "\n".join(watcher.failures) or error_in(printed) or f"ansible-playbook ended as {runner.status}"
        )
    report: Report = json.loads(Path(watcher.folder, "report.json").read_text(encoding="utf-8"))
    if getattr(arguments, "json", False):
        print(json.dumps(report, indent=2))
    else:
        show_fleet(report, watcher.folder)
    for failure in watcher.failures:
        print(f"gpufleet: {failure}", file=sys.stderr)
    if watcher.failures or report["failures"]:
        return BAD_INPUT
    if not report["nodes"]:  # a job that waits, or has ended well, has no node to judge
        return 0
    return BY_RESULT[report["acceptance"]["result"]] if report["acceptance"] else BY_STATUS[report["status"]]


def _stop_tests(start: Callable[..., Any], folder: Path, unfinished: Unfinished) -> list[str]:
    """Return what to say of them."""
    jobs = running_jobs(folder)
    plays = [play_that_stops(jobs)] if jobs else []
    if unfinished.in_a_search:
        plays.append(play_that_releases(unfinished.in_a_search))
    if not plays:
        return []
    print("Stopping the tests; Ctrl-C again does not wait for that.", file=sys.stderr)
    playbook, hosts = folder / "stop.yml", {job["host"] for job in jobs}
    playbook.write_text(json.dumps(plays))

    def on_event(event: dict[str, Any]) -> bool:
        data = event.get("event_data", {})
        if event.get("event") == "runner_on_ok" and data["task_action"].endswith("job_status"):
            hosts.discard(data["host"])
        elif event.get("event") == "runner_on_ok":
            unfinished.in_a_search.pop(data["host"], None)
        return False

    start(playbook=str(playbook), event_handler=on_event)
    if not hosts:
        return ["The tests have stopped."]
    return [printable(f"Tests may still run on: {names(hosts)}. They end after gpufleet_reconnect_timeout.")]
