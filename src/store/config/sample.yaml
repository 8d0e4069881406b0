# saltdeck's config. Every setting is optional; these are the defaults.
version: 1

theme: dark
columns: [osfinger, role, saltversion]  # grains shown in Fleet
mouse: true
notify: off  # when a watched run ends or an alert opens: off, bell or desktop
# Mask the values of keys named so.
secret_words: [password, passwd, token, key, secret, pass, pw, pwd, passphrase, psk, credential, authorization]

limits:
  event_bytes: 256MiB  # one event
  file_bytes: 4GiB  # one opened file
  depth: 128  # levels of nesting
  history_bytes: 512MiB  # runs held in memory
  event_log_bytes: 32MiB  # events held for the Events screen
  jobs_listed: 2000
  progress_minions: 50  # ask for state-by-state progress up to this many in flight
  at_once: 200  # minions that a preview, refresh or check puts to work at once
  confirm_preview_above: 100

history:
  keep: 90d
  max_bytes: 2GiB  # beyond this, the oldest runs go sooner

# Whom `collect --follow` tells. Each alert is JSON.
alerts:
  after: 2m  # how long a new cause gathers its minions first
#   command: /usr/local/bin/page-me --team ops  # gets it on standard input; no shell runs this
#   webhook: https://chat.example.com/hooks/TOKEN  # gets it as a POST; keep this file private

rollout:
  waves_above: 20  # offer waves for more minions than this
  waves: 1, 10%, rest
  max_failures: 1  # a count or a percentage; 0 never stops
  wait: 0s  # between waves
  busy_wait: 2m  # how long a plan waits for a minion that is busy with another run

doctor:
  stale_highstate: 24h  # with no good highstate
  long_running_job: 30m
  clock_skew: 30s
  reactor_log: 1h  # a reactor's miss in the log stays a finding this long
  auth_attempts: 5  # by one minion within two minutes
  render_pillar: false  # true renders each pillar afresh, and the master caches the result

# Masters by name, for --profile. Each has either config_dir or api.
# default_profile: lab
profiles:
#   lab:
#     config_dir: /etc/salt
#     read_only: true
#   prod:
#     api: https://salt.example.com:8000
#     user: ops
#     eauth: pam
#     ca: ~/certs/ca.pem
#     client_cert: ~/certs/ops.pem
#     client_key: ~/certs/ops.key
#     skip_verify: false
#     allow_http: false
#     production: true  # a distinct header, and the count typed to confirm
#     theme: light
#   all:
#     members: [prod, lab]  # these masters are one fleet

# An action's keys, in place of its defaults.
keys:
#   quit: [q, ctrl-q]

# Your own keys: a Salt function, or a local command.
shortcuts:
#   restart: {key: alt-r, salt: service.restart nginx}
#   ssh: {key: alt-s, command: "ssh root@{grain:fqdn}"}

targets:
#   web: G@role:web and not web-canary*

runs:
#   nginx:
#     target: G@role:web
#     states: nginx saltenv=base
#     waves: 1, 25%, rest
#     wait: 30s
#     health: service.status nginx
#     health_timeout: 2m
