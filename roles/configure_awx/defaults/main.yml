---
gpufleet_awx_inventory: null
gpufleet_awx_credential: null
gpufleet_awx_extra_credentials: []
gpufleet_awx_project_url: null
gpufleet_awx_project_branch: ''
gpufleet_awx_project_credential: null
gpufleet_awx_organization: Default
gpufleet_awx_prefix: gpufleet
gpufleet_awx_image: null
gpufleet_awx_forks: 64
gpufleet_awx_slices: 1
gpufleet_awx_time_zone: UTC
gpufleet_awx_schedules: {}
