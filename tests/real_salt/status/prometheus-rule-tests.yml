# For `promtool test rules`.
rule_files: [rules.yml]
tests:
  - name: a cause fires until it recovers, also while the collector is gone, and a muted one does not
    interval: 1m
    input_series:
      - {series: 'saltdeck_current{master="m"}', values: 1+0x9 stale _x19 1+0x20}
      - {series: 'saltdeck_minions{master="m", status="failed"}', values: 5+0x9 stale _x19 0+0x20}
      - {series: 'saltdeck_cause_minions{master="m", cause="a", muted="false"}', values: 3+0x9 stale}
      - {series: 'saltdeck_cause_minions{master="m", cause="b", muted="true"}', values: 2+0x9 stale}
    promql_expr_test:
      - {eval_time: 1m, expr: &firing 'ALERTS{alertstate="firing"} * 1'}
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - &cause {labels: '{alertname="SaltCause", alertstate="firing", severity="critical", master="m", cause="a"}', value: 1}
      - eval_time: 28m
        expr: *firing
        exp_samples:
          - *cause
          - {labels: '{alertname="SaltdeckGone", alertstate="firing", severity="critical", master="m"}', value: 1}
      - {eval_time: 35m, expr: *firing}

  - name: silent minions are one alert, and muted ones are none
    interval: 1m
    input_series:
      - {series: 'saltdeck_current{master="m"}', values: 1+0x70}
      - {series: 'saltdeck_minions{master="m", status="ok"}', values: 0+0x70}
      - {series: 'saltdeck_minion_status{master="m", minion="a", status="no_response"}', values: 1+0x9 stale}
      - {series: 'saltdeck_minion_status{master="m", minion="b", status="no_response"}', values: 1+0x70}
      - {series: 'saltdeck_minion_status{master="m", minion="c", status="stale"}', values: 1+0x70}
      - {series: 'saltdeck_minion_muted{master="m", minion="b"}', values: _x6 1+0x64}
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="SaltMinionsSilent", alertstate="firing", severity="critical", master="m"}', value: 1}
      - eval_time: 65m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="SaltMinionsStale", alertstate="firing", severity="warning", master="m"}', value: 1}

  - name: being blind and a receiver that takes nothing both fire
    interval: 1m
    input_series:
      - {series: 'saltdeck_current{master="m"}', values: 1 0 0 1 0+0x20}
      - {series: 'saltdeck_alerts_waiting{master="m", receiver="webhook"}', values: 2+0x20}
    promql_expr_test:
      - {eval_time: 7m, expr: *firing}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="SaltdeckBlind", alertstate="firing", severity="critical", master="m"}', value: 1}
          - labels: '{alertname="SaltdeckAlertsUndelivered", alertstate="firing", severity="warning", master="m", receiver="webhook"}'
            value: 1

  - name: metrics that never came fire
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="SaltdeckGone", alertstate="firing", severity="critical"}', value: 1}
