#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: keep_run
short_description: Store a run on the task's host, and remove old runs
description:
  - Copies a run's folder from the controller as a stream, verifies each file, and points C(latest) at the copy.
  - Retention applies there and on the controller, once the copy is safe. It removes only the files that a run's
    C(run.json) lists, and never the latest run.
  - Check mode stores the run, as it writes the report, and removes nothing.
author: The gpufleet developers (!UNKNOWN)
options:
  folder:
    description: The run's folder on the controller, as M(gpufleet.diagnostics.fleet_report) returns it.
    type: path
    required: true
  archive_dir:
    description: The folder on the task's host that gets a folder for each run. Without it, nothing is copied.
    type: path
  keep_days:
    description: Remove runs that are older than this.
    type: float
  keep_runs:
    description: Remove all but this many runs of each playbook.
    type: int
  part_of:
    description: Store the run as one slice of this, for M(gpufleet.diagnostics.fetch_slices). Nothing is removed.
    type: str
  merged:
    description: The parts that the run was merged from. They are removed once it is stored.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Store the run where it outlives the controller
  gpufleet.diagnostics.keep_run:
    folder: "{{ gpufleet_report.folder }}"
    archive_dir: /srv/gpufleet
    keep_days: 90
  delegate_to: head01
  run_once: true
"""

RETURN = r"""
archived:
  description: The run's folder on the task's host.
  returned: with O(archive_dir)
  type: str
removed:
  description: The names of the runs that were removed, here or there.
  returned: success
  type: list
  elements: str
"""
