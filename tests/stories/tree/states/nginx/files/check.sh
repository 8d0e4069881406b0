#!/bin/sh
# A stand-in for `nginx -t`.
number=0
while read -r word rest; do
    number=$((number + 1))
    case $word in
        '' | '#') continue ;;
        worker_processes | keepalive_timeout | gzip | listen | root | sendfile | tcp_nopush | server_tokens) ;;
        *) echo "nginx: [emerg] unknown directive \"$word\" in $1:$number" >&2 && exit 1 ;;
    esac
    case $word:$rest in
        worker_processes:*[!0-9]*\;) echo "nginx: [emerg] invalid number in $1:$number" >&2 && exit 1 ;;
        *\;) ;;
        *) echo "nginx: [emerg] unexpected end of line in $1:$number" >&2 && exit 1 ;;
    esac
done <"$1"
