---
- name: Triage
  vars:
    _gpufleet_collects: "{{ _gpufleet_bundle | default(gpufleet_bundle) }}"
    _gpufleet_drafted: true
  block:
    - name: Examine the nodes
      ansible.builtin.import_tasks: examine.yml

    - name: Collect the bundles
      ansible.builtin.import_tasks: bundles.yml

    - name: Report
      ansible.builtin.import_tasks: report.yml
