"""case.json: what a vendor asks about each suspect node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._model.fact_results import DiagFacts, GpuFacts, LoggedIncident, ServerFacts
from ...module_utils._model.ledger import Ledger
from ...module_utils._model.results import History, PublishedFacts, StepTaken, Verdict
from .._common.gpu_place import place_of
from .._common.report_types import NodeActions, NodeBundles, Report
from .._inspect.bundle import Bundle
from . import rma
from .case_types import CaseEvent, CaseGpu, CaseNode, Diagnostics, GpuIdentity, GpuMemory

SCHEMA = 1


def describe_node(report: Report, name: str, bundles: Sequence[Bundle]) -> CaseNode:
    """Its `bundles` and `certificate` stay empty until the packet's files are written."""
    latest = report["nodes"][name]
    # After a recovery the report shows the recovered node. The fault is in the bundle from before it.
    at_fault: Verdict = bundles[0].judge() if bundles and name in report["actions"] else latest
    facts, history = at_fault["facts"], _history(latest)
    server = facts.get("server") or latest["facts"].get("server")
    gpus = _gpus(at_fault, latest, server, bundles[0].snapshot.ledger if bundles else Ledger())
    tried = _tried(history, report["actions"].get(name), report["check_mode"])
    return {
        "name": name,
        "status": at_fault["status"],
        "action": at_fault["action"],
        "status_now": latest["status"],
        "hostname": facts["host"]["hostname"],
        "server": server,
        "kernel": facts["host"]["kernel"],
        "driver_version": facts["driver_version"],
        "fabric_manager_version": facts["fabric_manager"]["version"],
        "findings": at_fault["findings"],
        "unchecked": at_fault["unchecked"],
        "gpus": gpus,
        "rma": rma.conclusion(gpus, at_fault),
        "timeline": _timeline(facts, history, gpus),
        "diagnostics": _diagnostics(latest["facts"]["dcgm"] or facts["dcgm"], tried),
        "certificate": None,
        "tried": tried,
        "no_bundle": None if bundles else _why_no_bundle(report["bundles"].get(name)),
        "bundles": [],
    }


def _history(verdict: Verdict) -> History:
    return verdict["facts"]["history"] or {
        "incidents": [],
        "quarantines": [],
        "recoveries": [],
        "growth": [],
        "trend": [],
        "load_tested": None,
    }


def _why_no_bundle(entry: NodeBundles | None) -> str:
    if entry and entry["error"]:
        return entry["error"]
    if entry and entry["files"]:
        return "its bundle is no longer in the run's folder"
    return "this run collected none"


def _gpus(at_fault: Verdict, latest: Verdict, server: ServerFacts | None, ledger: Ledger) -> list[CaseGpu]:
    """A lost GPU reports nothing, so its identity comes from the kernel log, the ledger or a later reading."""
    read = {gpu["bus_id"]: gpu for gpu in at_fault["facts"]["gpus"] if gpu["bus_id"]}
    read_later = {gpu["bus_id"]: gpu for gpu in latest["facts"]["gpus"] if not gpu["lost"]}
    logged = {incident["bus_id"]: incident for incident in at_fault["facts"]["incidents"] if incident["uuid"]}
    blamed = {address for finding in at_fault["findings"] for address in finding["gpus"]}
    gpus: list[CaseGpu] = []
    for address in sorted({*read, *blamed, *(record.bus_id for record in ledger.gpus)}):
        record, then, later = ledger.gpu_at(address), read.get(address), read_later.get(address)
        identity = _identity([then, logged.get(address), vars(record) if record else None, later])
        memory = _memory(then, later)
        had_xid_64 = _had_xid_64(address, at_fault) or _had_xid_64(address, latest)
        gpus.append(
            {
                **identity,
                **memory,
                "bus_id": address,
                "suspect": address in blamed,
                "label": f"GPU {address if identity['index'] is None else identity['index']}",
                "place": place_of(server, address),
                "criteria": rma.criteria(memory, had_xid_64),
            }
        )
    return gpus


def _identity(sources: Sequence[Mapping[str, Any] | None]) -> GpuIdentity:
    def first_known(key: str) -> Any:
        return next((source[key] for source in sources if source and source.get(key) is not None), None)

    return {
        "index": first_known("index"),
        "uuid": first_known("uuid"),
        "serial": first_known("serial"),
        "name": first_known("name"),
        "vbios_version": first_known("vbios_version"),
        "part_number": first_known("part_number"),
    }


