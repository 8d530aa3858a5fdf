---
- name: Create the simulated nodes
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the simulator
      ansible.builtin.command:
        cmd: gpufleet sim create {{ fleet | quote }} {{ simulate }}
        creates: "{{ fleet }}/inventory.yml"
