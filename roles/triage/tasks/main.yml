---
- name: Triage
  vars:
    _gpufleet_collects: "{{ _gpufleet_bundle | default(gpufleet_bundle) }}"
    _gpufleet_drafted: true
    _gpufleet_slicing: stores
    _gpufleet_part_of: "{{ gpufleet_part_of | default('', true) | string }}"
  block:
    - name: Examine the nodes
      ansible.builtin.import_tasks: examine.yml

    - name: Collect the bundles
      ansible.builtin.import_tasks: bundles.yml

    - name: Report
      ansible.builtin.import_tasks: report.yml
