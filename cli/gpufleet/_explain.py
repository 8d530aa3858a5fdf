"""`gpufleet explain`."""

from __future__ import annotations

import argparse
import re

from rich.markdown import Markdown

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._catalogs import dcgm_errors
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._catalogs.findings import KINDS
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.policy import suggestion
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._parsers.log_condenser import DECODED_XIDS
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._ansible.filters import classify_sxid, classify_xid
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common import runbooks
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.escaping import printable

from ._exit import UserError
from ._terminal import console

_ACTIONS = {
    "none": "nothing to do",
    "fix_job": "the program is at fault, not the node",
    "monitor": "keep an eye on it",
    "fix_config": "correct the set-up",
    "reset_gpu": "reset the GPU, then test it",
    "reboot": "reboot the node",
    "service": "have the hardware serviced",
    "rma": "have the GPU replaced",
}
_MORE = "Codes: xid N, sxid N, dcgm N. To start from what you see: symptoms"
_PAGE_WIDTH = 100

Explanation = tuple[list[str], "str | None"]  # the lines, and the runbook to show after them


def explain(arguments: argparse.Namespace) -> int:
    lines, runbook = _look_up(" ".join(arguments.topic).strip())
    out = console()
    for line in lines:
        out.print(printable(line), soft_wrap=True)
    if runbook and out.is_terminal:
        out.print("", Markdown(runbooks.read(runbook)), width=min(out.width, _PAGE_WIDTH))
    elif runbook:
        print("\n" + runbooks.read(runbook))
    return 0


def _look_up(topic: str) -> Explanation:
    numbered = re.fullmatch(r"(?:(s?xid|dcgm)[ .:-]*)?([0-9]{1,6})", topic.lower())
    name = topic.removeprefix("finding ").removeprefix("runbook ")
    if not topic:
        rows = [f"{key:26}{kind.action:12}{kind.meaning}" for key, kind in KINDS.items()]
        return [*rows, "", f"Runbooks: {', '.join(runbooks.names())}", _MORE], None
    if name == "symptoms":
        return [], runbooks.INDEX
    if numbered and numbered.group(1) == "dcgm":
        return _dcgm_error(int(numbered.group(2)))
    if numbered:
        return _code(numbered.group(2), switch=numbered.group(1) == "sxid")
    if "Xid (" in topic:
        return _code(topic, switch="SXid (" in topic)
    if name in KINDS:
        kind = KINDS[name]
        confirm = kind.confirm.replace("{gpu}", "").strip()
        return [f"{name}: {kind.meaning}", _action(kind.action, kind.drain), f"Confirm: {confirm}"], kind.runbook
    if name in runbooks.names() or (name.endswith(".md") and runbooks.name_of(name) in runbooks.names()):
        return [], name
    hint = suggestion(name, [*KINDS, *runbooks.names()]).split("choose from")[0]
    raise UserError(f"nothing is known as '{printable(topic)}'; {hint or 'gpufleet explain lists the topics'}")


def _code(code_or_line: str, switch: bool) -> Explanation:
    try:
        found = (classify_sxid if switch else classify_xid)(code_or_line)
    except ValueError as error:
        raise UserError(printable(error)) from error
    detail = f" ({found['detail']})" if found["detail"] else ""
    lines = [
        f"{'SXid' if switch else 'Xid'} {found['code']}: {found['label']}{detail}",
        _action(found["action"], found["drain"]),
    ]
    if found.get("catalog_action"):
        follow_up = f", then {found['catalog_follow_up']}" if found["catalog_follow_up"] else ""
        lines.append(f"NVIDIA's catalog: {found['catalog_action']}{follow_up}")
    if code_or_line.isdecimal() and (switch or str(found["code"]) in DECODED_XIDS):
        lines.append("The rest of the log line can change this. Pass the whole line, in quotes, to have it decoded.")
    return lines, found["runbook"]


def _dcgm_error(error_id: int) -> Explanation:
    if error_id not in dcgm_errors.ERRORS:
        raise UserError(f"DCGM 4.6 has no error {error_id}")
    name, severity, kind = dcgm_errors.ERRORS[error_id]
    lines = [
        f"DCGM error {error_id}: DCGM_FR_{name}, of severity {dcgm_errors.SEVERITIES[severity]}",
        dcgm_errors.ADVICE[kind],
    ]
    found = KINDS.get(f"dcgm.{kind}")
    return ([*lines, _action(found.action, found.drain)], found.runbook) if found else (lines, None)


def _action(action: str, drain: bool) -> str:
    return f"Action: {action} ({_ACTIONS[action]})" + (". Drain the node first." if drain else "")
