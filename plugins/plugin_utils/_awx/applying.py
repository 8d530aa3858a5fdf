"""Take the steps in order, through a function that calls an awx.awx module."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .planning import Json, Step

Call = Callable[[str, Json], Json]


class Refused(Exception):
    pass


def apply(steps: Sequence[Step], call: Call, check_mode: bool) -> Iterator[tuple[Step, bool]]:
    """Yield each step, and whether it changed AWX or would."""
    not_there: set[str] = set()
    for step in steps:
        # A module fails on a name that it cannot look up, and in check mode no earlier step has created anything.
        if not_there.intersection(step.needs):
            not_there.add(step.label)
            yield step, not step.removes
            continue
        result = call(step.module, step.arguments)
        if "Playbook not found" in _complaint(result) and not check_mode:
            # The last sync failed, or is older than this playbook.
            (project,) = (other for other in steps if other.module == "project")
            _accept(project, call(project.module, {**project.arguments, "update_project": True}))
            result = call(step.module, step.arguments)
        _accept(step, result)
        if check_mode and result.get("changed") and "id" not in result:
            not_there.add(step.label)
        yield step, bool(result.get("changed"))


def _complaint(result: Json) -> str:
    if not result.get("failed"):
        return ""
    # Of a refused update, only the response has the reason.
    response: Any = result.get("response")
    refusal = response.get("json") if isinstance(response, dict) and response.get("status_code") == 400 else None
    return " ".join(str(part) for part in (result.get("msg", "failed"), refusal, result.get("module_stderr")) if part)


def _accept(step: Step, result: Json) -> None:
    if result.get("failed"):
        raise Refused(f"{step.label}: {_complaint(result)}")
