---
- name: Judge each node's conformance
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.triage
    tasks_from: before_load
    rolespec_validate: false
  vars:
    _gpufleet_job: acceptance
    _gpufleet_collects: "{{ 'never' if gpufleet_bundle == 'never' else 'always' }}"

- name: Start the diagnostic, the bandwidth tests and the soak
  gpufleet.diagnostics.node_acceptance:
    root: "{{ gpufleet_root }}"
    tool_path: "{{ gpufleet_tool_path }}"
    timeout: "{{ gpufleet_timeout }}"
    state_dir: "{{ gpufleet_state_dir }}"
    policy: "{{ gpufleet_policy }}"
    expected: "{{ gpufleet_expected }}"
    plan: "{{ _gpufleet_plan.nodes[inventory_hostname] }}"
    diag_level: "{{ gpufleet_diag_level }}"
    soak_seconds: "{{ gpufleet_soak_seconds }}"
    all_reduce_program: "{{ gpufleet_all_reduce_program }}"
    nvbandwidth_program: "{{ gpufleet_nvbandwidth_program }}"
    benchmark_timeout: "{{ gpufleet_benchmark_timeout }}"
    reconnect_timeout: "{{ gpufleet_reconnect_timeout }}"
    wait: false
  become: true
  ignore_errors: true
  ignore_unreachable: true
  register: _gpufleet_started

- name: Follow the tests
  gpufleet.diagnostics.node_acceptance:
    root: "{{ gpufleet_root }}"
    plan: "{{ _gpufleet_plan.nodes[inventory_hostname] }}"
    started: "{{ _gpufleet_started.started }}"
    reconnect_timeout: "{{ gpufleet_reconnect_timeout }}"
  become: true
  ignore_errors: true
  ignore_unreachable: true
  register: _gpufleet_tested

- name: Collect the failed nodes' bundles, and report
  vars:
    _gpufleet_playbook: acceptance
    _gpufleet_actions: [_gpufleet_cluster, _gpufleet_tested]
    _gpufleet_collects: "{{ gpufleet_bundle }}"
    _gpufleet_examination: "{{ _gpufleet_tested.examination | default(gpufleet_triage.examination) }}"
    _gpufleet_drafted: true
  block:
    - name: Collect
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.triage
        tasks_from: bundles
        rolespec_validate: false

    - name: Report
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.triage
        tasks_from: report
        rolespec_validate: false
