---
gpufleet_sample_seconds: 30
gpufleet_sample_dcgm: true
