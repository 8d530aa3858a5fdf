"""The options of this run that a suggested command needs too, so that it works as it stands."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from ansible import context
from ansible.utils.vars import load_extra_vars

from .values import native

# These describe the site. A consent is left out, since it was for this run, and an environment can hold a secret.
_OF_THE_SITE = (
    *("hosts", "root", "tool_path", "state_dir", "output_dir", "policy", "expected", "silences", "max_drained"),
    *("scheduler", "scheduler_host", "scheduler_name", "scheduler_become", "scheduler_tool_path"),
)
_OF_THE_LOGIN = {"remote_user": "-u", "private_key_file": "--private-key"}


def site_options(loader: Any, task_vars: Any, also: Mapping[str, object]) -> list[str]:
    """`also` holds variables that the run has worked out for itself; None leaves one out."""
    words = [word for source in native(task_vars.get("ansible_inventory_sources", [])) for word in ("-i", source)]
    for name, flag in _OF_THE_LOGIN.items():
        if context.CLIARGS.get(name):
            words += [flag, str(context.CLIARGS[name])]
    given = {**load_extra_vars(loader), **also}
    for name in (f"gpufleet_{end}" for end in _OF_THE_SITE):
        if given.get(name) is not None:
            words += ["-e", _assignment(name, native(given[name]))]
    return words


def _assignment(name: str, value: object) -> str:
    is_one_word = isinstance(value, str) and re.fullmatch(r"[\w./%:,-]+", value)
    return f"{name}={value}" if is_one_word else json.dumps({name: value}, default=str)
