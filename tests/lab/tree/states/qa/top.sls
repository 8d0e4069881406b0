qa:
  'web02':
    - canary
