"""The peak memory of every process while a large bundle crosses real SSH and sudo, against a small bundle's."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from gpufleet_sim._fleet import create

from .measuring import PLAYBOOKS
from .ssh_fleet import over_ssh

_MB = 1000**2
_LIMIT_MB = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mb", type=int, default=500)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)  # for the login, which is not root
        local = create(Path(scratch, "fleet"), 1)
        with (local.parent / "nodes/gpu01/root/job.log").open("wb") as log:
            log.writelines(os.urandom(_MB) for _ in range(options.mb))  # nothing that gzip can shrink
        with over_ssh(local, through_sudo=True) as (inventory, environment):
            print("One simulated node, real sshd and sudo. Peak resident memory of the largest process on each side.")
            print(f"{'transfer':10}{'bundle':>10}{'controller':>20}{'node':>20}")
            small = None
            for method, logs in (("smart", []), ("smart", ["/job.log"]), ("piped", ["/job.log"])):
                variables = {"ansible_ssh_transfer_method": method, "gpufleet_bundle_logs": logs}
                size, peaks = _collect(inventory, environment, variables, Path(scratch, "reports"))
                small = small or peaks
                cells = "".join(f"{f'{peak:.0f} MB ({peak / base:.2f} x)':>20}" for peak, base in zip(peaks, small))
                print(f"{method:10}{size / _MB:7.1f} MB{cells}")
                if max(peaks) >= _LIMIT_MB or size < options.mb * _MB * len(logs):
                    raise SystemExit(f"the bundle must arrive whole, with under {_LIMIT_MB} MB in each process")


def _collect(inventory: Path, environment: dict[str, str], variables: object, reports: Path) -> tuple[int, list[float]]:
    extra = ["-e", json.dumps(variables), "-e", f"gpufleet_output_dir={reports}"]
    command = ["ansible-playbook", "collect.yml", "-i", str(inventory), *extra]
    peaks = [0.0, 0.0]
    with tempfile.TemporaryFile() as out:
        run = subprocess.Popen(
            command, cwd=PLAYBOOKS, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=out
        )
        while run.poll() is None:
            for on_node, peak in _peaks(environment["ANSIBLE_SSH_CONTROL_PATH_DIR"]):
                peaks[on_node] = max(peaks[on_node], peak)
            time.sleep(0.02)
        out.seek(0)
        files = json.loads((reports / "latest/report.json").read_text())["bundles"]["gpu01"]["files"]
        if run.returncode or not files:
            raise SystemExit(out.read().decode())
    (reports / "latest" / files[0]["path"]).unlink()
    return files[0]["size_bytes"], peaks


def _peaks(control_folder: str) -> list[tuple[bool, float]]:
    """(whether it runs under sshd, its own high-water mark) of our descendants and of the detached SSH master."""
    processes = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            fields = dict(re.findall(r"^(Name|PPid|VmHWM):\s*(\S+)", (folder / "status").read_text(), re.MULTILINE))
            processes[folder.name] = {**fields, "master": control_folder in (folder / "cmdline").read_text()}
    found = []
    for pid, process in processes.items():
        line = [pid]
        while line[-1] in processes and line[-1] != str(os.getpid()):
            line.append(processes[line[-1]]["PPid"])
        if pid != str(os.getpid()) and (line[-1] == str(os.getpid()) or process["master"]):
            on_node = any(processes[one]["Name"].startswith("sshd") for one in line[:-1])
            found.append((on_node, int(process.get("VmHWM", 0)) * 1024 / _MB))
    return found


if __name__ == "__main__":
    main()
