include:
  - nginx

extend:
  nginx-service:
    test:
      - watch:
        - test: site

site:
  test.nop:
    - require_in:
      - test: nginx-service
