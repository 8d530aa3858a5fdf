---
- name: Check each node between Slurm jobs
  hosts: "{{ lookup('gpufleet.diagnostics.target_hosts') }}"
  gather_facts: false # it can hang on a sick node
  tasks:
    - name: Install
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.install_gate
        rolespec_validate: false
