---
- name: Wait for the node's jobs
  gpufleet.diagnostics.scheduler_node:
    scheduler: "{{ gpufleet_scheduler }}"
    tool_path: "{{ gpufleet_scheduler_tool_path }}"
    timeout: "{{ gpufleet_scheduler_timeout }}"
    state: idle
    nodes: "{{ _gpufleet_nodes | selectattr('host', 'eq', inventory_hostname) }}"
    wait: "{{ gpufleet_job_wait_seconds }}"
    evict: "{{ gpufleet_allow_evict }}"
    allow_others_drains: "{{ gpufleet_allow_others_drains }}"
    no_jobs_will_start: "{{ gpufleet_no_jobs_will_start }}"
  environment: "{{ gpufleet_scheduler_environment }}"
  delegate_to: "{{ gpufleet_scheduler_host }}"
  become: "{{ gpufleet_scheduler_become }}"
  when: inventory_hostname in _gpufleet_drained.ready | default([]) | intersect(_gpufleet_plan.work)
  register: _gpufleet_idle
