include:
  - backup
  - no.such.sls
