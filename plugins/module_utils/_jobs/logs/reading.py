"""Read logs that lie in users' folders, on a file server that may hang."""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import pwd
import stat
import zlib
from typing import Iterator, NamedTuple, Sequence

from ..._system.node import Node, within
from ..hangs import evidence
from .scanner import Scanner

MOST_FILES = 2048
_READ = 8 * 1024**2
_MOST_UNPACKED = 64 * 1024**3
_GZIP = b"\x1f\x8b"


class Found(NamedTuple):
    scanner: Scanner
    modified: list[float]  # of each file that was read
    problems: list[str]


def read_logs(
    node: Node, patterns: Sequence[str], owner: int | None = None, since: float = 0, scanner: Scanner | None = None
) -> Found:
    """With an `owner`, only that user's files count. Raises TimeoutError if the file system stops answering."""
    found = Found(scanner or Scanner(), [], [])
    with _acting_as(owner):
        paths = within(node.timeout, lambda: _matches(node, patterns))
        if len(paths) > MOST_FILES:
            found.problems.append(f"only {MOST_FILES} of {len(paths)} files were read")
        for path in paths[:MOST_FILES]:
            try:
                _read_one(node, path, found, owner, since)
            except TimeoutError:
                raise
            except OSError as error:
                found.problems.append(f"{path}: {error.strerror}")
    return found


def _matches(node: Node, patterns: Sequence[str]) -> list[str]:
    return sorted({path for pattern in patterns for path in node.matching(os.path.normpath(pattern))})


def _read_one(node: Node, path: str, found: Found, owner: int | None, since: float) -> None:
    descriptor, status = within(node.timeout, lambda: _open(node.path(path), owner))
    if status.st_mtime < since:
        os.close(descriptor)
        raise OSError(0, "it is older than the job")
    try:
        blocks = _unpacked(_blocks(descriptor, status.st_size, node.timeout))
        head = next(blocks, b"")
        if evidence.looks_like(head):
            found.scanner.snapshots.add_file(path, evidence.whole(itertools.chain([head], blocks)))
        else:
            for data in itertools.chain([head], blocks):
                found.scanner.write(data)
    finally:
        found.scanner.end_file(path)
        found.modified.append(status.st_mtime)


def _open(path: str, owner: int | None) -> tuple[int, os.stat_result]:
    """A link, or a path that a user chose, could lead to any file. So could a hard link: hence the owner."""
    if not stat.S_ISREG(os.lstat(path).st_mode):  # opening a device can have effects
        raise OSError(0, "it is a link, which is not followed" if os.path.islink(path) else "it is not a regular file")
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode) or owner not in (None, status.st_uid):
        os.close(descriptor)
        raise OSError(0, "it does not belong to the job's user")
    return descriptor, status


def _blocks(descriptor: int, size: int, timeout: float) -> Iterator[bytes]:
    """Up to the size that it had: a running job would never let the reading end."""
    hangs = False
    try:
        while size > 0:
            data = within(timeout, lambda: os.read(descriptor, _READ))
            size = size - len(data) if data else 0
            yield data
    except TimeoutError:
        hangs = True
        raise
    finally:
        if not hangs:  # closing would wait for the same server
            os.close(descriptor)


def _unpacked(blocks: Iterator[bytes]) -> Iterator[bytes]:
    data = next(blocks, b"")
    if not data.startswith(_GZIP):
        yield data
        yield from blocks
        return
    inflater, total = zlib.decompressobj(31), 0
    while data:
        try:
            part = inflater.decompress(data, _READ)
        except zlib.error as error:
            raise OSError(errno.EILSEQ, "the compressed file is damaged") from error
        total += len(part)
        if total > _MOST_UNPACKED:
            raise OSError(errno.EFBIG, f"it unpacks to more than {_MOST_UNPACKED // 1024**3} GiB")
        yield part
        data = inflater.unused_data or inflater.unconsumed_tail or next(blocks, b"")
        if inflater.eof and data:  # the next gzip member
            inflater = zlib.decompressobj(31)
    yield inflater.flush()


@contextlib.contextmanager
def _acting_as(uid: int | None) -> Iterator[None]:
    """Root reads with the user's rights: that is all a job could reach, and NFS grants root less."""
    if not uid or os.geteuid():
        yield
        return
    try:
        user = pwd.getpwuid(uid)
        group, groups = user.pw_gid, os.getgrouplist(user.pw_name, user.pw_gid)
    except KeyError:
        group, groups = 65534, []
    own_group, own_groups = os.getegid(), os.getgroups()
    try:
        os.setgroups(groups)
        os.setegid(group)
        os.seteuid(uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(own_group)
        os.setgroups(own_groups)
