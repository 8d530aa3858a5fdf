"""Run nvidia-bug-report.sh, which puts no deadline on anything and exits 0 whatever became of its sections."""

from __future__ import annotations

import gzip
import os
import shutil
import tempfile
import zlib
from typing import NamedTuple, TypedDict

from .._base.capture import ABSENT, TIMED_OUT, Capture
from .._base.serialize import plain
from .._catalogs.gpu_models import find_model
from .._model.bundle_results import ManifestItem
from .._model.facts import Facts
from .._system import scratch
from .._system.node import Node
from .._system.scratch import MIB, checksum
from .archive import BUG_REPORT, Item

SCRIPT = "nvidia-bug-report.sh"
END_MARKER = "End of NVIDIA bug report log file."
DEADLINE_S = 600
ROOM = 200 * MIB  # two attempts of the 50 MB that a large one takes, each on the disk and again in a bundle

_END = f"\n{END_MARKER}".encode()
_FIRMWARE_DUMPS = (b"Starting GPU MST dump", b"Starting GPU NetIR dump")
_NO_FIRMWARE_TOOLS = (
    "on Blackwell, NVLink's physical state and the firmware dumps are missing without NVIDIA's firmware tools; "
    "install MFT 4.32.0 or later, and collect again"
)


class Settings(NamedTuple):
    deadline_s: float = DEADLINE_S  # for each attempt; 0 is no bug report
    extra_system_data: bool = False


class BugReport(TypedDict):
    path: str
    complete: bool
    safe_mode: bool
    attempts: list[ManifestItem]
    notes: list[str]


def arguments(name: str, safe_mode: bool, extra_system_data: bool = False) -> list[str]:
    # The script uses the name unquoted, so it is a plain one in the working directory.
    flags = ["--output-file", name]
    if safe_mode:
        flags.append("--safe-mode")
    if extra_system_data:
        flags.append("--extra-system-data")
    return flags


def collect(node: Node, folder: str, facts: Facts, settings: Settings, safe_mode: bool = False) -> list[Item]:
    """An item for each attempt, whose `path` names a file in `folder`."""
    if facts.smi_hang and not safe_mode:  # each of its calls would leave a process that cannot be killed
        only = _attempt(node, folder, facts, settings, safe_mode=True)
        only.notes.append("it was run in safe mode alone, since nvidia-smi hangs")
        return [only]
    first = _attempt(node, folder, facts, settings, safe_mode)
    if safe_mode or first.complete or not (first.path or first.outcome == TIMED_OUT):
        return [first]
    return [first, _attempt(node, folder, facts, settings, safe_mode=True)]


def write_into(node: Node, dest: str, facts: Facts, settings: Settings, safe_mode: bool) -> BugReport:
    """Leave the report in a new folder under `dest`, and describe it."""
    parent = scratch.roomiest(node, [dest], ROOM, least=ROOM)
    with scratch.new_folder(parent, keep=True, prefix=f"{BUG_REPORT}-") as folder:
        attempts = collect(node, folder, facts, settings, safe_mode)
        notes = [note for item in attempts for note in item.notes]
        written = [item for item in attempts if item.path]
        if not written:
            raise OSError(f"there is no bug report: {'; '.join(notes)}")
        for item in written:
            item.path = os.path.join(folder, str(item.path))
            item.size_bytes, item.sha256 = os.path.getsize(item.path), checksum(item.path)
    last = written[-1]
    safe = "--safe-mode" in (last.command or ())
    return {
        "path": str(last.path),
        "complete": last.complete,
        "safe_mode": safe,
        "attempts": plain(attempts),
        "notes": notes,
    }


def _attempt(node: Node, folder: str, facts: Facts, settings: Settings, safe_mode: bool) -> Item:
    name = f"{BUG_REPORT}-safe-mode.log" if safe_mode else f"{BUG_REPORT}.log"
    work = tempfile.mkdtemp(dir=folder)  # it leaves temporary files where it runs
    try:
        # The script looks for nvidia-smi on PATH, where a containerised driver's is not.
        env = {"PATH": os.pathsep.join([*node.tool_path, os.environ.get("PATH", os.defpath)]), "TMPDIR": work}
        flags = arguments(name, safe_mode, safe_mode and settings.extra_system_data)
        capture = node.run(SCRIPT, *flags, timeout=settings.deadline_s, env=env, cwd=work)
        written = next((n for n in (f"{name}.gz", name) if os.path.isfile(os.path.join(work, n))), None)
        if written is None:
            return Item.of(None, capture).falls_short(_why_none(capture))
        os.chmod(os.path.join(work, written), 0o600)
        os.replace(os.path.join(work, written), os.path.join(folder, written))
    finally:
        shutil.rmtree(work, ignore_errors=True)
    item, found = Item.of(written, capture), _markers(os.path.join(folder, written))
    if _END not in found:
        hung = capture.outcome == TIMED_OUT
        return item.falls_short(f"the script hung for {settings.deadline_s:g} s" if hung else "it has no end marker")
    if _is_blackwell(facts) and not safe_mode and not found.intersection(_FIRMWARE_DUMPS):
        item.notes.append(_NO_FIRMWARE_TOOLS)
    return item


def _why_none(capture: Capture) -> str:
    return capture.problem if capture.outcome in (ABSENT, TIMED_OUT) or capture.exit_code else "it wrote no file"


def _markers(path: str) -> set[bytes]:
    """Each section is a gzip member of its own, and the last one is cut where the script hung."""
    found: set[bytes] = set()
    tail = b""
    try:
        with gzip.open(path, "rb") if path.endswith(".gz") else open(path, "rb") as file:
            for chunk in iter(lambda: file.read1(MIB), b""):
                text = tail + chunk
                found.update(marker for marker in (_END, *_FIRMWARE_DUMPS) if marker in text)
                tail = text[-100:]
    except (EOFError, OSError, zlib.error):
        found.discard(_END)
    return found


def _is_blackwell(facts: Facts) -> bool:
    ids = [(None, device.device_id) for device in facts.on_the_bus("gpu")]
    models = (find_model(*known) for known in [*((gpu.name, gpu.device_id) for gpu in facts.gpus), *ids])
    return any(model and "blackwell" in model.key for model in models)
