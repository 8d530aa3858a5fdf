"""The time stamps in job logs. They name no zone, and many no year."""

from __future__ import annotations

import calendar
import re
import time
from typing import Iterable

from ..._parsers.log_stamps import MONTHS, month_number

_STAMP = re.compile(
    r"(?:(?P<year>20\d\d)[-/](?P<month>\d\d)[-/](?P<day>\d\d)[ T_]"
    r"|(?<![A-Za-z])[EWIF](?P<glog>\d{3,4}) "  # the month is not always padded
    r"|(?<![\d/-])(?P<short>\d\d-\d\d) "
    rf"|(?P<name>{'|'.join(MONTHS)}) +(?P<of>\d\d?) )(?P<clock>[012]\d:[0-5]\d:[0-6]\d)"
)
_CLOCK = re.compile(r":\d\d:\d\d")
_MID_2001 = 993_945_600
_MID_2000 = _MID_2001 - 365 * 86400  # a leap year


def first_stamp(text: str) -> str | None:
    """As 2026-08-10T15:36:05, or as --08-10T15:36:05."""
    # The clock is quick to find, and the date stands right before it.
    nearby = (_STAMP.search(text, max(0, clock.start() - 16), clock.end()) for clock in _CLOCK.finditer(text))
    for match in filter(None, nearby):
        found = match.groupdict("")
        digits = found["glog"] or found["short"].replace("-", "") or found["month"] + found["day"]
        month, day = (month_number(found["name"]), found["of"]) if found["name"] else (digits[:-2], digits[-2:])
        if 1 <= int(month) <= 12 and 1 <= int(day) <= 31:
            return f"{found['year'] or '-'}-{int(month):02d}-{int(day):02d}T{found['clock']}"
    return None


def seconds(stamp: str, near: float) -> int:
    """As if the stamp were UTC. Without a year it takes the one that brings it closest to `near`."""
    fields = [int(part) for part in re.findall(r"\d+", stamp)]
    year = time.gmtime(near).tm_year
    years = fields[:1] if len(fields) > 5 else (year - 1, year, year + 1)
    return min((calendar.timegm((one, *fields[-5:])) for one in years), key=lambda value: abs(value - near))


def reference(stamps: Iterable[str]) -> float:
    """A moment among these stamps, to use as `near` when the job's end is not known."""
    known = sorted(stamps, key=lambda stamp: stamp.startswith("-"))
    leap_day = any(stamp.startswith("--02-29") for stamp in known)
    near = _MID_2000 if leap_day else _MID_2001
    return seconds(known[0], near) if known else 0
