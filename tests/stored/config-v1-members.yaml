version: 1
default_profile: all
profiles:
  east: {config_dir: /etc/salt}
  west: {api: 'https://salt-west.example.com:8000', user: ops, production: true}
  all: {members: [east, west]}
