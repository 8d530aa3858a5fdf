"""A bug report's own facts: the host, the kernel driver, the kernel log, and what it lacks."""

from __future__ import annotations

import calendar
import re

from ....module_utils._facts.kernel import add_log
from ....module_utils._model.facts import Facts
from ....module_utils._parsers import kernel_log, smi_messages, smi_query
from ....module_utils._parsers.host import Host
from ....module_utils._parsers.log_stamps import month_number, read_stamp
from ....module_utils._parsers.text import BUS_ID, VERSION, bus_id
from .kernel_logs import join_logs
from .sections import BugReport


def outputs(report: BugReport) -> list[str]:
    """The texts that are in some other tool's format."""
    wanted = [s for s in report.sections if s.kind == "command" or s.title.endswith("fabricmanager.log")]
    return [s.text for s in wanted if not re.search(r"--unit|--remotelinkinfo|lspci -\w*t", s.title)]


def add_bug_report(facts: Facts, report: BugReport, name: str) -> None:
    facts.host = host_of(report)
    _read_driver(facts, report)
    logs = [section for section in report.sections if section.kind == "log"]
    if any(kernel_log.looks_like(section.text) for section in logs):
        facts.kernel_log_source = "file"
        add_log(facts, join_logs(logs, facts.host))
    elif report.complete:
        facts.skip("kernel log", f"{name} has no line of it", blocking=True)
    if not report.complete:
        facts.skip(name, f"incomplete: it has no end marker, and stops at '{report.last_title}'", blocking=True)
    elif not any(smi_query.looks_like(text) or smi_messages.looks_like(text) for text in outputs(report)):
        why = (
            "was taken in safe mode, without it"
            if "--safe-mode" in report.header
            else "has neither a report nor a known error of it"
        )
        facts.skip("nvidia-smi", f"{name} {why}", blocking=True)
    if report.too_large:
        facts.skip(name, "incomplete: it holds more GPU messages than can be kept", blocking=True)


def host_of(report: BugReport) -> Host:
    header = report.header
    system = re.search(r"^uname: \S+ (\S+) (\S+)", header, re.MULTILINE)
    date = re.search(r"^Date: (.*)", header, re.MULTILINE)
    host = Host(hostname=system and system[1], kernel=system and system[2])
    if report.newest_listing:
        when, zone = report.newest_listing
        host.utc_offset_s = int(f"{zone[0]}1") * (int(zone[1:3]) * 3600 + int(zone[3:]) * 60)
        host.now = read_stamp(when + zone).epoch
    taken = _local_time(date[1]) if date else None
    host.now = taken - host.utc_offset_s if taken else host.now
    return host


def _local_time(text: str) -> float | None:
    """What `date` printed, in English or with the month in digits. Any other locale gives None."""
    clock = re.search(r"(\d\d):(\d\d):(\d\d)( [AP]M)?", text)
    rest = text.replace(clock[0], " ") if clock else text
    year, numbers = re.search(r"\b(20\d\d)", rest), [int(n) for n in re.findall(r"(?<![\d+-])\d\d?(?!\d)", rest)]
    named = list(filter(None, map(month_number, re.findall(r"\b([a-z]{3})\b", rest.lower()))))
    month_and_day = [*named[-1:], *numbers][:2] if named or re.search("[月월]", rest) else []
    if not (clock and year and len(month_and_day) == 2 and 1 <= month_and_day[0] <= 12):
        return None
    hour = int(clock[1])
    if clock[4]:
        hour = hour % 12 + (12 if clock[4] == " PM" else 0)
    return calendar.timegm((int(year[1]), *month_and_day, hour, int(clock[2]), int(clock[3])))


def _read_driver(facts: Facts, report: BugReport) -> None:
    driver, addresses = facts.kernel_driver, []
    for section in (section for section in report.sections if section.kind == "file"):
        version, address = re.search(rf"NVRM version: .*?({VERSION})", section.text), re.search(BUS_ID, section.title)
        if version:
            driver.version = facts.driver_version = version[1]
        elif address:
            addresses.append(bus_id(address[0]) or "")
        elif section.title == "/proc/modules":
            driver.modules = re.findall(r"^(nvidia\w*|nouveau|vfio_pci) ", section.text, re.MULTILINE)
        elif section.title.endswith("version does not exist"):
            driver.modules = driver.modules or []
    # Where the report stops, so may the list.
    driver.gpus = sorted(addresses) if addresses and report.complete else None
