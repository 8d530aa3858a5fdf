---
- name: Write and keep the report
  run_once: true
  become: false
  block:
    # The report says so if they cannot be read.
    - name: Read the earlier runs from the archive
      gpufleet.diagnostics.earlier_runs_info:
        archive_dir: "{{ gpufleet_archive_dir }}"
      delegate_to: "{{ gpufleet_archive_host or 'localhost' }}"
      when: gpufleet_archive_host is truthy and _gpufleet_part_of | default('') is falsy
      ignore_errors: true
      ignore_unreachable: true
      register: _gpufleet_earlier

    - name: Compare the nodes and write the report
      gpufleet.diagnostics.fleet_report:
        playbook: "{{ _gpufleet_playbook | default('triage') }}"
        began: "{{ _gpufleet_checked.time | default(omit) }}"
        actions: "{{ _gpufleet_actions | default([]) }}"
        collected: "{{ '_gpufleet_collected' if _gpufleet_collects is defined else omit }}"
        earlier: "{{ '_gpufleet_earlier' if gpufleet_archive_host else omit }}"
        bundle: "{{ _gpufleet_collects | default('never') }}"
        folder: "{{ _gpufleet_draft.folder | default(omit) if _gpufleet_drafted | default(false) else omit }}"
        part_of: "{{ _gpufleet_part_of | default(omit, true) }}"
        merge: "{{ _gpufleet_merged is defined }}"
        output_dir: "{{ gpufleet_output_dir }}"
        note: "{{ gpufleet_report_note }}"
        fail_on: "{{ gpufleet_fail_on }}"
        webhook_format: "{{ gpufleet_webhook_format }}"
      register: gpufleet_report
  always:
    # Before the run is stored, so that it is there even if that fails.
    - name: Publish the summary
      ansible.builtin.set_stats:
        data:
          gpufleet_summary: "{{ gpufleet_report.summary }}"
        aggregate: false
      when: gpufleet_report.summary is defined

    - name: Store the run, and remove old ones
      gpufleet.diagnostics.keep_run:
        folder: "{{ gpufleet_report.folder }}"
        archive_dir: "{{ gpufleet_archive_dir if gpufleet_archive_host else omit }}"
        keep_days: "{{ gpufleet_keep_days or omit }}"
        keep_runs: "{{ gpufleet_keep_runs or omit }}"
        part_of: "{{ _gpufleet_part_of | default(omit, true) }}"
        merged: "{{ _gpufleet_merged | default([]) }}"
      delegate_to: "{{ gpufleet_archive_host or 'localhost' }}"
      when:
        - gpufleet_report.folder is defined
        - (gpufleet_archive_host or gpufleet_keep_days or gpufleet_keep_runs) is truthy
