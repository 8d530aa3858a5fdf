---
- name: Examine the nodes
  ansible.builtin.import_tasks: examine.yml
  vars:
    _gpufleet_diag_level: "{{ [gpufleet_diag_level | int, 1] | min }}"

- name: See which nodes the scheduler holds # noqa: ignore-errors
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.common
    tasks_from: read_scheduler
    rolespec_validate: false
  vars:
    _gpufleet_with_jobs: true
  ignore_errors: true
  ignore_unreachable: true
  when: gpufleet_scheduler != 'none'

- name: Plan
  gpufleet.diagnostics.load_plan:
    job: "{{ _gpufleet_job }}"
    scheduler: "{{ gpufleet_scheduler }}"
    scheduler_nodes: "{{ _gpufleet_cluster.nodes | default(omit) }}"
    launch_host: "{{ gpufleet_launch_host | default(omit, true) }}"
    scheduler_host: "{{ gpufleet_scheduler_host }}"
    scheduler_tool_path: "{{ gpufleet_scheduler_tool_path }}"
    profile: "{{ gpufleet_profile | default(omit, true) }}"
    expected: "{{ gpufleet_expected }}"
  run_once: true
  become: false
  register: _gpufleet_plan
