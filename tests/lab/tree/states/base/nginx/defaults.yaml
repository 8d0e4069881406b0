package: nginx
modules: [gzip]
