"""Enter the ports that carry jobs' traffic, and their counters, into the ledger. Pure."""

from __future__ import annotations

from .._base.records import replaced
from .._facts.ports import details_of, fabric_ports, flaps_of, record_of, vanished_ports
from .._facts.system import is_starting
from .._model.facts import Facts
from .._model.ledger import HOUR_S, Ledger
from .._model.policy import Policy
from .._model.port_record import PortRecord
from .._parsers.infiniband import Port

_MOST_FLAP_ENTRIES = 24


def enter_ports(ledger: Ledger, facts: Facts, policy: Policy) -> None:
    if not (facts.live and facts.infiniband) or facts.infiniband.incomplete:
        return
    # Another run may have entered its look since this one began, and must not be undone.
    facts = replaced(facts, ledger=ledger)
    ports = [port for port in fabric_ports(facts, policy) if port.active or record_of(port, ledger)]
    ledger.ports = [*(_updated(port, facts, policy) for port in ports), *vanished_ports(facts, policy)]


def _updated(port: Port, facts: Facts, policy: Policy) -> PortRecord:
    old, now = record_of(port, facts.ledger), facts.host.now or 0
    record = replaced(old) if old else PortRecord(port.adapter, port.port, port.name)
    if record.boot_id == facts.host.boot_id and now < (record.counted_at or 0) < now + HOUR_S:
        return record  # this look is the older one; beyond an hour, the clock was set back
    if record.adapter_type != port.adapter_type:  # another kind of card has the slot
        record.widest = record.fastest_gts = None
    record.name, record.protocol, record.adapter_type = port.name, port.protocol, port.adapter_type
    if port.pcie:
        record.widest = max(record.widest or 0, port.pcie.width)
        record.fastest_gts = max(record.fastest_gts or 0, port.pcie.speed_gts or 0) or None
    if is_starting(facts, policy):  # what a link counts while it is trained is no growth
        return record
    record.flaps = [list(entry) for entry in flaps_of(port, facts, policy)[-_MOST_FLAP_ENTRIES:]]
    if record.boot_id != facts.host.boot_id:
        record.boot_id, record.drops, record.counted_at, record.error_samples = facts.host.boot_id, None, None, []
    # The time is renewed only hourly, so that most looks need not write the ledger.
    if port.drops is not None and (port.drops != record.drops or abs(now - (record.counted_at or 0)) >= HOUR_S):
        record.drops, record.counted_at = port.drops, now
    record.was_down = not port.active
    details, samples = details_of(facts).get(port.name), record.error_samples
    if details and (not samples or abs(now - samples[-1][0]) >= HOUR_S):
        record.error_samples = [*samples[-1:], [now, details.counters]]
    return record
