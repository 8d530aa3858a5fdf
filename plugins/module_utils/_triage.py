"""Examine a live node: probe it side by side, look again where a reading is momentary, and judge."""

from __future__ import annotations

import time
from typing import Any

from ._capture import ABSENT, Capture
from ._facts.diag import refusal
from ._facts.live import read_node
from ._facts.model import Unchecked
from ._policy import Policy
from ._probes import dcgm, host, kernel_log, services, smi, sysfs
from ._probes.node import Captures, Node, side_by_side
from ._rules.verdict import Look, conclude, weigh

SECOND_LOOK_AFTER_S = 2.0


def triage(node: Node, policy: Policy, diag_level: int = 1) -> dict[str, Any]:
    """Return the node's NODE."""
    captures = _probe(node, with_diag=diag_level == 1)
    look = Look(read_node(captures), policy)
    if diag_level > 1:
        captures.update(_probe_under_load(node, look, diag_level))
        look = Look(read_node(captures), policy)
    if look.needs_second_look:
        time.sleep(SECOND_LOOK_AFTER_S)
        diag = {name: capture for name, capture in captures.items() if name == "dcgm"}
        look = weigh(look, Look(read_node({**_probe(node, with_diag=False), **diag}), policy))
    if not diag_level:
        look.unchecked.append(Unchecked("dcgmi diag", "the diagnostic level is 0"))
    return conclude(look, policy)


def _probe(node: Node, with_diag: bool) -> Captures:
    return side_by_side(
        lambda: _probe_gpus(node, with_diag),
        lambda: kernel_log.probe_kernel_log(node),
        lambda: services.probe_services(node),
        lambda: {**host.probe_host(node), **sysfs.probe_pci(node)},
        lambda: sysfs.probe_infiniband(node),
    )


def _probe_gpus(node: Node, with_diag: bool) -> Captures:
    captures = smi.probe_report(node)
    report = captures["smi"]

    def diagnose() -> Captures:
        if not report.ok:  # DCGM goes through the same driver, and would fail or hang with it
            return _not_run("it is not started while nvidia-smi fails")
        return {"dcgm": dcgm.run_diag(node, "1", node.timeout)}

    return {**captures, **side_by_side(lambda: smi.probe_details(node, report), diagnose if with_diag else dict)}


def _probe_under_load(node: Node, look: Look, level: int) -> Captures:
    reason = refusal(look.facts)
    if reason:
        return _not_run(f"level {level} loads the GPUs, and {reason}")
    captures = {"dcgm": dcgm.run_diag(node, str(level), dcgm.default_deadline(node, level))}
    return {**captures, **kernel_log.probe_kernel_log(node)}  # the load may have raised Xids


def _not_run(reason: str) -> Captures:
    return {"dcgm": Capture("dcgmi diag", ABSENT, stderr=reason)}
