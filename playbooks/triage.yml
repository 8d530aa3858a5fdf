---
- name: Triage GPU nodes
  hosts: "{{ lookup('gpufleet.diagnostics.target_hosts') }}"
  gather_facts: false # it can hang on a sick node
  tasks:
    - name: Triage
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.triage
        rolespec_validate: false
