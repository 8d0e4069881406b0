# What happens to `tree` between a highstate that passes and one that fails. The stories are model-written.
#
# A step is the name of a harmless commit, or has a `commit` subject (none for an edit that stays uncommitted) and edits:
# `replace: [[file, old, new]]`, `write: {file: text}`, `rename: {file: new name}`, `remove: [file]`. `machine` is a shell
# command that is run in the folder of the minions' files, and `mirror_down` stops the web server. Some stories are set
# aside: the rules are not to be fitted to those.

harmless:
  readme: {commit: Describe the users and ports, replace: [[README.md, "# Site", "# Site\n\nGroups: deploy, webadmins. Backup, metrics, uploads, spool."]]}
  nginx-readme: {commit: Document the formula, replace: [[states/nginx/README.md, "in pillar", "in pillar, with `port`, `group` and `sites`"]]}
  gzip: {commit: Turn gzip on, replace: [[states/nginx/files/nginx.conf.jinja, "gzip off", "gzip on"]]}
  nopush: {commit: Send headers in one packet, replace: [[states/nginx/files/nginx.conf.jinja, "sendfile on;", "sendfile on;\ntcp_nopush on;"]]}
  quote-mode: {commit: Quote the mode, replace: [[states/nginx/config.sls, "mode: 644\n    - context", "mode: '0644'\n    - context"]]}
  tighten-mode: {commit: Hide the config from others, replace: [[states/nginx/config.sls, "mode: 644\n    - context", "mode: 640\n    - context"]]}
  mime: {commit: Serve SVG, replace: [[states/nginx/files/mime.types, "text/css css;", "text/css css;\nimage/svg+xml svg;"]]}
  mime-mode: {commit: Make mime.types read-only, replace: [[states/nginx/config.sls, "mime.types\n    - mode: 644", "mime.types\n    - mode: 444"]]}
  comment: {commit: Explain the include, replace: [[states/nginx/config.sls, "include:", "# The folders come first, or nginx-config has no parent directory.\ninclude:"]]}
  keepalive: {commit: Keep connections longer, replace: [[states/nginx/defaults.yaml, "keepalive: 65", "keepalive: 75"]]}
  docs-url: {commit: Move the docs, replace: [[states/nginx/defaults.yaml, "example.com/docs", "example.org/manual"]]}
  redhat: {commit: Use the web group on RedHat, replace: [[states/nginx/osfamilymap.yaml, "group: nginx", "group: webadmins"]]}
  banner-macro: {commit: Calm the banner, replace: [[states/nginx/macros.jinja, "| upper", "| title"]]}
  log-level: {commit: Log less, replace: [[pillar/nginx.sls, "log_level: warn", "log_level: error"]]}
  workers: {commit: Use more workers, replace: [[pillar/nginx.sls, "workers: 4", "workers: 6"]]}
  exporter: {commit: Rename the exporter's port, replace: [[pillar/postgres.sls, "    port: 9187", "    exporter_port: 9187"]]}
  sale: {commit: End the sale, replace: [[pillar/shop.sls, "banner: Sale", "banner: Welcome"]]}
  contact: {commit: Name the new contact, replace: [[pillar/site.sls, "contact: ops", "contact: platform"]]}
  theme: {commit: Use the dark theme, replace: [[states/shop/map.jinja, "'sh',\n        'theme': 'light'", "'sh',\n        'theme': 'dark'"]]}
  debug: {commit: Set the language, replace: [[states/shop/files/settings.py.jinja, "DEBUG = False", "DEBUG = False\nLANGUAGE = \"en\""]]}
  release-mode: {commit: Protect the release note, replace: [[states/shop/init.sls, "False\n    - mode: 644", "False\n    - mode: 444"]]}
  uploads-mode: {commit: Protect the marker, replace: [[states/shop/init.sls, "kept\n    - mode: 644", "kept\n    - mode: 600"]]}
  patience: {commit: Wait longer for the licence, replace: [[states/shop/init.sls, "timeout: 30", "timeout: 60"]]}
  fsync: {commit: Log checkpoints, replace: [[states/postgres/init.sls, "fsync = on", "fsync = on\n        log_checkpoints = on"]]}
  motd: {commit: Be polite, replace: [[states/common/files/motd.jinja, "Ask", "Please ask"]]}
  top-order: {commit: Sort the top file, replace: [[states/top.sls, "    - nginx\n    - shop", "    - shop\n    - nginx"]]}
  # States in other styles than the formulas': flat files, macros that write states, `names`, `_in` requisites and Python.
  mail:
    commit: Add the mail relay
    replace:
      - [states/top.sls, "    - postgres", "    - postgres\n    - mail\n    - reports"]
      - [pillar/top.sls, "    - postgres", "    - postgres\n    - mail"]
    write:
      pillar/mail.sls: |
        {% import_yaml "data/mail.yaml" as data %}
        mail:
          relay: {{ data.relay }}
          greeting: Welcome
          limits:
            size: 20
            hops: 5
          boxes:
            sales: {owner: nobody}
            support: {owner: root}
      pillar/data/mail.yaml: |
        relay: smtp1
        unused: 1
      states/lib.sls: |
        {% macro folder(id, path, owner='root') %}
        {{ id }}:
          file.directory:
            - name: {{ grains['workdir'] }}/{{ path }}
            - user: {{ owner }}
            - makedirs: True
        {% endmacro %}
      states/mail.sls: |
        {% from "lib.sls" import folder with context %}
        {% set home = salt['grains.get']('workdir') ~ '/mail' %}
        {% load_yaml as tools %}
        checker: sh
        lister: ls
        {% endload %}
        {{ folder('mail-home', 'mail') }}
        {% for box, options in salt['pillar.get']('mail:boxes', {}).items() %}
        {{ folder('mail-box-' ~ box, 'mail/' ~ box, options.owner) }}
        {% endfor %}
        mail-queues:
          file.directory:
            - names:
              - {{ home }}/active
              - {{ home }}/deferred
        {{ home }}/main.cf:
          file:
            - managed
            - source: salt://files/mail/main.cf
            - template: jinja
            - require_in:
              - cmd: mail-check
        mail-greeting:
          file.managed:
            - name: {{ home }}/greeting
            - contents_pillar: mail:greeting
        mail-rules:
          file.recurse:
            - name: {{ home }}/rules
            - source: salt://files/mail/rules
            - require_in:
              - cmd: mail-lint
        mail-limits:
          file.serialize:
            - name: {{ home }}/limits.json
            - dataset_pillar: mail:limits
            - serializer: json
        mail-check:
          cmd.run:
            - name: {{ tools.checker }} -eu {{ home }}/main.cf
        mail-lint:
          cmd.run:
            - name: for rule in {{ home }}/rules/*; do sh -e $rule || exit 1; done
        mail-size:
          cmd.run:
            - name: /usr/bin/python3 -c "import json; print(int(json.load(open('{{ home }}/limits.json'))['size']))"
            - require:
              - file: mail-limits
        mail-flush:
          cmd.script:
            - source: salt://files/mail/flush.sh
            - cwd: {{ home }}
            - env:
              - QUEUE: deferred
      states/files/mail/main.cf: |
        relay={{ pillar.mail.relay }}
        {% include "files/mail/tls.cf" %}
        retries=3
      states/files/mail/tls.cf: "tls=may\n"
      states/files/mail/rules/spam: "score=5\n"
      states/files/mail/rules/virus: "action=drop\n"
      states/files/mail/flush.sh: "#!/bin/sh\nls $QUEUE\n"
      states/reports.sls: |
        #!py
        def run():
            path = __grains__["workdir"] + "/reports"
            return {"reports-folder": {"file.directory": [{"name": path}, {"user": "nobody"}]}}
  retries: {commit: Retry more, replace: [[states/files/mail/main.cf, "retries=3", "retries=4"]]}
  spam: {commit: Be stricter with spam, replace: [[states/files/mail/rules/spam, "score=5", "score=4"]]}
  hops: {commit: Allow more hops, replace: [[pillar/mail.sls, "hops: 5", "hops: 8"]]}
  greeting: {commit: Greet briefly, replace: [[pillar/mail.sls, "Welcome", "Hello"]]}
  unused-data: {commit: Count higher, replace: [[pillar/data/mail.yaml, "unused: 1", "unused: 2"]]}
  folder-mode: {commit: Close the folders, replace: [[states/lib.sls, "    - makedirs", "    - mode: 750\n    - makedirs"]]}
  lister: {commit: List with dir, replace: [[states/mail.sls, "lister: ls", "lister: dir"]]}

stories:
  - name: pillar-key-renamed
    steps:
      - {commit: Call it listen, guilty: true, replace: [[pillar/nginx.sls, "    port: 8080", "    listen: 8080"]]}
      - gzip
      - exporter
      - nginx-readme
  - name: group-added
    steps:
      - {commit: Let deployers read the config, guilty: true, replace: [[states/nginx/config.sls, "{{ nginx.group }}", "deploy"]]}
      - quote-mode
      - mime-mode
      - readme
  - name: default-user-changed
    set_aside: true
    steps:
      - redhat
      - {commit: Give nginx its own user, guilty: true, replace: [[states/nginx/osfamilymap.yaml, "user: nobody", "user: httpd"]]}
      - keepalive
      - tighten-mode
  - name: template-fails-later-check
    steps:
      - {commit: Compress with brotli, guilty: true, replace: [[states/nginx/files/nginx.conf.jinja, "sendfile on;", "brotli on;\nsendfile on;"]]}
      - mime
      - comment
      - keepalive
      - gzip
      - banner-macro
      - readme
  - name: top-adds-broken-sls
    steps:
      - {commit: Back up the databases, guilty: true, replace: [[states/top.sls, "    - postgres", "    - postgres\n    - backup"]]}
      - fsync
      - top-order
      - readme
  - name: include-adds-sls-that-does-not-render
    set_aside: true
    steps:
      - motd
      - {commit: Measure the web servers, guilty: true, replace: [[states/nginx/init.sls, "  - .service", "  - .service\n  - metrics"]]}
      - sale
      - readme
  - name: mirror-down
    steps: [release-mode, sale, debug, {mirror_down: true}]
  - name: folder-gone
    steps: [uploads-mode, theme, readme, {machine: rm -r web01/mnt/uploads}]
  - name: licence-lapsed-on-one
    set_aside: true
    steps: [patience, debug, {machine: echo expired > web02/mnt/licence}]
  - name: source-renamed
    steps:
      - mime-mode
      - {commit: Tidy the files, guilty: true, rename: {states/nginx/files/mime.types: states/nginx/files/types.conf}}
      - nopush
  - name: required-state-renamed
    steps:
      - {commit: Name the folder state better, guilty: true, replace: [[states/common/folders.sls, "common-etc:", "common-config-folder:"], [states/common/init.sls, "common-etc", "common-config-folder"]]}
      - comment
      - motd
  - name: pillar-value-fails-check
    set_aside: true
    steps:
      - {commit: Grow the pool, guilty: true, replace: [[pillar/shop.sls, "pool: 20", "pool: 200"]]}
      - sale
      - patience
      - contact
  - name: semicolon-lost
    steps:
      - mime
      - {commit: Hide the version, guilty: true, replace: [[states/nginx/files/nginx.conf.jinja, "sendfile on;", "sendfile on;\nserver_tokens off"]]}
      - log-level
      - docs-url
  - name: yaml-broken
    steps:
      - {commit: Keep a backup of the marker, guilty: true, replace: [[states/shop/init.sls, "    - contents: kept\n", "    - contents: kept\n     - backup: minion\n"]]}
      - patience
      - debug
  - name: macro-renamed
    set_aside: true
    steps:
      - {commit: Shorten a macro's name, guilty: true, replace: [[states/nginx/macros.jinja, "macro directive(", "macro line("]]}
      - gzip
      - workers
  - name: pillar-top-drops-sls
    steps:
      - {commit: Narrow the pillar, guilty: true, replace: [[pillar/top.sls, "  'db*':\n    - postgres", "  'pg*':\n    - postgres"]]}
      - fsync
      - contact
  - name: pillar-does-not-render
    steps:
      - log-level
      - {commit: Take the region from a grain, guilty: true, replace: [[pillar/site.sls, "region: north", "region: {{ grains['location']['region'] }}"]]}
      - sale
      - readme
  - name: mirror-moved
    set_aside: true
    steps:
      - {commit: Use the new mirror, guilty: true, replace: [[pillar/shop.sls, "18140", "18141"]]}
      - release-mode
      - sale
  - name: key-changed-before-the-last-pass
    before: [workers, contact]
    steps: [readme, {machine: rm -r web01/mnt/uploads web02/mnt/uploads}]
  - name: site-of-unknown-kind
    steps:
      - {commit: Add the wiki, guilty: true, replace: [[pillar/nginx.sls, "    store:", "    wiki:\n      kind: fastcgi\n    store:"]]}
      - {commit: Proxy the blog, replace: [[pillar/nginx.sls, "kind: static", "kind: proxy"]]}
      - mime-mode
  - name: conflicting-id
    set_aside: true
    steps:
      - {commit: Give the shop a spool, guilty: true, replace: [[states/shop/init.sls, "shop-theme:", "common-spool:\n  file.directory:\n    - name: {{ home }}/spool\n\nshop-theme:"]]}
      - {commit: Close the spool, replace: [[states/common/folders.sls, "mode: 755", "mode: 750"]]}
      - patience
  - name: map-names-missing-command
    steps:
      - {commit: Use the Korn shell, guilty: true, replace: [[states/shop/map.jinja, "'shell': 'sh'", "'shell': 'ksh2020'"]]}
      - {commit: Use dash on RedHat, replace: [[states/shop/map.jinja, "'shell': 'bash'", "'shell': 'dash'"]]}
      - patience
  - name: another-formula-removes-the-folder
    steps:
      - {commit: Drop the old spool, guilty: true, replace: [[states/common/folders.sls, "file.directory:\n    - name: {{ grains.workdir }}/spool\n    - mode: 755", "file.absent:\n    - name: {{ grains.workdir }}/spool"]]}
      - uploads-mode
      - motd
  - name: uncommitted-edit
    set_aside: true
    steps:
      - theme
      - {guilty: true, replace: [[states/shop/files/settings.py.jinja, "import os", "import os\nimport sentry_sdk"]]}
  - name: broken-mended-and-broken-again
    steps:
      - {commit: Try HTTP/3, replace: [[states/nginx/files/nginx.conf.jinja, "sendfile on;", "sendfile on;\nquic on;"]]}
      - {commit: Leave HTTP/3 for later, replace: [[states/nginx/files/nginx.conf.jinja, "\nquic on;", ""]]}
      - {commit: Let nginx count the cores, guilty: true, replace: [[pillar/nginx.sls, "workers: 4", "workers: auto"]]}
      - mime
  - name: sls-moved
    steps:
      - {commit: Spell out PostgreSQL, guilty: true, rename: {states/postgres/init.sls: states/postgresql/init.sls}}
      - top-order
      - exporter
  - name: defaults-key-renamed
    set_aside: true
    steps:
      - docs-url
      - {commit: Spell conf_dir with an underscore, guilty: true, replace: [[states/nginx/defaults.yaml, "confdir:", "conf_dir:"]]}
      - comment
      - tighten-mode
  - name: template-reads-new-key
    steps:
      - workers
      - {commit: Read the cache from pillar, guilty: true, replace: [[states/shop/files/settings.py.jinja, "POOL = ", "CACHE = \"{{ pillar.shop.cache.url }}\"\nPOOL = "]]}
      - debug
      - theme
      - sale
  - name: two-faults-at-once
    steps:
      - {commit: Give the shop its own user, guilty: shop-home, replace: [[states/shop/map.jinja, "'owner': 'nobody'", "'owner': 'storefront'"]]}
      - {commit: Rename the access rules, guilty: postgres-hba, replace: [[pillar/postgres.sls, "  hba:", "  access:"]]}
      - fsync
      - patience
  - name: script-edited-by-commit
    set_aside: true
    steps:
      - {commit: Make the check stricter, guilty: true, replace: [[states/nginx/files/check.sh, "number=0", "number=0\n[ -s \"$1.sig\" ] || exit 3"]]}
      - mime
      - log-level
  - name: file-in-the-way
    steps: [comment, keepalive, mime, {machine: rm web01/etc/nginx/mime.types && mkdir web01/etc/nginx/mime.types}]
  - name: jinja-block-left-open
    steps:
      - theme
      - {commit: Queue only where there is a shell, guilty: true, replace: [[states/shop/init.sls, "shop-queue:", "{% if shop.shell %}\nshop-queue:"]]}
      - release-mode
  - name: unknown-function
    set_aside: true
    steps:
      - {commit: Manage the theme's folder too, guilty: true, replace: [[states/shop/init.sls, "shop-theme:\n  file.managed:", "shop-theme:\n  file.manage:"]]}
      - theme
      - uploads-mode

  # These were written later, against the rules, so none is set aside.
  - name: release-number-on-a-dead-mirror
    steps:
      - {commit: Check the release, replace: [[states/shop/init.sls, "    - keep_source: False\n", "    - keep_source: False\n    - replace: True\n"]]}
      - {commit: Tell where the mirror is, replace: [[pillar/site.sls, "region: north", "region: north\n  mirror: http://127.0.0.1:18140"]]}
      - {mirror_down: true}
  - name: state-renamed-as-its-folder-goes
    steps:
      - {commit: Name the marker, replace: [[states/shop/init.sls, "shop-uploads:", "shop-uploads-marker:"]]}
      - {machine: rm -r web01/mnt/uploads web02/mnt/uploads}
  - name: licence-lapsed-on-all
    steps:
      - {commit: Read the licence quietly, replace: [[states/shop/init.sls, "grep -q valid", "grep -qs valid"]]}
      - {machine: echo expired > web01/mnt/licence && echo expired > web02/mnt/licence}
  - name: one-of-three-template-edits
    steps:
      - gzip
      - {commit: Hide the version, guilty: true, replace: [[states/nginx/files/nginx.conf.jinja, "# Managed by Salt.", "# Managed by Salt.\nserver_tokens off"]]}
      - nopush
      - tighten-mode
  - name: marked-line-edited-and-key-renamed
    steps:
      - {commit: Call it listen, guilty: true, replace: [[pillar/nginx.sls, "    port: 8080", "    listen: 8080"]]}
      - {commit: Make it the default server, replace: [[states/nginx/files/nginx.conf.jinja, "port }};", "port }} default_server;"]]}
  - name: unused-part-of-the-map-breaks
    steps:
      - {commit: Note the data centre, guilty: true, replace: [[states/nginx/map.jinja, "{%- set nginx =", "{%- set centre = grains['centre']['name'] %}\n{%- set nginx ="]]}
      - keepalive
      - redhat
  - name: defaults-do-not-parse
    steps:
      - keepalive
      - {commit: Describe the docs, guilty: true, replace: [[states/nginx/defaults.yaml, "  docs_url:", "  docs: see: below\n  docs_url:"]]}
      - mime-mode
  - name: extend-from-another-formula
    steps:
      - {commit: Let the shop edit the motd, guilty: true, replace: [[states/shop/init.sls, "shop-theme:", "extend:\n  common-motd:\n    file.managed:\n      - group: shopkeepers\n\nshop-theme:"]]}
      - motd
      - contact
  - name: top-drops-what-is-required
    before:
      - {commit: Wait for nginx, replace: [[states/shop/init.sls, "    - timeout: 30", "    - timeout: 30\n    - require:\n      - file: nginx-mime"]]}
    steps:
      - {commit: Move nginx to the proxies, guilty: true, replace: [[states/top.sls, "    - nginx\n", ""]]}
      - patience
      - readme
  - name: download-path-mistyped
    steps:
      - {commit: Fetch the notes, guilty: true, replace: [[states/shop/init.sls, "}}/release.txt\n    - skip", "}}/notes/latest.txt\n    - skip"]]}
      - release-mode
      - sale
  - name: requisite-added-as-the-template-breaks
    before: [mail]
    steps:
      - {commit: Demand a certificate, guilty: true, replace: [[states/files/mail/tls.cf, "tls=may", "test -s /etc/relay.pem"]]}
      - {commit: Check after the greeting, replace: [[states/mail.sls, "-eu {{ home }}/main.cf\n", "-eu {{ home }}/main.cf\n    - require:\n      - file: mail-greeting\n"]]}
  - name: included-template-breaks-a-check
    before: [mail]
    steps:
      - {commit: Demand TLS, guilty: true, replace: [[states/files/mail/tls.cf, "tls=may", "tls=$TLS_LEVEL"]]}
      - retries
      - spam
  - name: one-file-of-a-folder-breaks
    before: [mail]
    steps:
      - {commit: Quarantine viruses, guilty: true, replace: [[states/files/mail/rules/virus, "action=drop", "action= quarantine"]]}
      - spam
      - retries
  - name: macro-default-changed
    before: [mail]
    steps:
      - {commit: Give folders to the mailer, guilty: true, replace: [[states/lib.sls, "owner='root'", "owner='mailer'"]]}
      - folder-mode
      - lister
  - name: owner-of-one-box-changed
    before: [mail]
    steps:
      - {commit: Hand sales over, guilty: true, replace: [[pillar/mail.sls, "owner: nobody", "owner: seller"]]}
      - {commit: Open the support box, replace: [[pillar/mail.sls, "owner: root", "owner: nobody"]]}
      - greeting
  - name: pillar-imports-a-bad-value
    before: [mail]
    steps:
      - {commit: Use two relays, guilty: true, replace: [[pillar/data/mail.yaml, "smtp1", "smtp1 smtp2"]]}
      - unused-data
      - retries
      - hops
  - name: contents-key-renamed
    before: [mail]
    steps:
      - {commit: Call it a banner, guilty: true, replace: [[pillar/mail.sls, "greeting:", "banner:"]]}
      - hops
      - lister
  - name: serialized-value-fails
    before: [mail]
    steps:
      - {commit: Give the size a unit, guilty: true, replace: [[pillar/mail.sls, "size: 20", "size: 20M"]]}
      - hops
      - greeting
  - name: inline-data-names-missing-command
    before: [mail]
    steps:
      - {commit: Check with postsh, guilty: true, replace: [[states/mail.sls, "checker: sh", "checker: postsh"]]}
      - lister
      - retries
  - name: script-environment-changed
    before: [mail]
    steps:
      - {commit: Flush the held mail, guilty: true, replace: [[states/mail.sls, "QUEUE: deferred", "QUEUE: hold"]]}
      - {commit: Say what is flushed, replace: [[states/files/mail/flush.sh, "ls $QUEUE", "echo flushing\nls $QUEUE"]]}
      - folder-mode
  - name: python-state-edited
    before: [mail]
    steps:
      - {commit: Let the analysts own reports, guilty: true, replace: [[states/reports.sls, "nobody", "analyst"]]}
      - {commit: Explain the reports, replace: [[states/reports.sls, "def run():", "# They are written nightly.\ndef run():"]]}
      - spam
  - name: stray-rule-on-the-machine
    before: [mail]
    steps: [spam, retries, {machine: echo blocklist > db03/mail/rules/local}]
  - name: file-in-place-of-one-of-names
    before: [mail]
    steps: [folder-mode, lister, {machine: rm -r db03/mail/active && touch db03/mail/active}]
