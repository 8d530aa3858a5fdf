---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.common
    rolespec_validate: false

# A node that fails or cannot be reached stays in the play, so that the report is written even if all do.
- name: Examine the node
  gpufleet.diagnostics.node_triage:
    root: "{{ gpufleet_root }}"
    tool_path: "{{ gpufleet_tool_path }}"
    timeout: "{{ gpufleet_timeout }}"
    diag_level: "{{ gpufleet_diag_level }}"
    policy: "{{ gpufleet_policy }}"
    expected: "{{ gpufleet_expected }}"
    pack_facts: true
  become: true
  # Beyond two looks of five probes in a row and the longest diagnostic, the node itself hangs.
  timeout: "{{ (10 * gpufleet_timeout | float + (12120 if gpufleet_diag_level | int > 1 else 120)) | int }}"
  ignore_errors: true
  ignore_unreachable: true
  register: gpufleet_triage

- name: Compare the nodes and write the report
  gpufleet.diagnostics.fleet_report:
    output_dir: "{{ gpufleet_output_dir }}"
    note: "{{ gpufleet_report_note }}"
    fail_on: "{{ gpufleet_fail_on }}"
  run_once: true
  become: false
  register: gpufleet_report
