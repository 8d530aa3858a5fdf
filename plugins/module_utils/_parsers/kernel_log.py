"""The events in a kernel log, behind any prefix, or in `journalctl -o json`.

    [ 8123.402117] NVRM: Xid (PCI:0000:3b:00): 79, pid=4711, name=python, GPU has fallen off the bus.

`parse` returns a KernelLog: an Event for each message that matters, with its time and its boot.
"""

from __future__ import annotations

import json
import re
from typing import Any, Iterator

from .._base.records import fresh, record
from .._catalogs.kernel_messages.message import Message
from .host import Host
from .kernel_messages import QUOTES_A_USER, Frame, RowMatch, Trace, markers_in, match_row, message_of
from .log_condenser import BOOT, RELEVANT, REPEATS, LogCondenser
from .log_stamps import Stamp, from_epoch, read_stamp
from .text import BUS_ID, VERSION, bus_id, quoted

_ANY_KERNEL_LINE = re.compile(
    r"NVRM: |SXid \(|PCIe Bus Error|AER: |Key was rejected by service|\"_BOOT_ID\""
    r"|(?:^|:\d\d\S{0,16} (?:[A-Z]{3,4} )?\S{1,255} |\d\] \S{1,255} )kernel(?:: | - )"
    r"|^(?:<\d+>)?\[ *\d+\.\d{3,6}\]|^\[\w{3} \w{3} +\d+ [\d:]{8} \d{4}\] |^\d{1,3},\d+,\d+,[^;\n]{0,40};"
    r"|^kern +:\w+ *: |^\d{4}-\d\d-\d\dT[\d:]{8},\d{6}[+-]| kern: +\w+: ",
    re.MULTILINE,
)
# The optional parts are the process: "pid=1, name=python, " or "pid='<unknown>', name=<unknown>, ".
_XID = re.compile(
    rf"NVRM: Xid \((?:PCI:)?({BUS_ID})(?: GPU-I:\d+)?[^)]{{0,30}}\): (\d{{1,5}})(?:,|$)"
    r"(?: *pid='?(\d{1,10}|<unknown>)'?,)?(?: *name=(.{0,15}(?=, (?:Ch|channel) )|.{0,64}?(?=, |,$)),)? *(.*)"
)
_SXID = re.compile(rf"SXid \((?:PCI:)?({BUS_ID})\): (\d{{1,6}}), *(.*)")
_PATTERNS = {
    "off_bus": rf"NVRM: GPU (?:at )?(?:PCI:)?(?P<at>{BUS_ID}):? (?:GPU )?has fallen off the bus"
    r"|NVRM: fallen off the bus",
    "init_failed": rf"NVRM: (?:GPU (?P<at>{BUS_ID}): )?RmInitAdapter failed! \((?P<text>[^)]*)\)",
    "api_mismatch": rf"NVRM: API mismatch(?:.*? version (?P<text>{VERSION}))?",
    "signature": r"nvidia\w*.{0,20}Key was rejected by service"
    r"|Loading of (?:unsigned module|module with unavailable key)",
    "gsp_firmware": r"Cannot initialize GSP firmware"
    rf"|(?:(?P<at>{BUS_ID}): )?Direct firmware load for nvidia/\S+ failed",
    "aer": rf"(?P<at>{BUS_ID}): (?:AER: )?PCIe Bus Error: severity=(?P<text>[^,]+)",
    "aer_received": rf"(?P<port>{BUS_ID}): AER: (?:Multiple )?(?P<text>.{{1,30}}?) error (?:message )?received"
    rf"(?:(?::| from) (?P<at>{BUS_ID}))?",
    "oom_kill": r"Killed process (?P<pid>\d{1,10}) \((?P<text>.{0,40}?)\) ",
    "driver_loaded": rf"NVRM: loading NVIDIA .*? (?P<text>{VERSION})",
}
_MAX_LINE = 2000
_MOST_LINES = 50_000  # more than a condensed log has
_LOOKED_AT = 1024 * 1024
_QUOTED_FRAMES = 3
_STALE_BY_S = 600  # a syslog line this much older than the boot is from an earlier one


