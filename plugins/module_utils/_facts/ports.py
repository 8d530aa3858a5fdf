"""Which RDMA ports carry jobs' traffic, and how they have changed since the ledger last saw them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .._model.facts import Facts
from .._model.ledger import DAY_S, Ledger
from .._model.policy import Policy
from .._model.port_record import PortRecord
from .._parsers.infiniband import Port
from .system import is_starting

if TYPE_CHECKING:
    from .._parsers.rdma_details import PortDetails

DETAILS = "port counters"  # the source that has them
_LINK_DOWNED_STOPS_AT = 255
_LEAST_UNDATED_DROPS = 10  # a link can drop a few times while the node and the switch start


class Flaps(NamedTuple):
    """How often a link went down between two looks."""

    since: float | None  # None for what the counter had at first sight
    until: float
    times: int


def declared_names(declared: list[str]) -> list[str]:
    return [name[:-2] if name.endswith(":1") else name for name in declared]


def record_of(port: Port, ledger: Ledger | None) -> PortRecord | None:
    records = ledger.ports if ledger else []
    return next((old for old in records if (old.adapter, old.port) == (port.adapter, port.port)), None)


def was_active(port: Port, ledger: Ledger | None) -> bool:
    """Release 0.1.0 noted only the names of InfiniBand ports."""
    if ledger and port.link_layer != "Ethernet" and port.name in ledger.infiniband_ports:
        return True
    return record_of(port, ledger) is not None


def details_of(facts: Facts) -> dict[str, PortDetails]:
    return dict(*facts.readings.get(DETAILS, ()))


def own_ports(facts: Facts) -> list[Port]:
    ports = facts.infiniband.ports if facts.infiniband else []
    return [port for port in ports if port.state and not port.manages_nvswitch]


def counted_ports(facts: Facts, declared: int) -> list[Port]:
    """The ports that a declared number means. Management ports and virtual functions count only to make it up."""
    ports = own_ports(facts)
    ports = [port for port in ports if port.link_layer == "InfiniBand"] or ports
    plain = [port for port in ports if not (port.virtual_function or port.has_default_route)]
    gone = len(_absent_records(facts))
    return plain if len(plain) + gone >= declared else ports


def fabric_ports(facts: Facts, policy: Policy) -> list[Port]:
    """Those that are declared by name; else those that are or were active, but for management ports."""
    ports, declared = own_ports(facts), policy.expected.infiniband_ports
    if isinstance(declared, list):
        return [port for port in ports if port.name in declared_names(declared)]
    if declared == 0:
        return []
    ports = [port for port in ports if not (port.virtual_function or port.has_default_route)]
    used = [port for port in ports if port.active or was_active(port, facts.ledger)]
    # Ethernet beside InfiniBand or EFA, or beside much faster Ethernet, is for management and storage.
    known = facts.ledger.ports if facts.ledger else []
    if any(port.link_layer != "Ethernet" for port in used) or any(old.protocol != "RoCE" for old in known):
        return [port for port in used if port.link_layer != "Ethernet"]
    fastest = max((port.rate_gbps or 0 for port in used), default=0)
    if known and not any(record_of(port, facts.ledger) and port.active for port in used):
        return [port for port in used if record_of(port, facts.ledger)] or used  # the fastest ones are all down
    return [port for port in used if (port.rate_gbps or 0) > fastest / 2 or record_of(port, facts.ledger)]


def _absent_records(facts: Facts) -> list[PortRecord]:
    """Without those that a guest has, and those that a bond has joined to their card's other function."""
    if not (facts.ledger and facts.infiniband) or facts.infiniband.incomplete:
        return []
    present = {port.adapter for port in facts.infiniband.ports}.union(facts.infiniband.passed_to_guests)
    bonded_cards = {port.adapter.partition(".")[0] for port in facts.infiniband.ports if "bond" in port.device}
    return [
        old
        for old in facts.ledger.ports
        if old.adapter not in present and old.adapter.partition(".")[0] not in bonded_cards
    ]


def vanished_ports(facts: Facts, policy: Policy) -> list[PortRecord]:
    """The ports whose adapter is gone, unless another has taken its place or the inventory does without it."""
    absent, declared = _absent_records(facts), policy.expected.infiniband_ports
    if not absent:
        return []
    ports = fabric_ports(facts, policy)
    if isinstance(declared, list):
        lacking = len(set(declared_names(declared))) - len(ports)
    elif declared is not None:
        lacking = declared - sum(port.active for port in counted_ports(facts, declared))
    else:
        protocols = {old.protocol for old in absent}
        lacking = len(absent) - sum(port.protocol in protocols and not record_of(port, facts.ledger) for port in ports)
    return absent if lacking > 0 else []


def flaps_of(port: Port, facts: Facts, policy: Policy) -> list[Flaps]:
    """What was noticed in the last day and since the last recorded repair, with what is new in this look."""
    record, now, uptime = record_of(port, facts.ledger), facts.host.now or 0, facts.host.uptime_s
    # A full counter cannot show that the flapping has stopped.
    oldest = max(0 if is_full(port) else now - DAY_S, facts.ledger.repaired_at if facts.ledger else 0)
    found = [Flaps(*entry) for entry in (record.flaps if record else ()) if oldest < entry[1] <= now]
    if port.drops is None or is_starting(facts, policy):
        return found
    if record and record.drops is not None and record.boot_id == facts.host.boot_id:
        # A port that is still down has had an outage, which is a finding of its own, and no flap.
        grown = port.drops - record.drops - (not port.active and not record.was_down)
        return [*found, Flaps(record.counted_at, now, grown)] if grown > 0 else found
    # The counter can outlast a reboot.
    unseen = port.drops - (record.drops if record and record.drops and record.drops <= port.drops else 0)
    usual = policy.thresholds.link_flaps_per_day * (uptime or 0) / DAY_S
    return [*found, Flaps(None, now, unseen)] if unseen >= max(usual, _LEAST_UNDATED_DROPS) else found


def is_full(port: Port) -> bool:
    return port.drop_counter == "link_downed" and port.drops == _LINK_DOWNED_STOPS_AT
