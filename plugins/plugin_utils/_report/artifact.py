"""The summary that a playbook publishes with set_stats.

AWX hands it to later jobs as variables, and blanks a result above 700,000 characters. So it is small at any size of
fleet, and holds no text from a node.
"""

from __future__ import annotations

from .model import SCHEMA, Json, noteworthy

_MOST_NODES = 100


def summary(report: Json, run: str, webhook: str | None) -> Json:
    listed, changes = noteworthy(report), report["changes"]
    return {
        "schema": SCHEMA,
        **{key: report[key] for key in ("playbook", "created", "check_mode", "part_of", "status", "counts")},
        "run": run,
        "nodes": {
            name: {
                "status": node["status"],
                "action": node["action"],
                "finding": next((finding["id"] for finding in node["findings"]), None),
            }
            for name, node in listed[:_MOST_NODES]
        },
        "more_nodes": max(0, len(listed) - _MOST_NODES),
        "change_counts": changes and {kind: len(items) for kind, items in changes.items() if isinstance(items, list)},
        "failure_count": len(report["failures"]),
        "acceptance": report["acceptance"] and report["acceptance"]["result"],
        "webhook": webhook,
    }
