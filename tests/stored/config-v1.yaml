# Settings for the operations team.
version: 1
default_profile: prod
theme: light
columns: [os, role]
mouse: no
notify: bell
secret_words: [password, pin]
profiles:
  lab:
    config_dir: /etc/salt
    read_only: yes
  prod:
    api: https://salt.example.com:8000
    user: ops
    eauth: pam
    ca: /etc/ssl/salt-ca.pem
    production: true
keys:
  quit: [q, ctrl-q]
limits:
  event_bytes: 64MiB
  at_once: 25
rollout:
  waves: 2, 25%, rest
  max_failures: 3
  wait: 30s
targets:
  web: G@role:web and not web-canary*  # not the canary
runs:
  nginx:
    target: G@role:web
    states: nginx saltenv=qa
