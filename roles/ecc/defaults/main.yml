---
gpufleet_ecc_enabled: true
