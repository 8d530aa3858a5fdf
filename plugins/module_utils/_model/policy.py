"""A site's thresholds, overrides and declared hardware, checked before anything runs."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Callable, Iterable, Mapping, NamedTuple

from .._base.records import field_types, fresh, record
from .._base.vocabulary import ACTIONS, AREAS, Action, Area, drains_by_default
from .._catalogs.findings import KINDS, area_of

if TYPE_CHECKING:
    from .._catalogs.jobs.signature import Signature

_NEVER_ZERO = ("max_temperature_c", "busy_utilization_percent")


class PolicyError(ValueError):
    """The policy or the declared hardware is not valid; the message names the key."""


@record
class Thresholds:
    max_temperature_c: float = 87
    busy_utilization_percent: float = 50
    startup_grace_s: float = 300
    incident_gap_s: float = 180
    minor_xid_days: float = 7
    app_xid_programs: float = 3
    correctable_aer_lines: float = 100
    retired_pages: float = 60
    repeat_days: float = 30
    repeat_incidents: float = 3
    repeat_untested_reboots: float = 2
    corrected_errors_per_hour: float = 1000
    corrected_errors: float = 1_000_000
    remaps_per_day: float = 3
    nvlink_errors_per_hour: float = 1000
    nvlink_discovery_failures_per_day: float = 20
    fleet_temperature_delta_c: float = 20
    fleet_event_nodes: float = 3
    link_flaps_per_day: float = 3
    least_locked_memory_gib: float = 16
    dimm_corrected_per_day: float = 10
    cpu_corrected_per_day: float = 100
    mount_answer_s: float = 10
    full_below_mib: float = 500
    filling_percent: float = 90
    drive_worn_percent: float = 90
    bmc_event_days: float = 1


@record
class DeclaredMount:
    path: str
    type: str | None = None
    source: str | None = None
    read_only: bool = False
    min_free_gib: float = 0


@record
class Expected:
    """What the inventory declares about a node. None leaves it to the board and the node's history."""

    gpu_count: int | None = None
    nvlinks: int | None = None
    pcie_width: int | None = None
    infiniband_ports: int | list[str] | None = None
    infiniband_rate_gbps: int | None = None
    roce_mtu: int | None = None
    memory_gib: int | None = None
    cpu_governor: str | None = None
    nvme_drives: int | None = None
    mounts: list[DeclaredMount] | None = None
    fabric_manager: bool | None = None
    imex: bool | None = None
    mig: bool | list[str] | None = None
    ecc: bool = True
    persistence_mode: bool = True


class Override(NamedTuple):
    action: Action
    drain: bool


@record
class Policy:
    thresholds: Thresholds = fresh(Thresholds)
    expected: Expected = fresh(Expected)
    overrides: dict[str, Override] = fresh(dict)  # by finding id
    given: dict[str, Any] = fresh(dict)  # the arguments that load it again
    areas_off: list[Area] = fresh(list)
    job_signatures: dict[str, Signature] = fresh(dict)

    def switches_off(self, finding_id: str) -> bool:
        return bool(self.areas_off) and area_of(finding_id) in self.areas_off


def load_policy(policy: object = None, expected: object = None) -> Policy:
    """Build a Policy from the values of gpufleet_policy and gpufleet_expected."""
    sections = as_mapping(policy, "policy", ("thresholds", "xids", "findings", "areas", "job_signatures"))
    areas = as_mapping(sections.get("areas"), "policy.areas", AREAS)
    thresholds = as_mapping(sections.get("thresholds"), "policy.thresholds", field_types(Thresholds))
    declared = as_mapping(expected, "expected", _EXPECTED)
    return Policy(
        Thresholds(**{key: _threshold(key, value) for key, value in thresholds.items()}),
        Expected(**{k: _EXPECTED[k](v, f"expected.{k}") for k, v in declared.items() if v is not None}),
        _overrides(sections),
        {"policy": policy, "expected": expected},
        [area for area in AREAS if not _flag(areas.get(area, True), f"policy.areas.{area}")],
        _job_signatures(as_mapping(sections.get("job_signatures"), "policy.job_signatures")),
    )


def _job_signatures(given: Mapping[str, Any]) -> dict[str, Signature]:
    rows = {}
    for name, value in given.items():
        from .site_signatures import KEYS, site_signature  # only a site that has some pays for this import

        where = f"policy.job_signatures.{name}"
        values = as_mapping(value, where, KEYS)
        try:
            rows[f"site.{name}"] = site_signature(name, values)
        except ValueError as error:
            raise PolicyError(f"{where}: {error}") from error
    return rows


def suggestion(word: str, known: Iterable[str]) -> str:
    import difflib  # only a mistake pays for this import

    names = sorted(known)
    close = difflib.get_close_matches(word, names, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(names)}"


def _threshold(key: str, value: object) -> float:
    number = as_number(value, f"policy.thresholds.{key}")
    if not number and key in _NEVER_ZERO:
        raise PolicyError(f"policy.thresholds.{key} must be above 0, or every GPU would exceed it")
    if not number and key == "mount_answer_s":
        raise PolicyError(f"policy.thresholds.{key} must be above 0, or every mount would be hung")
    return number


