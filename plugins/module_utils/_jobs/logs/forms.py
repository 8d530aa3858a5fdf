"""Tell an error by its form, whatever it says and whatever prefix its line has."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

from ..._catalogs.jobs.program import UNKNOWN_ERROR, UNKNOWN_EXCEPTION, UNKNOWN_SCRIPT_ERROR

FRAME = '", line '
LAST_ERROR = "Last error:"  # NCCL's own words stand on the next line
IGNORED = ("Exception ignored", "--- Logging error ---", "Error in atexit")
# In lower case. A line that has the form of an error holds one of these.
STEMS = ("error", "exception", "interrupt", "fail", "fatal", "critical", ": line ", "sh: ", "what():", "panic",
         "severe", ".cc:", ".cpp:", ".py:", "systemexit")  # fmt: skip
PROGRESS_STEMS = ("loss", "/s", "s/it", "s / it", "epoch", "step", "iter", "acc", "reward", "200 ok")
PROGRESS = re.compile(
    r"(?i:loss|\bacc(?:uracy)?|reward)[\w/@'\"]{0,12}[ =:]{1,9}-?\d|\d ?(?:it/s|s/it|s / it|(?:tokens|samples|toks?)/s)"
    r"|(?i:\b(?:epoch|step|iter(?:ation)?))[ :=\[(]{1,9}\d+ ?/ *\d|\" 200 OK"
)

_CLASS_END = re.compile(
    r"(?:Error|Exception|Interrupt|SystemExit)(?:_\w{1,40})?(?:\(\w{1,60}\))?(?::(?!:| *-?\d+\.\d+(?![.\w]))| *$)"
)
_CLASS_START = re.compile(r"[A-Za-z_][\w.]*$")
_ANY_CLASS = re.compile(r"(?:[\w.<>]+\.\w+|_?[A-Z]+[a-z0-9]+[A-Z]\w*|Exception)(?:\(\w+\))?(?:: |:?$)")
_NATIVE = re.compile(
    r"what\(\): |Assertion .{1,300} failed|Check failed: |Fatal Python error: |panicked at |forrtl: severe|LLVM ERROR"
    r"|(?<!\w)F\d{4} [\d:.]{8}|(?<= )F \S+\.cc:\d+\]|ERROR: LoadError|(?<!\w )Error in \S.{0,200} :(?: |$)"
)
_SHELL = re.compile(
    r"(?<![^\s:\]])(?=\S{1,500}: )"  # so that a long word is not tried from each of its colons and slashes
    r"(?:\S*(?:/|sh|script|\.SC|\.s\w+|\.pbs|\.job)\S*: line \d+|\S*(?:ba|/|z)sh(?:: \d+)?): \S"
)
_LOGGED = re.compile(
    r"(?<![\w=/.'\"-])(?:ERROR|FATAL|CRITICAL)(?![\w='\"])|(?<!\w)E\d{3,4} [\d:.]{8}|\[E |(?<= )E \S+\.cc:\d+\]"
    r"|(?:(?<![a-z] )(?<![\w/'\"-])(?:[Ee]rror|[Ff]atal)|(?i:fatal|cuda|nccl|runtime|an?|unexpected) [Ee]rror"
    r"(?: occurred)?): *(?![ \d.+-]|nan)|(?<![a-z] )(?<![\w/'\"-])Error (?:in|while|during|when|from|\w+ing) "
)
_LABEL = re.compile(
    r"(?P<mention>\wWarning: |NCCL INFO )|(?<!NCCL )(?<![\w=])(?:(?P<warning>WARN(?:ING)?\b|[Ww]arn(?:ing)?[:\]]|"
    r"W\d{3,4} |(?<=\[)W[ \]]|W(?= \S+\.cc:))|INFO\b|DEBUG\b|I\d{3,4} |(?<=\[)I\]|I(?= \S+\.cc:))"
)
_PROSE = re.compile(r"[A-Za-z]{2} [a-z]{2}[^\]|>]*$|['\"]$")
_HANDLED = re.compile(r"(?i)\b(?:retrying|will retry|skipping|skipped|falling back|ignoring|ignored\b|continuing)")
_CODE = re.compile(
    r"(?:^|\s)(?:raise|except|assert|import|class|echo) |print\(|(?:logger|logging|log|warnings|parser)\.\w+\(|^\++ "
)
_FRAME = re.compile(r'(?:  )?File ".*", line \d+(?:,|$)')
_RANK = re.compile(r"\[rank(\d{1,7})\]")
_CHAIN = ("During handling of the above exception", "The above exception was the direct cause")
_NO_DIGITS = str.maketrans("", "", "0123456789")


class Form(NamedTuple):
    start: int
    signature: str  # if the catalog does not know its words

    @property
    def is_raised(self) -> bool:
        """An exception or an abort, and no mere line of a logger or a shell."""
        return self.signature == UNKNOWN_EXCEPTION


def form_of(line: str) -> Form | None:
    for end in _CLASS_END.finditer(line):
        name = _CLASS_START.search(line, max(0, end.start() - 150), end.start())
        start = name.start() if name else end.start()
        is_bare = not line[end.end() :].strip() and ":" not in end.group()
        is_class = name or not end.group().startswith(("Error", "Interrupt"))
        if is_class and not (is_bare and re.search(r"[^\s\])]:? *$|[(=]$", line[:start])):
            return Form(start, UNKNOWN_EXCEPTION)
    for pattern, signature in ((_NATIVE, UNKNOWN_EXCEPTION), (_SHELL, UNKNOWN_SCRIPT_ERROR), (_LOGGED, UNKNOWN_ERROR)):
        match = pattern.search(line)
        if match:
            return Form(match.start(), signature)
    return None


def is_code(line: str, start: int) -> bool:
    """Tracebacks and `set -x` show source lines, which name errors that did not happen."""
    code = _CODE.search(line, 0, start)
    if not code:
        return False
    between = line[code.end() : start]
    # Another rank can print its exception right behind a source line.
    return not between or bool(between.count('"') % 2 or between.count("'") % 2) or not _CLASS_END.search(line, start)


def tone(line: str, start: int) -> str:
    """How the line presents what begins at `start`: as a `mention` in a warning, as `handled`, or `plain`ly."""
    label = _LABEL.search(line, 0, start)
    has_prose = bool(_PROSE.search(line, max(label.end() if label else 0, start - 200), start))
    if label and (label.group("mention") or has_prose):
        return "mention"
    if has_prose or (label and label.group("warning")) or _HANDLED.search(line, 0, start + 200):
        return "handled"
    return "plain"


def has_label(line: str, start: int) -> bool:
    return bool(_LABEL.search(line, 0, start))


def is_logged_as_an_error(line: str, start: int) -> bool:
    return bool(re.search(r"\bERROR\b", line[:start]))


def is_warning(line: str, start: int) -> bool:
    label = _LABEL.search(line, 0, start)
    return bool(label and (label.group("warning") or label.group("mention")))


def rank_in(prefix: str) -> int | None:
    ranks = _RANK.findall(prefix)
    return int(ranks[-1]) if ranks else None


def without_digits(text: str) -> str:
    return text.translate(_NO_DIGITS)


def from_same_writer(prefix: str, lines: Sequence[str]) -> list[tuple[int, str]]:
    """The places of the lines that have this prefix, and what follows it. A time in the prefix may change."""
    size, shape, rank = len(prefix), without_digits(prefix), rank_in(prefix)
    return [
        (place, line[size:])
        for place, line in enumerate(lines)
        if line[size:].strip() and without_digits(line[:size]) == shape and rank_in(line[: size + 12]) == rank
    ]


def traceback_end(line: str, following: Sequence[str]) -> tuple[int, int] | None:
    """If `line` is a traceback's last frame: which of the `following` lines has the exception, and where in it."""
    frame = _FRAME.search(line)
    for place, said in from_same_writer(line[: frame.start()], following) if frame else ():
        if FRAME in said:
            break
        if frame and _ANY_CLASS.match(said):
            return place, frame.start()
    return None


def is_chained(prefix: str, following: Sequence[str]) -> bool:
    """Whether another exception was raised while this one was handled."""
    return any(link in said for __, said in from_same_writer(prefix, following)[:2] for link in _CHAIN)


def says_it_goes_on(line: str) -> bool:
    return bool(_HANDLED.search(line))


def is_only_a_frame(line: str) -> bool:
    """Another rank may have printed its error into it."""
    return bool(re.search(r'File "[^"]*", line \d+(?:,? in \S+)?\s*$', line))


def may_be_an_error(line: str) -> bool:
    """True for every line of a shape if one of them can have the form of an error, whatever its numbers."""
    return bool(form_of(line) or re.search(r"\wError\b|Exception\b", line))
