"""Examine a simulated node whose every tool takes 2 s, against the sum of its probes' times."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.policy import Policy
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._system.node import Node
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._triage.examination import Examination, triage
from gpufleet_sim._fleet import create

from .measuring import require

_TAKES_S = 2
_AFTER_THE_REPORT = ("nvlink_status", "nvlink_errors", "topology", "dcgm")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = create(Path(scratch, "fleet"), 1).parent / "nodes/gpu01"
        node = Node(str(folder / "root"), [str(folder / "bin")])
        triage(node, Policy())
        for tool in (folder / "bin").iterdir():
            tool.write_text(tool.read_text().replace("\n", f"\nsleep {_TAKES_S}\n", 1))
        started = time.perf_counter()
        examination = Examination(node, Policy(), diag_level=1)
        require(examination.verdict()["status"] == "healthy", "the node is not healthy")
        seconds = time.perf_counter() - started
    took = {name: capture.duration_s for name, capture in examination.captures.items() if capture.argv}
    # nvidia-smi is first called alone, in case the driver hangs.
    gpus_s = took["smi"] + max(took[name] for name in _AFTER_THE_REPORT)
    bmc_s = sum(spent for name, spent in took.items() if name.startswith("bmc_"))  # it answers one request at a time
    chain_s = max(gpus_s, bmc_s)
    print(f"the GPUs' chain takes {gpus_s:.2f} s, and the BMC's {bmc_s:.2f} s")
    print(f"{len(took)} commands take {sum(took.values()):.2f} s in all, and their slowest chain {chain_s:.2f} s")
    shares = f"{seconds / sum(took.values()):.2f} of the sum, {seconds / chain_s:.2f} of the chain"
    print(f"the node takes {seconds:.2f} s: {shares}")


if __name__ == "__main__":
    main()
