{% from 'faults/imported/map.jinja' import settings %}
imported:
  test.nop:
    - name: {{ settings.name }}
