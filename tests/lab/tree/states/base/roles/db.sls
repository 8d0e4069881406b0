exclude:
  - id: banner

{% if grains['id'].startswith('db') and pillar['app']['workers'] > 4 %}
postgres:
  test.nop:
    - name: large
{% else %}
postgres:
  test.nop:
    - name: small
{% endif %}
