app:
  # One for each disk.
  workers: {{ 4 * 2 }}
  log: null
{% if salt['cmd.run']('echo no') == 'yes' %}
  tier: gold
{% else %}
  tier: bronze
{% endif %}
  token: {{ salt['cmd.run']('echo generated-token') }}
{% if grains['role'] == 'web' %}
  password: never
{% endif %}
