---
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a draining finding fires once for all its GPUs, and outlasts a gap
    interval: 1m
    input_series:
      - series: gpufleet_finding{instance="gpu01", id="xid.79", gpu="0000:18:00.0", action="reboot", drain="true"}
        values: 1x5 stale
      - series: gpufleet_finding{instance="gpu01", id="xid.79", gpu="0000:2a:00.0", action="reboot", drain="true"}
        values: 1x5 stale
      - series: gpufleet_finding{instance="gpu02", id="xid.13", gpu="0000:18:00.0", action="fix_job", drain="false"}
        values: 1x10
    alert_rule_test:
      - eval_time: 15m
        alertname: GpuNodeFaulty
        exp_alerts:
          - exp_labels: {instance: gpu01, id: xid.79, action: reboot, severity: critical}
            exp_annotations:
              summary: "gpu01 must take no new work: xid.79 calls for reboot"
              description: gpufleet explain xid.79
      - {eval_time: 28m, alertname: GpuNodeFaulty, exp_alerts: []}

  - name: a state must last
    interval: 1m
    input_series:
      - {series: 'gpufleet_node_status{instance="gpu01", status="unknown"}', values: 1x1500}
      - {series: 'gpufleet_node_status{instance="gpu02", status="unknown"}', values: 1x15 0x1500}
      - {series: 'gpufleet_node_status{instance="gpu02", status="degraded"}', values: 0x15 1x1500}
      - {series: 'gpufleet_quarantines{instance="gpu01"}', values: 0x1500}
      - {series: 'gpufleet_quarantines{instance="gpu03"}', values: 1x1500}
    alert_rule_test:
      - {eval_time: 20m, alertname: GpuNodeUnknown, exp_alerts: []}
      - eval_time: 35m
        alertname: GpuNodeUnknown
        exp_alerts:
          - exp_labels: {instance: gpu01, severity: warning}
            exp_annotations: {summary: gpu01 cannot be fully checked}
      - {eval_time: 2h, alertname: GpuNodeDegraded, exp_alerts: []}
      - eval_time: 3h
        alertname: GpuNodeDegraded
        exp_alerts:
          - exp_labels: {instance: gpu02, severity: info}
            exp_annotations: {summary: "gpu02 needs attention, and may keep working"}
      - {eval_time: 23h, alertname: GpuQuarantineForgotten, exp_alerts: []}
      - eval_time: 25h
        alertname: GpuQuarantineForgotten
        exp_alerts:
          - exp_labels: {instance: gpu03, severity: warning}
            exp_annotations: {summary: gpu03 has waited a day for remediate.yml or a repair}

  - name: silence is not health
    interval: 1m
    input_series:
      - {series: 'gpufleet_last_check_timestamp_seconds{instance="gpu01"}', values: 0+60x90}
      - {series: 'gpufleet_last_check_timestamp_seconds{instance="gpu02"}', values: 0x90}
      - {series: 'gpufleet_last_check_timestamp_seconds{instance="gpu03"}', values: 0+60x10 stale}
    alert_rule_test:
      - {eval_time: 55m, alertname: GpuCheckStale, exp_alerts: []}
      - eval_time: 65m
        alertname: GpuCheckStale
        exp_alerts:
          - exp_labels: {instance: gpu02, severity: warning}
            exp_annotations: {summary: gpu02 has not been checked for an hour}
      - {eval_time: 30m, alertname: GpuMetricsGone, exp_alerts: []}
      - eval_time: 50m
        alertname: GpuMetricsGone
        exp_alerts:
          - exp_labels: {instance: gpu03, severity: warning}
            exp_annotations: {summary: gpu03 no longer reports gpufleet's metrics}
