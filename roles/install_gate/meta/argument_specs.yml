---
argument_specs:
  main:
    short_description: Check each node between Slurm jobs, and turn away jobs that cannot fit their GPUs
    options:
      gpufleet_gate_state:
        description: With C(absent), the gate and admission control are removed.
        type: str
        choices: [present, absent]
        default: present
      gpufleet_gate_drains:
        description: Whether the gate drains a faulty node and requeues the job. Otherwise it only records.
        type: bool
        default: false
      gpufleet_gate_dir:
        description: The folder on each node for the gate and its hooks.
        type: str
        default: /opt/gpufleet
      gpufleet_gate_hooks:
        description: When the gate runs.
        type: list
        elements: str
        choices: [prolog, epilog, health_check]
        default: [prolog, epilog, health_check]
      gpufleet_gate_edits_slurm_conf:
        description: False where something else writes slurm.conf. The lines that it needs are then listed.
        type: bool
        default: true
      gpufleet_health_check_seconds:
        description: HealthCheckInterval, where the site has set none.
        type: int
        default: 300
      gpufleet_admission:
        description: What happens to a job that declares more GPU memory than it asks for.
        type: str
        choices: [none, warn, reject]
        default: none
      gpufleet_slurm_conf:
        description: The path of slurm.conf, if it is not where the controller has it.
        type: str
      gpufleet_slurm_conf_hosts:
        description: Further hosts with a slurm.conf of their own, such as a backup controller.
        type: list
        elements: str
        default: []
