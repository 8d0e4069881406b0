nginx:
  workers: 4
  log_level: warn
  server:
    port: 8080
  sites:
    blog:
      kind: static
    store:
      kind: proxy
