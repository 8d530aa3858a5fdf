"""InfiniBand and RoCE ports. Many nodes have ports that were never cabled, so a down port needs an expectation."""

from __future__ import annotations

from .._facts.ports import counted_ports, declared_names, own_ports, vanished_ports, was_active
from .._model.facts import Facts, Unchecked
from .._model.finding import Finding, Results, finding
from .._model.policy import Policy
from .._parsers.infiniband import Port


def check_infiniband(facts: Facts, policy: Policy) -> Results:
    if facts.infiniband is None:
        return
    ports = own_ports(facts)
    declared, cut = policy.expected.infiniband_ports, facts.infiniband.incomplete
    vanished = vanished_ports(facts, policy)  # check_adapters names these
    seen = [port.name for port in ports if was_active(port, facts.ledger)]
    if cut:
        yield Unchecked("infiniband", cut, blocking=not facts.live)
    if isinstance(declared, list):
        names = declared_names(declared)
        ports = [port for port in ports if port.name in names]
        yield from (_down(port, "the inventory declares it") for port in ports if not port.active)
        absent = set(names) - {port.name for port in ports}
        # After a boot without one adapter, the name that is missing is the last one, and not that adapter's.
        for name in () if cut or len(absent) <= len(vanished) else sorted(absent):
            why, evidence = "the inventory declares it", [f"no port {name}"]
            headline = f"{_protocol(ports)} port {name} missing"
            yield finding("infiniband.port_down", headline, why, evidence, momentary=True, part=name)
    elif declared is not None:
        for_jobs, ports = _without_management(ports, seen), counted_ports(facts, declared)
        yield from () if cut else _check_count(ports, for_jobs, declared, len(vanished))
    else:
        ports = _without_management(ports, seen)
        yield from (
            _down(port, "an earlier run saw it active") for port in ports if port.name in seen and not port.active
        )
        yield from _check_undeclared(ports, seen)
    rate = policy.expected.infiniband_rate_gbps
    for port in ports:
        if rate and port.active and port.rate_gbps and port.rate_gbps < rate:
            detail = f"it runs at {port.rate_gbps:g} of the declared {rate} Gb/s"
            yield _about(port, "infiniband.port_slow", "slow", detail)


def _without_management(ports: list[Port], seen: list[str]) -> list[Port]:
    """An idle port of the management card's type is that card's spare, unless the type also carries jobs."""
    plain = [port for port in ports if not (port.virtual_function or port.has_default_route)]
    in_use = {port.adapter_type for port in plain if port.active or port.link_layer != "Ethernet"}
    spare = {port.adapter_type for port in ports if port.has_default_route} - in_use
    return [port for port in plain if port.adapter_type not in spare or port.name in seen]


def _protocol(ports: list[Port]) -> str:
    return next((port.protocol for port in ports if port.protocol), "InfiniBand")


def _check_count(ports: list[Port], for_jobs: list[Port], declared: int, vanished: int) -> Results:
    active = sum(port.active for port in ports)
    inactive = [port for port in ports if not port.active]
    why = f"{active} of the {declared} declared ports are active"
    lacking = declared - active - vanished
    suspects = inactive if len(inactive) <= lacking else [port for port in inactive if port in for_jobs]
    suspects = suspects if len(suspects) <= lacking else [port for port in suspects if port.drops]
    if lacking > 0 and suspects:
        yield from (_down(port, why) for port in suspects)
    elif lacking > 0:
        evidence = [why, *(line for port in inactive for line in port.evidence)]
        yield finding("infiniband.port_down", f"{_protocol(ports)} port down", why, evidence, momentary=True)


def _check_undeclared(ports: list[Port], seen: list[str]) -> Results:
    for port in (port for port in ports if not port.active and port.name not in seen):
        siblings = [other for other in ports if other.adapter_type == port.adapter_type]
        if port.link_downed and port.link_layer == "InfiniBand" and port.physical_state != "Disabled":
            yield _down(port, f"it was up since the boot (link_downed is {port.link_downed})")
        elif port.state != "down" or 2 * sum(other.active for other in siblings) not in (0, len(siblings)):
            detail = (
                f"it is {port.state} ({port.physical_state}); declare the node's ports to make this a fault or quiet"
            )
            yield _about(port, "infiniband.port_inactive", "inactive", detail)
        else:  # an unused adapter, or the second port of each
            yield Unchecked("infiniband", "some ports are down, and gpufleet_expected does not say which should be up")


def _down(port: Port, why: str) -> Finding:
    state = f"it is {port.state} ({port.physical_state})"
    if port.state == "active":
        state = f"its interface is {port.interface_state}"
    return _about(port, "infiniband.port_down", "down", f"{state}, and {why}")


def _about(port: Port, finding_id: str, state: str, detail: str) -> Finding:
    return finding(finding_id, f"{port.label} {state}", detail, port.evidence, momentary=True, part=port.name)
