app:
  workers: 3
  log: {level: info}
  hosts:
    - one
    - two
