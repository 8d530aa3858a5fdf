"""Time the gate on a healthy simulated 8-GPU node, as a ratio to `python3 -c pass`."""

from __future__ import annotations

import json
import statistics
import tempfile
import venv
from pathlib import Path

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._gate.program import build
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._gate.sources import gate_sources
from gpufleet_sim._fleet import create

from .measuring import measure, require

_ROUNDS = 41


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # With no package installed: their .pth files can make the baseline several times slower.
        venv.create(Path(scratch, "bare"), symlinks=True)
        python = Path(scratch, "bare/bin/python3")
        node, gate = create(Path(scratch, "fleet"), 1).parent / "nodes/gpu01", Path(scratch, "gate")
        settings = {"root": str(node / "root"), "tool_path": [str(node / "bin")], "state_dir": "/var/lib/gpufleet"}
        gate.write_bytes(
            build(gate_sources(), {**settings, "timeout": 60, "policy": {}, "expected": {}, "drains": True})
        )
        gate.chmod(0o700)
        require(json.loads(measure([gate, "check"]).output)["status"] == "healthy", "the node is not healthy")
        rounds = [(measure([python, "-c", "pass"]), measure([gate, "prolog"])) for _ in range(_ROUNDS + 2)][2:]
        require(not list(node.glob("root/var/lib/gpufleet/gate.log")), "a timed check did not find the node healthy")
    print(f"The gate as a Prolog, median of {_ROUNDS} rounds")
    for title, key in (("its own processor time", "own_cpu_s"), ("elapsed, with the stand-in tools", "seconds")):
        bare, checked = (1000 * statistics.median(getattr(one, key) for one in column) for column in zip(*rounds))
        print(f"{title}: python3 -c pass {bare:.1f} ms, the gate {checked:.1f} ms, ratio {checked / bare:.2f}")


if __name__ == "__main__":
    main()
