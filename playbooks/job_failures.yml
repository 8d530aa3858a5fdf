---
- name: Say why jobs failed
  hosts: "{{ lookup('gpufleet.diagnostics.target_hosts') }}"
  gather_facts: false # it can hang on a sick node
  tasks:
    - name: Attribute
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.job_failures
        rolespec_validate: false
