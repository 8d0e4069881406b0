motd:
  test.nop:
    - name: /etc/motd

banner: test.nop
