"""Open what earlier runs left: their reports, bundles and bug reports. No node is reached."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from ...module_utils._base.vocabulary import ACTIONS, STATUSES
from ...module_utils._bundles.pickup import SUFFIX
from ...module_utils._model.finding import with_subject
from ...module_utils._model.policy import Policy, load_policy
from ...module_utils._model.results import Verdict
from ...module_utils._parsers.log_stamps import iso_time
from ...module_utils._runs.folders import own_run
from ...module_utils._system.scratch import checksum
from ...module_utils._verdict.conclude import unknown_node
from .._common.escaping import file_name
from .._common.report_types import BundleFile, NodeBundles, Report
from .._fleet.results import NODE_KEYS
from .._inspect.bug_report import sections
from .._inspect.bug_report.facts import host_of
from .._inspect.bug_report.sections import BugReport
from .._inspect.bundle import Bundle
from .._inspect.files import SavedFile, UnreadableFileError, read_saved_file
from .._inspect.formats import judge_files
from .._inspect.tar_members import MAX_BYTES, BundleError, is_archive
from .._inspect.unpacking import Unpacked
from .._report.model import SCHEMA

MAX_REPORT_BYTES = 1024**3
# What every stored report has. A key that a later release adds must not be listed, or older reports would not open.
_REPORT_KEYS = ("created", "playbook", "note", "actions")
_FACT_KEYS = (
    *("driver_version", "cuda_version", "gpus", "kernel_log_source", "xids", "sxids", "incidents", "oom_kills", "host"),
    *("kernel_driver", "pci", "topology", "infiniband_ports", "fabric_manager", "nvidia_persistenced", "dcgm"),
    "history",
)


class Sighting(NamedTuple):
    """One node, as one source saw it."""

    name: str
    time: str
    source: Path
    verdict: Verdict
    policy: Policy
    bundles: NodeBundles | None = None  # as in a report, with absolute paths
    note: str = ""
    named_by_hostname: bool = False  # which many machines may share


def load_report(path: Path) -> tuple[Path, Report]:
    """`path` is a run's folder, its report.json, or a folder of runs, which stands for its latest."""
    candidates = (path / "report.json", path / "latest" / "report.json") if path.is_dir() else (path,)
    file = next((candidate for candidate in candidates if candidate.exists()), None)
    if file is None:
        raise UnreadableFileError(f"{path} {'holds no report.json' if path.exists() else 'does not exist'}")
    if file.stat().st_size > MAX_REPORT_BYTES:
        raise UnreadableFileError(f"{file} is larger than {MAX_REPORT_BYTES // 1024**3} GiB")
    try:
        report: Report = json.loads(file.read_bytes())
        if report["schema"] > SCHEMA:
            raise UnreadableFileError(f"{file} has schema {report['schema']}, which only a newer gpufleet reads")
        _check_shape(report)
        for verdict in report["nodes"].values():
            verdict["findings"] = [with_subject(finding) for finding in verdict["findings"]]
            verdict.setdefault("holds", [])
    except UnreadableFileError:
        raise
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        what = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise UnreadableFileError(f"{file} is not a report of gpufleet's, or is damaged: {what}") from error
    report.setdefault("bundles", {})
    report.setdefault("fleet_events", [])
    return file.resolve().parent, report


def _check_shape(report: Report) -> None:
    for key in _REPORT_KEYS:
        if key not in report:
            raise KeyError(key)
    for name, verdict in report["nodes"].items():
        missing = [key for key in NODE_KEYS if key not in verdict]
        if not missing:
            missing = [key for key in _FACT_KEYS if key not in verdict["facts"]]
        if missing:
            raise ValueError(f"node {name} lacks '{missing[0]}'")
        if verdict["status"] not in STATUSES or verdict["action"] not in ACTIONS:
            raise ValueError(f"node {name} has no known verdict")


def bundles_of(folder: Path, report: Report, name: str) -> list[BundleFile]:
    """The node's bundles that are still in the run's folder, with absolute paths."""
    if name not in report["bundles"]:
        return []
    present = []
    for listed in report["bundles"][name]["files"]:
        # Only the file's name is used, so that a report from elsewhere cannot point at any file of this machine.
        path = folder / "bundles" / Path(listed["path"]).name
        if not path.is_file() or path.is_symlink():
            continue
        file: BundleFile = {**listed, "path": str(path)}
        if path.stat().st_size != file["size_bytes"]:
            file["complete"] = False
            file["notes"] = ["it no longer has the size with which it arrived", *file["notes"]]
        present.append(file)
    return present


