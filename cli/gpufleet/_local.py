"""`gpufleet check` and `gpufleet inspect`: one node's verdict, without Ansible."""

from __future__ import annotations

import argparse
import json
from typing import Any

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._probes.node import Node
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._triage import triage
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._saved_output import (
    UnrecognisedInputError,
    judge_saved,
    read_saved,
)

from ._exit import BY_STATUS, UserError
from ._files import read_file, read_policy


def check(arguments: argparse.Namespace) -> int:
    policy = read_policy(arguments.policy)
    try:
        node = Node(arguments.root, [arguments.tool_path], arguments.timeout, arguments.state_dir)
    except ValueError as error:
        raise UserError(str(error)) from error
    return _finish(triage(node, policy, arguments.diag_level), arguments.json)


def inspect(arguments: argparse.Namespace) -> int:
    policy = read_policy(arguments.policy)
    files = [read_file(path) for path in dict.fromkeys(arguments.files)]
    try:
        facts = read_saved((file.name, file.text) for file in files)
    except UnrecognisedInputError as error:
        raise UserError(str(error)) from error
    for file in files:
        if file.incomplete:
            facts.skip(file.name, file.incomplete, blocking=True)
    return _finish(judge_saved(facts, policy), arguments.json)


def _finish(node: dict[str, Any], as_json: bool) -> int:
    if as_json:
        print(json.dumps(node, indent=2))
    else:
        from ._terminal import show_node  # rich takes longer to import than a check takes to run

        show_node(node)
    return BY_STATUS[node["status"]]
