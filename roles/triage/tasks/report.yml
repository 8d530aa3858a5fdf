---
- name: Compare the nodes and write the report
  gpufleet.diagnostics.fleet_report:
    playbook: "{{ _gpufleet_playbook | default('triage') }}"
    changes: "{{ _gpufleet_changes | default([]) }}"
    output_dir: "{{ gpufleet_output_dir }}"
    note: "{{ gpufleet_report_note }}"
    fail_on: "{{ gpufleet_fail_on }}"
  run_once: true
  become: false
  register: gpufleet_report
