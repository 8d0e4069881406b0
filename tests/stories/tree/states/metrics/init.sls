metrics-config:
  file.managed:
    - name: {{ grains.workdir }}/etc/metrics.conf
    - contents: {{ pillar['metrics']['endpoint'] }}
