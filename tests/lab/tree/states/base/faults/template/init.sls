site-config:
  file.managed:
    - name: {{ opts['cachedir'] }}/site.conf
    - source: salt://{{ slspath }}/files/site.j2
    - template: jinja
