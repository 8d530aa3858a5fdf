---
role_under_test: fabric_manager
simulate: --nodes 2 --model b200 --fault gpu01:fm_down
verify_after_reboot: false
every_gpu: {fabric_status: Success}