def _overrides(sections: Mapping[str, Any]) -> dict[str, Override]:
    overrides = {}
    for code, value in as_mapping(sections.get("xids"), "policy.xids").items():
        if not re.fullmatch(r"[0-9]{1,5}", code):
            raise PolicyError(f"policy.xids: '{code}' is not an Xid number")
        overrides[f"xid.{int(code)}"] = _override(value, f"policy.xids.{code}")
    for name, value in as_mapping(sections.get("findings"), "policy.findings").items():
        check_finding_id(name, "policy.findings")
        overrides[name] = _override(value, f"policy.findings.{name}")
    return overrides


def check_finding_id(name: str, where: str) -> None:
    if name not in KINDS and not re.fullmatch(r"s?xid\.[1-9][0-9]{0,4}", name):
        raise PolicyError(f"{where}: unknown finding '{name}'; {suggestion(name, KINDS)}")


def _override(value: object, where: str) -> Override:
    given = {"action": value} if isinstance(value, str) else as_mapping(value, where, ("action", "drain"))
    action = given.get("action")
    if action not in ACTIONS:
        raise PolicyError(f"{where}: {action!r} is not an action; {suggestion(str(action), ACTIONS)}")
    drain = _flag(given.get("drain", drains_by_default(action)), f"{where}.drain")
    if drain and action == "none":
        raise PolicyError(f"{where}: action 'none' drops the finding, so it cannot drain")
    return Override(action, drain)


def as_mapping(value: object, where: str, known: Iterable[str] | None = None) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise PolicyError(f"{where} must be a mapping, not {value!r}")
    result = {str(key): item for key, item in value.items()}
    for key in result:
        if known is not None and key not in known:
            raise PolicyError(f"{where}: unknown key '{key}'; {suggestion(key, known)}")
    return result


def as_number(value: object, where: str) -> float:
    # Templated inventory values arrive as strings before ansible-core 2.19.
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", str(value)):
        raise PolicyError(f"{where} must be a number, zero or more, not {value!r}")
    return float(str(value))


def as_count(value: object, where: str) -> int:
    if not re.fullmatch(r"[0-9]+", str(value)):
        raise PolicyError(f"{where} must be a whole number, zero or more, not {value!r}")
    return int(str(value))


def _flag(value: object, where: str) -> bool:
    word = str(value).lower()
    if word not in ("true", "false", "yes", "no"):
        raise PolicyError(f"{where} must be true or false, not {value!r}")
    return word in ("true", "yes")


def _governor(value: object, where: str) -> str:
    if not (isinstance(value, str) and re.fullmatch(r"[a-z_]+", value)):
        raise PolicyError(f"{where} must be a governor's name, such as performance, not {value!r}")
    return str(value)


def _mounts(value: object, where: str) -> list[DeclaredMount]:
    if not isinstance(value, list):
        raise PolicyError(f"{where} must be a list, such as [/home, /scratch], not {value!r}")
    return [_mount(item, f"{where}[{position}]") for position, item in enumerate(value)]


def _mount(value: object, where: str) -> DeclaredMount:
    given = {"path": value} if isinstance(value, str) else as_mapping(value, where, field_types(DeclaredMount))
    path = given.get("path")
    if not (isinstance(path, str) and path.startswith("/") and path.isprintable()):
        raise PolicyError(f"{where} needs an absolute path, not {path!r}")
    for key in ("type", "source"):
        if not isinstance(given.get(key) or "", str):
            raise PolicyError(f"{where}.{key} must be text, not {given[key]!r}")
    return DeclaredMount(
        "/" + "/".join(filter(None, path.split("/"))),
        given.get("type") or None,
        given.get("source") or None,
        _flag(given.get("read_only", False), f"{where}.read_only"),
        as_number(given.get("min_free_gib", 0), f"{where}.min_free_gib"),
    )


def _names_or(convert: Callable[[object, str], object]) -> Callable[[object, str], object]:
    def check(value: object, where: str) -> object:
        if not isinstance(value, list):
            return convert(value, f"{where}, unless it is a list of names,")
        if not all(isinstance(name, str) and name for name in value):
            raise PolicyError(f"{where} must list names, not {value!r}")
        return [str(name) for name in value]

    return check


_EXPECTED: dict[str, Callable[[object, str], Any]] = {
    "gpu_count": as_count,
    "nvlinks": as_count,
    "pcie_width": as_count,
    "infiniband_ports": _names_or(as_count),
    "infiniband_rate_gbps": as_count,
    "roce_mtu": as_count,
    "memory_gib": as_count,
    "cpu_governor": _governor,
    "nvme_drives": as_count,
    "mounts": _mounts,
    "fabric_manager": _flag,
    "imex": _flag,
    "mig": _names_or(_flag),
    "ecc": _flag,
    "persistence_mode": _flag,
}
