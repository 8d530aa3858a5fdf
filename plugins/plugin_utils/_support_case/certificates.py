"""The acceptance certificate that goes into a case."""

from __future__ import annotations

import contextlib
from pathlib import Path

from .._common.report_types import Report
from .._history.stored_runs import earlier_runs, load_report
from .._inspect.files import UnreadableFileError
from .._report.html import certificate_path, render_certificate
from .scrubbing import Scrubber


def certifying_report(folder: Path | None, report: Report, name: str) -> Report | None:
    """This run's if it tested the node, else that of the newest earlier run that did."""
    if "acceptance" in report["nodes"][name]:
        return report
    for run in earlier_runs(folder) if folder else ():
        if (run / certificate_path(name)).is_file():
            with contextlib.suppress(UnreadableFileError):
                older = load_report(run)[1]
                if name in older["nodes"] and "acceptance" in older["nodes"][name]:
                    return older
    return None


def certificate_page(report: Report, name: str, scrubber: Scrubber | None) -> str:
    """Drawn again from the data: scrubbing the finished page would miss a name that HTML has escaped."""
    if scrubber is None:
        return render_certificate(report, name)
    stand_in, scrubbed = scrubber.scrub(name), report.copy()
    scrubbed["nodes"] = {stand_in: scrubber.scrub_json(report["nodes"][name])}
    scrubbed["note"] = scrubber.scrub(report["note"])
    return render_certificate(scrubbed, stand_in)
