"""`gpufleet sim`."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from gpufleet_sim import _fleet
from gpufleet_sim._faults import FAULTS, SimulationError

from ._exit import UserError


def create(arguments: argparse.Namespace) -> int:
    try:
        inventory = _fleet.create(Path(arguments.folder), arguments.nodes, arguments.model, arguments.fault)
    except (SimulationError, OSError) as error:
        raise UserError(str(error)) from error
    print(f"Created {arguments.nodes} simulated {arguments.model} nodes, with {len(arguments.fault)} faults. Next:")
    print(f"  gpufleet triage -i {shlex.quote(str(inventory))}")
    return 0


def list_faults(arguments: argparse.Namespace) -> int:
    print("\n".join(FAULTS))
    return 0
