---
- name: Examine the nodes
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.triage
    tasks_from: examine
    rolespec_validate: false

- name: Write the report of the nodes as they were found
  gpufleet.diagnostics.fleet_report:
    draft: always
    playbook: remediate
    output_dir: "{{ gpufleet_output_dir }}"
    note: "{{ gpufleet_report_note }}"
  run_once: true
  become: false
  register: _gpufleet_draft

# A failure stops its own node alone. The report lists it, and then fails the play.
- name: Recover the faulty nodes # noqa: ignore-errors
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
        job: remediate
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

    - name: Recover and test the node
      gpufleet.diagnostics.node_recover:
        root: "{{ gpufleet_root }}"
        tool_path: "{{ gpufleet_tool_path }}"
        timeout: "{{ gpufleet_timeout }}"
        state_dir: "{{ gpufleet_state_dir }}"
        policy: "{{ gpufleet_policy }}"
        expected: "{{ gpufleet_expected }}"
        allow_reset: "{{ gpufleet_allow_reset }}"
        allow_reboot: "{{ gpufleet_allow_reboot }}"
        reboot_timeout: "{{ gpufleet_reboot_timeout }}"
        bundle_dir: "{{ omit if gpufleet_bundle == 'never' else _gpufleet_draft.folder ~ '/bundles' }}"
        bug_report_timeout: "{{ 0 if gpufleet_bundle == 'never' else gpufleet_bug_report_timeout }}"
        extra_system_data: "{{ gpufleet_bug_report_sysrq }}"
        job_logs: "{{ gpufleet_bundle_logs }}"
        log_limit_mb: "{{ gpufleet_bundle_log_limit_mb }}"
        note: "{{ gpufleet_report_note }}"
        wait: "{{ gpufleet_job_wait_seconds if gpufleet_scheduler == 'none' else 0 }}"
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
    _gpufleet_playbook: remediate
    _gpufleet_drafted: true
    _gpufleet_actions:
      - _gpufleet_cluster
      - _gpufleet_plan
      - _gpufleet_drained
      - _gpufleet_idle
      - _gpufleet_recovery
      - _gpufleet_resumed
