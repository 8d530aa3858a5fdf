---
- name: Return GPU nodes to service
  hosts: "{{ lookup('gpufleet.diagnostics.target_hosts') }}"
  gather_facts: false # it can hang on a sick node
  tasks:
    - name: Return to service
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.return_to_service
        rolespec_validate: false
