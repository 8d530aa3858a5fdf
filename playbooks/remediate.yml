---
- name: Recover faulty GPU nodes
  hosts: "{{ lookup('gpufleet.diagnostics.target_hosts') }}"
  gather_facts: false # it can hang on a sick node
  tasks:
    - name: Remediate
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.remediate
        rolespec_validate: false
