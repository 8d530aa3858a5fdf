"""Exit codes, by the monitoring convention."""

from __future__ import annotations

BY_STATUS = {"healthy": 0, "degraded": 1, "faulty": 2, "unknown": 3}
BY_RESULT = {"pass": 0, "fail": 2, "incomplete": 3}  # of an acceptance run
BAD_INPUT = 3


class UserError(Exception):
    """Bad input. The message is printed, with no traceback."""
