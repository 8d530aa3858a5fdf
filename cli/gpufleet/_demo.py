"""`gpufleet demo`: a triage and a reliability report, on simulated fleets."""

from __future__ import annotations

import argparse
import json
import shutil
from pathlib import Path

from gpufleet_sim import _fleet
from gpufleet_sim._faults import SimulationError

from . import _playbook
from ._exit import BAD_INPUT, BY_STATUS, UserError

_NODES = 32
_WEEKS = 8
_FAULTS = (
    *("gpu03:ecc_dbe:5", "gpu07:off_bus:2", "gpu11:fm_down", "gpu14:app_xid:1", "gpu17:remap_failure:3"),
    *("gpu20:thermal:6", "gpu23:persistence_off", "gpu26:ib_down:4", "gpu28:driver_drift", "gpu31:unreachable"),
    *(f"gpu{number:02d}:busy" for number in (1, 2, 4, 5, 9, 10, 12, 13, 20, 21, 22)),
)
_MARK = ".gpufleet-demo"
_FLEET, _HISTORY = "fleet", "history"


def run(arguments: argparse.Namespace) -> int:
    folder = Path(arguments.folder)
    try:
        claim(folder)
        print(f"Triage of {_NODES} SIMULATED nodes. No GPU is needed, and none is touched.", flush=True)
        if not _finds_faults("triage", _fleet.create(folder / _FLEET, _NODES, faults=_FAULTS)):
            return BAD_INPUT
        print(f"\nWhy jobs failed in {_WEEKS} SIMULATED weeks, on another {_NODES} nodes.", flush=True)
        if not _finds_faults("job-failures", _fleet.create(folder / _HISTORY, _NODES, history_weeks=_WEEKS)):
            return BAD_INPUT
    except (SimulationError, OSError) as error:
        raise UserError(str(error)) from error
    return 0


def claim(folder: Path) -> None:
    """Take a new or empty folder, or one of an earlier demo. Only that demo's two fleets are removed."""
    if (folder / _MARK).is_file():
        for earlier in (folder / _FLEET, folder / _HISTORY):
            if earlier.exists():
                shutil.rmtree(earlier)
        return
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists, and no demo made it; name a new or empty folder: gpufleet demo DIR")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).write_text(f"Each `gpufleet demo` replaces {_FLEET}/ and {_HISTORY}/ here.\n", encoding="utf-8")


def _finds_faults(command: str, inventory: Path) -> bool:
    """The reports stay beside the fleet, so that `latest` among a user's real runs never points at a simulated one."""
    variables = json.dumps({"gpufleet_output_dir": str(inventory.with_name("reports"))})
    code = _playbook.run(
        argparse.Namespace(command=command, inventory=[str(inventory)], limit=None, ansible_arguments=["-e", variables])
    )
    return code == BY_STATUS["faulty"]
