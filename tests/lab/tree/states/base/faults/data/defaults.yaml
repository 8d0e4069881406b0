name: a
port: 80
owner: a: b
