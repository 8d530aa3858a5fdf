"""After a run: compare it with earlier runs, notify the webhook, and store the open findings for the next run."""

from __future__ import annotations

import time
from collections.abc import Callable, Container, Mapping
from pathlib import Path

from ...module_utils._base.packing import unpacked
from ...module_utils._model.policy import Policy
from ...module_utils._runs import open_findings
from .._common.report_types import Report
from .._fleet.results import why_it_failed
from .._fleet.task_results import TaskResult
from .._report.events import with_events_once
from .._report.store import write_text
from . import changes as tracking
from . import webhook


class FollowUp:
    def __init__(
        self,
        report: Report,
        folder: Path,
        archived: TaskResult | None,
        inventory: Container[str],
        began: float | None = None,
        policies: Mapping[str, Policy] | None = None,
    ) -> None:
        """Fill in the report's `changes`. `archived` is the result of earlier_runs_info, if there is an archive."""
        self._report, self._folder, self._entries = report, folder, None
        self._location = f"{archived['location']}/{folder.name}" if archived and "location" in archived else str(folder)
        try:
            if archived and "packed" not in archived:
                raise OSError(why_it_failed(archived))
            earlier = unpacked(archived["packed"]) if archived else open_findings.read(str(folder.parent))
        except OSError as error:  # reporting every finding as new would raise a false alarm on each run
            report["notes"].append(f"What has changed is not known, since the earlier runs cannot be read: {error}")
            return
        now = time.time()
        changes, self._entries = tracking.track(report, earlier["nodes"], inventory, began or now, now, policies)
        report["changes"] = {
            "previous_run": earlier["run"],
            "new": with_events_once(changes["new"]),
            "open": with_events_once(changes["open"]),
            "resolved": with_events_once(changes["resolved"]),
            "not_checked": changes["not_checked"],
        }
        report["notes"] += earlier["problems"]
        self._store()

    def announce(self, given_url: object, kind: str, send: Callable[[str, Mapping[str, object]], None]) -> str | None:
        """Return "sent", "no_change" or "failed", or None without a URL. The next run sends a failed message again."""
        try:
            url = webhook.url_of(given_url)
            if not url:
                return None
            if self._entries is None:
                raise webhook.WebhookError("the changes are not known")
            untold = tracking.untold(self._entries, self._report["nodes"])
            news = {kind: with_events_once(changes) for kind, changes in untold.items()}
            if any(news.values()):
                send(url, webhook.message(kind, self._report, news, self._location))
        except (ValueError, webhook.WebhookError) as error:
            self._report["notes"].append(
                f"The webhook did not receive the message, so the next run sends it again: {error}"
            )
            return "failed"
        self._entries = tracking.as_told(self._entries, self._report["nodes"])
        self._store()
        return "sent" if any(news.values()) else "no_change"

    def _store(self) -> None:
        write_text(self._folder / open_findings.FILE_NAME, open_findings.dump(self._entries or {}))
