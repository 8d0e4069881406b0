{% from 'macros.jinja' import marker %}
{% for name, account in pillar.get('users', {}).items() if not account.get('absent') %}
user-{{ name }}:
  test.nop:
    - name: {{ name }}
{% endfor %}

{{ marker('users') }}
