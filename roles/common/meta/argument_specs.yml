---
argument_specs:
  main:
    short_description: The variables that every role shares, and the check of all variables
    options:
      gpufleet_root:
        description: The folder that prefixes every path read or written on a node.
        type: path
        default: /
      gpufleet_tool_path:
        description: The folders searched for programs. When empty, PATH and the usual NVIDIA places.
        type: list
        elements: path
        default: []
      gpufleet_timeout:
        description: Seconds for one passive probe.
        type: float
        default: 60
      gpufleet_policy:
        description: Thresholds, and overrides of Xids and findings.
        type: dict
        default: {}
      gpufleet_expected:
        description: The hardware and settings that a node should have.
        type: dict
        default: {}
      gpufleet_output_dir:
        description: The folder on the controller that gets a folder for each run, and the link C(latest).
        type: path
        default: gpufleet-reports
      gpufleet_report_note:
        description: A line shown at the top of the report.
        type: str
        default: ""