def _memory(at_fault: GpuFacts | None, later: GpuFacts | None) -> GpuMemory:
    """The counters at the time of the fault. A flag that was raised later counts too."""
    gpu = at_fault if at_fault and not at_fault["lost"] else later
    memory: GpuMemory = {
        "ecc_enabled": gpu["ecc_enabled"] if gpu else None,
        "ecc_corrected_volatile": gpu["ecc_corrected_volatile"] if gpu else None,
        "ecc_corrected_aggregate": gpu["ecc_corrected_aggregate"] if gpu else None,
        "ecc_uncorrected_volatile": gpu["ecc_uncorrected_volatile"] if gpu else None,
        "ecc_uncorrected_aggregate": gpu["ecc_uncorrected_aggregate"] if gpu else None,
        "sram_threshold_exceeded": gpu["sram_threshold_exceeded"] if gpu else None,
        "remapped_rows_corrected": gpu["remapped_rows_corrected"] if gpu else None,
        "remapped_rows_uncorrected": gpu["remapped_rows_uncorrected"] if gpu else None,
        "remap_pending": gpu["remap_pending"] if gpu else None,
        "remap_failure": gpu["remap_failure"] if gpu else None,
        "retired_pages_single_bit": gpu["retired_pages_single_bit"] if gpu else None,
        "retired_pages_double_bit": gpu["retired_pages_double_bit"] if gpu else None,
        "retirement_pending": gpu["retirement_pending"] if gpu else None,
    }
    for flag in ("remap_failure", "sram_threshold_exceeded"):
        if later and later[flag]:
            memory[flag] = True
    return memory


def _had_xid_64(address: str, verdict: Verdict) -> bool:
    """In this boot's log or in the ledger. A GPU that retires pages has no failure flag that outlasts a reboot."""
    current = [(finding["id"], finding["action"], finding["gpu"]) for finding in verdict["findings"]]
    past = [(one["finding"], one["action"], one["bus_id"]) for one in _history(verdict)["incidents"]]
    return ("xid.64", "rma", address) in current + past


def _timeline(facts: PublishedFacts, history: History, gpus: list[CaseGpu]) -> list[CaseEvent]:
    labels = {gpu["bus_id"]: gpu["label"] for gpu in gpus}
    rows: list[CaseEvent] = [{"time": one["time"], "event": _in_words(one, labels)} for one in facts["incidents"]]
    in_log = {row["time"] for row in rows}
    rows += [
        {"time": one["time"], "event": one["headline"]} for one in history["incidents"] if one["time"] not in in_log
    ]
    rows += [{"time": one["time"], "event": f"{one['step']}: {one['detail']}"} for one in history["recoveries"]]
    return sorted(rows, key=lambda row: row["time"] or "")


def _in_words(incident: LoggedIncident, labels: Mapping[str, str]) -> str:
    text = incident["kind"]
    if incident["codes"]:
        family = "SXid" if incident["kind"] == "sxid" else "Xid"
        text = f"{family} {', '.join(map(str, incident['codes']))}"
    if incident["bus_id"]:
        text += f" on {labels.get(incident['bus_id'], incident['bus_id'])}"
    if incident["label"]:
        text += f": {incident['label']}"
    if incident["boot"]:
        text += " (an earlier boot)"
    return text


def _diagnostics(dcgm: DiagFacts | None, tried: list[StepTaken]) -> Diagnostics:
    version = dcgm["version"] if dcgm else None
    last = next((step for step in reversed(tried) if step["step"] == "diagnostic"), None)
    if last:  # a recovery's diagnostic goes deeper than a triage's
        result = "pass" if last["ok"] else "fail"
        return {"result": result, "reason": last["detail"], "version": version, "tests": [], "errors": []}
    if dcgm is None:
        return {"result": "not_run", "reason": "no diagnostic was run", "version": None, "tests": [], "errors": []}
    results = dcgm["test_results"]
    errors = list(dict.fromkeys(f"{one['test']}: {error['message']}" for one in results for error in one["errors"]))
    tests = list(dict.fromkeys(one["test"] for one in results if one["status"] != "skip"))
    return {"result": dcgm["result"], "reason": dcgm["reason"], "version": version, "tests": tests, "errors": errors}


def _tried(history: History, actions: NodeActions | None, check_mode: bool) -> list[StepTaken]:
    """The ledger's recoveries from before this run, and then this run's steps."""
    done = actions["done"] if actions and not check_mode else []
    earlier: list[StepTaken] = [
        {**one, "ok": True} for one in history["recoveries"] if not done or one["time"] < done[0]["time"]
    ]
    return [step for step in earlier + done if step["step"] not in ("evidence", "ledger_damaged")]
