"""One report from the parts that a sliced run left."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypedDict

from ...module_utils._model.policy import Policy
from ...module_utils._model.results import Verdict
from ...module_utils._runs.archive_host import PARTS
from ...module_utils._runs.stored_report import epoch_of
from ...module_utils._verdict.conclude import unknown_node
from .._common.report_types import BundleFile, NodeBundles
from .._fleet.comparison import compare_fleet
from .._fleet.events import settle_events
from .stored_runs import bundles_of, load_report, policies_of


class MergedKeys(TypedDict):
    """The keys of the report that come from its parts."""

    began: str
    bundles: dict[str, NodeBundles]
    failures: list[str]
    notes: list[str]


class Merged(NamedTuple):
    nodes: dict[str, Verdict]
    policies: dict[str, Policy]
    keys: MergedKeys
    began: float


def merge_parts(folder: Path, hosts: Iterable[str], fleet_size: int = 0) -> Merged:
    """Merge the parts in the run's folder, and remove all but their bundles. If a slice ran twice, the later wins."""
    parts = sorted(
        (load_report(part) for part in folder.glob(f"{PARTS}/*/*")),
        key=lambda part: (part[1]["created"], part[0].name),
    )
    nodes = {host: unknown_node("node", "no slice stored a result for it") for host in hosts}
    policies = dict.fromkeys(nodes, Policy())
    bundles: dict[str, NodeBundles] = {}
    for part, report in parts:
        nodes.update(report["nodes"])
        policies.update({**dict.fromkeys(report["nodes"], Policy()), **policies_of(part)})
        for name, entry in report["bundles"].items():
            files = [_move_into(file, folder) for file in bundles_of(part, report, name)]
            if files or name not in bundles:
                bundles[name] = {**entry, "files": files}
    compare_fleet(nodes, policies)
    settle_events(nodes, policies, fleet_size)
    shutil.rmtree(folder / PARTS)
    first, last = parts[0][1], parts[-1][1]
    note = f"Merged from {len(parts)} slices of {first['part_of']}, taken from {first['created']} to {last['created']}."
    failures = [failure for __, report in parts for failure in report["failures"]]
    lost = sorted(set(nodes).difference(*(report["nodes"] for __, report in parts)))
    if lost:  # AWX judges a workflow by its last step, so a failed slice must fail the merge
        failures.append(f"a slice failed: none stored a result for {len(lost)} of the nodes, among them {lost[0]}")
    began = min(report["began"] for __, report in parts)
    keys: MergedKeys = {"began": began, "bundles": bundles, "failures": failures, "notes": [note]}
    return Merged(nodes, policies, keys, epoch_of(began) + 1)  # it was rounded down


def _move_into(file: BundleFile, folder: Path) -> BundleFile:
    source = Path(file["path"])
    path = f"bundles/{source.name}"
    (folder / "bundles").mkdir(mode=0o700, exist_ok=True)
    source.replace(folder / path)
    return {**file, "path": path}
