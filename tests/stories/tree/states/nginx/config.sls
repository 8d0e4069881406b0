{%- set tplroot = tpldir.split('/')[0] %}
{%- from tplroot ~ "/map.jinja" import nginx with context %}
{%- set confdir = grains.workdir ~ '/' ~ nginx.confdir %}

include:
  - common.folders

nginx-confdir:
  file.directory:
    - name: {{ confdir }}
    - require:
      - file: common-etc

nginx-config:
  file.managed:
    - name: {{ confdir }}/nginx.conf
    - source: salt://{{ tplroot }}/files/nginx.conf.jinja
    - template: jinja
    - user: {{ nginx.user }}
    - group: {{ nginx.group }}
    - mode: 644
    - context:
        settings: {{ nginx | json }}
    - require:
      - file: nginx-confdir

nginx-mime:
  file.managed:
    - name: {{ confdir }}/mime.types
    - source: salt://nginx/files/mime.types
    - mode: 644
    - require:
      - file: nginx-confdir

{%- for site, options in nginx.get('sites', {}).items() %}
nginx-site-{{ site }}:
  file.managed:
    - name: {{ confdir }}/{{ site }}.site
    - source: salt://nginx/files/{{ options.kind }}.site
    - require:
      - file: nginx-confdir
{%- endfor %}
