"""The archive host's part in keeping a run. A run shows under its name only once all of it has been verified."""

from __future__ import annotations

import os
import shutil
from typing import Any, Mapping

from . import _runs
from ._bundles import scratch
from ._bundles.archive import MIB, checksum


def prepare(parent: str, files: Mapping[str, Any], owner: int | None) -> str:
    """Return a private folder with an empty file for each of `files`, which the login can fill."""
    os.makedirs(parent, exist_ok=True)
    needed, free = sum(entry["size_bytes"] for entry in files.values()), shutil.disk_usage(parent).free
    if free < needed + scratch.RESERVE:
        raise OSError(f"the run takes {needed // MIB} MiB, and {parent} has {free // MIB} MiB free")
    if os.path.lexists(os.path.join(parent, "latest")) and not os.path.islink(os.path.join(parent, "latest")):
        raise OSError(f"{parent}/latest is in the way of the link of that name")
    with scratch.new_folder(parent, keep=True) as folder:
        for number in range(len(files)):
            path = os.path.join(folder, str(number))
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            scratch.hand_over(path, owner)
    return folder


def commit(arrived: str, files: Mapping[str, Any], run: Mapping[str, Any]) -> str:
    """Return the run's folder."""
    try:
        draft = os.path.join(arrived, "run")
        for number, (name, entry) in enumerate(sorted(files.items())):
            path = os.path.join(arrived, str(number))
            if checksum(path) != entry["sha256"]:
                raise OSError(f"{name} arrived with another checksum")
            os.chmod(path, entry["mode"])
            os.makedirs(os.path.dirname(os.path.join(draft, name)), exist_ok=True)
            os.replace(path, os.path.join(draft, name))
        folder = _runs.claim(os.path.dirname(arrived), run["name"])
        os.replace(draft, folder)
    finally:
        discard(arrived)
    _runs.mark(folder, _runs.Run(**run))
    return folder


def discard(arrived: str) -> None:
    if scratch.is_scratch(arrived):
        shutil.rmtree(arrived, ignore_errors=True)
