---
- name: Remove the simulated nodes
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove their folder
      ansible.builtin.file:
        path: "{{ fleet }}"
        state: absent
