---
# A bug report takes minutes, and the verdicts should not wait for it.
- name: Write the report so far
  gpufleet.diagnostics.fleet_report:
    draft: before_bundles
    playbook: "{{ _gpufleet_playbook | default('triage') }}"
    actions: "{{ _gpufleet_actions | default([]) }}"
    bundle: "{{ _gpufleet_collects }}"
    part_of: "{{ _gpufleet_part_of | default(omit, true) }}"
    output_dir: "{{ gpufleet_output_dir }}"
    note: "{{ gpufleet_report_note }}"
  run_once: true
  become: false
  register: _gpufleet_draft

- name: Fetch the node's bundle
  gpufleet.diagnostics.node_bundle:
    root: "{{ gpufleet_root }}"
    tool_path: "{{ gpufleet_tool_path }}"
    timeout: "{{ gpufleet_timeout }}"
    state_dir: "{{ gpufleet_state_dir }}"
    examination: "{{ _gpufleet_examination | default(gpufleet_triage.examination) }}"
    fleet_findings: "{{ _gpufleet_draft.fleet_findings[inventory_hostname] | default([]) }}"
    bundle_dir: "{{ _gpufleet_draft.folder }}/bundles"
    bug_report_timeout: "{{ gpufleet_bug_report_timeout }}"
    extra_system_data: "{{ gpufleet_bug_report_sysrq }}"
    job_logs: "{{ gpufleet_bundle_logs }}"
    log_limit_mb: "{{ gpufleet_bundle_log_limit_mb }}"
    note: "{{ gpufleet_report_note }}"
    work_dirs: "{{ gpufleet_bundle_work_dirs }}"
  become: true
  when: inventory_hostname in _gpufleet_draft.due
  # Even a skipped task costs a process for each host, so with nothing due it is skipped once.
  run_once: "{{ not _gpufleet_draft.due }}"
  # Beyond both attempts, the logs' deadlines and the transfer at 1 MB/s, the node itself hangs.
  timeout: >-
    {{ (2 * gpufleet_bug_report_timeout | float + 20 * gpufleet_timeout | float
        + gpufleet_bundle_log_limit_mb | float) | int }}
  ignore_errors: true
  ignore_unreachable: true
  register: _gpufleet_collected
