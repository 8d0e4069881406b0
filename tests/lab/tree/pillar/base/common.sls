include:
  - defaults
  - accounts:
      key: users
      defaults:
        shell: /bin/zsh

app:
  workers: 2
  password: correct-horse-battery
nginx: {lookup: {modules: [gzip, geoip]}}
