---
gpufleet_diag_level: 1
gpufleet_fail_on: never
