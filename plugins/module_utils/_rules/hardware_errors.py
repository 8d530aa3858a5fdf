"""Make one sighting of each memory or processor error, however many lines and drivers logged it."""

from __future__ import annotations

from .._base.records import replaced
from .._catalogs.kernel_messages import host as rows
from .._catalogs.kernel_messages.message import Message
from .._catalogs.xids import MEMORY_XIDS
from .._facts.sightings import Sighting
from .._model.facts import Facts
from .._model.policy import Policy
from .._parsers.kernel_log import Event

_DETAILS = ("socket", "memory controller", "section severity", "section", "place")
_SAME_ERROR_S = 5
_NEIGHBOURS = 6
_MOST_LINES = 6
_GPU_POISON_S = 60


def join_hardware_errors(seen: list[Sighting], facts: Facts, policy: Policy) -> list[Sighting]:
    errors = _without_gpu_poison(_with_details([one for one in seen if rows.is_about_hardware(one.row)]), facts)
    others = [one for one in seen if not rows.is_about_hardware(one.row)]
    return others + _once_each(errors)


def _is_uncorrected(row: Message) -> bool:
    return row.finding in (rows.DIMM_UNCORRECTED.finding, rows.CPU_UNCORRECTED.finding)


def _with_details(seen: list[Sighting]) -> list[Sighting]:
    records: list[tuple[Sighting, list[Sighting]]] = []
    for one in seen:
        if one.row.name not in _DETAILS:
            records.append((one, []))
        elif records and _are_close(records[-1][0].event, one.event, _SAME_ERROR_S):
            records[-1][1].append(one)
    errors = []
    for heading, details in records:
        if heading.row is rows.FIRMWARE_RECORD:
            errors += _firmware_errors(heading, details)
        else:
            errors.append(_machine_check(heading, details))
    return errors


def _machine_check(heading: Sighting, details: list[Sighting]) -> Sighting:
    for detail in details[:_MOST_LINES]:
        heading.lines += detail.lines
        if detail.row.name == "socket" and heading.row.opens_record:
            heading.part = f"socket {detail.values['socket']}"
        elif detail.row.name == "memory controller" and heading.row.opens_record:
            heading.row, heading.part = _row_for("memory", _is_uncorrected(heading.row)), None
    return heading


def _firmware_errors(heading: Sighting, details: list[Sighting]) -> list[Sighting]:
    """A record has a section for each error, with a severity of its own."""
    sections: list[Sighting] = []
    for detail in details or [heading]:
        if not sections or detail.row.name == "section severity":
            values = {"severity": heading.part or "", "section": "a part that the record does not name"}
            sections.append(replaced(heading, part=None, values=values, lines=list(heading.lines)))
        sections[-1].values.update(detail.values)
        sections[-1].lines += detail.lines
    errors = []
    for section in sections:
        severity, subject = section.values["severity"], section.values["section"].lower()
        is_serious = severity in ("recoverable", "fatal")
        kind = next((kind for kind in ("memory", "processor") if f"{kind} error" in subject), None)
        if kind and (is_serious or severity == "corrected"):
            place = section.values.get("place", "").strip() if kind == "memory" else ""
            errors.append(replaced(section, row=_row_for(kind, is_serious), part=place or None))
        elif is_serious:
            row = section.row._replace(detail="it is {severity}, and about {section}")
            errors.append(replaced(section, row=row))
    return errors


def _row_for(kind: str, is_uncorrected: bool) -> Message:
    if kind == "memory":
        return rows.DIMM_UNCORRECTED if is_uncorrected else rows.DIMM_CORRECTED
    return rows.CPU_UNCORRECTED if is_uncorrected else rows.CPU_CORRECTED


def _without_gpu_poison(errors: list[Sighting], facts: Facts) -> list[Sighting]:
    """On Grace the kernel manages the GPUs' memory too, and reports their poison in the same words as a DIMM's."""
    events = facts.events
    xids = [event for event in events if event.kind == "xid" and event.code in MEMORY_XIDS]
    return [
        one
        for one in errors
        if not (one.row is rows.SIGBUS and any(_are_close(one.event, xid, _GPU_POISON_S) for xid in xids))
    ]


def _once_each(errors: list[Sighting]) -> list[Sighting]:
    """Of several reports of one error, the one that names the part best stands, and quotes the others."""
    best_of_boot = {one.event.boot: one for one in sorted(errors, key=_precision) if _is_uncorrected(one.row)}
    kept = []
    for position, one in enumerate(errors):
        near = errors[max(0, position - _NEIGHBOURS) : position + _NEIGHBOURS + 1]
        same = [other for other in near if _may_be_the_same(one, other)]
        # A poisoned page kills whoever reads it, and stops the core that does so, also hours later.
        if _is_uncorrected(one.row) and not (one.part and rows.is_of_memory(one.row)):
            same.append(best_of_boot[one.event.boot])
        best = max(same, key=_precision, default=one)
        if _precision(best) > _precision(one):
            best.lines = [*best.lines, *one.lines][:_MOST_LINES]
        else:
            kept.append(one)
    return kept


def _may_be_the_same(one: Sighting, other: Sighting) -> bool:
    if not _are_close(one.event, other.event, _SAME_ERROR_S):
        return False
    both_corrected = one.row.often is not None and other.row.often is not None
    return one.row is rows.NOTICE or both_corrected or (_is_uncorrected(one.row) and _is_uncorrected(other.row))


def _precision(one: Sighting) -> tuple[bool, ...]:
    """EDAC's label comes first, since its counters in sysfs go by the same name."""
    is_named = one.part is not None
    return one.row is not rows.NOTICE, rows.is_of_memory(one.row), is_named, "EDAC MC" in one.event.text


def _are_close(one: Event, other: Event, within_s: float) -> bool:
    return one.boot == other.boot and abs(one.moment - other.moment) <= within_s
