qa:
  'web02':
    - qa
