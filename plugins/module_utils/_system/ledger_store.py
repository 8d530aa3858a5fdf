"""The ledger on disk, and the node's locks."""

from __future__ import annotations

import contextlib
import json
import os
import time
from typing import Any, Iterator, Sequence

from .._base.records import field_types
from .._base.serialize import plain
from .._model import format_1
from .._model.ledger import Ledger, Recovery
from .._model.ledger_json import from_json
from .._model.machine import Likeness
from .._parsers import mountinfo
from .._verdict.holds import open_hold
from .files import acquire, keep_newest, write_atomically
from .mounts import read_table
from .node import Node
from .state_folder import LEDGER, LEDGER_ADDITIONS, MAX_BYTES, find_folder, folders, own_file, this_machine

RESTORE_NOTE = "restore.json"  # what a reset has stopped, for as long as it is stopped
HOLD_NOTE = "hold.json"  # a test across nodes has this one until then
_DAMAGED_KEPT = 3
# In the order of writing: a run that is cut off between the two has kept its holds.
_FORMATS = {LEDGER_ADDITIONS: 2, LEDGER: 1}
_KEYS = {LEDGER: format_1.KEYS, LEDGER_ADDITIONS: [key for key in field_types(Ledger) if key not in format_1.KEYS]}


class LedgerError(Exception):
    """The ledger exists and cannot be used, so a hold may be hidden in it."""


class LockedError(Exception):
    """Another run holds the lock."""


def read_ledger(node: Node, gpus: Sequence[str] = ()) -> Ledger:
    """`gpus` are the node's UUIDs, where they are known. Needs no lock, since each file is only ever replaced whole."""
    return _Stored(node, gpus).ledger


@contextlib.contextmanager
def updating(node: Node, gpus: Sequence[str] = ()) -> Iterator[Ledger]:
    """Read, change and write the ledger under its lock. Raises OSError if it cannot be written."""
    with _locked(node, f"{node.state_dir}/ledger.lock", "ledger", node.timeout, shared=False):
        stored = _Stored(node, gpus, set_damage_aside=True)
        yield stored.ledger
        stored.write()


class _Stored:
    def __init__(self, node: Node, gpus: Sequence[str], set_damage_aside: bool = False) -> None:
        self._node, self._here = node, this_machine(node, gpus)
        self._folder, self._likeness = find_folder(node, self._here)
        self._files: dict[str, dict[str, Any]] = {}
        damage = []
        for name in _FORMATS:
            path = node.path(f"{self._folder}/{name}")
            try:
                self._files[name] = _read_file(path, _FORMATS[name])
            except (RecursionError, TypeError, ValueError) as error:
                kept = f"; it is kept as {_set_aside(path)}" if set_damage_aside else ""
                damage.append(f"{path} is damaged: {str(error)[:200]}{kept}")
                self._files[name] = {}
        known = {key: values[key] for name, values in self._files.items() for key in _KEYS[name] if key in values}
        self.ledger = from_json({"format": 1, **known})
        self.ledger.recoveries += [Recovery(time.time(), "ledger_damaged", detail) for detail in damage]
        self._blind_ones = []
        if self._likeness == Likeness.SAME_GPUS:
            self._blind_ones = [one for one, like in folders(node, self._here) if like == Likeness.SAME_BUT_BLIND]
        for folder in self._blind_ones:
            self._adopt_holds(folder)

    def _adopt_holds(self, folder: str) -> None:
        """Of a ledger that this machine began under its new name, before it could show its GPUs."""
        with contextlib.suppress(RecursionError, TypeError, ValueError):
            path = self._node.path(f"{folder}/{LEDGER_ADDITIONS}")
            for hold in from_json(_read_file(path, _FORMATS[LEDGER_ADDITIONS])).holds:
                open_hold(self.ledger, hold)

    def write(self) -> None:
        ledger, here = self.ledger, self._here
        if self._likeness != Likeness.PERHAPS:
            owner = ledger.machine
            owner.hostname, owner.product_uuid = here.hostname, here.product_uuid or owner.product_uuid
            owner.gpus = sorted(gpu.uuid for gpu in ledger.gpus)
        format_1.mirror_holds(ledger)
        values = plain(ledger)
        for name, version in _FORMATS.items():
            content = {**self._files[name], **{key: values[key] for key in _KEYS[name]}, "format": version}
            path, text = f"{self._folder}/{name}", json.dumps(content).encode()
            if text != self._node.read_bytes(path, MAX_BYTES):  # most triages find nothing new
                write_atomically(self._node.path(path), text)
        for folder in self._blind_ones:
            for name in _FORMATS:
                with contextlib.suppress(FileNotFoundError):
                    os.remove(self._node.path(f"{folder}/{name}"))


def _read_file(path: str, version: int) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            values = json.loads(file.read(MAX_BYTES))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise LedgerError(f"{path} cannot be read: {error.strerror}") from error
    if isinstance(values, dict) and isinstance(values.get("format"), int) and values["format"] > version:
        raise LedgerError(f"{path} has format {values['format']}, which only a newer gpufleet reads")
    from_json(values)  # damage to one file must not cost the other
    return dict(values)


def _set_aside(path: str) -> str:
    folder, name = os.path.split(path)
    aside = f"{path}.damaged-{time.time_ns()}"
    os.replace(path, aside)
    keep_newest(folder, f"{name}.damaged-", _DAMAGED_KEPT)
    return os.path.basename(aside)


@contextlib.contextmanager
def lock(node: Node, name: str, wait_s: float = 0, shared: bool = False) -> Iterator[None]:
    with _locked(node, own_file(node, f"{name}.lock"), name, wait_s, shared):
        left_s = read_hold(node).get("until", 0) - time.time() if name == "operation" else 0
        if left_s > 0:
            note = own_file(node, HOLD_NOTE)
            raise LockedError(
                f"a search for a slow node holds this one for {left_s:.0f} s more; if it died, remove {note}"
            )
        yield


@contextlib.contextmanager
def _locked(node: Node, path: str, name: str, wait_s: float, shared: bool) -> Iterator[None]:
    """The kernel releases the lock with the process, so a run that is killed leaves none behind."""
    os.makedirs(os.path.dirname(node.path(path)), mode=0o755, exist_ok=True)
    descriptor = os.open(node.path(path), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        if not acquire(descriptor, wait_s, shared):
            raise LockedError(f"another gpufleet run holds this node's {name} lock")
        yield
    finally:
        os.close(descriptor)


def read_hold(node: Node) -> dict[str, Any]:
    try:
        note = json.loads(node.read(own_file(node, HOLD_NOTE)) or "{}")
        return {"token": note["token"], "until": float(note["until"])}
    except (KeyError, TypeError, ValueError):
        return {}


def is_volatile(node: Node) -> bool:
    """Whether the ledger is on a file system that a reboot empties."""
    mount = mountinfo.mount_under(node.state_dir, mountinfo.parse(read_table(node) or ""))
    return mount is not None and mount.type in ("tmpfs", "ramfs")
