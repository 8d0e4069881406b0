postgres:
  port: 5432
  hba: local all all peer
nginx:
  server:
    port: 9187
