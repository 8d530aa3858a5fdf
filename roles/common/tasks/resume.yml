---
- name: Resume the node
  gpufleet.diagnostics.scheduler_node:
    scheduler: "{{ gpufleet_scheduler }}"
    tool_path: "{{ gpufleet_scheduler_tool_path }}"
    timeout: "{{ gpufleet_scheduler_timeout }}"
    state: resumed
    nodes:
      - host: "{{ inventory_hostname }}"
        name: "{{ (_gpufleet_nodes | selectattr('host', 'eq', inventory_hostname) | first).name }}"
        reason: "{{ _gpufleet_only_reason | default('') }}"
  environment: "{{ gpufleet_scheduler_environment }}"
  delegate_to: "{{ gpufleet_scheduler_host }}"
  become: "{{ gpufleet_scheduler_become }}"
  register: _gpufleet_resumed
