alice:
  shell: {{ shell }}
bob:
  absent: true
