backup-job:
  test.nop
