"""gpufleet_silences, checked, and which findings a silence covers."""

from __future__ import annotations

import datetime
import re
from typing import TYPE_CHECKING, Iterable, Mapping, Sequence

from .._base.consent import consent_text
from .._catalogs.findings import kind_of
from .._parsers.hostlist import expand
from .policy import PolicyError, as_mapping, check_finding_id

if TYPE_CHECKING:
    from .finding import Finding
    from .results import SilenceResult

_KEYS = ("finding", "until", "reason", "nodes", "subject")
_SILENCEABLE = ("triage", "fleet")  # origins; the rest are holds, or answers to a test or a question
# One state, as different sources name it. The kernel log's name goes when the log does.
_OTHER_NAMES = (
    ("xid.79", "gpu.lost", "gpu.missing", "gpu.init_failed"),
    ("xid.48", "xid.94", "xid.95", "xid.140", "memory.uncorrectable"),
    ("xid.63", "memory.repair_pending"),
    ("xid.64", "memory.remap_failure"),
    ("xid.154", "gpu.recovery_action"),
)


def silences_for(given: object, names: Iterable[str] | None = None) -> list[SilenceResult]:
    """Check them all, and return those for the node with these names and groups; all of them without `names`."""
    if not isinstance(given, (list, tuple)):
        raise PolicyError(f"silences must be a list, not {given!r}")
    checked = [_checked(item, f"silences[{position}]") for position, item in enumerate(given)]
    return [silence for silence, nodes in checked if names is None or nodes is None or nodes.intersection(names)]


def nodes_named(given: Sequence[object], now: str) -> set[str]:
    """The names under `nodes`, of the silences that have not ended."""
    checked = [_checked(item, "silences") for item in given]
    return {name for silence, nodes in checked if in_force([silence], now) for name in nodes or ()}


def _checked(item: object, where: str) -> tuple[SilenceResult, set[str] | None]:
    values = as_mapping(item, where, _KEYS)
    for key in _KEYS[:3]:
        if values.get(key) is None:
            raise PolicyError(f"{where} lacks '{key}'; a silence needs a finding, an end date and a reason")
    if not isinstance(values["reason"], str) or not consent_text(values["reason"]):
        raise PolicyError(f"{where}.reason must be a text that says why, not {values['reason']!r}")
    silence: SilenceResult = {
        "finding": _finding(str(values["finding"]), f"{where}.finding"),
        "until": _date(values["until"], f"{where}.until"),
        "reason": values["reason"].strip(),
        "subject": None if values.get("subject") is None else _subject(values["subject"], f"{where}.subject"),
    }
    return silence, None if values.get("nodes") is None else _nodes(values["nodes"], f"{where}.nodes")


def _finding(name: str, where: str) -> str:
    check_finding_id(name, where)
    if kind_of(name).origin not in _SILENCEABLE:
        raise PolicyError(f"{where}: {name} cannot be silenced, since it tells of a hold, a test or a job")
    return name


def _date(value: object, where: str) -> str:
    try:
        return datetime.datetime.strptime(str(value), "%Y-%m-%d").date().isoformat()
    except ValueError:
        raise PolicyError(f"{where} must be a date such as 2026-03-01, not {str(value)!r}") from None


def _subject(value: object, where: str) -> str:
    """A finding's own `subject` may be pasted, and so may nvidia-smi's spelling of a bus id."""
    part = value.get("id") if isinstance(value, Mapping) else value
    if isinstance(part, bool) or not isinstance(part, (str, int)) or part == "":
        raise PolicyError(f"{where} must name one part, such as mlx5_4 or 0000:3b:00.0, not {value!r}")
    address = re.fullmatch(r"(?:0000)?([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])", str(part).lower())
    return address.group(1) if address else str(part)


def _nodes(value: object, where: str) -> set[str]:
    texts = value if isinstance(value, list) else [value]
    try:
        names = {name for text in texts for name in expand(str(text).replace(" ", ""))}
    except ValueError as error:
        raise PolicyError(f"{where}: {error}") from None
    if not names:
        raise PolicyError(f"{where} names no node; leave it out to mean all")
    return names


def in_force(silences: Iterable[SilenceResult], now: str) -> list[SilenceResult]:
    """A silence lasts to the end of its last day, in UTC."""
    return [silence for silence in silences if now[:10] <= silence["until"]]


def covering(silences: Sequence[SilenceResult], finding: Finding) -> SilenceResult | None:
    """The silence that covers the finding. One about several GPUs needs each of them covered."""
    named = [silence for silence in silences if _names(silence["finding"], finding)]
    covers = [silence for silence in named if silence["subject"] in (None, finding.subject.id)]
    if covers:
        return max(covers, key=lambda silence: silence["until"])
    of_its_gpus = [silence for silence in named if silence["subject"] in finding.gpus]
    if finding.gpus and {silence["subject"] for silence in of_its_gpus} == set(finding.gpus):
        return min(of_its_gpus, key=lambda silence: silence["until"])
    return None


def _names(silenced: str, finding: Finding) -> bool:
    if finding.id in (silenced, kind_of(silenced).while_starting):
        return True
    names = next((names for names in _OTHER_NAMES if silenced in names), (silenced,))
    if finding.id == "xid.history":  # what an Xid is called after a reset or a reboot
        return "xid." + "".join(re.findall(r"^Earlier Xid (\d+)", finding.headline)) in names
    # Two Xids are two events, even where both leave the same state behind.
    return finding.id in names and not (finding.id.startswith("xid.") and silenced.startswith("xid."))
