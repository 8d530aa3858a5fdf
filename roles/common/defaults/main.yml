---
gpufleet_root: /
gpufleet_tool_path: []
gpufleet_timeout: 60
gpufleet_policy: {}
gpufleet_expected: {}
gpufleet_output_dir: gpufleet-reports
gpufleet_report_note: ""
