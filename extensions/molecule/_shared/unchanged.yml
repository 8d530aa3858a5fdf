---
- name: See that check mode changed nothing
  hosts: "{{ lookup('gpufleet.diagnostics.target_hosts') }}"
  gather_facts: false
  tasks:
    - name: Look at what the stand-ins were made to do, and at the node's files
      ansible.builtin.assert:
        that:
          - (lookup('file', gpufleet_root ~ '/../state.json') | from_json).history == []
          - (gpufleet_root ~ '/etc') is not exists
