"""Tell each node's ledger which of its incidents were an event of the fleet."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._model.results import ExcuseResult
from .forks import in_processes
from .other_host import OtherHost


def tell_the_ledgers(action: Any, task_vars: Any, excuses: Mapping[str, list[ExcuseResult]]) -> None:
    """From within the report's task, since no later task runs on every host once that one has failed the play.

    Where this fails, the next triage finds the event in the ledgers and tells them again.
    """

    def tell(host: str) -> None:
        node = OtherHost(action, task_vars, host)
        own = node.settings(("root", "timeout", "state_dir"))
        node.run("store_hold", {**own, "excuses": excuses[host]})

    in_processes(tell, list(excuses))
