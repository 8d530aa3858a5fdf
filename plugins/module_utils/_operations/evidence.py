"""Keep what a reset or a reboot is about to erase."""

from __future__ import annotations

import gzip
import json
import os
import time
from typing import Any

from .._ledger.store import keep_newest, write_atomically
from .._plain import plain
from .._probes.node import Captures, Node
from .common import Account, OperationError

_KEPT = 10


def keep_evidence(node: Node, captures: Captures, verdict: dict[str, Any], account: Account) -> None:
    """Raises if it cannot be kept, so that the step that would destroy it is not taken."""
    stamp = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{time.time_ns() % 10**9:09d}"
    name = f"{node.state_dir}/evidence/{stamp}.json.gz"
    content = {"format": 1, "verdict": verdict, "captures": plain(captures)}
    try:
        write_atomically(node.path(name), gzip.compress(json.dumps(content).encode()), mode=0o600)
        keep_newest(os.path.dirname(node.path(name)), "2", _KEPT)
    except OSError as error:
        raise OperationError(f"the evidence cannot be saved, so nothing that erases it is done: {error}") from error
    account.did("evidence", name)
