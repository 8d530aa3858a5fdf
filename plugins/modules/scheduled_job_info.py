#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: scheduled_job_info
short_description: Ask the scheduler where a job runs, why it waits, or how it ended
description:
  - Runs with C(run_once), where the scheduler's client is.
author: The gpufleet developers (!UNKNOWN)
options:
  scheduler:
    description: The scheduler. With V(none), the form of O(job_id) says which.
    type: str
    choices: [slurm, kubernetes, none]
    default: none
  job_id:
    description:
      - A Slurm job's id. Under Kubernetes, NAMESPACE/NAME of a pod, a Job, a JobSet, a PyTorchJob or the like.
      - Without one, every host of the play counts as the job's.
    type: str
  tool_path:
    description: The folders searched for the client. When empty, PATH.
    type: list
    elements: path
    default: []
  timeout:
    description: Seconds for one command.
    type: float
    default: 60
"""

EXAMPLES = r"""
- name: Find job 4812
  gpufleet.diagnostics.scheduled_job_info:
    scheduler: slurm
    job_id: "4812"
  delegate_to: login01
  run_once: true
  register: found
"""

RETURN = r"""
job:
  description:
    - Its C(state), its C(ending), its C(user), and the C(reason) for which it waits or ended.
    - C(failed_attempts) counts the times that it has ended badly, and C(failed_on) names their nodes.
    - C(logs) has the C(path) of each of its logs, and the C(node) that writes it.
    - Under Kubernetes, C(pods) has each pod's C(name), C(uid), C(node), C(phase) and C(gpus). For one pod of a job,
      C(part_of) names that job.
    - While it runs, C(hosts) has its GPUs on each host of the play, and C(absent) its other nodes. C(host_of) gives
      the host for each of the scheduler's names.
  returned: success
  type: dict
notes:
  description: Says which nodes of a failed job are not in the play, if any.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._jobs.sources.table import JOB_SOURCES
from ..module_utils._schedulers.interface import SchedulerError
from ..module_utils._system.node import Node


def main() -> None:
    options = {
        "scheduler": {"type": "str", "choices": ["slurm", "kubernetes", "none"], "default": "none"},
        "job_id": {"type": "str"},
        "tool_path": {"type": "list", "elements": "path", "default": []},
        "timeout": {"type": "float", "default": 60},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    params = module.params
    try:
        host = Node("/", params["tool_path"], params["timeout"])
        job = JOB_SOURCES[params["scheduler"]](host).look_up(params["job_id"])
    except (SchedulerError, ValueError) as error:
        module.fail_json(msg=f"job {params['job_id']} cannot be looked up: {error}")
    module.exit_json(changed=False, job=job)


if __name__ == "__main__":
    main()
