---
- name: Merge the parts of a sliced triage
  hosts: "{{ lookup('gpufleet.diagnostics.target_hosts') }}"
  gather_facts: false # no node is reached
  tasks:
    - name: Merge
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.merge_slices
        rolespec_validate: false
