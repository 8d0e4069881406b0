{% for number in range(8) %}
fine-{{ number }}:
  test.nop
{% endfor %}

broken:
  test.nop:
    - name: {{ grains['id'] }}: oops
