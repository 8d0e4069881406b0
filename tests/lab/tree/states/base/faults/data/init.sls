{% import_yaml 'faults/data/defaults.yaml' as defaults %}
data:
  test.nop
