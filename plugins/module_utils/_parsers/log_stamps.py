"""The time stamps that dmesg, /dev/kmsg, journalctl and syslog put before a kernel message."""

from __future__ import annotations

import re
import time
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = r"(\d\d):(\d\d):(\d\d)"
_ISO = re.compile(rf"(\d{{4}})-(\d\d)-(\d\d)[T ]{_CLOCK}(?:[.,]\d+)?(Z|[+-]\d\d:?\d\d| UTC)?")
_DATE = re.compile(rf"(?:(\d\d?)[月월]|([^\W\d]{{3,9}})\.?) +(\d\d?) {_CLOCK}(?:\.\d+)?(?: (\d{{4}})\])?")
_UPTIME = re.compile(r"\[ *(\d{1,10}\.\d+)\]|^\d{1,3},\d+,(\d{1,16}),[^;]{0,40};")
_ANY_LEAP_YEAR = 2000


class Stamp(NamedTuple):
    time: str | None = None  # ISO 8601, with as much of the year and the zone as the log gives
    seconds: float | None = None  # on the log's own wall clock: good for differences within one log
    epoch: float | None = None
    uptime_s: float | None = None

    def seconds_after(self, other: Stamp) -> float | None:
        """By the wall clock; None unless both stamps have it, and both or neither a year."""
        if self.seconds is None or other.seconds is None or str(self.time)[0].isdigit() != str(other.time)[0].isdigit():
            return None
        return self.seconds - other.seconds


def iso_time(epoch: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(epoch))


def from_epoch(epoch: float, uptime_s: float | None) -> Stamp:
    return Stamp(iso_time(epoch), epoch, epoch, uptime_s)


def read_stamp(prefix: str, now: float | None = None, utc_offset_s: int = 0) -> Stamp:
    """Read a line's prefix. The node's own clock, where it is known, supplies a missing year and zone."""
    match = _UPTIME.search(prefix)
    uptime = None if not match else float(match.group(1)) if match.group(1) else int(match.group(2)) / 1e6
    year, fields, zone = _wall_clock(prefix)
    if not fields or not 1 <= fields[0] <= 12 or year == 0:
        return Stamp(uptime_s=uptime)

    import calendar  # the journal's stamps never get here, and should not pay for it

    def seconds(in_year: int) -> int:
        return calendar.timegm((in_year, *fields))

    if zone is None and now is not None:
        zone = utc_offset_s
        if year is None:
            year = time.gmtime(now + zone).tm_year
            year -= seconds(year) - zone > now + 86400
    if year is not None and zone is not None:
        return from_epoch(seconds(year) - zone, uptime)
    text = "{}-{:02d}-{:02d}T{:02d}:{:02d}:{:02d}".format(year or "-", *fields)
    return Stamp(text, seconds(year or _ANY_LEAP_YEAR), None, uptime)


def _wall_clock(prefix: str) -> tuple[int | None, tuple[int, ...], int | None]:
    """(year, (month, day, hour, minute, second), offset from UTC)"""
    iso = _ISO.search(prefix)
    if iso:
        year, *fields, zone = iso.groups("")
        digits = re.sub(r"\D", "", zone) or "0000"
        offset = (int(digits[:2]) * 3600 + int(digits[2:]) * 60) * (-1 if zone.startswith("-") else 1)
        return int(year), tuple(map(int, fields)), offset if zone else None
    date = _DATE.search(prefix)
    if not date:
        return None, (), None
    number, name, *fields, year = date.groups("")
    month = int(number) if number else _MONTHS.index(name[:3].lower()) + 1 if name[:3].lower() in _MONTHS else 0
    return int(year) if year else None, (month, *map(int, fields)), None
