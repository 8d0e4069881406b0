Debian:
  user: nobody
RedHat:
  user: nginx
  group: nginx
