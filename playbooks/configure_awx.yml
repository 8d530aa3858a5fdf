---
- name: Configure AWX
  hosts: localhost,all # with localhost alone, a limit would skip the play; no other host is contacted
  gather_facts: false
  tasks:
    - name: Configure
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.configure_awx
        rolespec_validate: false
