postgres-config:
  file.managed:
    - name: {{ grains.workdir }}/etc/postgresql.conf
    - contents: |
        port = {{ salt['pillar.get']('postgres:port', 5432) }}
        fsync = on

postgres-hba:
  file.managed:
    - name: {{ grains.workdir }}/etc/pg_hba.conf
    - contents_pillar: postgres:hba
