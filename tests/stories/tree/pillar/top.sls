base:
  '*':
    - site
  'web*':
    - nginx
    - shop
  'db*':
    - postgres
