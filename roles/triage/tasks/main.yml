---
- name: Examine the nodes
  ansible.builtin.import_tasks: examine.yml
  vars:
    _gpufleet_collects: "{{ _gpufleet_bundle | default(gpufleet_bundle) }}"

- name: Collect the bundles
  ansible.builtin.import_tasks: bundles.yml

- name: Report
  ansible.builtin.import_tasks: report.yml
  vars:
    _gpufleet_drafted: true
    _gpufleet_collects: "{{ _gpufleet_bundle | default(gpufleet_bundle) }}"
