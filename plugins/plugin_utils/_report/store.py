"""Write a run's folder, and point `latest` at it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from ...module_utils._runs import folders, open_findings
from ...module_utils._system.files import replacing
from .._common.report_types import Report
from .html import certificate_path, render_certificate, render_html
from .junit import render_junit
from .markdown import render_markdown

_READABLE = 0o666  # less the umask
# What it takes to reach and judge a node again. Passwords, and arguments that can hold them, stay out.
COPIED_VARIABLES = (
    *("ansible_host", "ansible_port", "ansible_user", "ansible_connection", "ansible_become"),
    *("ansible_python_interpreter", "ansible_ssh_private_key_file", "ansible_ssh_executable"),
    *("gpufleet_root", "gpufleet_tool_path", "gpufleet_timeout", "gpufleet_expected", "gpufleet_policy"),
    *("gpufleet_state_dir", "gpufleet_scheduler_name", "gpufleet_allow_reset", "gpufleet_report_note"),
    *("gpufleet_profile", "gpufleet_test_group", "gpufleet_metrics_dir", "gpufleet_silences"),
)


def check_writable(output_dir: str) -> None:
    folder = Path(output_dir).expanduser().absolute()
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise ValueError(f"gpufleet_output_dir: {existing} is not a folder that can be written to")
    if (folder / "latest").exists() and not (folder / "latest").is_symlink():
        raise ValueError(f"gpufleet_output_dir: {folder / 'latest'} is in the way of the link of that name")


def new_run_folder(output_dir: str, created: str, playbook: str) -> Path:
    stem = re.sub(r"[-:]", "", created) + f"-{playbook}"
    return Path(folders.claim(str(Path(output_dir).expanduser().absolute()), stem))


def write_run(folder: Path, report: Report, host_variables: Mapping[str, Mapping[str, object]]) -> None:
    files = [*write_report(folder, report), "inventory.yml"]
    if report["reliability"]:
        files += report["reliability"]["files"]
    if "job" in report and report["job"]["look"]:
        files += report["job"]["look"]["kept"]
    if report["changes"]:
        files.append(open_findings.FILE_NAME)
    write_text(folder / "inventory.yml", _inventory(report, host_variables))
    bundles = {name: [one["path"] for one in entry["files"]] for name, entry in report["bundles"].items()}
    statuses = {name: verdict["status"] for name, verdict in report["nodes"].items()}
    # A node with an open fault that this run did not check again does not count as well.
    not_checked = report["changes"]["not_checked"] if report["changes"] else []
    in_doubt = {item["node"] for item in not_checked if item["drain"]}
    run = folders.Run(
        folder.name,
        report["playbook"],
        report["created"],
        report["finished"],
        files=files + [path for paths in bundles.values() for path in paths],
        evidence_of=[name for name, paths in bundles.items() if paths and statuses[name] == "faulty"],
        well=[name for name, status in statuses.items() if status in ("healthy", "degraded") and name not in in_doubt],
    )
    folders.mark(str(folder), run)


def write_report(folder: Path, report: Report) -> list[str]:
    """Return the files' names."""
    write_json(folder, report)  # first, in case a page fails
    texts = {"report.md": render_markdown(report), "report.html": render_html(report)}
    if report["acceptance"]:
        (folder / "certificates").mkdir(exist_ok=True)
        tested = [name for name, verdict in report["nodes"].items() if "acceptance" in verdict]
        texts.update({certificate_path(name): render_certificate(report, name) for name in tested})
        texts["junit.xml"] = render_junit(report)
    for name, text in texts.items():
        write_text(folder / name, text)
    return ["report.json", *texts]


def write_json(folder: Path, report: Report) -> None:
    """One line for each node, because indenting them would take longer than all the rest of the report.

    They come last, so that the status can stop reading before them. A large fleet's text is never in memory as a whole.
    """
    head = json.dumps({key: value for key, value in report.items() if key != "nodes"}, indent=1)
    with replacing(str(folder.absolute() / "report.json"), _READABLE, sync=False) as file:
        file.write(f'{head[:-2]},\n "nodes": {{\n'.encode())
        for place, (name, node) in enumerate(report["nodes"].items()):
            comma = ",\n" if place else ""
            file.write(f"{comma}  {json.dumps(name)}: {json.dumps(node, separators=(',', ':'))}".encode())
        file.write(b"\n }\n}\n")


def write_text(path: Path, text: str, mode: int = _READABLE) -> None:
    """Does not wait for the disk, since one run may write thousands of certificates."""
    with replacing(str(path.absolute()), mode, sync=False) as file:
        file.write(text.encode())


def _inventory(report: Report, host_variables: Mapping[str, Mapping[str, object]]) -> str:
    statuses = {name: verdict["status"] for name, verdict in report["nodes"].items()}
    of_the_history = {one.get("host") for one in report["reliability"]["suspects"]} if report["reliability"] else set()
    suspects = [name for name, status in statuses.items() if status != "healthy" or name in of_the_history]
    groups = {
        "suspect_nodes": {"hosts": dict.fromkeys(suspects)},
        "faulty_nodes": {"hosts": {name: None for name, status in statuses.items() if status == "faulty"}},
        "gpu_nodes": {"hosts": {name: host_variables.get(name) or None for name in statuses}},
    }
    which = "were not healthy" + (", or were in too many failed jobs" if of_the_history else "")
    header = f"# The nodes of the run of {report['created']}. suspect_nodes are those that {which}.\n"
    return header + yaml.dump(groups, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), sort_keys=False)
