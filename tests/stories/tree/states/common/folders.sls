common-etc:
  file.directory:
    - name: {{ grains.workdir }}/etc
    - makedirs: True

common-spool:
  file.directory:
    - name: {{ grains.workdir }}/spool
    - mode: 755
