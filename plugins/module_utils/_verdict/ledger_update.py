"""Enter one examination into the ledger. Pure: the same examination entered twice changes nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._base.vocabulary import strength
from .._catalogs.findings import (
    LOST_GPU,
    NVLINK_FAULT,
    NVSWITCH_FAULT,
    RECOVERY_REQUEST,
    fault_of,
    kind_of,
    outlasts_a_reboot,
    proof_for,
)
from .._catalogs.host_findings import HOST_MEMORY
from .._facts.kernel import sample_lines
from .._model.facts import Facts
from .._model.finding import Finding
from .._model.format_1 import quarantining
from .._model.ledger import BY_SOMEONE_ELSE, WHOLE_NODE, Hold, IncidentRecord, Ledger, Recovery
from .._model.policy import Policy
from .._model.subject import Subject
from .._rules.episodes import Episode, judge_incidents
from .drives_and_bmc import enter_bmc_log, enter_drives
from .hardware import enter_hardware, gpu_at_the_time, moment
from .holds import EVIDENCE_KEPT, forget_old_parts, note_remedies, open_hold
from .logged_incidents import enter_logged

if TYPE_CHECKING:
    from .._model.results import FindingResult, Verdict

MAX_INCIDENTS = 200
MAX_RECOVERIES = 100
# With no reset or reboot between them, bursts this close together are one fault that is still going on.
_STILL_GOING_ON_S = 3600


def enter(ledger: Ledger, facts: Facts, findings: list[Finding], policy: Policy, opened_by: str) -> None:
    """`findings` are folded already, so that a side effect is never entered as an incident of its own."""
    watched = ledger.boot_id is not None
    _enter_boot(ledger, facts)
    enter_hardware(ledger, facts, policy)
    enter_drives(ledger, facts, policy)
    enter_bmc_log(ledger, facts)
    if facts.live and HOST_MEMORY in facts.readings:
        from .host_records import enter_host  # the gate reads none of that

        enter_host(ledger, facts, policy)
    standing = [finding for finding in findings if finding.drain]
    for episode in _causes(facts, standing, policy):
        incident, is_news = _enter_episode(ledger, facts, episode)
        was_missed = watched and is_news and episode.ended_by and _was_missed(episode, incident, ledger)
        # For most faults, the reset or reboot that ended one was its proof. A memory error still owes a diagnostic.
        if was_missed:
            _quarantine(ledger, facts, episode, incident, opened_by)
        if episode.memory_error and facts.live and (was_missed or not episode.ended_by):
            _quarantine(ledger, facts, episode.memory_error, incident, opened_by)
    enter_logged(ledger, facts, standing, policy, opened_by)
    for finding in standing:
        _enter_finding(ledger, facts, finding)
    note_remedies(ledger, facts)
    # The oldest go first, and what is settled before what is not.
    by_worth = sorted(ledger.incidents, key=lambda incident: (not incident.answered_by, incident.time))
    ledger.incidents = sorted(by_worth[-MAX_INCIDENTS:], key=lambda incident: incident.time)
    ledger.recoveries = ledger.recoveries[-MAX_RECOVERIES:]
    forget_old_parts(ledger)


def _quarantine(ledger: Ledger, facts: Facts, episode: Episode, incident: IncidentRecord, opened_by: str) -> None:
    decision, now = episode.decision, moment(facts)
    about = (incident.gpu, fault_of(episode.id), episode.id, decision.layer, decision.action, _headline(episode, facts))
    hold = Hold(*about, proof_for(episode.id, decision.action), opened_by, now, now, ledger.boot_id)
    hold.evidence, hold.remedied_by = sample_lines(episode.incident.events, EVIDENCE_KEPT), episode.ended_by
    if hold.is_quarantine:
        open_hold(ledger, hold)


def _headline(episode: Episode, facts: Facts) -> str:
    bus_id = episode.lead.bus_id if episode.incident.kind == "gpu" else None
    return f"{episode.name} on {facts.label(bus_id)}" if bus_id else episode.name


def _was_missed(episode: Episode, incident: IncidentRecord, ledger: Ledger) -> bool:
    """Whether it came and went between two runs. What came before the first run may have been tested by someone."""
    if ledger.watched_since is None or incident.time < ledger.watched_since:
        return False
    # An incident that has been proved looks new again once it has left the ledger, or its first lines the log.
    last = episode.incident.events[-1].stamp
    for entry in (entry for entry in ledger.recoveries if entry.step == "return"):
        if entry.boot_id != incident.boot_id or not (entry.log_position and last.uptime_s):
            is_proved = entry.time > (last.epoch or incident.time)
        else:
            is_proved = (entry.log_position[0] or 0) >= last.uptime_s
        if is_proved:
            return False
    return True


def troubles(ledger: Ledger, verdict: Verdict) -> list[str]:
    """A mark for each reason why a node is faulty. It stays the same for as long as the incident lasts."""
    if verdict["status"] != "faulty":
        return []
    marks = {f"{entry.gpu} {entry.fault} {entry.time:.3f}" for entry in ledger.incidents if not entry.answered_by}
    marks.update(f"{hold.part} quarantine {hold.since:.3f}" for hold in quarantining(ledger.open_holds))
    draining = [f for f in verdict["findings"] if f["drain"] and kind_of(f["id"]).origin != "ledger"]
    return sorted(marks.union(f"{_marked_part(finding)} {fault_of(finding['id'])}" for finding in draining))


def _marked_part(finding: FindingResult) -> str | None:
    subject = finding["subject"]
    return finding["gpu"] if subject["kind"] in ("gpu", "switch", "node") else subject["id"]


def answer(ledger: Ledger, step: str, by_us: bool, bus_ids: list[str] | None = None) -> None:
    """Close the open incidents of these GPUs, or of the whole node."""
    for incident in ledger.incidents:
        is_concerned = not bus_ids or ledger.bus_id_of(incident.gpu) in bus_ids
        if is_concerned and not incident.answered_by and not outlasts_a_reboot(incident.finding):
            incident.answered_by, incident.answered_by_us = step, by_us


def _enter_boot(ledger: Ledger, facts: Facts) -> None:
    boot_id = facts.host.boot_id
    if ledger.watched_since is None and facts.live:
        # Format 1 did not note its first run.
        ledger.watched_since = 0 if ledger.boot_id else facts.host.booted_at or moment(facts)
    if facts.read_earlier_boots:
        ledger.history_boot_id = boot_id
    elif ledger.boot_id != boot_id:
        ledger.history_boot_id = ledger.history_boot_id or ledger.boot_id  # the debt outlasts this look
    if boot_id and ledger.boot_id and boot_id != ledger.boot_id:
        ours = [entry for entry in ledger.recoveries if entry.step == "reboot" and entry.boot_id == ledger.boot_id]
        answer(ledger, "reboot", by_us=any(entry.remedy for entry in ours))
        if not ours:
            when = facts.host.booted_at or moment(facts)
            ledger.recoveries.append(Recovery(when, "reboot", BY_SOMEONE_ELSE, boot_id=ledger.boot_id))
    ledger.boot_id = boot_id or ledger.boot_id


def _causes(facts: Facts, standing: list[Finding], policy: Policy) -> list[Episode]:
    """The draining episodes that are worth an incident, in their order."""
    episodes = [one for one in judge_incidents(facts, policy) if one.decision.drain and not policy.switches_off(one.id)]
    faults_by_boot: dict[int, set[str]] = {}
    for episode in episodes:
        faults_by_boot.setdefault(episode.incident.boot, set()).add(fault_of(episode.id))
    standing_faults = {fault_of(finding.id) for finding in standing}
    causes = [
        episode
        for episode in episodes
        if (episode.ended_by or fault_of(episode.id) in standing_faults)
        and not _is_a_side_effect(fault_of(episode.id), faults_by_boot[episode.incident.boot])
    ]
    # The ledger would drop the rest anyway. A storm of one fault must not crowd out another.
    last_of_each = {(fault_of(one.id), one.incident.bus_id): at for at, one in enumerate(causes)}
    kept = {*sorted(last_of_each.values())[-MAX_INCIDENTS:], *range(len(causes))[-MAX_INCIDENTS:]}
    return [causes[at] for at in sorted(kept)]


def _is_a_side_effect(fault: str, in_that_boot: set[str]) -> bool:
    """A lost GPU makes its peers and the switches complain, and any fault can raise Xid 154."""
    if fault == RECOVERY_REQUEST:
        return len(in_that_boot) > 1
    return fault in (NVLINK_FAULT, NVSWITCH_FAULT) and LOST_GPU in in_that_boot


def _key(ledger: Ledger, bus_id: str | None) -> str:
    return ledger.key_of(Subject("gpu", bus_id)) if bus_id else WHOLE_NODE


def _enter_episode(ledger: Ledger, facts: Facts, episode: Episode) -> tuple[IncidentRecord, bool]:
    """Return its incident, and whether the episode has events that the ledger did not know."""
    events, lead, fault = episode.incident.events, episode.lead, fault_of(episode.id)
    bus_id = lead.bus_id if episode.incident.kind == "gpu" else None
    first, last = events[0].moment, events[-1].moment
    when = events[0].stamp.epoch or events[0].stamp.seconds or moment(facts)
    key = in_the_slot = _key(ledger, bus_id)
    if lead.boot and bus_id:  # the slot may have had another GPU then
        key = lead.uuid or gpu_at_the_time(ledger, bus_id, when, lead.boot_id) or key
    boot_id = lead.boot_id or (None if facts.live else str(lead.boot))

    def is_this(old: IncidentRecord) -> bool:
        if old.fault != fault:
            return False
        # The line that names the GPU may have left the log since the incident was entered.
        if old.gpu not in (key, bus_id, in_the_slot):
            return bool(lead.boot) and old.boot_id == boot_id and old.time == when and not ledger.is_installed(old.gpu)
        # A syslog file names no earlier boot, and may lack uptimes: there the wall clock has to do.
        if boot_id is None or (facts.live and events[0].stamp.uptime_s is None):
            return abs(old.time - when) < 1 or (not old.answered_by and not episode.ended_by)
        if old.boot_id != boot_id:
            return False
        if old.log_span_s is None:  # it was entered from the GPU's state
            return bool(old.answered_by) == bool(episode.ended_by)
        slack = _STILL_GOING_ON_S if old.answered_by in (None, episode.ended_by) and not _was_reset(old) else 0
        return first <= old.log_span_s[1] + slack and last >= old.log_span_s[0] - slack

    known = next(filter(is_this, ledger.incidents), None)
    if known is None:
        headline = _headline(episode, facts)
        decision, evidence = episode.decision, sample_lines(events, EVIDENCE_KEPT)
        known = IncidentRecord(key, fault, episode.id, decision.layer, decision.action, headline, when, when, boot_id)
        known.evidence = evidence
        ledger.add_incident(known)
    is_news = known.log_span_s is None or last > known.log_span_s[1] + 1
    span = known.log_span_s or [first, last]
    known.log_span_s = [min(span[0], first), max(span[1], last)]
    known.answered_by = known.answered_by or episode.ended_by
    return known, is_news


def _was_reset(incident: IncidentRecord) -> bool:
    return incident.answered_by == "reset" or incident.retired


def _enter_finding(ledger: Ledger, facts: Facts, finding: Finding) -> None:
    key, fault, now = ledger.key_of(finding.subject), fault_of(finding.id), moment(facts)
    kind = kind_of(finding.id)
    evidence = finding.evidence[:EVIDENCE_KEPT]
    known = [old for old in ledger.incidents if (old.gpu, old.fault) == (key, fault) and not old.answered_by]
    if not known and not kind.from_log:
        new = IncidentRecord(key, fault, finding.id, finding.layer, finding.action, finding.headline, now, now)
        new.boot_id, new.evidence = facts.host.boot_id, evidence
        ledger.add_incident(new)
    for incident in known[-1:]:
        incident.repaired = False  # whatever was done, it is still there
        incident.last_seen, incident.action = now, max(incident.action, finding.action, key=strength)
