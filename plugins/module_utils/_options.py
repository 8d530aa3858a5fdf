"""The options that every module shares; doc_fragments/node.py documents them."""

from __future__ import annotations

from typing import Any

from ._probes.node import Node

NODE_OPTIONS: dict[str, dict[str, Any]] = {
    "root": {"type": "path", "default": "/"},
    "tool_path": {"type": "list", "elements": "path", "default": []},
    "timeout": {"type": "float", "default": 60},
}


def node_of(module: Any) -> Node:
    try:
        return Node(module.params["root"], module.params["tool_path"], module.params["timeout"])
    except ValueError as error:
        module.fail_json(msg=str(error))
        raise
