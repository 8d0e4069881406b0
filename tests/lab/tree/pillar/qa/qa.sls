users: {}
app:
  workers: 5
