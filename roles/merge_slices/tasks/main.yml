---
- name: Check the variables
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.common
    rolespec_validate: false
  vars:
    _gpufleet_slicing: merges

- name: Fetch the parts
  gpufleet.diagnostics.fetch_slices:
    part_of: "{{ (gpufleet_part_of or gpufleet_summary.part_of | default('', true)) | string }}"
    archive_dir: "{{ gpufleet_archive_dir }}"
    output_dir: "{{ gpufleet_output_dir }}"
  delegate_to: "{{ gpufleet_archive_host }}"
  run_once: true
  any_errors_fatal: true
  become: false
  register: _gpufleet_draft

- name: Report
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.triage
    tasks_from: report
    rolespec_validate: false
  vars:
    _gpufleet_playbook: "{{ _gpufleet_draft.playbook }}"
    _gpufleet_merged: "{{ _gpufleet_draft.parts }}"
    _gpufleet_drafted: true
