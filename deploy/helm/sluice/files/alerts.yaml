# A Prometheus rule file. Each runbook is a heading in docs/runbook.md.
groups:
  - name: sluice
    rules:
      - alert: SluiceBacklog
        expr: >-
          max by (namespace, stage) (sluice_stage_oldest_seconds) > 60
          and max by (namespace, stage) (sluice_stage_backlog) > sum by (namespace, stage) (sluice_stage_slots)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The stage {{ $labels.stage }} has more work than its replicas have slots.
          runbook: A backlog
      - alert: SluiceStageUnserved
        expr: >-
          max by (namespace, stage) (sluice_stage_backlog) > 0
          unless sum by (namespace, stage) (sluice_stage_slots) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Work waits for the stage {{ $labels.stage }}, and no replica runs it.
          runbook: A backlog
      - alert: SluiceEntryStuck
        # Longer than the default turn_timeout.
        expr: max by (namespace, stage) (sluice_stage_oldest_seconds) > 900
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: An entry has been in the stage {{ $labels.stage }} for over 15 minutes.
          runbook: A stuck task
      - alert: SluiceEntriesDropped
        expr: sum by (namespace, stage) (increase(sluice_stage_setbacks_total{kind="dropped"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The stage {{ $labels.stage }} has dropped an entry.
          runbook: A stuck task
      - alert: SluiceOutage
        expr: sum by (namespace, stage) (rate(sluice_stage_setbacks_total{kind="outage"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The stage {{ $labels.stage }} cannot reach NATS or the store.
          runbook: An outage
      - alert: SluiceBlind
        expr: absent(sluice_journal_fullness)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of memory reports on the mesh, so no alert on a backlog can fire.
          runbook: An outage
      - alert: SluiceUnknownOutcome
        # increase() does not see the first count of a new series, hence the second half.
        expr: >-
          sum by (namespace, agent) (increase(sluice_side_effects_total{outcome="unknown"}[15m]) > 0
          or sluice_side_effects_total{outcome="unknown"} > 0 unless sluice_side_effects_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: Staff have to find out whether a call to {{ $labels.agent }} took effect.
          runbook: An unknown outcome
      - alert: SluiceJournalFilling
        # From half full the journal keeps no finished work, so the rest is backlog.
        expr: max by (namespace) (sluice_journal_fullness) > 0.75
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The journal has used {{ $value | humanizePercentage }} of its budget.
          runbook: A full journal
      - alert: SluiceJournalFull
        expr: max by (namespace) (sluice_journal_fullness) >= 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The journal has used its budget, and new tasks are refused.
          runbook: A full journal
      - alert: SluiceTurnsFailing
        expr: >-
          sum by (namespace) (rate(sluice_turns_total{state="failed", code!~"GUARDRAIL_BLOCKED|INVALID_REQUEST"}[5m]))
          / sum by (namespace) (rate(sluice_turns_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of turns fail for a reason other than the request."
          runbook: Failing turns
      - alert: SluiceCertificateExpiring
        expr: min by (namespace) (sluice_nats_certificate_expiry_seconds) - time() < 21 * 86400
        labels: {severity: warning}
        annotations:
          summary: The certificate of NATS expires in {{ $value | humanizeDuration }}, and nothing can connect after that.
          runbook: The certificate