def earlier_runs(folder: Path) -> Iterator[Path]:
    """The runs before this one, newest first."""
    earlier = (run for run in folder.parent.glob("2*") if run.name < folder.name)
    return (run for run in sorted(earlier, reverse=True) if own_run(str(run)))


def earlier_bundles(folder: Path, name: str) -> list[Path]:
    """The node's bundle from the newest earlier run that has one. A triage collects only once for each incident."""
    for run in earlier_runs(folder):
        path = run / "bundles" / f"{file_name(name)}{SUFFIX}"
        if path.is_file() and not path.is_symlink():
            return [path]
    return []


def sightings(paths: Sequence[Path]) -> Iterator[Sighting]:
    for path in paths:
        if not path.exists():
            raise UnreadableFileError(f"{path} does not exist")
        if path.suffix == ".json" or (path / "report.json").exists():
            yield from _of_run(*load_report(path))
        elif path.is_dir():
            runs = [file.parent for file in path.glob("*/report.json") if not file.parent.is_symlink()]
            files = [file for file in sorted([*path.iterdir(), *path.glob("bundles/*")]) if file.is_file()]
            found = list(sightings(sorted(runs))) or list(filter(None, map(_found_in_a_folder, files)))
            if not found:
                raise UnreadableFileError(f"{path} holds no run, bundle or bug report")
            yield from found
        else:
            yield _of_file(path.resolve())


def _found_in_a_folder(path: Path) -> Sighting | None:
    """None if the file is no bundle or bug report. A damaged one makes its node unknown, and raises no error."""
    with path.open("rb") as file:
        stream = Unpacked(file, MAX_BYTES)
        head = stream.peek(65536).replace(b"\0", b"").decode("utf-8", "replace").lstrip("\ufeff\ufffd")
        if not (is_archive(stream) or sections.looks_like(head) or path.name.endswith((SUFFIX, ".tgz"))):
            return None
    try:
        return _of_file(path.resolve())
    except UnreadableFileError as error:
        verdict = unknown_node("bundle", str(error))
        return Sighting(path.name.removesuffix(SUFFIX), iso_time(path.stat().st_mtime), path, verdict, Policy())


def _of_run(folder: Path, report: Report) -> Iterator[Sighting]:
    policies = policies_of(folder)
    for name, verdict in report["nodes"].items():
        entry = report["bundles"].get(name)
        bundles: NodeBundles | None = {**entry, "files": bundles_of(folder, report, name)} if entry else None
        yield Sighting(name, report["created"], folder, verdict, policies.get(name, Policy()), bundles, report["note"])


def policies_of(run: Path) -> dict[str, Policy]:
    inventory = run / "inventory.yml"
    try:
        hosts = yaml.load(inventory.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))["gpu_nodes"]["hosts"]
        return {name: load_policy((variables or {}).get("gpufleet_policy")) for name, variables in hosts.items()}
    except FileNotFoundError:
        return {}
    except (AttributeError, KeyError, TypeError, ValueError, yaml.YAMLError) as error:
        raise UnreadableFileError(f"{inventory} is not as its run wrote it: {' '.join(str(error).split())}") from error


def _of_file(path: Path) -> Sighting:
    with path.open("rb") as file:
        saved = read_saved_file(str(path), file)
    return _of_bundle(path, saved) if isinstance(saved, Bundle) else _of_bug_report(path, saved)


def _of_bundle(path: Path, bundle: Bundle) -> Sighting:
    try:
        verdict = bundle.judge()
    except BundleError as error:
        raise UnreadableFileError(f"{path} is refused: {error}") from error
    file: BundleFile = {
        "path": str(path),
        "size_bytes": path.stat().st_size,
        "sha256": checksum(str(path)),
        "complete": bundle.complete,
        "notes": bundle.notes,
    }
    bundles: NodeBundles = {"files": [file], "error": None, "left": []}
    policy = load_policy(**bundle.snapshot.site)
    return Sighting(bundle.node, bundle.created, path, verdict, policy, bundles, bundle.note)


def _of_bug_report(path: Path, saved: SavedFile) -> Sighting:
    if not isinstance(saved.content, BugReport):
        raise UnreadableFileError(f"{path} is no run, bundle or bug report; gpufleet inspect reads other output")
    host = host_of(saved.content)
    when = iso_time(host.now or path.stat().st_mtime)
    return Sighting(
        host.hostname or path.name, when, path, judge_files([saved], Policy()), Policy(), named_by_hostname=True
    )
