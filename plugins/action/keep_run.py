# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils import _runs
from ..module_utils._bundles.archive import checksum
from ..plugin_utils._ansible_values import native
from ..plugin_utils._report.text import printable
from ..plugin_utils._transfer import call_module, login_uid, upload

_OPTIONS = {
    "folder": {"type": "path", "required": True},
    "archive_dir": {"type": "str"},  # a ~ in it is the archive host's
    "keep_days": {"type": "float"},
    "keep_runs": {"type": "int"},
}


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        options = native(self.validate_argument_spec(_OPTIONS)[1])
        folder, limits = Path(options["folder"]).resolve(), (options["keep_days"], options["keep_runs"])
        run = _runs.own_run(str(folder))
        if run is None:
            return {"failed": True, "msg": f"{folder} is not the folder of a run"}
        if any(limit is not None and limit <= 0 for limit in limits):
            return {"failed": True, "msg": "keep_days and keep_runs must be above 0"}
        host = self._task.delegate_to or task_vars["inventory_hostname"]
        result: dict[str, Any] = {"changed": False, "removed": []}
        try:
            if options["archive_dir"]:
                result.update(self._archive(folder, run, options, task_vars))
                Display().display(printable(f"Stored on {host}: {result['archived']}"))
        except (AnsibleError, OSError) as error:
            return {"failed": True, "msg": f"the run is not stored on {host}, and stays in {folder}: {error}"}
        if any(limits) and not self._task.check_mode:
            result["removed"] = sorted({*result["removed"], *_runs.prune(str(folder.parent), run.name, *limits)})
        return result

    def _archive(self, folder: Path, run: _runs.Run, options: dict[str, Any], task_vars: Any) -> dict[str, Any]:
        def step(**values: object) -> dict[str, Any]:
            given = {key: value for key, value in options.items() if value is not None}
            result = call_module(self, "keep_run", {**given, "step": values}, task_vars)
            if result.get("failed"):
                raise AnsibleError(result["msg"])
            return result

        files = {name: _describe(folder / name) for name in run.files}
        arriving = step(name="prepare", files=files, owner=login_uid(self))["arriving"]
        try:
            for number, name in enumerate(sorted(files)):
                upload(self, folder / name, f"{arriving}/{number}")
        except BaseException:
            with contextlib.suppress(AnsibleError):
                step(name="discard", arriving=arriving)
            raise
        stored = step(name="commit", arriving=arriving, files=files, run=run._asdict())
        self._remove_tmp_path(self._connection._shell.tmpdir)
        return {key: stored[key] for key in ("archived", "removed")}


def _describe(path: Path) -> dict[str, Any]:
    status = path.stat()
    return {"size_bytes": status.st_size, "mode": status.st_mode & 0o777, "sha256": checksum(str(path))}
