---
- name: Examine the nodes
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.triage
    tasks_from: examine
    rolespec_validate: false

# A failure stops its own node alone. The report lists it, and then fails the play.
- name: Drain the faulty nodes # noqa: ignore-errors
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
        job: drain
        scheduler: "{{ gpufleet_scheduler }}"
        scheduler_nodes: "{{ _gpufleet_cluster.nodes | default(omit) }}"
        max_drained: "{{ gpufleet_max_drained | string }}"
        allow_reset: "{{ gpufleet_allow_reset }}"
        allow_reboot: "{{ gpufleet_allow_reboot }}"
      run_once: true
      become: false
      register: _gpufleet_plan

    - name: Drain
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.common
        tasks_from: drain
        rolespec_validate: false

- name: Report
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.triage
    tasks_from: report
    rolespec_validate: false
  vars:
    _gpufleet_playbook: drain
    _gpufleet_actions:
      - _gpufleet_cluster
      - _gpufleet_plan
      - _gpufleet_drained
