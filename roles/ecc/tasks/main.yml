---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.common
    rolespec_validate: false
    allow_duplicates: false

- name: Set the ECC mode
  gpufleet.diagnostics.gpu_settings:
    root: "{{ gpufleet_root }}"
    tool_path: "{{ gpufleet_tool_path }}"
    timeout: "{{ gpufleet_timeout }}"
    state_dir: "{{ gpufleet_state_dir }}"
    ecc: "{{ gpufleet_ecc_enabled }}"
  become: true
  when: gpufleet_expected.ecc | default(true) | bool or not gpufleet_ecc_enabled | bool
  register: _gpufleet_ecc

- name: Reboot where that is owed
  when: gpufleet_allow_reboot | bool
  block:
    - name: Examine the nodes
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.triage
        tasks_from: examine
        rolespec_validate: false

    - name: Read the scheduler
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.common
        tasks_from: read_scheduler
        rolespec_validate: false

    - name: Plan
      gpufleet.diagnostics.recovery_plan:
        job: ecc
        settings: _gpufleet_ecc
        scheduler: "{{ gpufleet_scheduler }}"
        scheduler_nodes: "{{ _gpufleet_cluster.nodes | default(omit) }}"
        max_drained: "{{ gpufleet_max_drained | string }}"
        allow_reset: "{{ gpufleet_allow_reset }}"
        allow_reboot: "{{ gpufleet_allow_reboot }}"
      run_once: true
      become: false
      register: _gpufleet_plan

    - name: Go through the batches
      ansible.builtin.include_tasks: batch.yml
      loop: "{{ [] if ansible_check_mode else _gpufleet_plan.batches | default([]) }}"
      loop_control:
        loop_var: _gpufleet_nodes
        label: "{{ _gpufleet_nodes | map(attribute='host') | join(', ') }}"
