"""The time stamps that dmesg, /dev/kmsg, journalctl and syslog put before a kernel message.

    [ 8123.402117]
    4,2210,8123402117,-;
    2025-03-04T11:30:02+0100 gpu01 kernel:
    Mar  4 11:30:02 gpu01 kernel:

`read_stamp` returns a Stamp, with None for whatever the prefix does not say.
"""

from __future__ import annotations

import re
import time
from typing import NamedTuple

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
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
        if self.seconds is None or other.seconds is None or self._has_year() != other._has_year():
            return None
        return self.seconds - other.seconds

    def _has_year(self) -> bool:
        return str(self.time)[0].isdigit()


def iso_time(epoch: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(epoch))


def from_epoch(epoch: float, uptime_s: float | None) -> Stamp:
    return Stamp(iso_time(epoch), epoch, epoch, uptime_s)


def read_stamp(prefix: str, now: float | None = None, utc_offset_s: int = 0) -> Stamp:
    """Read a line's prefix. The node's own clock, where it is known, supplies a missing year and zone."""
    uptime = _uptime(prefix)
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
            if seconds(year) - zone > now + 86400:  # a date in the future is last year's
                year -= 1
    if year is not None and zone is not None:
        return from_epoch(seconds(year) - zone, uptime)
    text = "{}-{:02d}-{:02d}T{:02d}:{:02d}:{:02d}".format(year or "-", *fields)
    return Stamp(text, seconds(year or _ANY_LEAP_YEAR), None, uptime)


def _uptime(prefix: str) -> float | None:
    match = _UPTIME.search(prefix)
    if not match:
        return None
    seconds, microseconds = match.groups()  # as dmesg and /dev/kmsg print it
    return float(seconds) if seconds else int(microseconds) / 1e6


def _wall_clock(prefix: str) -> tuple[int | None, tuple[int, ...], int | None]:
    """(year, (month, day, hour, minute, second), offset from UTC)"""
    iso = _ISO.search(prefix)
    if iso:
        year, *fields, zone = iso.groups("")
        digits = re.sub(r"\D", "", zone) or "0000"
        offset = int(digits[:2]) * 3600 + int(digits[2:]) * 60
        if zone.startswith("-"):
            offset = -offset
        return int(year), tuple(map(int, fields)), offset if zone else None
    date = _DATE.search(prefix)
    if not date:
        return None, (), None
    number, name, *fields, year = date.groups("")
    month = int(number) if number else month_number(name)
    return int(year) if year else None, (month, *map(int, fields)), None


def month_number(name: str) -> int:
    """0 for a name that is not English."""
    short = name[:3].capitalize()
    return MONTHS.index(short) + 1 if short in MONTHS else 0
