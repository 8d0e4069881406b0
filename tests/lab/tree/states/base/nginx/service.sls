nginx-service:
  test.nop:
    - require:
      - test: nginx-package
