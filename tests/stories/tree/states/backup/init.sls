backup-key:
  file.managed:
    - name: {{ grains.workdir }}/etc/backup.key
    - source: salt://backup/files/backup.key
