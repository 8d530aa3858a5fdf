---
role_under_test: persistence_mode
simulate: --nodes 3 --fault gpu01:persistence_off --fault gpu02:no_persistenced --fault gpu03:persistence_off:4
verify_after_reboot: true
every_gpu: {persistence_mode: true}
