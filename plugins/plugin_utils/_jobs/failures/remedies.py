"""What to do about the failures, in the order of the GPU-hours that it would have saved. Pure."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ....module_utils._catalogs.job_signatures import WATCHDOG
from ....module_utils._parsers.job_attempt import Job
from ..._common.commands import Site
from ..._common.reliability_types import Remedy, SizeFigures, Suspect
from ..._common.wording import counted
from .attribution import Attribution, log_of
from .description import describe
from .explanation import capture_more
from .pod_endings import DEADLINE
from .statistics import Checkpoints, hang_gpu_hours, lost_gpu_hours, size_label

_SHORT_WATCHDOG_S = 300
_MUST_FIT = "Stop jobs that cannot fit their GPUs"
_ASK_FOR_MEMORY = "Have jobs ask for the host memory that they need"
_DEADLINES = "custom-columns=NAME:.metadata.name,DEADLINE_S:.spec.activeDeadlineSeconds"


class _Step(NamedTuple):
    title: str
    why: str
    command: str


def remedies(
    verdicts: Sequence[Attribution],
    suspects: Sequence[Suspect],
    sizes: Sequence[SizeFigures],
    checkpoints: Checkpoints,
    site: Site,
) -> list[Remedy]:
    """Each failure counts toward one remedy. The last three kinds cut across those, and so the savings overlap."""
    groups = _for_users([one for one in verdicts if one.cause == "user"], site, checkpoints)
    host_of = site.inventory_names(host for verdict in verdicts for host in verdict.job.hosts)
    for verdict in (one for one in verdicts if one.cause != "user"):
        groups.setdefault(_remedy(verdict, suspects, site, host_of), []).append(verdict)
    found = [
        _entry(
            title,
            f"{counted(len(own), 'failed job')}: {why}",
            command,
            [lost_gpu_hours(one, checkpoints) for one in own],
        )
        for (title, why, command), own in groups.items()
    ]
    early = [lost_gpu_hours(one, checkpoints) for one in verdicts if one.was_faulty]
    why = f"{len(early)} started on a node that had failed already."
    if all(one.job.scheduler == "slurm" for one in verdicts):
        command = site.playbook("install_gate", "-e", "gpufleet_gate_drains=true")
        found.append(_entry("Check each node before a job starts on it", why, command, early))
    else:
        found.append(_entry("Cordon faulty nodes sooner, on a schedule", why, site.playbook("drain"), early))
    hung = [one for one in verdicts if _hit_the_watchdog(one)]
    waits = [max(0, hang_gpu_hours(one) - one.job.gpus * _SHORT_WATCHDOG_S / 3600) for one in hung]
    why = f"{len(hung)} held their GPUs until the watchdog fired. The longest collective must still fit."
    command = f"torch.distributed.init_process_group(timeout=datetime.timedelta(seconds={_SHORT_WATCHDOG_S}))"
    found.append(_entry(f"Lower the NCCL timeout to {_SHORT_WATCHDOG_S} s", why, command, waits))
    for size in (size for size in sizes if size["checkpoint_minutes"]):
        title = f"Checkpoint jobs of {size_label(size)} every {size['checkpoint_minutes']} minutes"
        why = f"In place of every {checkpoints.interval_s / 60:g}, counting both the lost work and the time to save."
        found.append(_entry(title, why, None, [size["saving_gpu_hours"]]))
    return sorted((one for one in found if one["gpu_hours"] > 0), key=lambda one: -one["gpu_hours"])


def node_that_cost(verdict: Attribution, suspects: Sequence[Suspect]) -> str | None:
    """The node to which a failure's lost hours are put down: the one at fault, or else a suspect that it ran on."""
    if verdict.cause == "user":
        return None
    return verdict.node or next((one["node"] for one in suspects if one["node"] in verdict.job.hosts), None)


def _hit_the_watchdog(verdict: Attribution) -> bool:
    symptom = log_of(verdict.job).get("symptom")
    return bool(symptom and symptom.get("signature") == WATCHDOG)


