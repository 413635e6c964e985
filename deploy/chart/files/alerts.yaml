# Rules for Prometheus. Each pod of a shared log reports the same history, so those rules leave out the pod.
groups:
  - name: queuewhy
    rules:
      - alert: PreemptionLoop
        expr: max without (instance, pod, state) (queuewhy_preemption_loops) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            Within the last hour, a job in the queue {{ $labels.preempting_queue }} kept preempting a job in
            {{ $labels.victim_queue }}, and gained nothing by it. To see which jobs, and what to do, run
            `queuewhy audit --since 1d` in queuewhy's pod.
      - alert: PreemptionReasonContradicted
        expr: max without (instance, pod) (queuewhy_findings{code="contradicted-reason"}) > 0
        labels: {severity: warning}
        annotations:
          summary: The recorded state does not support a reason that the scheduler gave.
      # Not `increase`: that misses the gap which a new pod begins with, and sees a rise where one is filled.
      - alert: RecordingGap
        expr: >-
          max without (instance, pod) (queuewhy_recording_gaps_total)
          > min without (instance, pod) (min_over_time(queuewhy_recording_gaps_total[1h]))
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
      - alert: RecorderAbsent
        expr: absent(queuewhy_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: queuewhy is down, or cannot be scraped. None of its other alerts can fire.
      - alert: RecorderWebhookFailing
        expr: max without (instance, pod) (queuewhy_webhook_failing or queuewhy_webhook_file_broken) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.hook }}The webhook {{ . }} gets nothing{{ else }}The file of webhooks is refused{{ end }}.
            queuewhy's log says why.
