"""Enter the host's memory, its error counters and its crashes into the ledger. Pure."""

from __future__ import annotations

from .._catalogs.host_findings import BOOT_TO_DUMP_S, CRASH, EDAC, HOST_MEMORY, is_one_crash
from .._model.facts import Facts
from .._model.ledger import DAY_S, HOUR_S, WHOLE_NODE, IncidentRecord, Ledger
from .._model.policy import Policy
from .._rules.crashes import Crash, crashes
from .._rules.host_memory import lost_memory
from .hardware import moment, with_sample
from .holds import EVIDENCE_KEPT


def enter_host(ledger: Ledger, facts: Facts, policy: Policy) -> None:
    now = moment(facts)
    _enter_memory(ledger, facts, policy, now)
    since = max(now - policy.thresholds.repeat_days * DAY_S, ledger.repaired_at)
    for crash in crashes(facts, ledger):
        override = policy.overrides.get(crash.finding.id)
        # A node is often switched off and on while it is being built, before gpufleet first sees it.
        is_evidence = crash.finding.id == "kernel.panic" or crash.time > (ledger.watched_since or 0) + BOOT_TO_DUMP_S
        if crash.time > since and is_evidence and not (override and override.action == "none"):
            _enter_crash(ledger, crash)


def _enter_memory(ledger: Ledger, facts: Facts, policy: Policy, now: float) -> None:
    """While memory is missing, the ledger keeps what there was. Only a declared size accepts less."""
    memory = facts.readings[HOST_MEMORY][-1]
    if not any(lost_memory(memory, facts, policy)):
        ledger.memory_mib = memory.usable_mib
        if memory.slots:
            ledger.dimm_slots = [slot for slot, size in memory.slots.items() if size]
    for edac in facts.readings.get(EDAC, ()):
        counts = {dimm.label or "": dimm.corrected for dimm in edac.errors}
        ledger.edac_samples = with_sample(ledger.edac_samples, [now, counts], HOUR_S, DAY_S)


def _enter_crash(ledger: Ledger, crash: Crash) -> None:
    found = crash.finding
    about = (WHOLE_NODE, CRASH, found.id, found.layer, found.action, found.headline, crash.time, crash.time)
    new = IncidentRecord(*about, evidence=found.evidence[:EVIDENCE_KEPT], answered_by="restart")
    for old in (old for old in ledger.incidents if old.fault == CRASH):
        if old.evidence[:1] == new.evidence[:1]:
            return
        # The dump and the boot after it are one crash, although they may not come to light in the same run.
        panic, boot = (new, old) if new.finding == "kernel.panic" else (old, new)
        if old.finding != new.finding and is_one_crash(panic.time, boot.time):
            old.finding, old.headline, old.evidence = panic.finding, panic.headline, panic.evidence
            return
    ledger.incidents.append(new)
