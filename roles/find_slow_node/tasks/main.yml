---
- name: See which nodes can be tested
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.triage
    tasks_from: before_load
    rolespec_validate: false
  vars:
    _gpufleet_job: search

# The report lists a failure, and then fails the play.
- name: Search # noqa: ignore-errors
  ignore_errors: true
  ignore_unreachable: true
  block:
    - name: Hold the node
      gpufleet.diagnostics.node_hold:
        root: "{{ gpufleet_root }}"
        timeout: "{{ gpufleet_timeout }}"
        state_dir: "{{ gpufleet_state_dir }}"
        search: "{{ _gpufleet_plan.search.id }}"
        seconds: "{{ gpufleet_search_timeout | float + gpufleet_pair_timeout | float }}"
      become: true
      when: inventory_hostname in _gpufleet_plan.hosts
      register: _gpufleet_held

    - name: Run all-reduces in groups and in pairs
      gpufleet.diagnostics.nccl_search:
        root: "{{ _gpufleet_plan.launch.root }}"
        tool_path: "{{ _gpufleet_plan.launch.tool_path }}"
        plan: "{{ _gpufleet_plan.search }}"
        holds: _gpufleet_held
        launcher: "{{ gpufleet_launcher }}"
        program: "{{ gpufleet_all_reduce_program }}"
        size: "{{ gpufleet_pair_message_size }}"
        test_timeout: "{{ gpufleet_pair_timeout }}"
        search_timeout: "{{ gpufleet_search_timeout }}"
        tolerance_percent: "{{ gpufleet_pair_tolerance_percent }}"
        floor_gbs: "{{ gpufleet_pair_floor_gbs or omit }}"
        rank_environment: "{{ gpufleet_rank_environment }}"
        slurm_arguments: "{{ gpufleet_slurm_arguments }}"
        mpirun_arguments: "{{ gpufleet_mpirun_arguments }}"
        reconnect_timeout: "{{ gpufleet_reconnect_timeout }}"
      environment: "{{ gpufleet_scheduler_environment }}"
      delegate_to: "{{ _gpufleet_plan.launch.host }}"
      become: "{{ gpufleet_scheduler_become }}"
      run_once: true
      register: _gpufleet_search

    - name: End what is left of the ranks, and release the node
      gpufleet.diagnostics.node_hold:
        root: "{{ gpufleet_root }}"
        state_dir: "{{ gpufleet_state_dir }}"
        search: "{{ _gpufleet_plan.search.id }}"
        state: released
      become: true
      when: inventory_hostname in _gpufleet_plan.hosts
      register: _gpufleet_released

- name: Report
  ansible.builtin.import_role:
    name: gpufleet.diagnostics.triage
    tasks_from: report
    rolespec_validate: false
  vars:
    _gpufleet_playbook: find_slow_node
    _gpufleet_actions: [_gpufleet_cluster, _gpufleet_search, _gpufleet_released]
