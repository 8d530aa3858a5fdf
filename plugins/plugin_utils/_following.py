"""Start a detached job on a task's host, and follow it to its end through lost connections."""

from __future__ import annotations

import contextlib
import time
import uuid
from typing import Any

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ._report.text import printable
from ._transfer import call_module, start_afresh

Json = dict[str, Any]

PROGRESS = "progress: "
_FIRST_WAIT_S, _LONGEST_WAIT_S = 10, 30
_RETRY_S = 2


def follow_job(action: Any, module: str, arguments: Json, task_vars: Any, label: str) -> Json:
    """Return the job's result, which has `failed` and `msg` if there is none."""
    job: Json = {"id": uuid.uuid4().hex, "seen": 0, "wait_s": _FIRST_WAIT_S}
    patience_s = float(arguments.get("reconnect_timeout", 600))
    place = {"root": arguments["root"]} if "root" in arguments else {}
    started, lost_at = False, None
    while True:
        name, options = ("job_status", place) if started else (module, arguments)
        try:
            status = call_module(action, name, {**options, "job": job}, task_vars)
            # A session that is cut can also show as a module that printed nothing.
            if status.get("failed") and "rc" in status and (started or status["rc"] < 0 or status["rc"] > 128):
                raise AnsibleError(status["msg"])
        except AnsibleError as error:
            if lost_at is None:
                lost_at = time.monotonic()
                _say(label, "the connection is lost; the work goes on")
            if time.monotonic() - lost_at > patience_s:
                return {"failed": True, "msg": f"the connection was lost for {patience_s:g} s: {error}"}
            start_afresh(action)
            time.sleep(_RETRY_S)
            continue
        if status.get("failed"):
            return status
        started, lost_at = True, None
        for line in status["progress"]:
            _say(label, line)
        if status["result"] is not None:
            with contextlib.suppress(AnsibleError):  # else it is swept away in a day
                call_module(action, "job_status", {**place, "job": {**job, "forget": True}}, task_vars)
                action._remove_tmp_path(action._connection._shell.tmpdir)
            return dict(status["result"])
        job.update(seen=job["seen"] + len(status["progress"]), wait_s=min(_LONGEST_WAIT_S, job["wait_s"] * 1.5))


def _say(label: str, line: str) -> None:
    Display().display(printable(f"{PROGRESS}{label}: {line}"))
