{% from "shop/map.jinja" import shop with context %}
{% set home = grains['workdir'] ~ '/shop' %}

shop-home:
  file.directory:
    - name: {{ home }}
    - user: {{ shop.owner }}

shop-settings:
  file.managed:
    - name: {{ home }}/settings.py
    - source: salt://shop/files/settings.py.jinja
    - template: jinja
    - mode: 640
    - require:
      - file: shop-home

shop-compile:
  cmd.run:
    - name: /usr/bin/python3 {{ home }}/settings.py
    - require:
      - file: shop-settings

shop-release:
  file.managed:
    - name: {{ home }}/release.txt
    - source: {{ pillar['shop']['mirror'] }}/release.txt
    - skip_verify: True
    - keep_source: False
    - mode: 644

shop-uploads:
  file.managed:
    - name: {{ grains['workdir'] }}/mnt/uploads/.keep
    - contents: kept
    - mode: 644

shop-queue:
  cmd.run:
    - name: {{ shop.shell }} -c 'ls {{ grains['workdir'] }}/spool'

shop-licence:
  cmd.run:
    - name: cd {{ grains['workdir'] }}/mnt && grep -q valid licence
    - timeout: 30

shop-theme:
  file.managed:
    - name: {{ home }}/theme
    - contents: {{ shop.theme }}
