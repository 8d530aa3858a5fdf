---
# What a node of each kind must show. A key that is left out has no published figure, and is held against the fleet.
# The first profile whose gpu_model matches is chosen; `gpus` is the number of GPUs that a bandwidth was published for.
a100-40gb: &a100
  gpu_model: {value: A100-SXM4-40GB, source: &names the driver's name table}
  gpu_count: &eight {value: 8, source: the HGX baseboard}
  nvlinks: {value: 12, source: &oci_setup Oracle oci-hpc check_gpu_setup.py}
  nvlink_gbs: &gbs25 {value: 25, source: *oci_setup}
  topology: {value: NV12, source: &switched NVIDIA's Fabric Manager guide}
  pcie_width: &x16 {value: 16, source: *oci_setup}
  pcie_generation: {value: 4, source: &published published nvidia-smi output}
  infiniband_ports: {value: 1, source: &gpud gpud's default thresholds}
  infiniband_rate_gbps: {value: 200, source: *gpud}
  all_reduce_busbw_gbs:
    {value: 228, min_size: 8G, max_size: 8G, statistic: mean, gpus: 8, source: Azure health checks nd96asr_v4}
  host_to_device_gbs: &a100_host {value: 21, source: &azure Azure health checks}
  device_to_host_gbs: *a100_host
  device_to_device_gbs: {value: 235, gpus: 8, source: *azure}

a100:
  <<: *a100
  gpu_model: {value: A100-SXM, source: *names}
  all_reduce_busbw_gbs:
    {value: 228, min_size: 16G, max_size: 16G, statistic: mean, gpus: 8, source: Azure health checks nd96amsr_a100_v4}

h200: &hopper
  gpu_model: {value: \bH200$, source: *names}
  gpu_count: *eight
  nvlinks: &links18 {value: 18, source: *oci_setup}
  nvlink_gbs: *gbs25
  topology: &nv18 {value: NV18, source: *switched}
  pcie_width: *x16
  pcie_generation: {value: 5, source: *published}
  infiniband_ports: &ports8 {value: 8, source: *gpud}
  infiniband_rate_gbps: &ndr {value: 400, source: *gpud}
  all_reduce_busbw_gbs:
    {value: 431, min_size: 16G, max_size: 16G, statistic: mean, gpus: 8, source: Azure health checks nd96isr_h200_v5}
  host_to_device_gbs: &hopper_host {value: 48, source: *azure}
  device_to_host_gbs: *hopper_host
  device_to_device_gbs: {value: 335, gpus: 8, source: *azure}

h100:
  <<: *hopper
  gpu_model: {value: H100 80GB HBM3, source: *names}
  all_reduce_busbw_gbs:
    {value: 460, min_size: 16G, max_size: 16G, statistic: mean, gpus: 8, source: Azure health checks nd96isr_h100_v5}
  max_memory_temperature_c: {value: 95, source: sichek's H100 specification}

b200:
  gpu_model: {value: \bB200\b, source: *names}
  gpu_count: *eight
  nvlinks: *links18
  nvlink_gbs: {value: 50, source: *oci_setup}
  topology: *nv18
  pcie_width: *x16
  infiniband_ports: *ports8
  infiniband_rate_gbps: *ndr
  all_reduce_busbw_gbs:
    value: 440
    min_size: 1G
    max_size: 16G
    statistic: mean
    gpus: 8
    source: Oracle oci-hpc active_healthcheck.py, which reuses its H100 figure

gb200:
  gpu_model: {value: \bGB200\b, source: *names}
  nvlinks: {value: 18, source: NVIDIA's mock profiles}
  all_reduce_busbw_gbs: {value: null, min_size: 16G, max_size: 16G, statistic: mean}

# What cards reach depends on the server around them, so no floor holds for all.
pcie:
  gpu_model: {value: 'PCIe|PCIE|NVL$|\b(T4|A10G?|A30|A40|L4|L40S?)$', source: *names}

generic: {}
