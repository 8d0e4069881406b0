{%- from "nginx/map.jinja" import nginx with context %}

nginx-checker:
  file.managed:
    - name: {{ grains.workdir }}/etc/nginx-check
    - source: salt://nginx/files/check.sh
    - mode: 755

nginx-check:
  cmd.run:
    - name: {{ grains.workdir }}/etc/nginx-check {{ grains.workdir }}/{{ nginx.confdir }}/nginx.conf
    - require:
      - file: nginx-checker
      - file: nginx-config

nginx-reload:
  cmd.run:
    - name: echo reloaded
    - require:
      - cmd: nginx-check
    - onchanges:
      - file: nginx-config
