---
groups:
  - name: gpufleet
    rules:
      - alert: GpuNodeFaulty
        # Until the next triage at least: the gate sees less than they do, and shares their file.
        expr: max by (instance, id, action) (max_over_time(gpufleet_finding{drain="true"}[20m]))
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} must take no new work: {{ $labels.id }} calls for {{ $labels.action }}"
          description: "gpufleet explain {{ $labels.id }}"

      - alert: GpuNodeUnknown
        expr: max by (instance) (gpufleet_node_status{status="unknown"}) == 1
        for: 30m # two scheduled triages
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot be fully checked"

      - alert: GpuNodeDegraded
        expr: max by (instance) (gpufleet_node_status{status="degraded"}) == 1
        for: 2h
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} needs attention, and may keep working"

      - alert: GpuQuarantineForgotten
        expr: max by (instance) (last_over_time(gpufleet_quarantines[15m])) > 0
        for: 1d
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has waited a day for remediate.yml or a repair"

      # An old file goes on saying "healthy".
      - alert: GpuCheckStale
        expr: time() - max by (instance) (gpufleet_last_check_timestamp_seconds) > 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has not been checked for an hour"

      - alert: GpuMetricsGone
        expr: >-
          count by (instance) (last_over_time(gpufleet_last_check_timestamp_seconds[1d]))
          unless count by (instance) (gpufleet_last_check_timestamp_seconds)
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} no longer reports gpufleet's metrics"
