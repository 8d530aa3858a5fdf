---
- name: Reboot one batch, unless an earlier one went wrong
  when: not _gpufleet_halted | default(false)
  block:
    - name: Drain
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.common
        tasks_from: drain
        rolespec_validate: false

    - name: Wait for jobs
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.common
        tasks_from: wait
        rolespec_validate: false

    - name: Reboot
      gpufleet.diagnostics.node_reboot:
        root: "{{ gpufleet_root }}"
        tool_path: "{{ gpufleet_tool_path }}"
        timeout: "{{ gpufleet_timeout }}"
        state_dir: "{{ gpufleet_state_dir }}"
        policy: "{{ gpufleet_policy }}"
        expected: "{{ gpufleet_expected }}"
        reason: the ECC mode
        reboot_timeout: "{{ gpufleet_reboot_timeout }}"
      become: true
      when: inventory_hostname in _gpufleet_idle.ready | default([]) and _gpufleet_ecc.reboot_required
      register: _gpufleet_rebooted

    - name: Verify the node
      gpufleet.diagnostics.node_triage:
        root: "{{ gpufleet_root }}"
        tool_path: "{{ gpufleet_tool_path }}"
        timeout: "{{ gpufleet_timeout }}"
        state_dir: "{{ gpufleet_state_dir }}"
        policy: "{{ gpufleet_policy }}"
        expected: "{{ gpufleet_expected }}"
        pack_facts: true
      become: true
      when: inventory_hostname in _gpufleet_idle.ready | default([]) and _gpufleet_rebooted is succeeded
      register: _gpufleet_verdict
      failed_when: _gpufleet_verdict.status | default('unknown') in ['faulty', 'unknown']

    - name: Verify the ECC mode
      gpufleet.diagnostics.gpu_settings:
        root: "{{ gpufleet_root }}"
        tool_path: "{{ gpufleet_tool_path }}"
        timeout: "{{ gpufleet_timeout }}"
        state_dir: "{{ gpufleet_state_dir }}"
        ecc: "{{ gpufleet_ecc_enabled }}"
      become: true
      when: _gpufleet_verdict.status | default('unknown') in ['healthy', 'degraded']
      register: _gpufleet_verified
      failed_when: _gpufleet_verified.reboot_required | default(true)

    - name: Resume
      ansible.builtin.import_role:
        name: gpufleet.diagnostics.common
        tasks_from: resume
        rolespec_validate: false
      vars:
        _gpufleet_only_reason: reboot for the ECC mode
      when: not _gpufleet_verified.reboot_required | default(true)

    - name: Keep the batch's results for the report
      ansible.builtin.set_fact:
        _gpufleet_ecc_reboot: "{{ [_gpufleet_drained, _gpufleet_idle, _gpufleet_rebooted, _gpufleet_verdict,
          _gpufleet_verified, _gpufleet_resumed] }}"
      when: inventory_hostname in _gpufleet_nodes | map(attribute='host')

    - name: Halt if a node of the batch did not verify
      ansible.builtin.set_fact:
        _gpufleet_halted: "{{ lookup('gpufleet.diagnostics.any_result', 'failed', '_gpufleet_ecc_reboot', _hosts) }}"
      vars:
        _hosts: "{{ _gpufleet_nodes | map(attribute='host') | list }}"
      run_once: true
