---
role_under_test: gpu_limits
simulate: --nodes 1
gpufleet_power_limit_w: 550
gpufleet_compute_mode: exclusive_process
gpufleet_locked_clocks_mhz: [1200, 1600]
verify_after_reboot: true
every_gpu: {power_limit_w: 550, compute_mode: Exclusive_Process}
