---
- name: Test GPU nodes for acceptance
  hosts: "{{ lookup('gpufleet.diagnostics.target_hosts') }}"
  gather_facts: false # it can hang on a sick node
  tasks:
    - name: Test
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.acceptance
        rolespec_validate: false
