---
- name: Find the nodes that slow an all-reduce down
  hosts: "{{ lookup('gpufleet.diagnostics.target_hosts') }}"
  gather_facts: false # it can hang on a sick node
  tasks:
    - name: Search
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.find_slow_node
        rolespec_validate: false
