"""Read as little of a run's report.json as a question needs. Its nodes come last, and are nearly all of its size."""

from __future__ import annotations

import datetime
import json
import os
from typing import Any, Collection

from .._base.vocabulary import Status, strength
from .folders import Run

DAMAGE = (AttributeError, IndexError, KeyError, OSError, RecursionError, TypeError, ValueError)

_NODES_BEGIN = b' "nodes": {\n'
_SCHEMA = 1
_LONGEST_RUN_S = 7 * 86400


def epoch_of(time: str) -> float:
    return datetime.datetime.fromisoformat(time.replace("Z", "+00:00")).timestamp()


class StoredReport:
    """Raises one of DAMAGE for a report that cannot be read."""

    def __init__(self, parent: str, run: Run) -> None:
        self.run, self.folder, self.ended = run, os.path.join(parent, run.name), run.epoch
        self._path = os.path.join(self.folder, "report.json")
        self.head = self._read_head()
        if self.head["schema"] > _SCHEMA:
            raise ValueError(f"it has schema {self.head['schema']}, which only a newer gpufleet reads")
        took_s = epoch_of(self.head["created"]) - epoch_of(self.head["began"])
        self._began = self.ended - (took_s if 0 < took_s < _LONGEST_RUN_S else 0)
        self.actions: dict[str, Any] = {} if self.head["check_mode"] else self.head["actions"]
        self.changes: dict[str, Any] = self.head["changes"] or {}
        self.statuses = self._statuses()

    def _read_head(self) -> dict[str, Any]:
        lines = []
        with open(self._path, "rb") as file:
            for line in file:
                if line == _NODES_BEGIN:
                    lines.append(b'"nodes": {}}')
                    break
                lines.append(line)
        return {**json.loads(b"".join(lines)), "nodes": None}

    def _statuses(self) -> dict[str, Status]:
        """run.json names the nodes that were well, and every node that was not healthy has a next step."""
        statuses: dict[str, Status] = dict.fromkeys(self.run.well, "healthy")
        for step in self.head["next_steps"]:
            if step["drain"] or step["action"] == "unknown":
                statuses.update(dict.fromkeys(step["nodes"], "faulty" if step["drain"] else "unknown"))
            elif strength(step["action"]) > strength("fix_job"):
                statuses.update(dict.fromkeys(step["nodes"], "degraded"))
        return statuses

    def time_of(self, name: str) -> float:
        """When the node's verdict was true. A recovery looks at every node first, and may end hours later."""
        return self.ended if name in self.actions and self.actions[name]["done"] else self._began

    def verdicts(self, names: Collection[str]) -> dict[str, Any]:
        with open(self._path, "rb") as file:
            nodes = json.load(file)["nodes"]
        return {name: nodes[name] for name in names if name in nodes}
