"""The compiled copy of the engine in a node's state folder, which spares a triage sending and compiling it.

Every triage sends this file alone as a script, so its top imports only the standard library.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import importlib.util
import json
import marshal
import os
import stat
import sys
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any, Mapping

FOLDER = "engine"
TASK = "_triage.task"
_PACKAGE = "gpufleet_engine"
_COPIES_KEPT = 3  # controllers of different releases may take turns
_LOCAL_TYPES = ("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "overlay", "tmpfs", "ramfs", "rootfs")
_SEAL_BYTES = hashlib.sha256().digest_size


class Engine:
    """An importer for the files of module_utils, which it holds by their paths, as source or already compiled."""

    def __init__(self, files: Mapping[str, str | CodeType]) -> None:
        self.files = dict(files)

    def load(self, name: str) -> ModuleType:
        sys.meta_path.insert(0, self)
        return importlib.import_module(f"{_PACKAGE}.{name}")

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, *parts = name.split(".")
        if package != _PACKAGE:
            return None
        for file in ("/".join([*parts, "__init__.py"]), "/".join(parts) + ".py"):
            if file in self.files:
                return importlib.util.spec_from_loader(name, self, origin=file, is_package=file.endswith("__init__.py"))  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's own kind of module will do."""

    def exec_module(self, module: ModuleType) -> None:
        file = str(module.__spec__ and module.__spec__.origin)
        code = self.files[file]
        if isinstance(code, str):
            code = self.files[file] = compile(code, file, "exec", dont_inherit=True)
        exec(code, module.__dict__)


def answer_from_copy(params: Any) -> None:
    """The script's entry point. The controller has checked node_triage's options, and filled in their defaults."""
    engine = read_copy(state_folder_of(params["root"], params["state_dir"]), params["engine_digest"])
    result = engine.load(TASK).run_without_ansible(params) if engine else {"needs_sources": True}
    sys.stdout.write(json.dumps(result) + "\n")


def state_folder_of(root: str, state_dir: str) -> str:
    """Where the copy is kept: in memory if the state folder is on a file server, since that may not answer."""
    folder = os.path.normpath(state_dir)
    mounts: list[list[str]] = []
    own = "proc/mounts" if root == "/" else "proc/1/mounts"  # from a container, ours would be the container's
    with contextlib.suppress(OSError), open(os.path.join(root, own), errors="replace") as table:
        mounts = [line.split() for line in table]
    above = [one for one in mounts if len(one) > 2 and f"{folder}/".startswith(one[1].rstrip("/") + "/")]
    if above and max(reversed(above), key=lambda mount: len(mount[1]))[2] not in _LOCAL_TYPES:
        folder = "/run/gpufleet"
    return os.path.join(root, folder.lstrip("/"))


def read_copy(state_folder: str, digest: str) -> Engine | None:
    """None unless the copy is whole, is of these sources and this Python, and could be written by nobody else."""
    path = _path(state_folder, digest)
    try:
        # A pipe in its place must not block the triage.
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            if not (stat.S_ISREG(status.st_mode) and _is_ours_alone(status) and _is_safe(os.path.dirname(path))):
                return None
            seal, body = file.read(_SEAL_BYTES), file.read()
    except OSError:
        return None
    return Engine(marshal.loads(body)) if seal == _seal(digest, body) else None


def keep_copy(state_folder: str, digest: str, engine: Engine) -> None:
    """Where the disk is full or read-only nothing is kept, and the next triage is sent the sources again."""
    from .files import replacing

    path = _path(state_folder, digest)
    folder = os.path.dirname(path)
    with contextlib.suppress(OSError):
        os.makedirs(state_folder, mode=0o755, exist_ok=True)
        os.makedirs(folder, mode=0o700, exist_ok=True)
        if not _is_safe(folder):
            return
        body = marshal.dumps(engine.files)
        with replacing(path, 0o600, contended=True) as file:
            file.write(_seal(digest, body) + body)
        others = [entry.path for entry in os.scandir(folder) if entry.path != path]
        for old in sorted(others, key=os.path.getmtime, reverse=True)[_COPIES_KEPT - 1 :]:
            os.remove(old)


def _path(state_folder: str, digest: str) -> str:
    return os.path.join(state_folder, FOLDER, f"{digest[:16]}.{sys.implementation.cache_tag}")


def _seal(digest: str, body: bytes) -> bytes:
    return hashlib.sha256(digest.encode() + importlib.util.MAGIC_NUMBER + body).digest()


def _is_safe(folder: str) -> bool:
    status = os.lstat(folder)
    return stat.S_ISDIR(status.st_mode) and _is_ours_alone(status)


def _is_ours_alone(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
