{% for name in ["a", "a"] %}

{{ name }}:
  test.nop
{% endfor %}