def _entry(title: str, why: str, command: str | None, hours: list[float]) -> Remedy:
    return {"title": title, "why": why, "command": command or None, "gpu_hours": round(sum(hours), 1)}


def _for_users(verdicts: Sequence[Attribution], site: Site, checkpoints: Checkpoints) -> dict[_Step, list[Attribution]]:
    """A command that takes a job is given the costliest one of its kind."""
    by_kind: dict[tuple[str, str | None], list[Attribution]] = {}
    for verdict in verdicts:
        by_kind.setdefault((verdict.job.scheduler, verdict.signature), []).append(verdict)
    groups: dict[_Step, list[Attribution]] = {}
    for own in by_kind.values():
        costliest = max(own, key=lambda one: lost_gpu_hours(one, checkpoints))
        known = _known_to_users(costliest.job, site)
        title, command = known.get(costliest.signature or "", ("Have users try their programs on one node first", ""))
        signature = describe(costliest)
        advice = (signature.next_step if signature and command else None) or "their own logs name the mistake."
        groups.setdefault(_Step(title, advice[0].lower() + advice[1:], command), []).extend(own)
    return groups


def _known_to_users(job: Job, site: Site) -> dict[str, tuple[str, str]]:
    """A title and a command for each signature. Admission control is Slurm's alone."""
    if job.scheduler == "slurm":
        return {
            "cuda_oom": (_MUST_FIT, site.playbook("install_gate", "-e", "gpufleet_admission=warn")),
            "host_oom": (_ASK_FOR_MEMORY, shlex.join(["sacct", "-j", job.id, "-o", "JobID,State,MaxRSS,ReqMem"])),
            "slurm_time_limit": ("Have jobs save a checkpoint before their time limit", "#SBATCH --signal=B:USR1@300"),
        }
    kubectl = shlex.join(["kubectl", "--namespace", job.user])
    return {
        "cuda_oom": (_MUST_FIT, "gpufleet fit --params 70B --gpu h100 --gpus 16"),
        "host_oom": (_ASK_FOR_MEMORY, f"{kubectl} top pod --containers"),
        DEADLINE: ("Have jobs save a checkpoint before their deadline", f"{kubectl} get jobs -o {_DEADLINES}"),
    }


def _remedy(verdict: Attribution, suspects: Sequence[Suspect], site: Site, host_of: Mapping[str, str]) -> _Step:
    node = verdict.node or ""
    host = host_of.get(node, node)
    suspect = next((one for one in suspects if one["node"] == node_that_cost(verdict, suspects)), None)
    if node and verdict.cause == "config":
        return _Step(
            f"Correct the set-up of {node}",
            "something that they needed there was missing or not ready.",
            site.playbook("triage", "-l", host),
        )
    if node and verdict.cause == "hardware":
        case = shlex.join(["gpufleet", "case", f"{site.output_dir}/latest", host])
        return _Step(
            f"Have {node} repaired", "its hardware ended them.", f"{site.playbook('collect', '-l', host)} && {case}"
        )
    if node and (verdict.incident or verdict.cause == "storage"):
        part = "storage" if verdict.cause == "storage" else "network"
        return _Step(
            f"Check the {part} of {node}", f"its {part} failed under them.", site.playbook("triage", "-l", host)
        )
    if suspect:
        why = "it logged no fault that explains them, but is in far more of them than chance allows."
        return _Step(f"Drain and test {suspect['node']}", why, suspect["command"])
    if verdict.cause == "storage":
        return _Step("Check the file systems that jobs share", "they could not read or write.", site.playbook("triage"))
    if verdict.incident:
        return _Step("Check the switches", "most of their nodes lost the network at once.", site.playbook("triage"))
    if verdict.cause == "config":
        return _Step(
            "Correct the nodes' set-up",
            "something that they needed was missing or not ready.",
            site.playbook("enforce"),
        )
    return _Step(
        "Capture more, to find what is behind the rest",
        "nothing names a culprit.",
        f"export {' '.join(capture_more(verdict.job.scheduler))}",
    )
