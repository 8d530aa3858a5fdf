---
role_under_test: ecc
simulate: --nodes 2 --model a100 --fault gpu01:ecc_off:2
gpufleet_allow_reboot: true
gpufleet_no_jobs_will_start: true
verify_after_reboot: false
every_gpu: {ecc_enabled: true, ecc_pending_enabled: true}
