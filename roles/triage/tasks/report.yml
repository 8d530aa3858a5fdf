---
- name: Write and keep the report
  run_once: true
  become: false
  block:
    - name: Compare the nodes and write the report
      gpufleet.diagnostics.fleet_report:
        playbook: "{{ _gpufleet_playbook | default('triage') }}"
        changes: "{{ _gpufleet_changes | default([]) }}"
        collected: "{{ '_gpufleet_collected' if _gpufleet_collects is defined else omit }}"
        bundle: "{{ _gpufleet_collects | default('never') }}"
        folder: "{{ _gpufleet_draft.folder | default(omit) if _gpufleet_drafted | default(false) else omit }}"
        output_dir: "{{ gpufleet_output_dir }}"
        note: "{{ gpufleet_report_note }}"
        fail_on: "{{ gpufleet_fail_on }}"
      register: gpufleet_report
  always:
    - name: Store the run, and remove old ones
      gpufleet.diagnostics.keep_run:
        folder: "{{ gpufleet_report.folder }}"
        archive_dir: "{{ gpufleet_archive_dir if gpufleet_archive_host else omit }}"
        keep_days: "{{ gpufleet_keep_days or omit }}"
        keep_runs: "{{ gpufleet_keep_runs or omit }}"
      delegate_to: "{{ gpufleet_archive_host or 'localhost' }}"
      when:
        - gpufleet_report.folder is defined
        - (gpufleet_archive_host or gpufleet_keep_days or gpufleet_keep_runs) is truthy