@record
class Event:
    kind: str  # xid, sxid, a key of _PATTERNS, or "message" for a line that fits a row
    line: str
    text: str = ""
    code: int | None = None
    bus_id: str | None = None
    pid: int | None = None
    process: str | None = None
    stamp: Stamp = fresh(Stamp)
    boot: int = 0  # 0 is the current boot, -1 the one before
    boot_id: str | None = None
    count: int = 1
    uuid: str | None = None  # of the GPU that the driver last named at that address
    row: Message | None = None
    values: dict[str, str] = fresh(dict)  # the named groups of the row's pattern
    trace: list[Frame] = fresh(list)  # the frames in modules, the innermost first
    trace_lines: list[str] = fresh(list)

    @property
    def moment(self) -> float:
        """On the log's own clock, which orders the events of one boot."""
        return self.stamp.uptime_s or self.stamp.seconds or 0


@record
class KernelLog:
    events: list[Event] = fresh(list)
    uuids: dict[str, str] = fresh(dict)  # by bus id
    serials: dict[str, str] = fresh(dict)
    last_boot: Stamp | None = None  # when the log's last boot began, if it shows that
    unreadable: list[str] = fresh(list)  # Xid lines that are cut or garbled


def looks_like(text: str) -> bool:
    if _ANY_KERNEL_LINE.search(text):
        return True
    lines = text[:_LOOKED_AT].split("\n")  # people paste messages without their stamps
    markers = markers_in(lines)
    return bool(markers) and any(match_row(line, markers) for line in lines)


def parse(text: str, host: Host | None = None, spans_boots: bool = False) -> KernelLog:
    """`spans_boots` is for a live node's syslog files, whose last lines need not be from the current boot."""
    reader = _Reader(host or Host())
    lines = text.split("\n")
    if host is None and _newest_first(lines):
        lines.reverse()
    if len(lines) > _MOST_LINES:
        lines = _condensed(lines)
    markers = markers_in(lines)
    for line in lines:
        matched = match_row(line, markers) if markers and "Xid (" not in line else None
        if matched or (RELEVANT.search(line) and not QUOTES_A_USER.search(line)):
            reader.read(line, matched)
        else:
            reader.follow_trace(line)
    reader.number_boots(spans_boots)
    return reader.log


def _condensed(lines: list[str]) -> list[str]:
    condenser = LogCondenser()
    condenser.feed_all(lines)
    return lines if condenser.truncated else condenser.text().split("\n")


