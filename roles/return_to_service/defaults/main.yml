---
gpufleet_repair: ''
gpufleet_override: ''
