---
- name: Examine the nodes
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.triage
    tasks_from: examine
    rolespec_validate: false

# A failure stops its own node alone. The report lists it, and then fails the play.
- name: Return the nodes that are out # noqa: ignore-errors
  ignore_errors: true
  ignore_unreachable: true
  vars:
    _gpufleet_nodes: "{{ _gpufleet_plan.nodes }}"
  block:
    - name: Read the scheduler
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.common
        tasks_from: read_scheduler
        rolespec_validate: false

    - name: Plan
      gpufleet.diagnostics.recovery_plan:
        job: return
        vouched: "{{ (gpufleet_repair ~ gpufleet_override) | length > 0 }}"
        scheduler: "{{ gpufleet_scheduler }}"
        scheduler_nodes: "{{ _gpufleet_cluster.nodes | default(omit) }}"
        max_drained: "{{ gpufleet_max_drained | string }}"
        allow_reset: "{{ gpufleet_allow_reset }}"
        allow_reboot: "{{ gpufleet_allow_reboot }}"
        allow_others_drains: "{{ gpufleet_allow_others_drains }}"
      run_once: true
      become: false
      register: _gpufleet_plan

    - name: Drain
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.common
        tasks_from: drain
        rolespec_validate: false
      when: not ansible_check_mode

    - name: Wait for jobs
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.common
        tasks_from: wait
        rolespec_validate: false
      when: not ansible_check_mode

    - name: Test the node and lift its quarantine
      gpufleet.diagnostics.node_return:
        root: "{{ gpufleet_root }}"
        tool_path: "{{ gpufleet_tool_path }}"
        timeout: "{{ gpufleet_timeout }}"
        state_dir: "{{ gpufleet_state_dir }}"
        policy: "{{ gpufleet_policy }}"
        expected: "{{ gpufleet_expected }}"
        repair: "{{ gpufleet_repair }}"
        override: "{{ gpufleet_override }}"
      become: true
      when: inventory_hostname in _gpufleet_idle.ready | default([])
      register: _gpufleet_recovery

    - name: Resume
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.common
        tasks_from: resume
        rolespec_validate: false
      when: _gpufleet_recovery.recovered | default(false)

- name: Report
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.triage
    tasks_from: report
    rolespec_validate: false
  vars:
    _gpufleet_playbook: return_to_service
    _gpufleet_actions:
      - _gpufleet_cluster
      - _gpufleet_plan
      - _gpufleet_drained
      - _gpufleet_idle
      - _gpufleet_recovery
      - _gpufleet_resumed
