# Each alert has an entry in docs/runbook.md, and cases in rules.test.yml.
# Every instance reports the gauges that are stored, so those are joined with `max`. Counters are summed.
groups:
  - name: chaintally-service
    rules:
      - alert: ChaintallyDown
        expr: max by (job) (up{job=~"chaintally.*"}) == 0 or absent(up{job=~"chaintally.*"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'No instance answers'
          runbook: docs/runbook.md#chaintallydown

      - alert: ChaintallyInstanceDown
        expr: up{job=~"chaintally.*"} == 0 and on (job) max by (job) (up) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} does not answer'
          runbook: docs/runbook.md#chaintallyinstancedown

      - alert: ChaintallyDatabaseDown
        expr: chaintally_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot read the database'
          runbook: docs/runbook.md#chaintallydatabasedown

      - alert: ChaintallyWritesFailing
        expr: increase(chaintally_database_write_errors_total[2m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot write to the database'
          runbook: docs/runbook.md#chaintallywritesfailing

      - alert: ChaintallyTaskStuck
        expr: chaintally_tasks_stuck > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'The task "{{ $labels.task }}" is stuck on {{ $labels.instance }}'
          runbook: docs/runbook.md#chaintallytaskstuck

      - alert: ChaintallyTaskStalling
        expr: increase(chaintally_task_stalls_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: 'The task "{{ $labels.task }}" stalled on {{ $labels.instance }}'
          runbook: docs/runbook.md#chaintallytaskstalling

  - name: chaintally-chains
    rules:
      - alert: ChaintallySyncLag
        expr: |
          max by (job, chain) (chaintally_sync_lag_seconds)
          > 2 * max by (job, chain) (chaintally_stale_after_seconds)
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.chain }} is {{ $value | humanizeDuration }} behind'
          runbook: docs/runbook.md#chaintallysynclag

      - alert: ChaintallyNotFollowing
        expr: max by (job, chain) (chaintally_following) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'No instance follows {{ $labels.chain }}'
          runbook: docs/runbook.md#chaintallynotfollowing

      - alert: ChaintallyNoEndpoint
        expr: max by (job, chain) (chaintally_endpoint_state{state=~"healthy|benched"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'No endpoint of {{ $labels.chain }} is in service'
          runbook: docs/runbook.md#chaintallynoendpoint

      - alert: ChaintallyHeadStalled
        expr: |
          max by (job, chain) (chaintally_head_age_seconds)
          > 2 * max by (job, chain) (chaintally_stale_after_seconds)
          and max by (job, chain) (chaintally_endpoint_state{state=~"healthy|benched"}) == 1
          unless max by (job, chain) (chaintally_open_alerts{kind="disagreement"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: 'The endpoints of {{ $labels.chain }} answer, and show no new block'
          runbook: docs/runbook.md#chaintallyheadstalled

      - alert: ChaintallyEndpointDown
        expr: max by (job, chain, endpoint) (chaintally_endpoint_state{state=~"down|stale|wrong_chain"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.endpoint }} has left the quorum of {{ $labels.chain }}'
          runbook: docs/runbook.md#chaintallyendpointdown

      - alert: ChaintallyEndpointErrors
        expr: |
          sum by (job, chain, endpoint) (rate(chaintally_rpc_errors_total[5m]))
          / sum by (job, chain, endpoint) (rate(chaintally_rpc_calls_total[5m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.endpoint }} of {{ $labels.chain }} fails often'
          runbook: docs/runbook.md#chaintallyendpointerrors

      - alert: ChaintallyHalted
        expr: max by (job, chain) (chaintally_open_alerts{kind="halted"}) > 0
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.chain }} is halted, and waits for an operator'
          runbook: docs/runbook.md#chaintallyhalted

      - alert: ChaintallyPaused
        expr: max by (job, chain) (chaintally_open_alerts{kind="paused"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.chain }} cannot advance or credit'
          runbook: docs/runbook.md#chaintallypaused

      - alert: ChaintallyFinalityLag
        expr: max by (job, chain) (chaintally_finality_lag_seconds) > 3 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.chain }} has confirmed nothing of its last {{ $value | humanizeDuration }}'
          runbook: docs/runbook.md#chaintallyfinalitylag

      - alert: ChaintallyDeepReorg
        expr: |
          sum by (job, chain) (increase(chaintally_reorg_depth_blocks_count[15m]))
          - sum by (job, chain) (increase(chaintally_reorg_depth_blocks_bucket{le=~"6|6.0"}[15m])) > 0.5
        labels: {severity: warning}
        annotations:
          summary: 'A reorg removed more than 6 blocks of {{ $labels.chain }}'
          runbook: docs/runbook.md#chaintallydeepreorg

      - alert: ChaintallyOpenAlert
        expr: |
          max by (job, chain, kind) (
            chaintally_open_alerts{kind!~"halted|paused|endpoint_down|audit_drift|gas_wallet_low"}
          ) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.chain }} has the alert {{ $labels.kind }}'
          runbook: docs/runbook.md#chaintallyopenalert

  - name: chaintally-books
    rules:
      - alert: ChaintallyCreditReversed
        expr: |
          max by (job, chain) (chaintally_deposits{state="reversed"})
          > min by (job, chain) (min_over_time(chaintally_deposits{state="reversed"}[30m]))
        labels: {severity: critical}
        annotations:
          summary: 'A credit on {{ $labels.chain }} was taken back'
          runbook: docs/runbook.md#chaintallycreditreversed

      - alert: ChaintallyDeliveryLate
        expr: max by (job, destination) (chaintally_outbox_oldest_seconds) > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'An event has waited {{ $value | humanizeDuration }} for {{ $labels.destination }}'
          runbook: docs/runbook.md#chaintallydeliverylate

      - alert: ChaintallyDeadLetters
        expr: max by (job, destination) (chaintally_outbox_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: 'Dead letters for {{ $labels.destination }}: {{ $value }}'
          runbook: docs/runbook.md#chaintallydeadletters

      - alert: ChaintallyAuditDrift
        expr: max by (job, chain) (chaintally_audit_drifts) > 0
        labels: {severity: critical}
        annotations:
          summary: 'The books of {{ $labels.chain }} differ from the chain'
          runbook: docs/runbook.md#chaintallyauditdrift

      - alert: ChaintallyAuditOverdue
        expr: |
          max by (job, chain) (chaintally_unaudited_seconds)
          > 2 * max by (job, chain) (chaintally_audit_interval_seconds)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.chain }} has gone unaudited for {{ $value | humanizeDuration }}'
          runbook: docs/runbook.md#chaintallyauditoverdue

      - alert: ChaintallyReconciliationOverdue
        expr: time() - max by (job) (chaintally_last_reconciliation_timestamp_seconds{source!~"transfer(s|_totals)[.].*"}) > 36 * 3600
        labels: {severity: warning}
        annotations:
          summary: 'Nothing has been reconciled for 36 hours'
          runbook: docs/runbook.md#chaintallyreconciliationoverdue

      - alert: ChaintallyOpenBreaks
        expr: max by (job, source) (chaintally_open_breaks) > 0
        labels: {severity: warning}
        annotations:
          summary: 'Open breaks in {{ $labels.source }}: {{ $value }}'
          runbook: docs/runbook.md#chaintallyopenbreaks

      - alert: ChaintallyJobFailing
        expr: max by (job, job_name) (chaintally_job_alerting) > 0
        labels: {severity: warning}
        annotations:
          summary: 'The job {{ $labels.job_name }} has failed or is overdue'
          runbook: docs/runbook.md#chaintallyjobfailing

      - alert: ChaintallySweeperSilent
        expr: |
          time() - max by (job, chain) (chaintally_last_sweeper_report_timestamp_seconds) > 3600
          and max by (job, chain) (chaintally_sweep_backlog) + max by (job, chain) (chaintally_open_sweeps) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Funds on {{ $labels.chain }} wait, and the sweeper is silent'
          runbook: docs/runbook.md#chaintallysweepersilent

      - alert: ChaintallyGasWalletLow
        expr: max by (job, chain) (chaintally_open_alerts{kind="gas_wallet_low"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The gas wallet of {{ $labels.chain }} is low'
          runbook: docs/runbook.md#chaintallygaswalletlow
