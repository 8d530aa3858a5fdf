---
- name: Converge
  hosts: "{{ lookup('gpufleet.diagnostics.target_hosts') }}"
  gather_facts: false
  diff: true
  tasks:
    - name: Apply the role
      ansible.builtin.include_role:
        name: gpufleet.diagnostics.{{ role_under_test }}
