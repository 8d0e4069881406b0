include:
  - .users
  - common.extras.*
