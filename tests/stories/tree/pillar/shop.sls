shop:
  mirror: http://127.0.0.1:18140
  banner: Sale
  db:
    host: db03
    pool: 20
