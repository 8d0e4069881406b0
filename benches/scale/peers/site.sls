{#- 200 states. Every path holds the minion's id, and a new release changes 20 files and runs 10 commands. #}
{%- for service in range(10) %}
{%- set home = grains['workdir'] ~ '/service' ~ service %}
service{{ service }}-home:
  file.directory:
    - name: {{ home }}
    - makedirs: true
{%- for part in range(14) %}
service{{ service }}-config{{ part }}:
  file.managed:
    - name: {{ home }}/{{ part }}.conf
    - contents: |
        host = {{ grains['id'] }}
        port = {{ 8000 + part }}
        release = {{ pillar['release'] if part < 2 else 1 }}
{%- endfor %}
{%- for check in range(4) %}
service{{ service }}-check{{ check }}:
  test.succeed_without_changes: []
{%- endfor %}
service{{ service }}-reload:
  cmd.run:
    - name: echo reloaded service{{ service }} on {{ grains['id'] }}
{%- endfor %}
