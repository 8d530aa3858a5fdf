---
- name: Drain faulty GPU nodes
  hosts: "{{ lookup('gpufleet.diagnostics.target_hosts') }}"
  gather_facts: false # it can hang on a sick node
  tasks:
    - name: Drain
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.drain
        rolespec_validate: false
