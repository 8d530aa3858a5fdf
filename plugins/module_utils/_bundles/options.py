"""The options of every module that writes a bundle; doc_fragments/node.py documents them."""

from __future__ import annotations

from typing import Any

from .assembly import LOG_LIMIT_MB, Contents
from .bug_report import DEADLINE_S, Settings

BUNDLE_OPTIONS: dict[str, dict[str, Any]] = {
    "node_name": {"type": "str"},
    "bug_report_timeout": {"type": "float", "default": DEADLINE_S},
    "extra_system_data": {"type": "bool", "default": False},
    "job_logs": {"type": "list", "elements": "str", "default": []},
    "log_limit_mb": {"type": "float", "default": LOG_LIMIT_MB},
    "note": {"type": "str", "default": ""},
}


def contents_of(module: Any) -> Contents:
    params = module.params
    script = Settings(params["bug_report_timeout"], params["extra_system_data"])
    contents = Contents(params["node_name"], script, params["job_logs"], params["log_limit_mb"], params["note"])
    try:
        contents.check()
    except ValueError as error:
        module.fail_json(msg=str(error))
    return contents
