first:
  test.nop

{{ grains['role'] }}-config:
  file.managed:
    - name: {{ opts['cachedir'] }}/missing.conf
    - source: salt://faults/missing.conf
