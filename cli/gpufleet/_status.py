"""`gpufleet status`: the scheduler's present state, joined with the stored runs. No GPU node is contacted."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._base.packing import unpacked
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._runs.past import Past, read_past
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._schedulers.budget import Budget
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._system.files import replacing
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.commands import Site
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.escaping import printable
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._jobs.failures.period import moment
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._status.joining import Present, build_status
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._status.status_types import FleetStatus

from ._ansible_options import environment, error_in, inventory_options, limit_for_ansible
from ._exit import BY_STATUS, UserError


def run(arguments: argparse.Namespace) -> int:
    options = [*inventory_options(arguments.inventory), *(word for one in arguments.extra_vars for word in ("-e", one))]
    options += [*(["-u", arguments.user] if arguments.user else []), *arguments.ansible_arguments]
    limit = arguments.limit and limit_for_ansible(arguments.limit, options)
    return show(options, arguments.since, arguments.node, limit, arguments.output, arguments.json)


def show(
    options: list[str],
    period: str = "7d",
    node: str | None = None,
    limit: str | None = None,
    page_file: str | None = None,
    as_json: bool = False,
) -> int:
    """`options` go to Ansible, and into the commands that are suggested."""
    now = time.time()
    since = _start_of(period, now)
    answer = _ask_ansible(options, {"limit": limit, "node": node, "since": since, "now": now})
    status = _status_of(answer, node, since, now, options)
    # The fleet's page is not replaced by one of a few nodes.
    wants_a_page = page_file or not (node or limit)
    page = _write_page(status, page_file, Path(answer["output_dir"]).expanduser()) if wants_a_page else None
    if as_json:
        print(json.dumps(status, indent=1))
    else:
        from ._status_terminal import show_node, show_status  # late, since JSON needs no terminal library

        if node:
            show_node(status)
        else:
            show_status(status, page)
    return BY_STATUS[status["status"]]


def _start_of(text: str, now: float) -> float:
    try:
        since = moment(text, now)
    except ValueError as error:
        raise UserError(f"--since {error}") from error
    if not 0 < since < now:
        raise UserError("--since must lie in the past, and after 1970")
    return since


def _ask_ansible(options: list[str], question: dict[str, object]) -> dict[str, Any]:
    """One ad hoc task, which starts in half the time of a playbook. Ansible asks for any password itself."""
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as folder:
        Path(folder, "question.json").write_text(json.dumps(question))
        task = ["localhost", "-m", "gpufleet.diagnostics.status_sources", "-a", json.dumps({"folder": folder})]
        # A file, since Ansible refuses a stream that does not block, and ssh's master process would hold a pipe open.
        with Path(folder, "output").open("w+", errors="replace") as output:
            stdin = None if sys.stdin and sys.stdin.isatty() else subprocess.DEVNULL
            env = {**os.environ, **environment(), "ANSIBLE_NOCOLOR": "1"}
            if "-i" in options:
                env["ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED"] = "true"
            subprocess.run(
                ["ansible", *task, *options], stdin=stdin, stdout=output, stderr=output, env=env, check=False
            )
            if not Path(folder, "answer.json").exists():
                output.seek(0)
                raise UserError(error_in(output.read()))
        answer: dict[str, Any] = json.loads(Path(folder, "answer.json").read_bytes())
    if "error" in answer:
        raise UserError(printable(answer["error"]))
    return answer


def _status_of(answer: dict[str, Any], node: str | None, since: float, now: float, options: list[str]) -> FleetStatus:
    """Where the archive host does not answer, the runs on this machine are better than none."""
    hosts, problems = answer["hosts"], answer["problems"]
    source = answer.get("archive") or str(Path(answer["output_dir"]).expanduser().absolute())
    if "archive_error" in answer:
        problems = [*problems, f"{answer['archive_error']}. Those in {source} are shown instead."]
    try:
        past: Past = unpacked(answer["packed"]) if "packed" in answer else read_past(source, since, now, hosts)
    except OSError as error:
        raise UserError(f"the runs in {source} cannot be read: {error.strerror}") from error
    if hosts is None:
        if not past["latest"]:
            raise UserError(f"{source} holds no run, and there is no inventory; give -i, or -e gpufleet_output_dir=DIR")
        if node and node not in past["latest"]:
            raise UserError(f"no recent run in {source} has a node {printable(node)}")
        hosts = [node] if node else None
    budget = answer["budget"] and Budget(*answer["budget"])
    return build_status(Present(hosts, answer["states"], problems, source, budget), past, since, now, Site(options))


def _write_page(status: FleetStatus, asked_for: str | None, output_dir: Path) -> Path | None:
    """Someone who may only read the runs still gets the status, without its page."""
    from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._status.page import FILE_NAME, render_page

    path = Path(asked_for or output_dir / FILE_NAME).absolute()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(str(path), 0o666, sync=False) as file:
            file.write(render_page(status).encode())
    except OSError as error:
        message = f"the page cannot be written to {path}: {error.strerror}"
        if asked_for:
            raise UserError(message) from error
        print(f"gpufleet: {message}; -o names another file", file=sys.stderr)
        return None
    return path
