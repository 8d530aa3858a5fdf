"""The host's memory, error counters, crashes, clock and governor, and the kernel's errors that have no rule.

The gate learns of the host's faults from the kernel log and reads none of these, so their code is imported late.
"""

from __future__ import annotations

from typing import Any, Callable, Iterable, Mapping

from .._base.capture import Capture
from .._base.serialize import plain
from .._catalogs.host_findings import CLOCK, CRASHES, EDAC, GOVERNOR, HOST_MEMORY, KERNEL_ERRORS
from .._model.facts import Facts
from .._model.finding import Results
from .._model.policy import Policy
from .source import Format, Probe, Source, late_format

_NAME = "host health"
_READINGS = (HOST_MEMORY, EDAC, CRASHES, CLOCK, GOVERNOR)
_FINDINGS_BY_CHECK = {
    HOST_MEMORY: ("dimm.missing", "dimm.poisoned_pages", "fleet.host_memory"),
    EDAC: ("dimm.uncorrected", "dimm.corrected_rate"),
    "panics": ("kernel.panic",),
    "unasked reboots": ("host.unasked_reboot",),
    CLOCK: ("host.clock",),
    GOVERNOR: ("cpu.governor", "fleet.cpu_governor"),
}


def _read(facts: Facts, captures: Mapping[str, Capture]) -> None:
    if "host_memory" in captures:
        from .._facts.host_health import read_host_health

        read_host_health(facts, captures)
    else:
        facts.skip(_NAME, "it was not captured")


def _was_read(facts: Facts) -> bool:
    return any(name in facts.readings for name in _READINGS)


def _judge(facts: Facts, policy: Policy) -> Results:
    if _was_read(facts):
        from .._rules.crashes import check_crashes
        from .._rules.host_memory import check_edac, check_host_memory
        from .._rules.host_settings import check_clock, check_governor

        for rule in (check_edac, check_host_memory, check_crashes, check_clock, check_governor):
            yield from rule(facts, policy)


def _publish(facts: Facts, policy: Policy) -> Mapping[str, object]:
    if not _was_read(facts):
        return dict.fromkeys(("host_memory", "edac", "crashes", "clock", "cpu_governors"))
    from .._facts.host_health import host_view

    return host_view(facts)


def _dimms_read(facts: Facts) -> Iterable[str]:
    """An empty slot was read too: the rule decides whether it should be filled."""
    known = facts.ledger.dimm_slots if facts.ledger else []
    slots = [slot for memory in facts.readings.get(HOST_MEMORY, ()) for slot in (*memory.slots, *known)]
    return slots + [label for counters in facts.readings.get(EDAC, ()) for label in counters.labels]


def _edac() -> Any:
    from .._parsers import edac

    return edac


def _clock() -> Any:
    from .._parsers import clock

    return clock


def _governors() -> Any:
    from .._parsers import governors

    return governors


def _saved(name: str, load: Callable[[], Any]) -> Format:
    return late_format(name, load, lambda facts, reading, file: facts.readings.setdefault(name, []).append(reading))


HOST_HEALTH = Source(
    name=_NAME,
    takes=(Probe(_NAME),),
    read=_read,
    formats=(_saved(EDAC, _edac), _saved(CLOCK, _clock), _saved(GOVERNOR, _governors)),  # a dump is a kernel log
    rules=(_judge,),
    findings=tuple(name for names in _FINDINGS_BY_CHECK.values() for name in names),
    publish=_publish,
    shows=lambda facts: {EDAC: EDAC in facts.readings, HOST_MEMORY: False},
    gaps=_FINDINGS_BY_CHECK,
    in_gate=False,
    parts=_dimms_read,
    area="host",
)


def add_kernel_errors(facts: Facts, text: str, only_errors: bool = False) -> None:
    from .._parsers import kernel_errors

    facts.readings.setdefault(KERNEL_ERRORS, []).append(kernel_errors.parse(text, only_errors))


def _read_errors(facts: Facts, captures: Mapping[str, Capture]) -> None:
    capture = captures.get("kernel_errors")
    if capture and capture.ok:
        add_kernel_errors(facts, capture.stdout, only_errors=True)
    else:
        facts.skip(KERNEL_ERRORS, capture.problem if capture else "it was not captured")


def _publish_errors(facts: Facts, policy: Policy) -> Mapping[str, object]:
    """Saved logs of one node often overlap, so their counts cannot be added."""
    fullest = max(facts.readings.get(KERNEL_ERRORS, ()), key=lambda errors: errors.count, default=None)
    return {"unmatched_kernel_errors": plain(fullest)}


UNMATCHED_ERRORS = Source(
    name=KERNEL_ERRORS,
    takes=(Probe(KERNEL_ERRORS),),
    read=_read_errors,
    formats=(),  # the kernel log's own format adds them
    rules=(),
    findings=(),
    publish=_publish_errors,
    shows=lambda facts: {},
    gaps={},
    in_gate=False,
)
