"""Judge a kernel log of a million Xid lines against a tenth of it, on a simulated node and as a saved file."""

from __future__ import annotations

import json
import random
import shlex
import sys
import tempfile
from pathlib import Path

from gpufleet_sim._fleet import create, open_node

from .measuring import measure, require

_GPUFLEET = Path(sys.executable).with_name("gpufleet")


def main() -> None:
    results = {count: _judge(count) for count in (100_000, 1_000_000)}
    for way, (small, large) in zip(("check", "inspect"), zip(*results.values())):
        for title, form, few, many in zip(
            ("time", "peak", "result"), ("{:.1f} s", "{:.0f} MB", "{:.0f} kB"), small, large
        ):
            print(f"gpufleet {way}, {title}: {form.format(few)}, then {form.format(many)}, ratio {many / few:.2f}")


def _judge(count: int) -> list[tuple[float, float, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        fleet, chance = create(Path(scratch, "fleet"), 1).parent, random.Random(1)
        node, journal, dmesg = open_node(fleet, "gpu01"), Path(scratch, "journal"), Path(scratch, "dmesg")
        with journal.open("w") as entries, dmesg.open("w") as lines:
            for number in range(count):
                uptime, gpu = 1000 + 100_000 * number / count, chance.choice(node.gpus).bus_id[:-2]
                said = (
                    f"13, pid={chance.randrange(10**6)}, name=python, Graphics SM Warp Exception on (GPC {number % 8})"
                )
                message = f"NVRM: Xid (PCI:{gpu}): {'48, pid=1, name=python, DBE' if number == count // 2 else said}"
                stamps = {"__REALTIME_TIMESTAMP": node.booted_at + uptime, "__MONOTONIC_TIMESTAMP": uptime}
                entry = {key: f"{value * 1e6:.0f}" for key, value in stamps.items()}
                entries.write(json.dumps({**entry, "_BOOT_ID": node.boot_id, "MESSAGE": message}) + "\n")
                lines.write(f"[{uptime:12.6f}] {message}\n")
        Path(node.folder, "bin/journalctl").write_text(f"#!/bin/sh\nexec cat {shlex.quote(str(journal))}\n")
        figures = []
        for arguments in (["check", "--root", node.root, "--tool-path", f"{node.folder}/bin"], ["inspect", dmesg]):
            done = measure([_GPUFLEET, *arguments, "--json"])
            require(json.loads(done.output)["findings"][0]["id"] == "xid.48", "the one serious Xid was not found")
            figures.append((done.seconds, done.peak_mb, len(done.output) / 1000))
    return figures


if __name__ == "__main__":
    main()
