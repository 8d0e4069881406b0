include:
  - .folders

common-motd:
  file.managed:
    - name: {{ grains.workdir }}/etc/motd
    - source: salt://common/files/motd.jinja
    - template: jinja
    - require:
      - file: common-etc
