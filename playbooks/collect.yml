---
- name: Collect evidence from GPU nodes
  hosts: "{{ lookup('gpufleet.diagnostics.target_hosts') }}"
  gather_facts: false # it can hang on a sick node
  tasks:
    - name: Collect
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.collect
        rolespec_validate: false
