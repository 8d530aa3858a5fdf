---
gpufleet_gate_state: present
gpufleet_gate_drains: false
gpufleet_gate_dir: /opt/gpufleet
gpufleet_gate_hooks: [prolog, epilog, health_check]
gpufleet_gate_edits_slurm_conf: true
gpufleet_health_check_seconds: 300
gpufleet_admission: none
gpufleet_slurm_conf: null
gpufleet_slurm_conf_hosts: []