def _newest_first(lines: list[str]) -> bool:
    """As `journalctl -r` prints. A clock can step back once or twice, but not at nearly every line."""
    stamps = [read_stamp(line[:60]) for line in lines[:: max(1, len(lines) // 200)]]
    times = [stamp.seconds or stamp.uptime_s or 0 for stamp in stamps if stamp != Stamp()]
    steps_back = sum(later < earlier for earlier, later in zip(times, times[1:]))
    steps_forward = sum(later > earlier for earlier, later in zip(times, times[1:]))
    return steps_back >= 3 and steps_back > 3 * steps_forward


class _Reader:
    def __init__(self, host: Host) -> None:
        self.log = KernelLog()
        self._host = host
        self._patterns: dict[str, re.Pattern[str]] = {}
        self._boot = 0
        self._boot_id: str | None = None
        self._boots_are_named = False  # by "journalctl -b -1:" headings
        self._lines_in_boot = 0
        self._stamp = Stamp()
        self._uuids_in_boot: dict[tuple[int, str | None], str] = {}
        self._announced: str | None = None  # the GPU that the message in progress named on its first line
        self._traced: tuple[Event, Trace] | None = None

    def read(self, raw: str, matched: RowMatch | None) -> None:
        repeats = REPEATS.match(raw)
        for line, stamp in self._lines(raw[repeats.end() :] if repeats else raw, matched):
            self._track_boot(line, stamp)
            if stamp != Stamp():  # continuation lines have none
                self._stamp = stamp
            of_the_gpus = self._event(line) if RELEVANT.search(line) else None
            if not of_the_gpus and ("NVRM" in line or "Xid (" in line):
                self._note_detail(line)
            for event in filter(None, (self._message(line, matched), of_the_gpus)):
                event.stamp, event.boot, event.boot_id = self._stamp, self._boot, self._boot_id
                event.count = int(repeats.group(1)) if repeats else 1
                event.uuid = self._uuids_in_boot.get((self._boot, event.bus_id))
                self.log.events.append(event)

    def follow_trace(self, raw: str) -> None:
        if self._traced and self._traced[1].is_open:
            event, trace = self._traced
            frame = trace.frame(raw)
            if frame:
                event.trace.append(frame)
                event.trace_lines = [*event.trace_lines, quoted(message_of(raw))][:_QUOTED_FRAMES]

    def _message(self, line: str, matched: RowMatch | None) -> Event | None:
        if matched is None or matched.text.partition("\n")[0] not in line:
            return None
        event = Event("message", quoted(line), matched.text, row=matched.row, values=matched.values)
        if matched.row.has_trace:
            self._traced = event, Trace()
        return event

    def number_boots(self, spans_boots: bool) -> None:
        host = self._host
        last = 0 if self._boots_are_named else self._boot
        if host.boot_id and self._boot_id and host.boot_id != self._boot_id:
            last += 1
        for event in self.log.events:
            event.boot = 0 if host.boot_id and event.boot_id == host.boot_id else event.boot - last
            if host.booted_at is None or event.boot:
                continue
            if spans_boots and event.stamp.epoch is not None and event.stamp.epoch < host.booted_at - _STALE_BY_S:
                event.boot = -1
            elif event.stamp.epoch is None and event.stamp.uptime_s is not None:
                event.stamp = from_epoch(host.booted_at + event.stamp.uptime_s, event.stamp.uptime_s)
        for event in self.log.events:
            if not event.boot_id:
                event.boot_id = host.boot_id if event.boot == 0 else None

    def _lines(self, raw: str, matched: RowMatch | None) -> Iterator[tuple[str, Stamp]]:
        entry = _journal_entry(raw)
        if entry is None:
            line = raw[:_MAX_LINE].rstrip()
            match = RELEVANT.search(line)
            starts = [match.start()] if match else []
            if matched:
                starts.append(line.find(matched.text))
            yield line, read_stamp(line[: min(starts, default=0)], self._host.now, self._host.utc_offset_s)
            return
        message, stamp, boot_id = entry
        if boot_id != self._boot_id:
            self._boot, self._boot_id, self._lines_in_boot = self._boot + 1, boot_id, 0
        for line in message[:_MAX_LINE].splitlines():
            yield f"{stamp.time} {line}", stamp

    def _track_boot(self, line: str, stamp: Stamp) -> None:
        marker, before = BOOT.search(line), self._stamp
        if marker and "Linux" in marker.group():
            if stamp == Stamp():  # without a stamp, the line is a pasted /proc/version
                marker = None
            else:
                self.log.last_boot = stamp
        # Excerpts pasted together also step back in uptime; a reboot shows by the wall clock going on meanwhile.
        restarted = (
            stamp.uptime_s is not None
            and before.uptime_s is not None
            and stamp.seconds is not None
            and before.seconds is not None
            and stamp.uptime_s < before.uptime_s - 60
            and stamp.seconds > before.seconds
        )
        if marker and "journalctl" in marker.group():
            self._boot, self._boots_are_named = -int(re.sub(r"\D", "", marker.group())[:6]), True
            self._stamp, self._lines_in_boot = Stamp(), 0
        elif marker and marker.group().startswith("--"):
            self._boot, self._stamp, self._lines_in_boot = self._boot + 1, Stamp(), 0
        elif (marker or restarted) and self._lines_in_boot and not (self._boots_are_named or self._boot_id):
            self._boot, self._lines_in_boot = self._boot + 1, 1
        else:
            self._lines_in_boot += 1

    def _event(self, line: str) -> Event | None:
        xid = _XID.search(line)
        if xid:
            address, code, pid, name, text = xid.groups("")
            event = Event("xid", quoted(line), text, int(code), bus_id(address))
            if pid.isdecimal():
                event.pid = int(pid)
            if name not in ("", "<unknown>"):
                event.process = name
            return event
        sxid = _SXID.search(line)
        if sxid:
            return Event("sxid", quoted(line), sxid.group(3), int(sxid.group(2)), bus_id(sxid.group(1)))
        # A healthy node logs only these two start-up lines, so the other patterns are compiled on demand.
        is_start_up = "NVRM: loading" in line or "Linux version" in line
        for kind in ["driver_loaded"] if is_start_up else _PATTERNS:
            if kind not in self._patterns:
                self._patterns[kind] = re.compile(_PATTERNS[kind])
            match = self._patterns[kind].search(line)
            if match:
                return self._other_event(kind, line, match.groupdict(""))
        return None

    def _other_event(self, kind: str, line: str, found: dict[str, str]) -> Event | None:
        event = Event(kind, quoted(line), found.get("text", ""))
        event.bus_id = bus_id(found.get("at") or found.get("port") or "")
        if kind == "off_bus" and not event.bus_id:
            event.bus_id = self._announced
        elif kind == "oom_kill":
            event.pid, event.process = int(found["pid"]), event.text
        elif kind.startswith("aer"):
            event.kind, event.text = "aer", _aer_severity(event.text)
            # The root port announces the error, and the device then details it: one event.
            if kind == "aer" and self.log.events and _announces(self.log.events[-1], event):
                self.log.events.pop()
        return event

    def _note_detail(self, line: str) -> None:
        """Lines that add to a message before or after them."""
        named = re.search(rf"NVRM: (?:The NVIDIA GPU |GPU at PCI:)({BUS_ID})(?:: (GPU-[0-9a-f-]{{36}}))?", line)
        serial = re.search(r"NVRM: GPU Board Serial Number: (\d{6,20})$", line)
        module = re.search(
            rf"NVRM: .*this kernel module has the version ({VERSION})|NVRM: has the version ({VERSION})", line
        )
        if "Xid (" in line:
            self.log.unreadable = [*self.log.unreadable[:4], quoted(line)]
        elif named:
            self._announced = bus_id(named.group(1))
            if self._announced and named.group(2):
                self.log.uuids[self._announced] = self._uuids_in_boot[self._boot, self._announced] = named.group(2)
        elif serial and self._announced:
            self.log.serials[self._announced] = serial.group(1)
        elif module and self.log.events and self.log.events[-1].kind == "api_mismatch":
            event = self.log.events[-1]
            event.text = f"{event.text} {module.group(1) or module.group(2)}".strip()
            event.line = quoted(f"{event.line} {line.partition('NVRM: ')[2]}")


def _aer_severity(words: str) -> str:
    if "Uncorr" not in words:
        return "correctable"
    return "uncorrectable-nonfatal" if "Non-Fatal" in words else "uncorrectable-fatal"


def _announces(earlier: Event, detail: Event) -> bool:
    same_error = (earlier.kind, earlier.bus_id, earlier.text) == (detail.kind, detail.bus_id, detail.text)
    return same_error and "received" in earlier.line


def _journal_entry(raw: str) -> tuple[str, Stamp, str] | None:
    if not raw.startswith("{"):
        return None
    try:
        entry: dict[str, Any] = json.loads(raw)
        message = entry["MESSAGE"]
        if isinstance(message, list):  # journalctl's spelling of bytes that are not printable text
            message = bytes(message).decode("utf-8", "replace")
        uptime = entry.get("_SOURCE_MONOTONIC_TIMESTAMP") or entry["__MONOTONIC_TIMESTAMP"]
        stamp = from_epoch(int(entry["__REALTIME_TIMESTAMP"]) / 1e6, int(uptime) / 1e6)
        return str(message), stamp, str(entry["_BOOT_ID"])
    except (KeyError, OSError, OverflowError, RecursionError, TypeError, ValueError):
        return None
