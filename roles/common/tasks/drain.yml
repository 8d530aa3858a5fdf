---
- name: Drain, within the budget
  gpufleet.diagnostics.scheduler_node:
    scheduler: "{{ gpufleet_scheduler }}"
    tool_path: "{{ gpufleet_scheduler_tool_path }}"
    timeout: "{{ gpufleet_scheduler_timeout }}"
    state: drained
    nodes: "{{ _gpufleet_nodes }}"
    max_drained: "{{ gpufleet_max_drained | string }}"
    no_jobs_will_start: "{{ gpufleet_no_jobs_will_start }}"
  environment: "{{ gpufleet_scheduler_environment }}"
  delegate_to: "{{ gpufleet_scheduler_host }}"
  become: "{{ gpufleet_scheduler_become }}"
  run_once: true
  register: _gpufleet_drained
