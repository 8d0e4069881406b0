# Prometheus alert rules for the metrics of `saltdeck collect --follow --metrics` or `saltdeck status --prometheus`.
#
# Where a rule repeats its own ALERTS, it keeps firing while saltdeck has no status to give. Losing the collector must
# not look like a recovery.
groups:
  - name: saltdeck
    rules:
      - alert: SaltCause
        expr: >
          max by (master, cause) (saltdeck_cause_minions{muted="false"})
          or (max by (master, cause) (ALERTS{alertname="SaltCause", alertstate="firing"})
              unless on (master) saltdeck_minions)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Minions of {{ $labels.master }} fail for cause {{ $labels.cause }}"
          description: "`saltdeck status` explains it, and `saltdeck mute --cause {{ $labels.cause }}` holds it."

      - alert: SaltMinionsSilent
        expr: >
          count by (master) (saltdeck_minion_status{status="no_response"} unless on (master, minion) saltdeck_minion_muted)
          or (max by (master) (ALERTS{alertname="SaltMinionsSilent", alertstate="firing"})
              unless on (master) saltdeck_minions)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Minions of {{ $labels.master }} do not answer"
          description: "`saltdeck status` lists them, and `saltdeck why` looks into it."

      - alert: SaltMinionsStale
        expr: >
          count by (master) (saltdeck_minion_status{status="stale"} unless on (master, minion) saltdeck_minion_muted)
          or (max by (master) (ALERTS{alertname="SaltMinionsStale", alertstate="firing"})
              unless on (master) saltdeck_minions)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Minions of {{ $labels.master }} have no result that still holds"
          description: "`saltdeck status` says why for each."

      - alert: SaltdeckBlind
        expr: max by (master) (saltdeck_current) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The master {{ $labels.master }} is away, or its history is not current"
          description: "A failure can go untold. The notes of `saltdeck status` say what is missing."

      # The first part finds one collector of several that has stopped within the last day.
      - alert: SaltdeckGone
        expr: >
          (max by (master) (last_over_time(saltdeck_current[1d])) unless on (master) saltdeck_current)
          or absent_over_time(saltdeck_current[1d])
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No metrics come from saltdeck"
          description: "Nobody is told of failures. Look at `systemctl status saltdeck-collect`."

      - alert: SaltdeckAlertsUndelivered
        expr: max by (master, receiver) (saltdeck_alerts_waiting) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.receiver }} does not take the alerts of {{ $labels.master }}"
          description: "They are kept and tried again. `journalctl -u saltdeck-collect` says what fails."
