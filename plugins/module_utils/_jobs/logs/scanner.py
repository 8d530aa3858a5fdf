"""Find the messages in a job's logs, in one pass and in bounded memory."""

from __future__ import annotations

import collections
import itertools
import re
from typing import Mapping, Sequence

from ..._catalogs.jobs.program import UNKNOWN_EXCEPTION
from ..._catalogs.jobs.signature import FAULT, SYMPTOM, Signature
from ..hangs.evidence import Evidence
from . import forms, ranks, sieve
from .classes import Catalog
from .forms import Form
from .messages import Context, Message, read_message
from .starts import Starts

_BLOCK = 256 * 1024
_AFTER = 8192  # this much waits for the next block, as what follows the lines before it
_FOLLOWING_LINES = 24
# In a storm, only the first and the last line of each shape in a block are read. If the shapes differ too, only the
# first and last few of those that hold none of the catalog's texts.
_STORM_LINES, _STORM_OF_RANK_INFO = 20_000, 100_000
_READ_IN_A_STORM = 32
_KEPT = 256
_IGNORED_WITHIN_LINES = 80
_JOB_OUTPUT = re.compile(
    rb"NCCL (?:INFO|version)|\[rank\d+\]|slurmstepd|srun: |\bloss['\"]?[ =:]+\d|\d(?:it/s|s/it)[],]"
    rb"|(?:INFO|ERROR|WARNING) \d\d-\d\d [\d:]{8} |[IWE]\d{4} [\d:.]{15} \d+ \w+\.(?:cc|py)|torch[./]distributed"
)


class _Kept:
    """One signature's messages: the first, the last, and those that follow progress or open a file."""

    def __init__(self) -> None:
        self.first: list[Message] = []
        self.opening: collections.deque[Message] = collections.deque(maxlen=2 * _KEPT)
        self.last: collections.deque[Message] = collections.deque(maxlen=_KEPT)

    def add(self, message: Message) -> None:
        if len(self.first) < _KEPT:
            self.first.append(message)
            return
        previous = (self.last or self.first)[-1]
        if (previous.file, previous.steps) != (message.file, message.steps):
            self.opening.append(message)
        self.last.append(message)


class _Lines:
    """A block's lines and those after it, decoded when they are asked for."""

    def __init__(self, previous: bytes, block: bytes, after: bytes) -> None:
        self._previous, self._raw = previous, sieve.lines_of(block) + sieve.lines_of(after)
        self._texts: dict[int, str] = {}

    def at(self, place: int) -> str:
        if place not in self._texts:
            self._texts[place] = sieve.text_of(self._raw[place] if place >= 0 else self._previous)
        return self._texts[place]

    def before(self, place: int) -> str:
        earlier = (self.at(one) for one in range(place - 1, max(place - 5, -2), -1))
        return next((line for line in earlier if re.search("[A-Za-z]", line)), "")

    def after(self, place: int) -> list[str]:
        return [self.at(one) for one in range(place + 1, min(place + 1 + _FOLLOWING_LINES, len(self._raw)))]


