{% set role = salt['grains.get']('role', 'none') %}
{{ saltenv }}:
  '*':
    - common
  'role:{{ role }}':
    - match: grain
    - roles.{{ role }}
{% if salt['cmd.run']('echo yes') == 'yes' %}
  'db*':
    - backup
{% endif %}
