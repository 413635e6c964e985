# Sample rules for Prometheus.
groups:
  - name: queuewhy
    rules:
      - alert: PreemptionLoop
        expr: queuewhy_findings{code="preemption-loop"} > 0
        labels: {severity: warning}
        annotations:
          summary: Workloads have preempted each other in a loop within the last hour. Run `queuewhy audit`.
      - alert: PreemptionReasonContradicted
        expr: queuewhy_findings{code="contradicted-reason"} > 0
        labels: {severity: warning}
        annotations:
          summary: The recorded state does not support a reason that the scheduler gave.
      - alert: RecordingGap
        expr: increase(queuewhy_recording_gaps_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Some history was not recorded ({{ $labels.kind }}). An audit log can fill it in.
      - alert: RecorderSilent
        expr: queuewhy_heartbeat_age_seconds > 60
        labels: {severity: critical}
        annotations:
          summary: No recorder has reported on the cluster {{ $labels.cluster }} for a minute, so answers are out of date.
      - alert: RecordingHeldUp
        expr: queuewhy_ready == 0 or queuewhy_projection_lag_seconds > 60
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Nothing is being recorded, and a gap follows within minutes. /readyz names the cause.
