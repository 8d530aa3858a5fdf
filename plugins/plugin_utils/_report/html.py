"""report.html: one file, which loads nothing and reads well without its script."""

from __future__ import annotations

import functools
import re
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup, escape

from ...module_utils._base.vocabulary import NOT_THE_NODES_FAULT, Status
from ...module_utils._catalogs.findings import kind_of
from ...module_utils._load_tests.acceptance import failures
from ...module_utils._load_tests.acceptance.results import STAGES
from ...module_utils._model.fact_results import NicFirmware
from ...module_utils._model.results import FindingResult, Verdict
from .._acceptance import verdicts
from .._common import runbooks
from .._common.escaping import file_name, printable
from .._common.gpu_place import place_of
from .._common.ordering import worst_first
from .._common.report_types import Report
from .._common.wording import clock, first_few
from .._fleet.slow_nodes import search_lines
from . import areas, model, plots, readings, scheduling, steps

_TEMPLATES = Path(__file__).parent / "templates"

_IN_FULL = 512  # nodes shown in full; more would make the page slow to open and to filter
_IN_ORDER_OF_NAME = 64  # the tiles of a larger fleet come worst first, and scroll
_WITH_READINGS = 64  # of those, the worst, which also show the facts of their other parts, and a job's samples


class Cell(NamedTuple):
    """One GPU in the fleet grid."""

    status: Status
    hint: str


def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_displayed,
    )
    environment.filters.update(
        cause=model.cause,
        standing=model.standing,
        is_out=scheduling.is_out,
        is_faulty_in_service=scheduling.is_faulty_in_service,
        state_line=scheduling.state_line,
        cells=cells,
        abridged_commands=steps.abridged_commands,
        place_of=place_of,
        by_firmware=_by_firmware,
        areas_line=areas.areas_line,
        readings=readings.readings,
        short_cause=_short_cause,
        finding_status=_finding_status,
        other_part=model.other_part,
        figure=_figure,
        first_few=first_few,
        change_tally=model.change_tally,
        timeline=model.timeline,
        inline_code=_inline_code,
        runbook_name=runbooks.name_of,
        size=model.size,
        certificate=certificate_path,
        search_lines=search_lines,
        lines_on_jobs=model.lines_on_jobs,
        wanted=failures.wanted,
        why_not_passed=verdicts.why_not_passed,
        with_unit=failures.with_unit,
        clock=clock,
    )
    return environment


def certificate_path(name: str) -> str:
    return f"certificates/{file_name(name)}.html"


def render_certificate(report: Report, name: str) -> str:
    verdict = report["nodes"][name]
    source = report.get("sources", {}).get(name)
    return template("certificate.html.j2").render(
        report=report,
        name=name,
        node=verdict,
        tested_at=source["time"] if source else report["created"],
        holds=[one for one in verdict["findings"] if one["drain"] and kind_of(one["id"]).origin == "ledger"],
        stages=STAGES,
        untested=verdicts.untested_stages(verdict),
        charts=plots.soak_charts(verdict["acceptance"]),
        symbols=model.SYMBOLS,
    )


def render_html(report: Report) -> str:
    nodes = report["nodes"]
    ranked = list(dict([*model.noteworthy(report), *worst_first(nodes)]).items())
    in_full, is_large = dict(ranked[:_IN_FULL]), len(nodes) > _IN_ORDER_OF_NAME
    findings = [finding for verdict in nodes.values() for finding in verdict["findings"]]
    linked = sorted({runbooks.name_of(finding["runbook"]) for finding in findings})
    job = report.get("slow_job")
    sampled = [name for name, __ in ranked if job and name in job["gpus"]]
    return template("report.html.j2").render(
        report=report,
        symbols=model.SYMBOLS,
        in_full=in_full,
        is_large=is_large,
        tiles=in_full if is_large else nodes,
        with_readings=dict(ranked[:_WITH_READINGS]),
        with_samples=sampled[:_WITH_READINGS],
        area_names=areas.AREA_NAMES,
        coverage_words=areas.COVERAGE_WORDS,
        others=_by_verdict(ranked[_IN_FULL:]),
        anchors={name: f"node-{number}" for number, name in enumerate(nodes)},
        distributions=plots.distributions(nodes),
        change_titles=model.CHANGE_TITLES,
        most_changes=model.MOST_CHANGES,
        in_service=scheduling.faulty_in_service_line(nodes),
        out_of_service=scheduling.out_line(nodes),
        silenced=model.silenced_lines(report),
        gaps=model.minor_gaps(report),
        runbooks={name: runbooks.blocks(name) for name in linked},
    )


def _by_verdict(nodes: list[tuple[str, Verdict]]) -> dict[tuple[str, str, str], list[str]]:
    """The names, by status, action and first finding."""
    groups: dict[tuple[str, str, str], list[str]] = {}
    for name, verdict in nodes:
        first = next((finding["id"] for finding in verdict["findings"]), "")
        groups.setdefault((verdict["status"], verdict["action"], first), []).append(name)
    return groups


def cells(verdict: Verdict) -> list[Cell]:
    """Where nvidia-smi gave nothing, the PCI bus still shows which GPUs there are."""
    facts = verdict["facts"]
    gpus = {gpu["bus_id"]: gpu for gpu in facts["gpus"] if gpu["bus_id"]}
    on_bus = [device["bus_id"] for device in facts["pci"]["gpus"]] if facts["pci"] else []
    blamed = [address for finding in verdict["findings"] for address in finding["gpus"]]
    result = []
    for position, address in enumerate(sorted({*gpus, *on_bus, *blamed})):
        gpu = gpus.get(address)
        findings = [f for f in verdict["findings"] if address in f["gpus"] and f["action"] not in NOT_THE_NODES_FAULT]
        status, reason = _state_of_gpu(findings, was_read=gpu is not None and verdict["status"] != "unknown")
        label = str(gpu["index"] if gpu and gpu["index"] is not None else position)
        result.append(Cell(status, f"GPU {label}, {address}: {reason}"))
    return result


def _state_of_gpu(findings: list[FindingResult], was_read: bool) -> tuple[Status, str]:
    if any(finding["drain"] for finding in findings):
        return "faulty", findings[0]["headline"]
    if findings:
        return "degraded", findings[0]["headline"]
    if was_read:
        return "healthy", "no finding"
    return "unknown", "not fully read"


def _finding_status(finding: FindingResult) -> Status:
    if finding["drain"]:
        return "faulty"
    return "healthy" if finding["action"] in NOT_THE_NODES_FAULT else "degraded"


def _short_cause(verdict: Verdict) -> str:
    if verdict["status"] == "unknown":
        return model.cause(verdict)
    return verdict["findings"][0]["headline"] if verdict["findings"] else ""


def _by_firmware(nics: list[NicFirmware]) -> dict[tuple[str | None, str | None], list[str]]:
    groups: dict[tuple[str | None, str | None], list[str]] = {}
    for nic in nics:
        groups.setdefault((nic["firmware"], nic["board_id"]), []).append(nic["device"])
    return groups


def _figure(value: float | None) -> str | None:
    if value is None:
        return None
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 1):g}"


def _displayed(value: object) -> str:
    """Applied to everything that a template prints."""
    if isinstance(value, Markup):
        return value
    return "\N{EN DASH}" if value is None else printable(value)


def _inline_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))
