"""Read files as people save them: gzipped or not, in UTF-8 or UTF-16, with any line ends."""

from __future__ import annotations

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import yaml

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._parsers import kernel_log
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._parsers.log_condenser import LogCondenser
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._parsers.text import clean
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._policy import Policy, load_policy

from ._exit import UserError

MAX_WHOLE_CHARS = 32 * 1024**2
MAX_LOG_CHARS = 4 * 1024**3
_CHUNK = 64 * 1024


class SavedFile(NamedTuple):
    name: str
    text: str
    incomplete: str | None = None


def read_file(path: str) -> SavedFile:
    name = "standard input" if path == "-" else path
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            return _read(name, file)
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from error


def _read(name: str, file: io.BufferedReader) -> SavedFile:
    """A file is held whole. Only a kernel log may be larger than that allows, and is condensed as it is read."""
    parts: list[str] = []
    condenser: LogCondenser | None = None
    size, incomplete = 0, None
    try:
        for chunk in _decoded(gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file):
            size += len(chunk)
            parts.append(chunk)
            if size > MAX_LOG_CHARS:
                raise UserError(f"{name} holds more than {MAX_LOG_CHARS // 1024**3} GiB of text")
            if size > MAX_WHOLE_CHARS:
                if condenser is None and not kernel_log.looks_like(clean(parts[0])):
                    raise UserError(f"{name} is larger than {MAX_WHOLE_CHARS // 1024**2} MiB, and is not a kernel log")
                condenser = condenser or LogCondenser()
                condenser.write(clean("".join(parts)).encode())
                parts.clear()
    except (EOFError, gzip.BadGzipFile, zlib.error):
        incomplete = "the compressed file is cut short or damaged"
        if not size:
            raise UserError(f"{name}: {incomplete}") from None
    if condenser:
        return SavedFile(
            name, condenser.text(), "it holds too many kinds of message" if condenser.truncated else incomplete
        )
    return SavedFile(name, "".join(parts), incomplete)


def _decoded(stream: IO[bytes] | gzip.GzipFile) -> Iterator[str]:
    head = stream.read(2)
    encoding = "utf-16" if head in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
    if len(head) == 2 and head.count(0) == 1:
        encoding = "utf-16-le" if head[0] else "utf-16-be"
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    # read1 hands over what it has before a damaged part, where read would drop it.
    while data := head + stream.read1(_CHUNK):  # type: ignore[union-attr]
        head = b""
        yield decoder.decode(data)


def read_policy(path: str | None) -> Policy:
    """The file has the shape of a group_vars file, so that one serves both the playbooks and this command."""
    if path is None:
        return Policy()
    # Imports Ansible, which only those who give a file should wait for.
    from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._variables import PREFIX, load_specs, problems

    try:
        values: Any = yaml.safe_load(clean(read_file(path).text))
        if not isinstance(values, dict) or not {"gpufleet_policy", "gpufleet_expected"} & set(values):
            raise UserError(f"{path} sets neither gpufleet_policy nor gpufleet_expected")
        for problem in problems({str(k): v for k, v in values.items() if str(k).startswith(PREFIX)}, load_specs()):
            raise UserError(f"{path}: {problem}")
        return load_policy(values.get("gpufleet_policy"), values.get("gpufleet_expected"))
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
