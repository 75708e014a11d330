# promtool test rules rules.test.yml
# Two instances are scraped. Each alert is quiet at 9m, and fires once for a fault that begins at 10m.
rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="chaintally",instance="a"}', values: '1x9 0x200'}
      - {series: 'up{job="chaintally",instance="b"}', values: '1x9 0x200'}
    alert_rule_test:
      - {alertname: ChaintallyDown, eval_time: 9m}
      - alertname: ChaintallyDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: critical}
            exp_annotations: {summary: 'No instance answers', runbook: 'docs/runbook.md#chaintallydown'}

  - interval: 1m
    input_series:
      - {series: 'up{job="chaintally",instance="a"}', values: '1x9 0x200'}
      - {series: 'up{job="chaintally",instance="b"}', values: '1x210'}
    alert_rule_test:
      - {alertname: ChaintallyInstanceDown, eval_time: 9m}
      - alertname: ChaintallyInstanceDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, instance: a}
            exp_annotations: {summary: 'a does not answer', runbook: 'docs/runbook.md#chaintallyinstancedown'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_database_up{job="chaintally",instance="a"}', values: '1x9 0x200'}
      - {series: 'chaintally_database_up{job="chaintally",instance="b"}', values: '1x210'}
    alert_rule_test:
      - {alertname: ChaintallyDatabaseDown, eval_time: 9m}
      - alertname: ChaintallyDatabaseDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: critical, instance: a}
            exp_annotations: {summary: 'a cannot read the database', runbook: 'docs/runbook.md#chaintallydatabasedown'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_tasks_stuck{task="delivery",job="chaintally",instance="a"}', values: '0x9 1x200'}
      - {series: 'chaintally_tasks_stuck{task="delivery",job="chaintally",instance="b"}', values: '0x210'}
    alert_rule_test:
      - {alertname: ChaintallyTaskStuck, eval_time: 9m}
      - alertname: ChaintallyTaskStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: critical, instance: a, task: delivery}
            exp_annotations: {summary: 'The task "delivery" is stuck on a', runbook: 'docs/runbook.md#chaintallytaskstuck'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_database_write_errors_total{job="chaintally",instance="a"}', values: '0x9 12+12x20'}
      - {series: 'chaintally_database_write_errors_total{job="chaintally",instance="b"}', values: '0x9 1x20'}
    alert_rule_test:
      - {alertname: ChaintallyWritesFailing, eval_time: 11m}
      - alertname: ChaintallyWritesFailing
        eval_time: 14m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: critical, instance: a}
            exp_annotations: {summary: 'a cannot write to the database', runbook: 'docs/runbook.md#chaintallywritesfailing'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_task_stalls_total{task="following",job="chaintally",instance="a"}', values: '0x9 1x200'}
      - {series: 'chaintally_task_stalls_total{task="following",job="chaintally",instance="b"}', values: '0x210'}
    alert_rule_test:
      - {alertname: ChaintallyTaskStalling, eval_time: 9m}
      - alertname: ChaintallyTaskStalling
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, instance: a, task: following}
            exp_annotations: {summary: 'The task "following" stalled on a', runbook: 'docs/runbook.md#chaintallytaskstalling'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_sync_lag_seconds{chain="eth",job="chaintally",instance="a"}', values: '12x9 60+60x20'}
      - {series: 'chaintally_sync_lag_seconds{chain="eth",job="chaintally",instance="b"}', values: '12x9 60+60x20'}
      - {series: 'chaintally_stale_after_seconds{chain="eth",job="chaintally",instance="a"}', values: '120x210'}
      - {series: 'chaintally_stale_after_seconds{chain="eth",job="chaintally",instance="b"}', values: '120x210'}
      - {series: 'chaintally_sync_lag_seconds{chain="btc",job="chaintally",instance="a"}', values: '3000x210'}
      - {series: 'chaintally_sync_lag_seconds{chain="btc",job="chaintally",instance="b"}', values: '3000x210'}
      - {series: 'chaintally_stale_after_seconds{chain="btc",job="chaintally",instance="a"}', values: '6000x210'}
      - {series: 'chaintally_stale_after_seconds{chain="btc",job="chaintally",instance="b"}', values: '6000x210'}
    alert_rule_test:
      - {alertname: ChaintallySyncLag, eval_time: 9m}
      - alertname: ChaintallySyncLag
        eval_time: 14m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: critical, chain: eth}
            exp_annotations: {summary: 'eth is 5m 0s behind', runbook: 'docs/runbook.md#chaintallysynclag'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_following{chain="eth",job="chaintally",instance="a"}', values: '1x7 0 1 0x20'}
      - {series: 'chaintally_following{chain="eth",job="chaintally",instance="b"}', values: '1x7 0 1 0x20'}
    alert_rule_test:
      - {alertname: ChaintallyNotFollowing, eval_time: 9m}
      - alertname: ChaintallyNotFollowing
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: critical, chain: eth}
            exp_annotations: {summary: 'No instance follows eth', runbook: 'docs/runbook.md#chaintallynotfollowing'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_endpoint_state{chain="eth",endpoint="a",state="healthy",job="chaintally",instance="a"}', values: '1x9 0x200'}
      - {series: 'chaintally_endpoint_state{chain="eth",endpoint="a",state="healthy",job="chaintally",instance="b"}', values: '1x9 0x200'}
      - {series: 'chaintally_endpoint_state{chain="eth",endpoint="a",state="down",job="chaintally",instance="a"}', values: '0x9 1x200'}
      - {series: 'chaintally_endpoint_state{chain="eth",endpoint="a",state="down",job="chaintally",instance="b"}', values: '0x9 1x200'}
      - {series: 'chaintally_endpoint_state{chain="eth",endpoint="b",state="healthy",job="chaintally",instance="a"}', values: '0x210'}
      - {series: 'chaintally_endpoint_state{chain="eth",endpoint="b",state="healthy",job="chaintally",instance="b"}', values: '0x210'}
    alert_rule_test:
      - {alertname: ChaintallyNoEndpoint, eval_time: 9m}
      - alertname: ChaintallyNoEndpoint
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: critical, chain: eth}
            exp_annotations: {summary: 'No endpoint of eth is in service', runbook: 'docs/runbook.md#chaintallynoendpoint'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_head_age_seconds{chain="eth",job="chaintally",instance="a"}', values: '600x210'}
      - {series: 'chaintally_head_age_seconds{chain="eth",job="chaintally",instance="b"}', values: '600x210'}
      - {series: 'chaintally_stale_after_seconds{chain="eth",job="chaintally",instance="a"}', values: '120x210'}
      - {series: 'chaintally_stale_after_seconds{chain="eth",job="chaintally",instance="b"}', values: '120x210'}
      - {series: 'chaintally_endpoint_state{chain="eth",endpoint="a",state="healthy",job="chaintally",instance="a"}', values: '0x9 1x200'}
      - {series: 'chaintally_endpoint_state{chain="eth",endpoint="a",state="healthy",job="chaintally",instance="b"}', values: '0x9 1x200'}
    alert_rule_test:
      - {alertname: ChaintallyHeadStalled, eval_time: 9m}
      - alertname: ChaintallyHeadStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, chain: eth}
            exp_annotations: {summary: 'The endpoints of eth answer, and show no new block', runbook: 'docs/runbook.md#chaintallyheadstalled'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_endpoint_state{chain="eth",endpoint="a",state="stale",job="chaintally",instance="a"}', values: '0x9 1x200'}
      - {series: 'chaintally_endpoint_state{chain="eth",endpoint="a",state="stale",job="chaintally",instance="b"}', values: '0x9 1x200'}
      - {series: 'chaintally_endpoint_state{chain="eth",endpoint="b",state="benched",job="chaintally",instance="a"}', values: '1x210'}
      - {series: 'chaintally_endpoint_state{chain="eth",endpoint="b",state="benched",job="chaintally",instance="b"}', values: '1x210'}
    alert_rule_test:
      - {alertname: ChaintallyEndpointDown, eval_time: 9m}
      - alertname: ChaintallyEndpointDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, chain: eth, endpoint: a}
            exp_annotations: {summary: 'a has left the quorum of eth', runbook: 'docs/runbook.md#chaintallyendpointdown'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_rpc_calls_total{chain="eth",endpoint="a",job="chaintally",instance="a"}', values: '0+100x40'}
      - {series: 'chaintally_rpc_calls_total{chain="eth",endpoint="a",job="chaintally",instance="b"}', values: '0x40'}
      - {series: 'chaintally_rpc_errors_total{chain="eth",endpoint="a",job="chaintally",instance="a"}', values: '0+1x9 60+50x30'}
      - {series: 'chaintally_rpc_errors_total{chain="eth",endpoint="a",job="chaintally",instance="b"}', values: '0x40'}
    alert_rule_test:
      - {alertname: ChaintallyEndpointErrors, eval_time: 9m}
      - alertname: ChaintallyEndpointErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, chain: eth, endpoint: a}
            exp_annotations: {summary: 'a of eth fails often', runbook: 'docs/runbook.md#chaintallyendpointerrors'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_open_alerts{chain="eth",kind="halted",job="chaintally",instance="a"}', values: '0x9 1x200'}
      - {series: 'chaintally_open_alerts{chain="eth",kind="halted",job="chaintally",instance="b"}', values: '0x9 1x200'}
    alert_rule_test:
      - {alertname: ChaintallyHalted, eval_time: 9m}
      - alertname: ChaintallyHalted
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: critical, chain: eth}
            exp_annotations: {summary: 'eth is halted, and waits for an operator', runbook: 'docs/runbook.md#chaintallyhalted'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_open_alerts{chain="eth",kind="paused",job="chaintally",instance="a"}', values: '0x9 1x200'}
      - {series: 'chaintally_open_alerts{chain="eth",kind="paused",job="chaintally",instance="b"}', values: '0x9 1x200'}
    alert_rule_test:
      - {alertname: ChaintallyPaused, eval_time: 9m}
      - alertname: ChaintallyPaused
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: critical, chain: eth}
            exp_annotations: {summary: 'eth cannot advance or credit', runbook: 'docs/runbook.md#chaintallypaused'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_finality_lag_seconds{chain="eth",job="chaintally",instance="a"}', values: '900x9 14400x200'}
      - {series: 'chaintally_finality_lag_seconds{chain="eth",job="chaintally",instance="b"}', values: '900x9 14400x200'}
    alert_rule_test:
      - {alertname: ChaintallyFinalityLag, eval_time: 9m}
      - alertname: ChaintallyFinalityLag
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, chain: eth}
            exp_annotations: {summary: 'eth has confirmed nothing of its last 4h 0m 0s', runbook: 'docs/runbook.md#chaintallyfinalitylag'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_reorg_depth_blocks_count{chain="eth",job="chaintally",instance="a"}', values: '0x4 1x4 2x20'}
      - {series: 'chaintally_reorg_depth_blocks_count{chain="eth",job="chaintally",instance="b"}', values: '0x30'}
      - {series: 'chaintally_reorg_depth_blocks_bucket{chain="eth",le="6",job="chaintally",instance="a"}', values: '0x4 1x25'}
      - {series: 'chaintally_reorg_depth_blocks_bucket{chain="eth",le="6",job="chaintally",instance="b"}', values: '0x30'}
    alert_rule_test:
      - {alertname: ChaintallyDeepReorg, eval_time: 9m}
      - alertname: ChaintallyDeepReorg
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, chain: eth}
            exp_annotations: {summary: 'A reorg removed more than 6 blocks of eth', runbook: 'docs/runbook.md#chaintallydeepreorg'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_open_alerts{chain="eth",kind="sweep_stuck",job="chaintally",instance="a"}', values: '0x9 1x200'}
      - {series: 'chaintally_open_alerts{chain="eth",kind="sweep_stuck",job="chaintally",instance="b"}', values: '0x9 1x200'}
      - {series: 'chaintally_open_alerts{chain="eth",kind="halted",job="chaintally",instance="a"}', values: '1x210'}
      - {series: 'chaintally_open_alerts{chain="eth",kind="halted",job="chaintally",instance="b"}', values: '1x210'}
    alert_rule_test:
      - {alertname: ChaintallyOpenAlert, eval_time: 9m}
      - alertname: ChaintallyOpenAlert
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, chain: eth, kind: sweep_stuck}
            exp_annotations: {summary: 'eth has the alert sweep_stuck', runbook: 'docs/runbook.md#chaintallyopenalert'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_deposits{chain="eth",state="reversed",job="chaintally",instance="a"}', values: '3x9 4x200'}
      - {series: 'chaintally_deposits{chain="eth",state="reversed",job="chaintally",instance="b"}', values: '3x9 4x200'}
    alert_rule_test:
      - {alertname: ChaintallyCreditReversed, eval_time: 9m}
      - alertname: ChaintallyCreditReversed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: critical, chain: eth}
            exp_annotations: {summary: 'A credit on eth was taken back', runbook: 'docs/runbook.md#chaintallycreditreversed'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_outbox_oldest_seconds{destination="wallet",job="chaintally",instance="a"}', values: '2x9 600x200'}
      - {series: 'chaintally_outbox_oldest_seconds{destination="wallet",job="chaintally",instance="b"}', values: '2x9 600x200'}
    alert_rule_test:
      - {alertname: ChaintallyDeliveryLate, eval_time: 9m}
      - alertname: ChaintallyDeliveryLate
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: critical, destination: wallet}
            exp_annotations: {summary: 'An event has waited 10m 0s for wallet', runbook: 'docs/runbook.md#chaintallydeliverylate'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_outbox_dead_letters{destination="wallet",job="chaintally",instance="a"}', values: '0x9 3x200'}
      - {series: 'chaintally_outbox_dead_letters{destination="wallet",job="chaintally",instance="b"}', values: '0x9 3x200'}
    alert_rule_test:
      - {alertname: ChaintallyDeadLetters, eval_time: 9m}
      - alertname: ChaintallyDeadLetters
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, destination: wallet}
            exp_annotations: {summary: 'Dead letters for wallet: 3', runbook: 'docs/runbook.md#chaintallydeadletters'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_audit_drifts{chain="eth",job="chaintally",instance="a"}', values: '0x9 2x200'}
      - {series: 'chaintally_audit_drifts{chain="eth",job="chaintally",instance="b"}', values: '0x9 2x200'}
    alert_rule_test:
      - {alertname: ChaintallyAuditDrift, eval_time: 9m}
      - alertname: ChaintallyAuditDrift
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: critical, chain: eth}
            exp_annotations: {summary: 'The books of eth differ from the chain', runbook: 'docs/runbook.md#chaintallyauditdrift'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_unaudited_seconds{chain="eth",job="chaintally",instance="a"}', values: '90000x9 259200x200'}
      - {series: 'chaintally_unaudited_seconds{chain="eth",job="chaintally",instance="b"}', values: '90000x9 259200x200'}
      - {series: 'chaintally_audit_interval_seconds{chain="eth",job="chaintally",instance="a"}', values: '86400x210'}
      - {series: 'chaintally_audit_interval_seconds{chain="eth",job="chaintally",instance="b"}', values: '86400x210'}
    alert_rule_test:
      - {alertname: ChaintallyAuditOverdue, eval_time: 9m}
      - alertname: ChaintallyAuditOverdue
        eval_time: 71m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, chain: eth}
            exp_annotations: {summary: 'eth has gone unaudited for 3d 0h 0m 0s', runbook: 'docs/runbook.md#chaintallyauditoverdue'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_last_reconciliation_timestamp_seconds{source="shop",job="chaintally",instance="a"}', values: '-129000x210'}
      - {series: 'chaintally_last_reconciliation_timestamp_seconds{source="shop",job="chaintally",instance="b"}', values: '-129000x210'}
      - {series: 'chaintally_last_reconciliation_timestamp_seconds{source="once",job="chaintally",instance="a"}', values: '-900000x210'}
      - {series: 'chaintally_last_reconciliation_timestamp_seconds{source="once",job="chaintally",instance="b"}', values: '-900000x210'}
    alert_rule_test:
      - {alertname: ChaintallyReconciliationOverdue, eval_time: 9m}
      - alertname: ChaintallyReconciliationOverdue
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning}
            exp_annotations: {summary: 'Nothing has been reconciled for 36 hours', runbook: 'docs/runbook.md#chaintallyreconciliationoverdue'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_open_breaks{source="shop",job="chaintally",instance="a"}', values: '0x9 2x200'}
      - {series: 'chaintally_open_breaks{source="shop",job="chaintally",instance="b"}', values: '0x9 2x200'}
    alert_rule_test:
      - {alertname: ChaintallyOpenBreaks, eval_time: 9m}
      - alertname: ChaintallyOpenBreaks
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, source: shop}
            exp_annotations: {summary: 'Open breaks in shop: 2', runbook: 'docs/runbook.md#chaintallyopenbreaks'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_job_alerting{job_name="shop",job="chaintally",instance="a"}', values: '0x9 1x200'}
      - {series: 'chaintally_job_alerting{job_name="shop",job="chaintally",instance="b"}', values: '0x9 1x200'}
    alert_rule_test:
      - {alertname: ChaintallyJobFailing, eval_time: 9m}
      - alertname: ChaintallyJobFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, job_name: shop}
            exp_annotations: {summary: 'The job shop has failed or is overdue', runbook: 'docs/runbook.md#chaintallyjobfailing'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_last_sweeper_report_timestamp_seconds{chain="eth",job="chaintally",instance="a"}', values: '-7200x210'}
      - {series: 'chaintally_last_sweeper_report_timestamp_seconds{chain="eth",job="chaintally",instance="b"}', values: '-7200x210'}
      - {series: 'chaintally_sweep_backlog{chain="eth",job="chaintally",instance="a"}', values: '0x9 4x200'}
      - {series: 'chaintally_sweep_backlog{chain="eth",job="chaintally",instance="b"}', values: '0x9 4x200'}
      - {series: 'chaintally_open_sweeps{chain="eth",job="chaintally",instance="a"}', values: '0x210'}
      - {series: 'chaintally_open_sweeps{chain="eth",job="chaintally",instance="b"}', values: '0x210'}
    alert_rule_test:
      - {alertname: ChaintallySweeperSilent, eval_time: 9m}
      - alertname: ChaintallySweeperSilent
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, chain: eth}
            exp_annotations: {summary: 'Funds on eth wait, and the sweeper is silent', runbook: 'docs/runbook.md#chaintallysweepersilent'}

  - interval: 1m
    input_series:
      - {series: 'chaintally_open_alerts{chain="eth",kind="gas_wallet_low",job="chaintally",instance="a"}', values: '0x9 1x200'}
      - {series: 'chaintally_open_alerts{chain="eth",kind="gas_wallet_low",job="chaintally",instance="b"}', values: '0x9 1x200'}
    alert_rule_test:
      - {alertname: ChaintallyGasWalletLow, eval_time: 9m}
      - alertname: ChaintallyGasWalletLow
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: chaintally, severity: warning, chain: eth}
            exp_annotations: {summary: 'The gas wallet of eth is low', runbook: 'docs/runbook.md#chaintallygaswalletlow'}
