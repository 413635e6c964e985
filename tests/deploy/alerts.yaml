# For `promtool test rules`.
rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: two pods report one loop, which goes on, is over, and is forgotten
    interval: 1m
    input_series:
      - {series: 'queuewhy_preemption_loops{pod="p", state="ongoing", victim_queue="a", preempting_queue="b"}', values: _ 1 stale}
      - {series: 'queuewhy_preemption_loops{pod="q", state="ongoing", victim_queue="a", preempting_queue="b"}', values: _ 1 stale}
      - {series: 'queuewhy_preemption_loops{pod="p", state="over", victim_queue="a", preempting_queue="b"}', values: _ _ 1 stale}
    alert_rule_test:
      - {eval_time: 0m, alertname: PreemptionLoop, exp_alerts: []}
      - eval_time: 1m
        alertname: PreemptionLoop
        exp_alerts: &loop
          - exp_labels: {severity: warning, victim_queue: a, preempting_queue: b}
            exp_annotations:
              summary: >-
                Within the last hour, a job in the queue b kept preempting a job in a, and gained nothing by it.
                To see which jobs, and what to do, run `queuewhy audit --since 1d` in queuewhy's pod.
      - {eval_time: 2m, alertname: PreemptionLoop, exp_alerts: *loop}
      - {eval_time: 3m, alertname: PreemptionLoop, exp_alerts: []}

  - name: a new pod begins with a gap, and a gap of another kind is filled
    interval: 1m
    input_series:
      - {series: 'queuewhy_recording_gaps_total{pod="old", kind="not-watched"}', values: 2 2 stale}
      - {series: 'queuewhy_recording_gaps_total{pod="new", kind="not-watched"}', values: _x20 3x70}
      - {series: 'queuewhy_recording_gaps_total{pod="new", kind="events-lost"}', values: _x20 2 1x70}
    alert_rule_test:
      - eval_time: 25m
        alertname: RecordingGap
        exp_alerts:
          - exp_labels: {severity: warning, kind: not-watched}
            exp_annotations: {summary: Some history was not recorded (not-watched). An audit log can fill it in.}
      - {eval_time: 70m, alertname: RecordingGap, exp_alerts: []}

  - name: the service is held up, and then gone
    interval: 1m
    input_series:
      - {series: 'queuewhy_ready{pod="p"}', values: 1 0 0 0 0 stale}
      - {series: 'queuewhy_heartbeat_age_seconds{cluster="east"}', values: 2 30 90 150 210 stale}
    alert_rule_test:
      - {eval_time: 1m, alertname: RecorderSilent, exp_alerts: []}
      - eval_time: 2m
        alertname: RecorderSilent
        exp_alerts:
          - exp_labels: {severity: critical, cluster: east}
            exp_annotations: {summary: "No recorder has reported on the cluster east for a minute, so answers are out of date."}
      - {eval_time: 3m, alertname: RecordingHeldUp, exp_alerts: []}
      - eval_time: 4m
        alertname: RecordingHeldUp
        exp_alerts:
          - exp_labels: {severity: critical, pod: p}
            exp_annotations: {summary: "Nothing is being recorded, and a gap follows within minutes. /readyz names the cause."}
      - {eval_time: 9m, alertname: RecorderAbsent, exp_alerts: []}
      - eval_time: 10m
        alertname: RecorderAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "queuewhy is down, or cannot be scraped. None of its other alerts can fire."}

  - name: a reason is contradicted, one webhook of two fails, and their file is broken
    interval: 1m
    input_series:
      - {series: 'queuewhy_findings{code="contradicted-reason", severity="error"}', values: 1x20}
      - {series: 'queuewhy_webhook_failing{hook="chat"}', values: 1x20}
      - {series: 'queuewhy_webhook_failing{hook="sound"}', values: 0x20}
      - {series: queuewhy_webhook_file_broken, values: 1x20}
    alert_rule_test:
      - eval_time: 0m
        alertname: PreemptionReasonContradicted
        exp_alerts:
          - exp_labels: {severity: warning, code: contradicted-reason}
            exp_annotations: {summary: The recorded state does not support a reason that the scheduler gave.}
      - {eval_time: 14m, alertname: RecorderWebhookFailing, exp_alerts: []}
      - eval_time: 15m
        alertname: RecorderWebhookFailing
        exp_alerts:
          - exp_labels: {severity: warning, hook: chat}
            exp_annotations: {summary: "The webhook chat gets nothing. queuewhy's log says why."}
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The file of webhooks is refused. queuewhy's log says why."}
