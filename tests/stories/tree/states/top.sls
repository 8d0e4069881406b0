base:
  '*':
    - common
  'role:web':
    - match: grain
    - nginx
    - shop
  'db*':
    - postgres
