"""The end of the answer of `why`: the commands to paste."""

from __future__ import annotations

from .._common.report_types import Report
from .._common.wording import first_few
from .steps import abridged_commands, acting_commands

_MOST_NAMES = 8


def commands_to_paste(report: Report) -> list[str]:
    """Whatever is not a command is a comment, so that the whole block can be pasted."""
    lines = []
    for step in report["next_steps"]:
        acting = acting_commands(step)
        if acting or step["drain"]:
            lines += [f"# {step['title']}: {first_few(step['nodes'], _MOST_NAMES)}"]
            lines += acting or abridged_commands(step)
    job, diagnosis = report["slow_job"], report.get("job")
    if job and job["id"] and diagnosis and diagnosis["hang"]:
        from ...module_utils._jobs.sources.interface import scheduler_of  # late, since every report loads this file

        if scheduler_of(job["id"]) == "slurm":
            lines.append(f"# Its stacks are kept, so it can be cancelled: scancel {job['id']}")
    return ["", *lines] if lines else []
