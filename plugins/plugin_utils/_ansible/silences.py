"""Which hosts of the inventory the silences of gpufleet_silences apply to."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping
from typing import Any

from ...module_utils._model.policy import PolicyError
from ...module_utils._model.results import SilenceResult
from ...module_utils._model.silence import in_force, nodes_named, silences_for
from ...module_utils._parsers.log_stamps import iso_time
from .._common.ordering import natural
from .._common.wording import first_few
from .values import native, readable, setting

_VARIABLE = "gpufleet_silences"
_MOST_NAMES = 5


def silences_option(action: Any, task_vars: Any) -> dict[str, list[SilenceResult]]:
    """For a module's arguments. Without the variable there is none, and the node goes by its ledger."""
    given = setting(action, task_vars, "silences")
    if not given:
        return {} if given is None else {"silences": []}
    in_the_scheduler = setting(action, task_vars, "scheduler_name")
    names = native([task_vars["inventory_hostname"], in_the_scheduler, "all", *task_vars["group_names"]])
    return {"silences": in_force(silences_for(given, names), iso_time(time.time()))}


def notes_on_silences(task_vars: Any, hostvars: Mapping[str, Any]) -> list[str]:
    """A mistyped name silences nothing. It is no error, since a node may also have left the inventory."""
    seen = [task_vars, *hostvars.values()]  # only the task's own variables show what the play sets
    lists = [readable(one, [_VARIABLE]).get(_VARIABLE) for one in seen if _VARIABLE in one]
    now, hosts = iso_time(time.time()), task_vars["groups"]["all"]
    unknown: set[str] = set()
    for given in {repr(one): one for one in lists if isinstance(one, list)}.values():
        with contextlib.suppress(PolicyError):  # which the node's own task has reported
            unknown |= nodes_named(given, now).difference(task_vars["groups"], hosts)
    for host in hosts if unknown else ():
        unknown.difference_update(map(str, readable(task_vars["hostvars"][host], ["gpufleet_scheduler_name"]).values()))
    names = first_few(sorted(unknown, key=natural), _MOST_NAMES)
    return [f"{_VARIABLE} names what is no node or group of the inventory: {names}."] if unknown else []
