---
gpufleet_power_limit_w: null
gpufleet_compute_mode: null
gpufleet_locked_clocks_mhz: null
