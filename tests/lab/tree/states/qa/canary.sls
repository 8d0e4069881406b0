canary:
  test.nop
