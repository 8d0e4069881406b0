version: 1
runs:
  nginx: {target: 'G@role:web', states: nginx saltenv=qa, waves: '1, 25%, rest', max_failures: '10%', wait: 30s, pause_after_canary: true, spread: rack, health: "cmd.run 'curl -fs localhost/healthz'", health_timeout: 2m 30s}
