first:
  test.nop

{% for name in ['one'] %}
check-{{ name }}:
  test.fail_without_changes
{% endfor %}
