---
- name: Verify, after a reboot
  hosts: "{{ lookup('gpufleet.diagnostics.target_hosts') }}"
  gather_facts: false
  tasks:
    - name: Reboot the simulated node
      ansible.builtin.command:
        cmd: gpufleet sim reboot {{ fleet | quote }} {{ inventory_hostname }}
      changed_when: true
      when: verify_after_reboot

    - name: Examine it
      gpufleet.diagnostics.node_triage:
        root: "{{ gpufleet_root }}"
        tool_path: "{{ gpufleet_tool_path }}"
      register: node

    - name: See that it is healthy, and every GPU as wanted
      ansible.builtin.assert:
        that:
          - node.findings == []
          - node.status == 'healthy'
          - node.facts.gpus | map(attribute=item.key) | unique == [item.value]
      loop: "{{ every_gpu | dict2items }}"
