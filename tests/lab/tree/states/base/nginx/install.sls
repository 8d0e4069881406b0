{%- set tplroot = tpldir.split('/')[0] %}
{%- from tplroot ~ '/map.jinja' import nginx with context %}

{{ nginx.package }}-package:
  test.nop

{%- set modules = [] %}
{%- for module in nginx.modules %}
{%-   do modules.append('nginx-module-' ~ module) %}
{%- endfor %}
{%- for module in modules %}
{{ module }}:
  test.nop
{%- endfor %}
