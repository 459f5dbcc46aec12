# For promtool: which alerts fire, and which do not.
rule_files: [alerts.json]
tests:
  - name: a busy mesh in good health
    interval: 1m
    input_series:
      - {series: 'sluice_journal_fullness{namespace="n"}', values: 0.5x30}
      - {series: 'sluice_nats_certificate_expiry_seconds{namespace="n"}', values: 2000000x30}
      - {series: 'sluice_stage_backlog{namespace="n", stage="call"}', values: 300x30}
      - {series: 'sluice_stage_slots{namespace="n", stage="call"}', values: 512x30}
      - {series: 'sluice_stage_oldest_seconds{namespace="n", stage="call"}', values: 90x30}
      - {series: 'sluice_turns_total{namespace="n", state="failed", code="GUARDRAIL_BLOCKED"}', values: 0+10x30}
      - {series: 'sluice_side_effects_total{namespace="n", agent="pay", outcome="unknown"}', values: 1x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: everything at once
    interval: 1m
    input_series:
      - {series: 'sluice_journal_fullness{namespace="n"}', values: 1.1x30}
      - {series: 'sluice_nats_certificate_expiry_seconds{namespace="n"}', values: 1000000x30}
      - {series: 'sluice_stage_backlog{namespace="n", stage="call"}', values: 900x30}
      - {series: 'sluice_stage_slots{namespace="n", stage="call"}', values: 512x30}
      - {series: 'sluice_stage_oldest_seconds{namespace="n", stage="call"}', values: 0+60x30}
      - {series: 'sluice_stage_backlog{namespace="n", stage="route"}', values: 1x30}
      - {series: 'sluice_stage_setbacks_total{namespace="n", stage="close", kind="outage"}', values: 0+1x30}
      - {series: 'sluice_stage_setbacks_total{namespace="n", stage="open", kind="dropped"}', values: 0x25 1x5}
      - {series: 'sluice_turns_total{namespace="n", state="failed", code="CHILD_FAILED"}', values: 0+10x30}
      - {series: 'sluice_side_effects_total{namespace="n", agent="pay", outcome="unknown"}', values: _x25 1x5}
    promql_expr_test:
      - expr: count by (alertname, stage, agent) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SluiceBacklog", stage="call"}', value: 1}
          - {labels: '{alertname="SluiceStageUnserved", stage="route"}', value: 1}
          - {labels: '{alertname="SluiceEntryStuck", stage="call"}', value: 1}
          - {labels: '{alertname="SluiceEntriesDropped", stage="open"}', value: 1}
          - {labels: '{alertname="SluiceOutage", stage="close"}', value: 1}
          - {labels: '{alertname="SluiceUnknownOutcome", agent="pay"}', value: 1}
          - {labels: '{alertname="SluiceJournalFilling"}', value: 1}
          - {labels: '{alertname="SluiceJournalFull"}', value: 1}
          - {labels: '{alertname="SluiceTurnsFailing"}', value: 1}
          - {labels: '{alertname="SluiceCertificateExpiring"}', value: 1}

  - name: no memory service
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="SluiceBlind"}', value: 1}
