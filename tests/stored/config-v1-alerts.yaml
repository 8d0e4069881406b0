version: 1
notify: bell
alerts:
  command: /usr/local/bin/page-me --team 'on call'
  webhook: https://chat.example.com/hooks/TOKEN
  after: 30s
