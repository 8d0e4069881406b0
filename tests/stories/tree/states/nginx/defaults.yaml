nginx:
  user: root
  group: root
  workers: 2
  keepalive: 65
  confdir: etc/nginx
  docs_url: https://nginx.example.com/docs
  server:
    root: /var/www
