base:
  '*':
    - common
  'role:db':
    - match: grain
    - db
{% set own = 'hosts.' ~ grains['id'] %}
  '{{ grains['id'] }}':
    - ignore_missing: true
    - {{ own }}
  'web*':
    - order: -1
    - early
