include:
  - backup

backup-job:
  test.nop
