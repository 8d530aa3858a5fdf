---
- name: Set up the project, templates, workflows and schedules, with awx.awx
  gpufleet.diagnostics.awx_objects:
  delegate_to: localhost
  run_once: true
  any_errors_fatal: true
  vars:
    ansible_become: false # an inventory's value would outrank the keyword
