app:
  workers: 1