class Scanner:
    """Write a file's bytes to it, call end_file, and go on with the job's next file."""

    def __init__(self, of_the_site: Mapping[str, Signature] | None = None) -> None:
        self.catalog = Catalog(of_the_site)
        self.ranks = ranks.Ranks()
        self.snapshots = Evidence()  # the dumps and stacks among the files
        self.files: list[str] = []
        self.steps: list[int] = []  # each file's lines of progress
        self.recognised = False  # it looks like a job's output, whether or not anything failed
        self._sieve = sieve.Sieve(self.catalog.texts)
        self._kept: dict[str, _Kept] = collections.defaultdict(_Kept)
        self._lines_read = self._rank_lines_read = 0
        self._begin_file()

    def _begin_file(self) -> None:
        self._pending: list[bytes] = []
        self._pending_bytes = self._position = self._steps = 0
        self._previous, self._starts = b"", Starts()
        self._announced: dict[int, Form] = {}  # by line number
        self._ignoring: dict[int | None, int] = {}  # by rank: the line that says that Python ignores an exception
        self._wrapper: Message | None = None

    @property
    def messages(self) -> list[Message]:
        every = (one for kept in self._kept.values() for one in (*kept.first, *kept.opening, *kept.last))
        by_place = {(message.file, message.position): message for message in every}
        return [by_place[place] for place in sorted(by_place)]

    def write(self, data: bytes) -> None:
        for start in range(0, len(data), _BLOCK):
            self._pending.append(data[start : start + _BLOCK])
            self._pending_bytes += len(self._pending[-1])
            if self._pending_bytes >= _BLOCK:
                self._search_whole_lines()

    def end_file(self, name: str) -> None:
        self._search(b"".join(self._pending), b"")
        self.ranks.end_file()
        self.files.append(name)
        self.steps.append(self._steps)
        self._begin_file()

    def _search_whole_lines(self) -> None:
        data = b"".join(self._pending)
        limit = len(data) - _AFTER
        end = max(data.rfind(b"\n", 0, limit), data.rfind(b"\r", limit - _AFTER, limit))
        block, after = (data[:end], data[end + 1 :]) if end > limit - _BLOCK // 2 else (data[:limit], data[limit:])
        self._search(block, after)
        self._pending, self._pending_bytes = [after], len(after)

    def _search(self, block: bytes, after: bytes) -> None:
        if not self._position:
            self.recognised |= bool(_JOB_OUTPUT.search(block[: _BLOCK // 4]))
        shapes, total = self._sieve.sift(block)
        self._starts.note(shapes)
        if total % sieve.SHAPED >= sieve.COLLECTIVE:
            self.ranks.keep(block)
        if total >= sieve.SHAPED or self._announced:
            self._read(shapes, _Lines(self._previous, block, after))
        self._position += len(shapes)
        self._steps += total & sieve.STEPS
        self._previous = sieve.lines_of(block[-1000:].rstrip())[-1]

    def _read(self, shapes: Sequence[bytes], lines: _Lines) -> None:
        kinds = list(map(self._sieve.kinds.__getitem__, shapes))
        steps = list(itertools.accumulate(kinds))
        wanted = [place for place, kind in enumerate(kinds) if kind >= sieve.SHAPED]
        for place in (place for place in wanted if kinds[place] & sieve.RANK_INFO):
            if self._rank_lines_read < _STORM_OF_RANK_INFO:
                self._rank_lines_read += 1
                self.ranks.read(lines.at(place))
        wanted = [place for place in wanted if kinds[place] & (sieve.SHAPED | sieve.WORDED)]
        if self._lines_read + len(wanted) > _STORM_LINES:
            wanted = _thinned(wanted, shapes, kinds)
        self._lines_read += len(wanted)
        chosen = set(wanted)
        for place in range(len(shapes)):
            if place in chosen or (self._announced and self._position + place in self._announced):
                self._take(lines, place, self._steps + (steps[place] & sieve.STEPS))

    def _take(self, lines: _Lines, place: int, steps: int) -> None:
        line, following, position = lines.at(place), lines.after(place), self._position + place
        announced = self._announced.pop(position, None)
        if self._note_cue(line, following, position):
            return
        message = read_message(self.catalog, line, Context(lines.before(place), following, announced))
        if not message:
            return
        if message.raised and position <= self._ignoring.pop(message.rank, -1) and message.row.role != FAULT:
            return
        message.file, message.position, message.steps = len(self.files), position, steps
        message.starts = self._starts.up_to(place)
        message.unwrapped = bool(announced and not announced.is_raised)
        self._wrapper = message if message.row.role == SYMPTOM else self._wrapper
        self._kept[message.signature].add(message)

    def _note_cue(self, line: str, following: Sequence[str], position: int) -> bool:
        """Some lines only say what a later one is. True if this one says nothing more."""
        if forms.FRAME in line:
            end = forms.traceback_end(line, following)
            if end:
                self._announced[position + 1 + end[0]] = Form(end[1], UNKNOWN_EXCEPTION)
            return forms.is_only_a_frame(line)
        if line.rstrip().endswith(forms.LAST_ERROR) and self._wrapper:
            prefix = line[: line.rindex(forms.LAST_ERROR)]
            for place, __ in forms.from_same_writer(prefix, following[:3])[:1]:
                self._announced[position + 1 + place] = Form(len(prefix), self._wrapper.signature)
            return True
        if any(cue in line for cue in forms.IGNORED):
            if len(self._ignoring) > _KEPT:
                self._ignoring.clear()
            self._ignoring[forms.rank_in(line)] = position + _IGNORED_WITHIN_LINES
            return True
        return False


def _thinned(wanted: Sequence[int], shapes: Sequence[bytes], kinds: Sequence[int]) -> list[int]:
    last = {shapes[place]: place for place in wanted}
    first = {shapes[place]: place for place in reversed(wanted)}
    places = sorted({*first.values(), *last.values()})
    worded = [place for place in places if kinds[place] & sieve.WORDED]
    return sorted({*places[:_READ_IN_A_STORM], *places[-_READ_IN_A_STORM:], *worded})
