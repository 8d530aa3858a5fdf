---
- name: Read the scheduler
  gpufleet.diagnostics.scheduler_node:
    scheduler: "{{ gpufleet_scheduler }}"
    tool_path: "{{ gpufleet_scheduler_tool_path }}"
    timeout: "{{ gpufleet_scheduler_timeout }}"
    state: read
    with_jobs: "{{ _gpufleet_with_jobs | default(false) }}"
  environment: "{{ gpufleet_scheduler_environment }}"
  delegate_to: "{{ gpufleet_scheduler_host }}"
  become: "{{ gpufleet_scheduler_become }}"
  run_once: true
  register: _gpufleet_cluster
