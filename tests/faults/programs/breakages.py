"""The ways in which `record` breaks real programs. A `Fault` is one thing to fix, and each `Use` fails because of it.

In any text, $S is the fault's subject, $LAB the scratch folder, and $OWN the folder that the state runs in.
A fault with two subjects is brought about twice, which gives two faults that are worded alike and have two fixes.
"""
from dataclasses import dataclass, field, replace
from typing import Any

# Nobody who changes the scoring may read what these print.
SET_ASIDE = [
    "aide", "asciidoctor", "axios", "build", "clickhouse", "copier", "danted", "dpkg-source", "eslint", "gdnsd",
    "genisoimage", "go", "groff", "http-server", "ioredis", "kazoo", "mdadm", "mkfs.vfat", "mocha", "mysql2",
    "nats-py", "neo4j", "node-pg", "opensearch", "pdns_recursor", "prettier", "puma", "pycurl", "pysolr", "pyyaml",
    "quilt", "rinetd", "rollup", "rpm2cpio", "s-nail", "sar", "smartd", "smtplib", "stubby", "towncrier", "webpack",
    "whois",
]
# By program, the faults that it never met. Its output shows that it failed for another reason.
MISLABELLED = {
    "cheroot": ["port-taken", "python-module"],
    "crontab": ["cron-field"],
    "duckdb": ["server-unavailable"],
    "hatch": ["disk-full"],
    "httping": ["certificate-expired", "certificate-unknown"],
    "lha": ["disk-full", "disk-read-only"],
    "mosquitto": ["port-taken"],
    "nox": ["file-missing"],
    "pdm": ["certificate-expired", "certificate-unknown", "login-refused", "name-unknown", "server-down", "server-unavailable"],
    "pdns_server": ["port-taken"],
    "prettier": ["file-missing"],
    "sslh": ["file-forbidden", "file-missing"],
    "syslog-ng": ["syslog-source"],
    "tnftp": ["certificate-expired", "certificate-unknown"],
    "tor": ["port-taken", "user-missing"],
    "unison": ["disk-full"],
    "yt-dlp": ["certificate-expired"],
}


@dataclass
class Use:
    program: str
    name: str
    files: dict[str, str] = field(default_factory=dict)
    function: str = "cmd.run"
    arguments: dict[str, Any] = field(default_factory=dict)
    # A command that prints the same harmless complaints and passes.
    passing: str = ""


@dataclass
class Fault:
    name: str
    subjects: list[str]
    # Patterns that a summary must all match to explain the fault, in any case.
    says: list[str]
    uses: list[Use]


def run(command: str, files: dict[str, str] | None = None, program: str = "") -> Use:
    return Use(program or command.split()[0], command, files or {})


def state(function: str, name: str, **arguments: Any) -> Use:
    return Use("salt", name, function=function, arguments=arguments)


def script(program: str, file: str, text: str) -> Use:
    return run(f"{program} {file}", {file: text})


def java(tool: str, argument: str) -> Use:
    return run(f"java -XX:TieredStopAtLevel=1 -Xshare:auto -cp $LAB/classes Shop {tool} {argument}")


def nginx(text: str, options: str = "-t") -> Use:
    config = "pid $OWN/nginx.pid;\nevents {}\nhttp {\n  access_log off;\n  " + text + "\n}"
    return run(f"nginx {options} -e stderr -c $OWN/nginx.conf", {"nginx.conf": config})


def apache(text: str, options: str = "-t") -> Use:
    config = "LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so\nServerName shop\nErrorLog /dev/stderr\n"
    return run(f"apache2 {options} -d $OWN -f $OWN/httpd.conf", {"httpd.conf": config + text})


def haproxy(text: str, options: str = "-c") -> Use:
    defaults = "\ndefaults\n  timeout connect 1s\n  timeout client 1s\n  timeout server 1s\n"
    return run(f"haproxy {options} -f haproxy.cfg", {"haproxy.cfg": defaults + text})


def configured(command: str, text: str) -> Use:
    return run(f"{command} $OWN/a.conf", {"a.conf": text})


def squid(text: str, options: str = "-k parse") -> Use:
    return configured(f"squid {options} -f", "pid_filename none\ncache_log /dev/null\naccess_log none\n" + text)


def ant(task: str) -> Use:
    return run("ant", {"build.xml": f'<project default="a"><target name="a">{task}</target></project>'})


def python(program: str, text: str) -> Use:
    return run("python3 job.py", {"job.py": text}, program)


def node(program: str, text: str) -> Use:
    return run("node job.js", {"job.js": text}, program)


def given(uses: list[Use], mark: str, text: str, **arguments: Any) -> list[Use]:
    """The same uses, with `text` wherever they have `mark`."""
    def filled(value: Any) -> Any:
        return value.replace(mark, text) if isinstance(value, str) else value

    return [
        replace(use, name=filled(use.name), files={name: filled(body) for name, body in use.files.items()},
                arguments={key: filled(value) for key, value in {**use.arguments, **arguments}.items()})
        for use in uses
    ]


def amid(before: str, use: Use, after: str = "true") -> Use:
    """The use as one step of a script, whose other steps complain and do no harm."""
    text = f'{before}\nif [ -z "$1" ]; then {use.name}; fi\nstatus=$?\n{after}\nexit $status'
    return Use(use.program, "bash deploy.sh", {**use.files, "deploy.sh": text}, passing="bash deploy.sh mended")


def alone(name: str, subjects: str, says: list[str], *uses: Use) -> Fault:
    return Fault(name, subjects.split(), says, list(uses))


PSQL = "-h 127.0.0.1 -p 5432"
AS_ADMIN = "PGPASSWORD=right"
GIT_REPOSITORY = "git clone -q $LAB/shop.git . && "

READERS = [
    run("cp $F ."), run("sed -n 1p $F"), run("awk 1 $F"), run("jq . $F"), run("tar -xf $F"), run("unzip $F"),
    run("xz -dk $F"), run("zstd -d $F -o out"), run("gzip -dc $F"), run("7z x $F"), run("patch -p1 -i $F"),
    run("rsync $F copy"), run("openssl pkey -in $F -noout"), run("gpg --homedir $OWN --no-autostart --import $F"),
    run("ssh-keygen -y -f $F"), run("curl -sS -K $F"), run("wget -i $F"), run("git apply $F"), run("xmllint $F"),
    script("python3", "load.py", "def load():\n    return open('$F').read()\nload()"),
    script("node", "load.js", "require('fs').readFileSync('$F')"), script("ruby", "load.rb", "File.read('$F')"),
    script("perl", "load.pl", "open(my $f, '<', '$F') or die \"Cannot read $F: $!\";"),
    script("php", "load.php", "<?php require '$F';"), script("lua5.4", "load.lua", "dofile('$F')"),
    script("tclsh", "load.tcl", "open $F"), java("read", "$F"), nginx("include $F;"), apache("Include $F"),
    run("haproxy -c -f $F"), run("named-checkconf $F"), run("dnsmasq --test -C $F"), run("redis-server $F"),
    run("logrotate -d -s state $F"), run("pg_restore -l $F"), run("qemu-img info $F"), run("dpkg -I $F"),
    run("make -f $F"), run("ninja -f $F"), run("cmake -P $F"), run("gcc -x c -c $F"), run("socat -u OPEN:$F STDOUT"),
    run("sqlite3 :memory: '.read $F'"), run("keytool -printcert -file $F"), run("rustc $F"),
    run("cpio -t -F $F"), run("m4 $F"), run("bison $F"), run("xsltproc $F $F"), run("msgfmt $F"), run("rpm -qp $F"),
    run("lz4 -dc $F"), run("brotli -dc $F"), run("age -d -i $F $LAB/big"), run("certtool -k --infile $F"), run("nft -c -f $F"),
    run("unbound-checkconf $F"), run("lighttpd -tt -f $F"), run("nsd-checkconf $F"), run("tinyproxy -d -c $F"),
    run("objdump -h $F"), run("iconv -f utf8 $F"), run("fossil info -R $F"),
    run("bzip2 -dc $F"), run("lzip -dc $F"), run("bsdtar -xf $F"), run("caddy validate --config $F"), run("squid -k parse -f $F"),
    run("rsyslogd -N1 -f $F"), run("mosquitto -c $F"), run("knotc -c $F conf-check"), run("stunnel $F"), run("unsquashfs $F"),
    run("nasm -o a.o $F"), run("flex $F"), run("guile --no-auto-compile $F"), run("jsonnet $F"), run("dot -Tsvg $F"),
    run("xmlstarlet fo $F"), run("msmtp -C $F ops@example.net"), run("monit -t -c $F"), run("nats-server -t -c $F"), run("lftp -f $F"),
    run("lzop -dc $F"), run("arj l $F"), run("cabextract -l $F"), run("pax -f $F"), run("yasm $F"), run("tcc -c $F"), run("zsh $F"),
    run("fish $F"), run("dumpe2fs $F"), run("pdftotext $F"), run("privoxy --config-test $F"), run("promtool check config $F"),
    run("amtool check-config $F"), run("vsftpd $F"), run("ocaml $F"), run("gs -q -dBATCH -dNODISPLAY $F"),
    run("exim4 -C $F -bV"), run("chicken $F"), run("gnuplot $F"), run("mutool info $F"), run("sassc $F"), run("tcpdump -r $F"),
    run("radvd -c -C $F"), run("dhcpd -t -cf $F"), run("minisign -V -p $F -m $LAB/big"), run("openvpn --config $F"),
    run("sbcl --script $F"), run("bmake -f $F"), run("rake -f $F"), run("sphinx-build -c $F . out"),
    run("tox -c $F"), run("dotenv -f $F list"), run("sqlfluff lint --config $F ."), run("jinja2 $F"), run("coverage report --rcfile $F"),
    run("unar $F"), run("lbzip2 -dc $F"), run("uncompress.real -c $F", program="uncompress"), run("lrzip -d $F"), run("mksh $F"), run("tcsh $F"),
    run("luajit $F"), run("gforth $F -e bye"), run("qpdf --check $F"), run("optipng $F"), run("tidy $F"), run("mlr cat $F"), run("bc $F"),
    run("sox $F a.wav"), run("h2o -t -c $F"), run("bird -p -c $F"), run("ngircd -n -f $F"), run("keepalived -t -f $F"), run("syslog-ng -s -f $F"),
    run("mini_httpd -C $F"), run("ldns-read-zone $F"), run("uwsgi --ini $F"), run("ragel $F"), run("re2c $F"),
    run("doveconf -c $F", program="dovecot"), run("/usr/sbin/sshd -t -f $F", program="sshd"), run("visudo -c -f $F", program="sudo"),
    run("varnishd -C -n $OWN/work -f $F"), run("proftpd -t -c $F"), run("collectd -t -C $F"), run("kea-dhcp4 -t $F"), run("opendkim -n -x $F"),
    run("tor --verify-config -f $F"), run("icecast2 -c $F"), run("cryptsetup luksDump $F"), run("sfdisk -d $F"), run("xfs_repair -n -f $F"),
    run("btrfs check $F"), run("exiftool $F"), run("ksh93 $F"), run("plzip -dc $F"), run("pixz -d $F out"), run("dos2unix -n $F out"), run("gron $F"),
    run("mbsync -c $F -a"), run("escript $F"), run("gfortran -x f95 -c $F"), run("kubectl --kubeconfig $F config view"),
    run("chronyd -p -f $F"), run("xinetd -dontfork -f $F"), run("iptables-restore --test $F", program="iptables"), run("crontab -n $F"),
    run("parted -s $F print"), run("gm identify $F"), run("shellcheck $F"), run("xmlsec1 --verify $F"), run("lha l $F"), run("ccrypt -c -K a $F"),
    run("rsnapshot -c $F configtest"), run("lsyncd -nodaemon $F"), run("testparm -s $F", program="samba"), run("slaptest -u -f $F", program="slapd"),
    run("augtool -A -f $F"), run("zabbix_agentd -c $F -t agent.ping"), run("nrpe -f -c $F -d"), run("dnsdist --check-config -C $F"),
    run("php-fpm8.2 -t -y $F", program="php-fpm"), run("hitch --test --config $F"), run("cwebp $F"), run("pngquant $F"), run("etcd --config-file $F"),
    run("apparmor_parser -QK $F"), run("sysctl --dry-run -p $F"), run("zic -d out $F"), run("localedef -i $F -f UTF-8 ./out"), run("sslh -f -F $F"),
    run("aide --config-check -c $F"), run("asciidoctor $F"), run("danted -V -f $F"), run("gpgv $F"), run("groff $F"), run("mdadm --examine $F"),
    run("rinetd -f -c $F"), run("rpm2cpio $F"), run("sar -f $F"), run("smartd -q onecheck -c $F"), run("stubby -i -C $F"), run("tune2fs -l $F"),
    run("puma -C $F"), run("gofmt $F", program="go"), run("dpkg-source -x $F"),
]
SLOW_READERS = [
    run("pip install -r $F"), run("yamllint $F"), run("supervisord -n -c $F"), run("gunicorn -c $F shop:app"),
    run("uv pip compile --offline $F"), run("ansible-playbook $F"), run("yq . $F"), run("esbuild $F"), run("rclone copy $F out"),
    state("file.replace", "$F", pattern="a", repl="b"), state("archive.extracted", "$OWN/out", source="$F", archive_format="tar"),
    run("ant -f $F"), run("scons -f $F"), run("mypy $F"), run("mkdocs build -f $F"), run("check-jsonschema --check-metaschema $F"),
    run("pgbouncer -u nobody $F"), run("autoconf $F"),
    run("black $F"), run("hypercorn -c $F app:app"), run("pylint --rcfile $F a"), run("cython $F"), run("pip-compile $F"),
    run("flake8 --config $F ."), run("nox -f $F"), run("doit -f $F"), run("rst2html $F"), run("csvcut $F", program="csvkit"), run("twistd -n -y $F"),
    run("ruff check --config $F ."), run("bandit -c $F a.py", {"a.py": ""}), run("datasette $F"), run("yt-dlp -a $F"), run("pipenv install -r $F"),
    run("isort --settings-path $F ."), run("pex -r $F -o a.pex"), run("flit -f $F build"), run("cfn-lint $F"), run("gitlab -c $F project list"),
    run("postmap -q a texthash:$F", program="postfix"),
    run("eslint -c $F a.js", {"a.js": ""}), run("prettier --config $F a.js", {"a.js": ""}), run("webpack -c $F"), run("mocha --config $F"),
    run("rollup $F"), run("towncrier build --config $F"), python("pyyaml", "import yaml\nyaml.safe_load(open('$F'))"),
]
WRITERS = [
    run("cp $LAB/big $D/copy"), run("tar -cf $D/backup.tar -C $LAB big"), run("zip -q $D/backup.zip $LAB/big"),
    run("zstd -q $LAB/big -o $D/big.zst"), run("7z a $D/backup.7z $LAB/big"), run("rsync $LAB/big $D/synced"),
    run("git clone $LAB/shop.git $D/shop"), run("hg init $D/hg"), run("svnadmin create $D/svn", program="svn"),
    run("curl -sS -o $D/agent http://127.0.0.1:8401/big"), run("wget -O $D/plugin http://127.0.0.1:8401/big"),
    run("aria2c -d $D http://127.0.0.1:8401/big"), run("openssl rand -out $D/seed 90000"),
    run("ssh-keygen -q -t ed25519 -N '' -f $D/id"), run("sqlite3 $D/shop.db 'create table a(b)'"),
    run("gcc -o $D/tool tool.c", {"tool.c": "int main(void) { return 0; }"}), run("qemu-img create -f qcow2 $D/vm.qcow2 1G"),
    script("python3", "save.py", "with open('$D/report', 'w') as out:\n    out.write('x' * 90000)"),
    script("node", "save.js", "require('fs').writeFileSync('$D/bundle.js', 'x'.repeat(90000))"),
    script("ruby", "save.rb", "File.write('$D/cache', 'x' * 90000)"), java("write", "$D/index"),
    run(f"{AS_ADMIN} pg_dump {PSQL} -U admin -f $D/shop.sql shop", program="pg_dump"),
    run("lz4 $LAB/big $D/big.lz4"), run("brotli -o $D/big.br $LAB/big"), run("rclone copy --retries 1 $LAB/big $D/cloned"),
    run("borg init -e none $D/borg"), run("fossil init $D/shop.fossil"), run("echo $LAB/big | cpio -o -F $D/a.cpio", program="cpio"),
    run("uv venv -q $D/venv"), run("esbuild --outfile=$D/out.js a.js", {"a.js": "a"}), run("age-keygen -o $D/age.key", program="age"),
    run("lzip -o $D/big.lz $LAB/big"), run("bsdtar -cf $D/bsd.tar -C $LAB big"), run("axel -o $D/fetched http://127.0.0.1:8401/big"),
    run("mksquashfs $LAB/www $D/www.sqfs -no-progress"), run("xorriso -as mkisofs -o $D/www.iso $LAB/www"), run("brz init $D/brz"),
    run("darcs init $D/darcs"), run("rdiff-backup backup $LAB/www $D/rdiff"), run("dot -Tsvg -o $D/a.svg a.dot", {"a.dot": "graph { a }"}),
    run("duplicity --no-encryption --num-retries 1 --archive-dir cache $LAB/www file://$D/duplicity"),
    run("nasm -o $D/a.o a.s", {"a.s": "times 90000 db 0"}), run("protoc --python_out=$D a.proto", {"a.proto": 'syntax = "proto3";'}),
    run("mkdocs new $D/docs"), ant('<copy file="$LAB/big" tofile="$D/ant"/>'),
    run("lzop -o $D/big.lzo $LAB/big"), run("arj a $D/a.arj $LAB/big"), run("pax -w -f $D/a.pax $LAB/big"), run("mke2fs -q $D/a.img 2M"),
    run("wget2 -O $D/tool2 http://127.0.0.1:8401/big"), run("lwp-download http://127.0.0.1:8401/big $D/lwp"), run("dd if=$LAB/big of=$D/dd"),
    run("tcc -o $D/tcc a.c", {"a.c": "int main(void) { return 0; }"}), run("virtualenv -q --no-seed $D/env"), run("dropbearkey -t ed25519 -f $D/drop"),
    run("minisign -G -W -s $D/mini.key -p $D/mini.pub"), run("sassc a.scss $D/a.css", {"a.scss": "a { b: c }"}), run("xdelta3 -e $LAB/big $D/delta"),
    run("pigz -c $LAB/big > $D/big.gz"), run("ar rc $D/lib.a $LAB/big"), run("sqlite-utils create-table $D/utils.db a b text"),
    run("lrzip -o $D/big.lrz $LAB/big"), run("dar -Q -c $D/dar -R $LAB/www"), run("unison -batch $LAB/www $D/unison"), run("qpdf --empty $D/a.pdf"),
    run("sox -n $D/a.wav synth 1 sine 300"), run("tnftp -o $D/ftp http://127.0.0.1:8401/big"), run("rst2html a.rst $D/a.html", {"a.rst": "a"}),
    run("re2c -o $D/a.c a.re", {"a.re": "int a;"}), run("mlr -n --ofmt %d put 'end { print > \"$D/mlr\", 1 }'"),
    python("duckdb", "import duckdb\nduckdb.connect('$D/shop.duckdb').execute('create table a as select 1')"),
    script("luajit", "save.lua", "local out = assert(io.open('$D/lua', 'w'))\nassert(out:write(('x'):rep(90000)))"),
    run("tcsh -c 'echo a > $D/tcsh'"), run("mksh -c 'echo a > $D/mksh'"),
    run("plzip -o $D/big.plz $LAB/big"), run("pixz $LAB/big $D/big.pxz"), run("zpaq add $D/a.zpaq $LAB/big"), run("createrepo_c -o $D $LAB/www"),
    run("dos2unix -f -n $LAB/big $D/unix"), run("gfortran -o $D/fortran a.f90", {"a.f90": "end"}), run("ksh93 -c 'cat $LAB/big > $D/ksh'"),
    run("reprepro --confdir $OWN -b $D/debs export", {"distributions": "Codename: a\nArchitectures: amd64\nComponents: main"}),
    run("aptly -config a.json repo create shop", {"a.json": '{"rootDir": "$D/aptly"}'}), run("hatch new shop $D/hatch"),
    run("kubectl --kubeconfig $D/kube config set-cluster a"), run("ruff check -o $D/ruff a.py", {"a.py": "import os"}),
    run("gm convert -size 400x400 xc:red $D/a.bmp"), run("lha a $D/a.lzh $LAB/big"), run("zic -d $D a.zone", {"a.zone": "Zone Shop 0 - UTC"}),
    run("localedef -i C -f UTF-8 $D/locale"), run("pex -o $D/a.pex"), run("litecli -e 'create table a(b)' $D/lite.db"),
    run("CONAN_HOME=$D/conan conan profile detect", program="conan"),
    run("genisoimage -quiet -o $D/a.iso $LAB/www"), run("mkfs.vfat -C $D/fat.img 2048"), run("asciidoctor -o $D/adoc.html a.adoc", {"a.adoc": "a"}),
    run("rollup a.js -o $D/rollup.js", {"a.js": "console.log(1)"}), run("webpack --mode none ./a.js -o $D", {"a.js": "console.log(1)"}),
    run("go build -o $D/gotool a.go", {"a.go": "package main\nfunc main() {}"}), run("copier copy -q template $D/copier", {"template/a": "a"}),
]
WEB_CLIENTS = [
    run("curl -fsS $U/agent"), run("wget -t 1 $U/geo.db"), run("git clone $U/tools.git"), run("hg clone $U/tools"),
    run("aria2c -m 1 $U/image.iso"), run("pip download --retries 0 -i $U/simple ledger"),
    run("npm view --cache npm --fetch-retries 0 --registry $U ledger"), run("http --ignore-stdin --check-status $U/health"),
    run("apt-get update --error-on=any -o Acquire::Retries=0 -o Dir::Etc::SourceList=$OWN/shop.list -o Dir::State::Lists=$OWN",
        {"shop.list": "deb $U/debian stable main"}),
    run("svn info --non-interactive $U/svn"), run("gem fetch --clear-sources -s $U ledger"),
    run("rclone copyurl --retries 1 --low-level-retries 1 $U/data data"), run("fossil clone $U/shop shop.fossil"),
    run("echo ledger | UV_HTTP_RETRIES=0 uv pip compile -i $U/simple -", program="uv"),
    run("pnpm add --fetch-retries 0 --registry $U ledger", {"package.json": "{}"}),
    run("python3 -c \"import requests; requests.get('$U/rates').raise_for_status()\"", program="requests"),
    script("python3", "fetch.py", "import urllib.request\nurllib.request.urlopen('$U/rates')"),
    script("ruby", "fetch.rb", "require 'open-uri'\nURI.open('$U/rates')"), java("fetch", "$U/rates"),
    script("php", "fetch.php", "<?php if (file_get_contents('$U/rates') === false) exit(1);"),
    state("file.managed", "$OWN/key", source="$U/key.asc", skip_verify=True),
    run("axel $U/image.iso"), run("lynx -dump $U/status"), run("httpx $U/health"), run("brz branch $U/tools"), run("darcs clone $U/tools"),
    run("lftp -c 'set net:max-retries 1; set dns:max-retries 1; set cmd:move-background no; get $U/geo.db'"), ant('<get src="$U/lib.jar" dest="lib.jar" retries="1"/>'),
    run("check-jsonschema --no-cache --schemafile $U/schema.json a.json", {"a.json": "{}"}),
    run("composer -n update", {"composer.json": (
        '{"config": {"secure-http": false}, "require": {"shop/ledger": "1"},'
        ' "repositories": [{"type": "composer", "url": "$U"}, {"packagist.org": false}]}')}),
    run("poetry --no-cache lock", {"pyproject.toml": (
        '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.11"\nledger = "1"\n'
        '[[tool.poetry.source]]\nname = "own"\nurl = "$U/simple"')}),
    run("wget2 -t 1 $U/geo.db"), run("lwp-download $U/geo.db"), run("links -dump $U/status"), run("promtool query instant $U up"),
    run("amtool --alertmanager.url $U alert"), run("ab -n 1 $U/health"), run("cpanm --mirror $U --mirror-only Ledger"),
    run("python3 job.py", {"job.py": (
        "import aiohttp, asyncio\nasync def main():\n    async with aiohttp.ClientSession(raise_for_status=True) as web:\n"
        "        await web.get('$U/rates')\nasyncio.run(main())")}, "aiohttp"),
    run("zsync $U/image.zsync"), run("cookiecutter --no-input $U/template.zip"), run("debootstrap stable root $U/debian"),
    run("python3 job.py", {"job.py": "import urllib3\nassert urllib3.request('GET', '$U/rates', retries=urllib3.Retry(0, status_forcelist=[401, 503]))"}, "urllib3"),
    run("w3m -dump $U/status"), run("tnftp $U/geo.db"), run("nghttp $U/health"), run("hey -n 1 -c 1 $U/health"),
    python("httplib2", "import httplib2\nanswer, _ = httplib2.Http().request('$U/rates')\nassert answer.status == 200, answer.reason"),
    run("pdm lock", {"pyproject.toml": (
        '[project]\nname = "a"\nversion = "1"\ndependencies = ["ledger"]\n[[tool.pdm.source]]\nname = "pypi"\nurl = "$U/simple"')}),
    run("httping -c 1 -s -o 200 $U/health"), run("yt-dlp -R 0 --extractor-retries 0 $U/talk"), run("gron $U/rates"),
    run("kubectl -s $U --token a get pods"), run("aptly -config a.json mirror create -ignore-signatures shop $U/debian stable", {"a.json": '{"rootDir": "$OWN"}'}),
    run("lego --server $U/directory -a -m ops@example.net -d shop.example --http run"),
    python("hvac", "import hvac\nhvac.Client('$U', token='a').sys.list_policies()"),
    python("elasticsearch", "import elasticsearch\nelasticsearch.Elasticsearch('$U', max_retries=0).info()"),
    python("tornado", "from tornado.httpclient import HTTPClient\nHTTPClient().fetch('$U/rates')"),
    python("boto3", "import boto3, botocore.config\nonce = botocore.config.Config(retries={'max_attempts': 0})\n"
                    "boto3.client('s3', 'a', endpoint_url='$U', aws_access_key_id='a', aws_secret_access_key='b', config=once).list_buckets()"),
    run("elinks -dump $U/status"), run("gitlab --server-url $U project list"),
    run("pex --retries 0 --no-pypi -i $U/simple ledger -o a.pex"),
    run("conan remote add -f own $U && conan download -r own ledger/1.0"),
    python("influxdb-client", "import influxdb_client\ninfluxdb_client.InfluxDBClient('$U', 'a').buckets_api().find_buckets()"),
    node("axios", "require('axios').get('$U/rates')"), python("pysolr", "import pysolr\npysolr.Solr('$U/solr').ping()"),
    python("opensearch", "import opensearchpy\nopensearchpy.OpenSearch('$U', max_retries=0).info()"),
    python("pycurl", "import pycurl\nweb = pycurl.Curl()\nweb.setopt(web.URL, '$U/rates')\nweb.setopt(web.FAILONERROR, 1)\nweb.perform()"),
    run("copier copy git+$U/template.git out"),
]
NODE_FETCH = script("node", "fetch.js", "fetch('$U/rates')")
TCP_CLIENTS = [
    run("psql -h $H -p $P -c 'select 1'"), run("pg_dump -h $H -p $P shop"), run("mariadb -h $H -P $P -e 'select 1'"),
    run("redis-cli -h $H -p $P ping"), run("ssh -F none -p $P $H true"), run("rsync rsync://$H:$P/shop ."),
    run("socat - TCP:$H:$P"), run("openssl s_client -connect $H:$P"), run("mosquitto_pub -h $H -p $P -t a -m b"),
    run("docker -H tcp://$H:$P ps"), run("ldapsearch -x -H ldap://$H:$P"),
    run("nc -vz $H $P"), run("gnutls-cli -p $P $H"), run("swaks -s $H:$P -t ops@example.net"),
    run("etcdctl --endpoints $H:$P --command-timeout 1s get a"), run("skopeo inspect docker://$H:$P/shop"),
    run("cvs -d :pserver:shop@$H:$P/shop checkout shop"),
    run("python3 job.py", {"job.py": "import psycopg2\npsycopg2.connect(host='$H', port=$P)"}, "psycopg2"),
    run("python3 job.py", {"job.py": "import redis\nredis.Redis('$H', $P, retry=None).ping()"}, "redis-py"),
    run("msmtp --host=$H --port=$P -f shop@example.net ops@example.net </dev/null"), run("kdig +tcp +retry=0 -p $P @$H shop.example"),
    run("python3 job.py", {"job.py": "import pymysql\npymysql.connect(host='$H', port=$P)"}, "pymysql"),
    run("python3 job.py", {"job.py": "import pg8000\npg8000.connect('shop', host='$H', port=$P)"}, "pg8000"),
    run("yoyo list -b -d postgresql://shop@$H:$P/shop ."), run("celery -b redis://$H:$P status"),
    run("ncat $H $P"), run("iperf3 -c $H -p $P"), run("dbclient -p $P $H true"), run("amqp-publish -s $H --port $P -r a -b b"),
    run("pgcli -h $H -p $P shop"), run("mycli -h $H -P $P -e 'select 1'"), run("busybox wget http://$H:$P/agent"),
    run("python3 job.py", {"job.py": "import asyncio, asyncpg\nasyncio.run(asyncpg.connect(host='$H', port=$P))"}, "asyncpg"),
    run("smbclient -N -p $P -L $H"), run("ncftpget -r 0 -P $P $H . a"), run("telnet $H $P"), run("memcstat --servers $H:$P"),
    run("python3 job.py", {"job.py": "import paramiko\nparamiko.SSHClient().connect('$H', $P)"}, "paramiko"),
    run("python3 job.py", {"job.py": "import pika\npika.BlockingConnection(pika.ConnectionParameters('$H', $P))"}, "pika"),
    run("python3 job.py", {"job.py": "import pymongo\npymongo.MongoClient('$H', $P, timeoutMS=300).list_database_names()"}, "pymongo"),
    run("tsql -H $H -p $P -U shop -P a"), run("kcat -L -m 1 -b $H:$P"), run("sslscan $H:$P"), run("fetchmail -p imap -P $P -u shop --nosyslog -f rc $H", {"rc": ""}),
    run("/usr/lib/nagios/plugins/check_http -H $H -p $P", program="check_http"), run("rq info -u redis://$H:$P"),
    run("s3cmd --no-ssl --max-retries 0 --host $H:$P --access_key a --secret_key b ls"), run("unison -batch . socket://$H:$P/shop"),
    python("pymemcache", "import pymemcache\npymemcache.Client(('$H', $P)).get('a')"),
    python("paho", "from paho.mqtt import publish\npublish.single('a', hostname='$H', port=$P)"),
    python("ldap3", "import ldap3\nldap3.Connection(ldap3.Server('$H', $P), auto_bind=True)"),
    python("websockets", "from websockets.sync.client import connect\nconnect('ws://$H:$P')"),
    run("dig +tcp +tries=1 -p $P @$H shop.example"), run("influx -host $H -port $P -execute 'show databases'"),
    run("mbsync -c rc -l a", {"rc": (
        "IMAPStore far\nHost $H\nPort $P\nUser a\nPass b\n\nMaildirStore near\nPath $OWN/\n\nChannel a\nFar :far:\nNear :near:")}),
    python("psycopg", "import psycopg\npsycopg.connect(host='$H', port=$P)"),
    python("mysql-connector", "import mysql.connector\nmysql.connector.connect(host='$H', port=$P)"),
    python("kombu", "import kombu\nkombu.Connection('amqp://$H:$P').connect()"),
    run("wrk -d 1 -t 1 -c 1 http://$H:$P/"), run("fab -H $H:$P -- true"),
    run("KRB5_CONFIG=krb.conf kinit -k -t /dev/null shop@SHOP", {"krb.conf": "[realms]\nSHOP = {\n  kdc = $H:$P\n}"}, "kinit"),
    python("pymssql", "import pymssql\npymssql.connect('$H', 'a', 'b', port='$P')"),
    python("docker-py", "import docker\ndocker.DockerClient('tcp://$H:$P')"),
    python("minio", "import minio, urllib3\nminio.Minio(endpoint='$H:$P', secure=False, http_client=urllib3.PoolManager(retries=0)).list_buckets()"),
    python("aiosmtplib", "import aiosmtplib, asyncio\nasyncio.run(aiosmtplib.SMTP(hostname='$H', port=$P).connect())"),
    run("whois -h $H -p $P shop.example"), run("echo a | s-nail -:/ -S nosave -S v15-compat -S sendwait -S smtp-auth=none -S mta=smtp://$H:$P ops@example.net", program="s-nail"),
    node("ioredis", "new (require('ioredis'))($P, '$H', {retryStrategy: null}).ping()"),
    node("node-pg", "new (require('pg').Client)({host: '$H', port: $P}).connect()"),
    node("mysql2", "require('mysql2/promise').createConnection({host: '$H', port: $P})"),
    run("knex migrate:latest --client pg --connection postgres://$H:$P/shop --migrations-directory ."),
    python("smtplib", "import smtplib\nsmtplib.SMTP('$H', $P)"),
    python("kazoo", "import kazoo.client\nkazoo.client.KazooClient('$H:$P').start(1)"),
    python("nats-py", "import asyncio, nats\nasyncio.run(nats.connect('nats://$H:$P', allow_reconnect=False))"),
    python("neo4j", "import neo4j\nneo4j.GraphDatabase.driver('bolt://$H:$P').verify_connectivity()"),
    python("clickhouse", "import clickhouse_connect\nclickhouse_connect.get_client(host='$H', port=$P)"),
]
CLIENTS = given(WEB_CLIENTS + [NODE_FETCH], "$U", "http://$H:$P") + TCP_CLIENTS
TLS_CLIENTS = given(WEB_CLIENTS + [NODE_FETCH], "$U", "https://127.0.0.1:$S")
NO_SUCH = "no such|not found|not exist|n't exist|cannot find|not find|ENOENT|missing|not a file"
SYNTAX = "syntax|pars|expect|invalid|malformed"

FAULTS = [
    Fault("file-missing", ["shop.conf", "ledger.conf"], ["$S", NO_SUCH], given(READERS + SLOW_READERS, "$F", "$LAB/etc/$S")),
    Fault("file-forbidden", ["site.key", "vault.key"], ["$S", "denied|EACCES|permission"],
          [replace(use, name=f"setpriv --reuid nobody --clear-groups --regid nogroup {use.name}")
           for use in given(READERS, "$F", "$LAB/etc/$S") if use.program != "rustc"]),
    Fault("disk-full", ["small"], ["space|full|ENOSPC"], given(WRITERS, "$D", "$LAB/$S") + [state("file.managed", "$LAB/$S/motd", contents="a")]),
    Fault("disk-read-only", ["frozen"], ["read-?only|EROFS"], given(WRITERS, "$D", "$LAB/$S") + [state("file.directory", "$LAB/$S/spool")]),
    Fault("server-down", ["8491", "8492"], ["$S", "refused|connect|contact"], given(given(CLIENTS, "$H", "127.0.0.1"), "$P", "$S")),
    Fault("name-unknown", ["mirror.invalid", "vault.invalid"], ["$S", "resol|not known|unknown|lookup|EAI_AGAIN|ENOTFOUND"],
          given(given(CLIENTS, "$H", "$S"), "$P", "8080")),
    Fault("server-unavailable", ["8503", "8513"], ["503|unavailable"], given(WEB_CLIENTS, "$U", "http://127.0.0.1:$S")),
    Fault("login-refused", ["8403", "8413"], ["401|authoriz|authentic|username"], given(WEB_CLIENTS, "$U", "http://127.0.0.1:$S")),
    Fault("certificate-expired", ["8443"], ["expired"], TLS_CLIENTS),
    Fault("certificate-unknown", ["8444", "8454"], ["issuer|trust|self.signed|certification path|verif"], TLS_CLIENTS),
    Fault("port-taken", ["8401", "8403"], ["in use|EADDRINUSE"], [
        nginx("server { listen 127.0.0.1:$S; }", ""), apache("Listen 127.0.0.1:$S", "-X"),
        haproxy("frontend shop\n  bind 127.0.0.1:$S", "-db"), run("redis-server --bind 127.0.0.1 --port $S"),
        run("socat TCP-LISTEN:$S,bind=127.0.0.1 -"), run("php -S 127.0.0.1:$S"), run("python3 -m http.server -b 127.0.0.1 $S"),
        script("node", "serve.js", "require('net').createServer().listen($S, '127.0.0.1')"), java("listen", "$S"),
        script("ruby", "serve.rb", "require 'socket'\nTCPServer.new('127.0.0.1', $S)"),
        run("dnsmasq -k -C /dev/null -z -a 127.0.0.1 -p $S"), run("memcached -u nobody -l 127.0.0.1 -p $S"),
        run("lighttpd -D -f a.conf", {"a.conf": 'server.document-root = "/srv"\nserver.bind = "127.0.0.1"\nserver.port = $S'}),
        run("flask run -p $S", {"app.py": "import flask\napp = flask.Flask('a')"}), run("tinyproxy -d -c a.conf", {"a.conf": "Port $S\nListen 127.0.0.1"}),
        run("unbound -d -c a.conf", {"a.conf": "server:\n  interface: 127.0.0.1\n  port: $S\n  use-syslog: no"}),
        run("rclone serve http --addr 127.0.0.1:$S ."), run("caddy file-server --listen 127.0.0.1:$S"), run("mosquitto -p $S"),
        run("nats-server -a 127.0.0.1 -p $S"), run("uvicorn --port $S app:app", {"app.py": "async def app(*_): pass"}),
        run("waitress-serve --listen 127.0.0.1:$S app:app", {"app.py": "def app(*_): pass"}),
        configured("stunnel", "foreground = yes\n[a]\nclient = yes\naccept = 127.0.0.1:$S\nconnect = 127.0.0.1:8600"),
        configured("pgbouncer -u nobody", "[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = $S\nauth_type = any\nunix_socket_dir ="),
        run("ncat -l 127.0.0.1 $S"), run("iperf3 -s -B 127.0.0.1 -p $S"), run("beanstalkd -l 127.0.0.1 -p $S"), run("busybox httpd -f -p 127.0.0.1:$S"),
        run("hypercorn -b 127.0.0.1:$S app:app", {"app.py": "async def app(*_): pass"}), configured("privoxy --no-daemon", "listen-address 127.0.0.1:$S"),
        run("daphne -p $S app:app", {"app.py": "async def app(*_): pass"}), run("webfsd -F -i 127.0.0.1 -4 -p $S"),
        configured("h2o -c", "listen: {host: 127.0.0.1, port: $S}\nhosts: {a: {paths: {/: {file.dir: /srv}}}}"), run("mini_httpd -D -h 127.0.0.1 -p $S"),
        run("uwsgi --socket 127.0.0.1:$S"),
        run("nghttpx --conf /dev/null -f '127.0.0.1,$S;no-tls'"), run("varnishd -F -n $OWN/work -j none -b none -a 127.0.0.1:$S"),
        run("pdns_server --no-config --launch= --socket-dir=$OWN --local-address=127.0.0.1 --local-port=$S"),
        run("tor -f /dev/null --DisableNetwork 1 --DataDirectory data --ControlPort 127.0.0.1:$S"), run("datasette -p $S"),
        run("granian --port $S app:app", {"app.py": "async def app(*_): pass"}),
        run("sanic app:app -p $S", {"app.py": "import sanic\napp = sanic.Sanic('a')"}),
        run("prometheus-node-exporter --web.listen-address 127.0.0.1:$S", program="node-exporter"), run("dnsdist --supervised -C /dev/null -l 127.0.0.1:$S"),
        run("etcd --listen-client-urls http://127.0.0.1:$S --advertise-client-urls http://127.0.0.1:$S"),
        run("sslh -f -u root -P pid -p 127.0.0.1:$S --ssh 127.0.0.1:8600"), run("cheroot --bind 127.0.0.1:$S app:app", {"app.py": "def app(*_): pass"}),
        run("php-fpm8.2 -F -R -y a.conf -p $OWN", {"a.conf": (
            "[global]\nerror_log = $OWN/log\n[a]\nuser = root\nlisten = 127.0.0.1:$S\npm = static\npm.max_children = 1")}, "php-fpm"),
        run("puma -b tcp://127.0.0.1:$S", {"config.ru": "run proc { }"}), run("http-server -a 127.0.0.1 -p $S"),
        run("pdns_recursor --config-dir=. --socket-dir=$OWN --disable-syslog --security-poll-suffix= --local-port=$S", {"recursor.conf": ""}),
        configured("danted -f", "logoutput: stderr\ninternal: 127.0.0.1 port = $S\nexternal: 127.0.0.1\nuser.unprivileged: nobody"),
        run("twistd -n web --listen tcp:$S:interface=127.0.0.1"), run("unison -socket $S -listen 127.0.0.1"),
        run("openvpn --dev null --proto tcp-server --local 127.0.0.1 --lport $S")]),
    Fault("user-missing", ["shopd", "billing"], ["$S"], [
        run("chown $S .", program="cp"), run("install -d -o $S spool", program="cp"), run("runuser -u $S true"),
        run("nginx -t -e stderr -c $OWN/nginx.conf", {"nginx.conf": "user $S;\nevents {}"}), apache("User $S"),
        haproxy("global\n  user $S"), run("logrotate -d -s state rotate.conf", {"rotate.conf": "$OWN/a.log {\n  su $S root\n}"}),
        run("supervisord -n -c super.conf", {"super.conf": "[supervisord]\n[program:a]\ncommand=true\nuser=$S"}),
        script("python3", "own.py", "import shutil\nshutil.chown('.', '$S')"), script("ruby", "own.rb", "require 'etc'\nEtc.getpwnam('$S')"),
        run("gunicorn --check-config -u $S shop:app"), run("dnsmasq -k -C /dev/null -p 0 -u $S"),
        run("memcached -u $S"), run("unbound-checkconf a.conf", {"a.conf": "server:\n  username: $S"}), run("cpio -o -R $S </dev/null"),
        run("lighttpd -D -f a.conf", {"a.conf": 'server.document-root = "/srv"\nserver.port = 8600\nserver.username = "$S"'}),
        run("find . -user $S"), run("setpriv --reuid $S true"), run("start-stop-daemon -S -c $S -x /bin/true"),
        state("file.managed", "$OWN/a.conf", contents="a", user="$S"), squid("cache_effective_user $S"), configured("mosquitto -c", "user $S"),
        configured("stunnel", "setuid = $S"), configured("pgbouncer -u $S", "[pgbouncer]"), configured("rsyslogd -N1 -f", "$PrivDropToUser $S"),
        run("mksquashfs $LAB/www a.sqfs -force-uid $S"), run("beanstalkd -l 127.0.0.1 -p 8600 -u $S"), run("chpst -u $S true"),
        run("daemonize -u $S /bin/true"), configured("privoxy --no-daemon --user $S", ""), run("su $S -c true"), run("pgrep -u $S"), run("tcpdump -Z $S -i lo -c 1"),
        run("setfacl -m u:$S:r ."), run("openvpn --dev null --user $S"), run("chage -l $S"),
        run("uwsgi --uid $S --socket 127.0.0.1:8600"), run("mini_httpd -D -p 8600 -u $S"), run("bird -f -u $S -c /dev/null"), run("twistd -n --uid $S web"),
        configured("h2o -t -c", "user: $S"), run("syslog-ng -F -u $S -f /dev/null"),
        run("sudo -u $S true"), run("varnishd -F -n $OWN/work -b none -a 127.0.0.1:8600 -j unix,user=$S"), configured("proftpd -t -c", "User $S"),
        run("opendkim -f -u $S -b v -p local:$OWN/socket -x /dev/null"), run("tor -f /dev/null --DisableNetwork 1 --User $S"),
        run("nghttpx --conf /dev/null --user $S"), run("chronyd -d -x -u $S -f /dev/null"), run("crontab -u $S -l"),
        configured("danted -V -f", "logoutput: stderr\ninternal: 127.0.0.1\nexternal: 127.0.0.1\nuser.unprivileged: $S"),
        run("pdns_recursor --config-dir=. --socket-dir=$OWN --disable-syslog --security-poll-suffix= --local-port=8600 --setuid=$S", {"recursor.conf": ""}),
        run("usermod -aG root $S"),
        run("hitch --test -u $S"), run("dnsdist --supervised -C /dev/null -l 127.0.0.1:8600 -u $S"), run("sslh -f -u $S -P pid -p 127.0.0.1:8600 --ssh 127.0.0.1:8601"),
        run("php-fpm8.2 -t -y a.conf -p $OWN", {"a.conf": (
            "[global]\nerror_log = $OWN/log\n[a]\nuser = $S\nlisten = 127.0.0.1:8600\npm = static\npm.max_children = 1")}, "php-fpm")]),
    Fault("command-missing", ["shopctl", "ledgerctl"], ["$S", NO_SUCH], [
        run("$S migrate", program="bash"), run("make", {"Makefile": "all:\n\t$S build"}), run("ninja", {"build.ninja": "rule r\n  command = $S\nbuild a: r"}),
        run("npm run --cache npm build", {"package.json": '{"scripts": {"build": "$S build"}}'}),
        script("python3", "call.py", "import subprocess\nsubprocess.run(['$S', 'warm'])"), script("ruby", "call.rb", "exec('$S', 'warm')"),
        script("node", "call.js", "require('child_process').execFileSync('$S')"), java("call", "$S"), script("tclsh", "call.tcl", "exec $S"),
        run("tar -I $S -cf a.tar $LAB/big"), run("rsync -e $S a:b ."), run("xargs $S </dev/null"),
        run("yarn -s --offline build", {"package.json": '{"scripts": {"build": "$S build"}}'}),
        run("pnpm run build", {"package.json": '{"scripts": {"build": "$S build"}}'}), run("uv run --no-project $S"),
        run("meson setup out", {"meson.build": "project('a')\nfind_program('$S')"}), ant('<exec executable="$S"/>'),
        run("scons", {"SConstruct": "Command('a', [], '$S build')"}), run("bsdtar --use-compress-program $S -cf a.tar -C $LAB big"),
        run("composer -n run build", {"composer.json": '{"scripts": {"build": "$S build"}}'}),
        run("poetry run $S", {"pyproject.toml": "[tool.poetry]\npackage-mode = false", "poetry.toml": "virtualenvs.create = false"}),
        run("zsh -c '$S build'"), run("fish -c '$S build'"), run("chpst $S"), run("busybox env $S"), run("flock lock $S"),
        run("bmake", {"Makefile": "all:\n\t$S build"}), run("rake", {"Rakefile": "task(:default) { sh '$S build' }"}), run("strace $S"),
        run("mksh -c '$S build'"), run("tcsh -c '$S build'"), run("invoke a", {"tasks.py": "import invoke\n@invoke.task\ndef a(c): c.run('$S build')"}),
        run("doit", {"dodo.py": "def task_a(): return {'actions': ['$S build']}"}),
        run("go generate a.go", {"a.go": "package main\n//go:generate $S build"}),
        run("pex -- -c 'import os; os.execvp(\"$S\", [\"a\"])'"), run("ksh93 -c '$S build'"), run("sudo $S"), run("pipenv run $S", {"Pipfile": "", ".venv/pyvenv.cfg": ""}),
        run("nox", {"noxfile.py": "import nox\n@nox.session(python=False)\ndef a(session): session.run('$S')"})]),
    Fault("variable-unset", ["SHOP_TOKEN", "LEDGER_URL"], ["$S"], [
        script("bash", "start.sh", 'set -u\necho starting\necho "$$S"'), script("python3", "start.py", "import os\nos.environ['$S']"),
        script("ruby", "start.rb", "ENV.fetch('$S')"), script("tclsh", "start.tcl", "puts $env($S)"),
        run("mksh -u start.ksh", {"start.ksh": "echo $$S"}), script("tcsh", "start.csh", "echo $$S"),
        run("ksh93 -u start.ksh", {"start.ksh": "echo $$S"}),
        run("make", {"Makefile": "ifndef $S\n$(error $S is not set)\nendif"})]),
    Fault("password-stale", ["shop", "audit"], ["$S", "password"], [
        run(f"PGPASSWORD=old {tool} {PSQL} -U $S shop", program=tool) for tool in ["psql", "pg_dump", "vacuumdb", "pgbench"]] + [
        run("python3 job.py", {"job.py": "import psycopg2\npsycopg2.connect('host=127.0.0.1 user=$S password=old dbname=shop')"}, "psycopg2"),
        run("python3 job.py", {"job.py": "import pg8000\npg8000.connect('$S', host='127.0.0.1', password='old')"}, "pg8000"),
        python("psycopg", "import psycopg\npsycopg.connect('host=127.0.0.1 user=$S password=old dbname=shop')"),
        node("node-pg", "new (require('pg').Client)('postgres://$S:old@127.0.0.1/shop').connect()"),
        run("knex migrate:latest --client pg --connection postgres://$S:old@127.0.0.1/shop --migrations-directory ."),
        run("yoyo list -b -d postgresql://$S:old@127.0.0.1/shop ."), run("PGPASSWORD=old pgcli -w -h 127.0.0.1 -U $S shop", program="pgcli"),
        run("python3 job.py", {"job.py": "import asyncio, asyncpg\nasyncio.run(asyncpg.connect('postgresql://$S:old@127.0.0.1/shop'))"}, "asyncpg")]),
    Fault("database-missing", ["orders", "metrics"], ["$S", NO_SUCH], [
        run(f"{AS_ADMIN} {tool} {PSQL} -U admin $S", program=tool) for tool in ["psql", "pg_dump", "vacuumdb", "pgbench"]] + [
        python("psycopg", "import psycopg\npsycopg.connect('host=127.0.0.1 user=admin password=right dbname=$S')"),
        node("node-pg", "new (require('pg').Client)('postgres://admin:right@127.0.0.1/$S').connect()"),
        run("knex migrate:latest --client pg --connection postgres://admin:right@127.0.0.1/$S --migrations-directory ."),
        run("yoyo list -b -d postgresql://admin:right@127.0.0.1/$S ."),
        run("python3 job.py", {"job.py": "import sqlalchemy\nsqlalchemy.create_engine('postgresql+pg8000://admin:right@127.0.0.1/$S').connect()"}, "sqlalchemy")]),
    Fault("json-broken", ["flags.json", "rates.json"], [SYNTAX], [
        run("jq . $LAB/etc/$S"), run("python3 -m json.tool $LAB/etc/$S"), script("node", "load.js", "require('$LAB/etc/$S')"),
        run("esbuild $LAB/etc/$S"), run("yq . $LAB/etc/$S"), run("ansible-playbook $LAB/etc/$S"),
        run("mlr --json cat $LAB/etc/$S"), run("in2csv $LAB/etc/$S", program="csvkit"), run("gron $LAB/etc/$S"), run("cfn-lint $LAB/etc/$S"),
        run("prettier $LAB/etc/$S"), python("pyyaml", "import yaml\nyaml.safe_load(open('$LAB/etc/$S'))"), run("kea-dhcp4 -t $LAB/etc/$S"),
        run("jsonnet $LAB/etc/$S"), run("caddy validate --config $LAB/etc/$S"), run("check-jsonschema --check-metaschema $LAB/etc/$S")]),
    Fault("archive-damaged", ["release.tgz", "assets.tgz"], ["gzip|archive|format"], [
        run("tar -xzf $LAB/etc/$S"), run("gzip -t $LAB/etc/$S"), run("7z t $LAB/etc/$S"), run("lz4 -t $LAB/etc/$S"),
        run("cpio -t -F $LAB/etc/$S"), state("archive.extracted", "$OWN/out", source="$LAB/etc/$S"), run("bsdtar -xf $LAB/etc/$S"),
        run("plzip -t $LAB/etc/$S"), run("unar $LAB/etc/$S"), run("uncompress.real -c $LAB/etc/$S", program="uncompress")]),
    Fault("zip-cut", ["fonts.zip", "theme.zip"], ["zip ?file|archive|central|END header"], [
        run("unzip $LAB/etc/$S"), run("jar tf $LAB/etc/$S"), run("python3 -m zipfile -l $LAB/etc/$S")]),
    Fault("key-mismatch", ["shop", "mail"], ["mismatch|inconsisten|not match"], [
        nginx("server { listen 8600 ssl; ssl_certificate $LAB/tls/$S.pem; ssl_certificate_key $LAB/tls/$S-old.key; }"),
        run("openssl pkcs12 -export -in $LAB/tls/$S.pem -inkey $LAB/tls/$S-old.key -passout pass:a -out a.p12"),
        configured("stunnel", "[a]\naccept = 8600\nconnect = 8601\ncert = $LAB/tls/$S.pem\nkey = $LAB/tls/$S-old.key"),
        run("nghttpx --conf /dev/null -f 127.0.0.1,8600 $LAB/tls/$S-old.key $LAB/tls/$S.pem"),
        run("nats-server --tls --tlscert $LAB/tls/$S.pem --tlskey $LAB/tls/$S-old.key"),
        run("uvicorn --ssl-certfile $LAB/tls/$S.pem --ssl-keyfile $LAB/tls/$S-old.key app:app", {"app.py": "async def app(*_): pass"})]),
    Fault("python-module", ["shoplib", "ledgerlib"], ["$S", "no module"], [
        script("python3", "job.py", "import $S"), run("gunicorn --check-config app:app", {"app.py": "import $S"}),
        run("django-admin check --settings conf --pythonpath .", {"conf.py": "INSTALLED_APPS = ['$S']"}),
        run("flask routes", {"app.py": "import $S"}), run("pytest -q", {"test_a.py": "import $S"}),
        run("uvicorn app:app", {"app.py": "import $S"}), run("waitress-serve app:app", {"app.py": "import $S"}),
        run("celery -A tasks report", {"tasks.py": "import $S"}), run("scons", {"SConstruct": "import $S"}), run("hypercorn app:app", {"app.py": "import $S"}),
        run("invoke -l", {"tasks.py": "import $S"}), run("doit", {"dodo.py": "import $S"}),
        run("nox", {"noxfile.py": "import $S"}), run("twistd -n -y a.tac", {"a.tac": "import $S"}),
        run("granian --port 8600 app:app", {"app.py": "import $S"}), run("sanic app:app", {"app.py": "import $S"}),
        run("cheroot app:app", {"app.py": "import $S"}), run("fab -l", {"fabfile.py": "import $S"}), run("conan inspect .", {"conanfile.py": "import $S"}),
        run("datasette --plugins-dir .", {"plugin.py": "import $S"}),
        run("daphne app:app", {"app.py": "import $S"}), run("sphinx-build -q . out", {"conf.py": "extensions = ['$S']"})]),
    Fault("header-missing", ["shop.h", "pq.h"], ["$S"], [
        run("gcc -c a.c", {"a.c": "#include <$S>"}), run("g++ -c b.cc", {"b.cc": "\n#include <$S>"}),
        run("make c.o", {"c.c": "#include <$S>"}), run("ninja", {"d.c": "#include <$S>", "build.ninja": "rule cc\n  command = cc -c $in\nbuild d.o: cc d.c"})]),
    Fault("gem-missing", ["shop_sdk", "ledger_api"], ["$S"], [
        run("bundle install --local", {"Gemfile": "gem '$S'"}), run("gem install --local $S"), script("ruby", "job.rb", "gem '$S'")]),
    Fault("revision-missing", ["release-9", "hotfix-2"], ["$S"], [
        run("git clone -b $S $LAB/shop.git"), run(GIT_REPOSITORY + "git checkout $S"), run(GIT_REPOSITORY + "git fetch origin $S"),
        state("git.latest", "$LAB/shop.git", target="$OWN/shop", rev="$S")]),
    alone("nginx-directive", "lisen servr_name", ["$S"], nginx("server { $S 80; }"), nginx("server { $S 80; }", "-s reload")),
    alone("nginx-upstream", "shop ledger", ["$S", "duplicate"], nginx("upstream $S { server 127.0.0.1; }\n  upstream $S { server 127.0.0.2; }")),
    alone("apache-directive", "RewriteEngine ProxyPreserveHost", ["$S"], apache("$S On"), apache("$S On", "-S")),
    alone("apache-section", "Directory Location", ["$S", "closed"], apache("<$S /srv>")),
    alone("haproxy-keyword", "balanse retris", ["$S"], haproxy("backend shop\n  $S 3")),
    alone("haproxy-backend", "shop_api ledger_api", ["$S"], haproxy("frontend web\n  bind 127.0.0.1:8600\n  default_backend $S")),
    alone("named-option", "recursoin forwaders", ["$S"], run("named-checkconf named.conf", {"named.conf": "options {\n  $S yes;\n};"})),
    alone("zone-address", "192.0.2.300 192.0.2", ["dotted|$S"], run("named-checkzone shop.example shop.zone", {
        "shop.zone": "$TTL 60\n@ SOA ns root 1 1 1 1 1\n@ NS ns\nns A $S"}, "named-checkconf")),
    alone("dnsmasq-option", "dns dhcp", ["bad option", "$S"], run("dnsmasq --test -C $S.conf", {"$S.conf": "no-such-thing"})),
    alone("redis-directive", "maxmemroy apendonly", ["$S"], run("redis-server $OWN/redis.conf", {"redis.conf": "port 0\n$S 1"})),
    alone("redis-login", "shop", ["WRONGPASS|NOAUTH|password"], run("redis-cli -e --no-auth-warning -a old ping"), run("redis-cli -e --no-auth-warning -a old info")),
    alone("logrotate-twice", "shop.log mail.log", ["$S", "duplicate"], run("logrotate -d -s state rotate.conf", {
        "$S": "", "rotate.conf": "$OWN/$S {\n  daily\n}\n$OWN/$S {\n  weekly\n}"})),
    alone("ssh-option", "Compresion ForwardAgnt", ["$S"], run("ssh -F config shop true", {"config": "$S yes"}), run("scp -F config a shop:", {"config": "$S yes"}, "ssh")),
    alone("ssh-key-open", "id_deploy id_backup", ["$S", "permissions|unprotected"], run("ssh-keygen -y -f $LAB/etc/$S")),
    alone("sql-column", "total region", ["$S"], run(f"{AS_ADMIN} psql {PSQL} -U admin -v ON_ERROR_STOP=1 -f up.sql shop", {
        "up.sql": "drop table if exists old;\nselect $S from stock;"}, "psql")),
    alone("sql-duplicate", "shop", ["duplicate|already exists"], run(f"{AS_ADMIN} psql {PSQL} -U admin -c \"insert into stock values (1)\" shop", program="psql")),
    alone("sql-grant", "shop audit", ["denied"], run(f"{AS_ADMIN} pg_dump {PSQL} -U $S shop", program="pg_dump")),
    alone("sqlite-column", "total region", ["$S"], run("sqlite3 -bail shop.db < up.sql", {"up.sql": "create table a(b);\nselect $S from a;"})),
    alone("sqlite-damaged", "release.tgz assets.tgz", ["not a database"], run("sqlite3 $LAB/etc/$S.db .tables"), run("sqlite3 $LAB/etc/$S.db vacuum")),
    alone("c-undeclared", "retries timeout_ms", ["$S"], run("gcc -Wall -c a.c", {"a.c": "int f(void) { int unused; return $S; }"})),
    alone("c-library", "shopssl ledgerz", ["$S"], run("gcc a.c -l$S", {"a.c": "int main(void) { return 0; }"}),
          run("make b LDLIBS=-l$S", {"b.c": "int main(void) { return 0; }"})),
    alone("cxx-member", "reserve_all shrink", ["$S"], run("g++ -c a.cc", {"a.cc": "struct Cart {};\nvoid f(Cart c) { c.$S(); }"})),
    alone("make-target", "assets.css schema.sql", ["$S"], run("make", {"Makefile": "all: first $S\nfirst:\n\t@echo checking for errors"})),
    alone("ninja-input", "main.c util.c", ["$S"], run("ninja", {"build.ninja": "rule cc\n  command = cc -c $in\nbuild a.o: cc $S"})),
    alone("cmake-package", "ShopSDK LedgerKit", ["$S"], run("cmake .", {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(a NONE)\nfind_package($S REQUIRED)"})),
    alone("cmake-version", "9.1 9.7", ["$S"], run("cmake .", {"CMakeLists.txt": "cmake_minimum_required(VERSION $S)"})),
    alone("rust-name", "retries timeout_ms", ["$S"], run("rustc --emit metadata a.rs", {"a.rs": "use std::fmt;\nfn main() { $S; }"})),
    alone("cargo-crate", "shop-sdk ledger-api", ["$S"], run("cargo build --offline", {
        "src/main.rs": "", "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\n$S = "1"'})),
    alone("javac-symbol", "Invoice Ledger", ["symbol", "$S"], run("javac A.java", {"A.java": "class A { $S item; }"})),
    alone("java-class", "com.example.Main com.example.Cron", ["$S"], run("java -cp . $S")),
    alone("java-number", "eighty 4x", ["$S"], java("number", "$S")),
    alone("java-heap", "shop", ["heap|memory"], run("java -Xmx16m -cp $LAB/classes Shop grow 0")),
    alone("maven-parent", "shop-parent", ["$S"], run("mvn -B -o -Dmaven.repo.local=m2 package", {"pom.xml": (
        "<project><modelVersion>4.0.0</modelVersion><artifactId>a</artifactId>"
        "<parent><groupId>com.example</groupId><artifactId>$S</artifactId><version>1</version></parent></project>")})),
    alone("keystore-password", "shop", ["password"], run("keytool -list -keystore $LAB/tls/shop.p12 -storepass oldold")),
    alone("p12-password", "shop mail", ["password"], run("openssl pkcs12 -in $LAB/tls/$S.p12 -passin pass:old -nokeys")),
    alone("node-module", "express-shop pino-ledger", ["$S"], script("node", "server.js", "require('$S')"), script("node", "cron.js", "\nrequire('$S')")),
    alone("node-property", "port host", ["$S"], script("node", "server.js", "const config = {};\nconsole.log(config.db.$S)")),
    alone("npm-script", "bundle migrate", ["$S"], run("npm run --cache npm $S", {"package.json": "{}"})),
    alone("npm-engine", "98 99", ["engine"], run("npm install --cache npm --engine-strict", {
        "package.json": '{"name": "a", "version": "1.0.0", "engines": {"node": ">=$S"}}'})),
    alone("npm-lock", "shop", ["lock"], run("npm ci --cache npm", {"package.json": "{}"})),
    alone("pip-version", "9.1 9.7", ["$S"], run("pip download --no-index -f $LAB/etc shopcore==$S")),
    alone("python-chained", "eighty 4x", ["$S"], script("python3", "job.py", (
        "try:\n    int('$S')\nexcept ValueError as error:\n    raise RuntimeError('could not load the settings') from error"))),
    alone("django-setting", "shop.urls ledger.urls", ["no module"], run("django-admin check --settings conf --pythonpath .", {"conf.py": "ROOT_URLCONF = '$S'"})),
    alone("alembic-revision", "ae10 27c6", ["$S"], run("alembic init db >/dev/null && alembic show $S")),
    alone("yaml-indent", "site.yml cron.yml", [SYNTAX], run("yamllint $S", {"$S": "a:\n  b: 1\n c: 2"})),
    alone("xml-tag", "host port", ["$S"], run("xmllint --noout a.xml", {"a.xml": "<config><$S>a</config>"})),
    alone("supervisor-section", "worker mailer", ["$S", "command"], run("supervisord -n -c super.conf", {"super.conf": "[supervisord]\n[program:$S]\nuser=root"})),
    alone("ruby-method", "totl regoin", ["$S"], script("ruby", "job.rb", "def work = Object.new.$S\nwork")),
    alone("ruby-require", "shop/db ledger/db", ["$S"], script("ruby", "job.rb", "require '$S'"), run("ruby -r$S -e 1")),
    alone("bundler-ruby", "9.1.0 9.7.0", ["$S"], run("bundle install --local", {"Gemfile": "ruby '$S'"})),
    alone("perl-module", "Shop::DB Ledger::DB", ["locate"], script("perl", "job.pl", "use $S;"), run("perl -M$S -e 1")),
    alone("perl-strict", "total region", ["$S"], script("perl", "job.pl", "use strict;\nprint $$S;")),
    alone("php-function", "mb_shop gd_ledger", ["$S"], script("php", "job.php", "<?php $S();"), script("php", "cron.php", "<?php\nfunction a() { $S(); }\na();")),
    alone("php-syntax", "index.php cron.php", ["$S", "syntax"], run("php -l $S", {"$S": "<?php echo 1 echo 2;"})),
    alone("lua-module", "cjson lpeg2", ["$S"], script("lua5.4", "job.lua", "require('$S')")),
    alone("tcl-package", "shopdb ledgerdb", ["$S"], script("tclsh", "job.tcl", "package require $S")),
    alone("git-local-edit", "shop", ["local changes|overwritten"], run(GIT_REPOSITORY + "echo a >> settings.ini && git checkout HEAD~"),
          run(GIT_REPOSITORY + "git reset -q --hard HEAD~ && echo a >> settings.ini && git pull --ff-only")),
    alone("git-owner", "shop mail", ["ownership", "$S"], run("git -C $LAB/theirs/$S status"), run("git -C $LAB/theirs/$S pull")),
    alone("hg-revision", "release-9 hotfix-2", ["$S"], run("hg init . && hg update $S")),
    alone("svn-copy", "shop mail", ["working copy"], run("mkdir $S && svn update $S", program="svn")),
    alone("patch-hunk", "a.ini b.ini", ["hunk"], run("patch -p0 -i fix.diff", {"$S": "one", "fix.diff": "--- $S\n+++ $S\n@@ -1 +1 @@\n-two\n+three"})),
    alone("gpg-recipient", "ops@example.net backup@example.net", ["$S"], run("gpg --homedir $OWN --batch --no-autostart --auto-key-locate local -r $S -e $LAB/big")),
    alone("checksum", "agent.bin plugin.bin", ["$S"], run("sha256sum -c sums", {"$S": "a", "sums": "1a" * 32 + "  $S"})),
    alone("deb-damaged", "release.tgz assets.tgz", ["$S", "archive"], run("dpkg -I $LAB/etc/$S.db"), run("dpkg -x $LAB/etc/$S.db out")),
    alone("apt-source", "dbe deb-sr", ["$S"], run("apt-get update -o Dir::Etc::SourceList=$OWN/shop.list -o Dir::State::Lists=$OWN", {"shop.list": "$S http://127.0.0.1/ a b"})),
    alone("restic-repository", "shop mail", ["$S", NO_SUCH], run("RESTIC_PASSWORD=a restic -r $LAB/backups/$S snapshots", program="restic"),
          run("RESTIC_PASSWORD=a restic -r $LAB/backups/$S backup .", program="restic")),
    alone("qemu-format", "qcow3 vmdx", ["$S"], run("qemu-img create -f $S vm.img 1G")),
    alone("unbound-keyword", "verbosty interfce", ["$S"], run("unbound-checkconf a.conf", {"a.conf": "server:\n  $S: 1"})),
    alone("nsd-keyword", "verbosty zonefle", ["$S"], run("nsd-checkconf a.conf", {"a.conf": "server:\n  $S: 1"})),
    alone("lighttpd-module", "mod_shop mod_ledger", ["$S"], run("lighttpd -tt -f a.conf", {
        "a.conf": 'server.document-root = "/srv"\nserver.modules = ("$S")'})),
    alone("nft-set", "office backups", ["$S"], run("nft -c -f a.nft", {"a.nft": "table ip t { chain c { ip saddr $$S accept; }; }"})),
    alone("tinyproxy-syntax", "proxy.conf relay.conf", [SYNTAX], run("tinyproxy -d -c $S", {"$S": "Prot 8600"})),
    alone("bison-symbol", "expr stmt", ["$S"], run("bison a.y", {"a.y": "%%\nstart: $S;"})),
    alone("m4-include", "site.m4 mail.m4", ["$S"], run("m4 a.m4", {"a.m4": "include(`$S')"})),
    alone("xslt-variable", "total region", ["$S"], run("xsltproc a.xsl a.xsl", {"a.xsl": (
        '<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">'
        '<xsl:template match="/"><xsl:value-of select="$$S"/></xsl:template></xsl:stylesheet>')})),
    alone("po-twice", "de.po fr.po", ["duplicate"], run("msgfmt $S", {"$S": 'msgid "a"\nmsgstr "b"\nmsgid "a"\nmsgstr "c"'})),
    alone("borg-repository", "shop mail", ["$S"], run("borg list $LAB/backups/$S"), run("borg create $LAB/backups/$S::a .")),
    alone("rclone-remote", "offsite archive", ["section|$S"], run("rclone ls $S:"), run("rclone copy . $S:a")),
    alone("age-recipient", "age1shop age1mail", ["$S"], run("age -r $S $LAB/big"), run("age -a -r $S $LAB/big")),
    alone("uv-version", "shopcore ledgercore", ["$S"], run("echo $S | uv pip compile --no-index -", program="uv"),
          run("uv run --no-project --no-index --with $S true")),
    alone("uv-python", "3.71 3.72", ["$S"], run("uv venv --offline -p $S"), run("uv run --offline --no-project -p $S true")),
    alone("pytest-assert", "test_total test_region", ["$S|assert"], run("pytest -q", {"test_a.py": "def $S():\n    assert 2 == 3"})),
    alone("flask-command", "seed reindex", ["$S"], run("flask $S", {"app.py": "import flask\napp = flask.Flask('a')"})),
    alone("ansible-variable", "shop_port mail_host", ["$S"], run("ansible-playbook -c local -i localhost, a.yml", {
        "a.yml": "- hosts: all\n  gather_facts: no\n  tasks:\n  - debug: msg={{ $S }}"})),
    alone("ansible-role", "shop_web mail_relay", ["$S"], run("ansible-playbook a.yml", {"a.yml": "- hosts: localhost\n  roles: [$S]"})),
    alone("meson-dependency", "shopssl ledgerz", ["$S"], run("meson setup out", {"meson.build": "project('a')\nsubproject('$S')"})),
    alone("twine-package", "release.tgz assets.tgz", ["$S"], run("twine check $LAB/etc/$S")),
    alone("yarn-engine", "98 99", ["engine"], run("yarn --offline install", {
        "package.json": '{"name": "a", "version": "1.0.0", "engines": {"node": ">=$S"}}'})),
    alone("pnpm-lock", "shop", ["lock"], run("pnpm install --frozen-lockfile", {"package.json": '{"dependencies": {"ledger": "1"}}'})),
    alone("typescript-name", "retries timeoutMs", ["$S"], run("tsc --noEmit --lib es5 a.ts", {"a.ts": "let a: number = $S;"})),
    alone("bundle-import", "express-shop pino-ledger", ["$S"], run("esbuild --bundle a.js", {"a.js": "require('$S')"}),
          run("esbuild --bundle b.js", {"b.js": "\nimport '$S'"})),
    alone("sql-table", "orders invoices", ["$S"], run("python3 job.py", {"job.py": (
        "import psycopg2\npsycopg2.connect('host=127.0.0.1 user=admin password=right dbname=shop').cursor().execute('table $S')")}, "psycopg2"),
          run(f"{AS_ADMIN} psql {PSQL} -U admin -c 'table $S' shop", program="psql")),
    alone("encoding", "latin-99 utf-9", ["$S"], run("iconv -f $S $LAB/big")),
    alone("device-missing", "bond7 vlan40", ["$S"], run("ip link set $S up"), run("ip addr show dev $S"), run("ip route add default dev $S")),
    alone("library-missing", "libshop.so libledger.so", ["$S"], run("$LAB/bin/needs-$S", program="gcc"),
          script("python3", "load.py", "import ctypes\nctypes.CDLL('$S')")),
    alone("caddy-directive", "reverse_prxy file_servr", ["$S"], run("caddy validate --config Caddyfile", {"Caddyfile": ":8600 {\n  $S\n}"}),
          run("caddy adapt", {"Caddyfile": ":8600 {\n  $S\n}"})),
    alone("squid-acl", "office backups", ["$S"], squid("http_access allow $S"), squid("http_access allow $S", "-N")),
    alone("rsyslog-module", "omshop imledger", ["$S"], configured("rsyslogd -N1 -f", 'module(load="$S")')),
    alone("mosquitto-option", "persistance max_conections", ["$S"], configured("mosquitto -c", "$S 1")),
    alone("knot-item", "lisen rundri", ["$S"], run("knotc -c a.conf conf-check", {"a.conf": "server:\n  $S: 1"})),
    alone("knot-zone", "shop.zone mail.zone", ["SOA"], run("kzonecheck -o shop.example $S", {"$S": "ns 60 A 192.0.2.1"})),
    alone("stunnel-cipher", "SHOP128 LEDGER256", ["cipher"], configured("stunnel", "[a]\nclient = yes\naccept = 8600\nconnect = 8601\nciphers = $S")),
    alone("wireguard-key", "wg0.key wg1.key", ["length|format"], run("wg pubkey < $S", {"$S": "short"})),
    alone("squashfs-compressor", "zstdd lzoo", ["$S"], run("mksquashfs $LAB/www a.sqfs -comp $S")),
    alone("nasm-symbol", "retries timeout_ms", ["$S"], run("nasm a.s", {"a.s": "mov ax, $S"})),
    alone("flex-definition", "digit letter", ["$S"], run("flex a.l", {"a.l": "%%\n{$S}+ ;"})),
    alone("protobuf-type", "Invoice Ledger", ["$S"], run("protoc --python_out=. a.proto", {"a.proto": 'syntax = "proto3";\nmessage A { $S item = 1; }'})),
    alone("protobuf-import", "shop.proto mail.proto", ["$S"], run("protoc --python_out=. a.proto", {"a.proto": 'syntax = "proto3";\nimport "$S";'}),
          run("protoc --cpp_out=. b.proto", {"b.proto": 'syntax = "proto3";\n\nimport "$S";'})),
    alone("guile-variable", "total region", ["$S"], script("guile --no-auto-compile", "job.scm", "(display $S)")),
    alone("composer-extension", "ext-shop ext-ledger", ["$S"], *[run(f"composer -n {verb}", {
        "composer.json": '{"require": {"$S": "*"}, "repositories": [{"packagist.org": false}]}'}) for verb in ["install", "update"]]),
    alone("ant-target", "bundle migrate", ["$S"], ant('<antcall target="$S"/>')),
    alone("jsonnet-field", "port host", ["$S"], run("jsonnet a.jsonnet", {"a.jsonnet": "local db = {};\n{ a: db.$S }"})),
    alone("dot-format", "svgg pnng", ["$S"], run("dot -T$S a.dot", {"a.dot": "graph { a }"})),
    alone("msmtp-account", "alerts billing", ["$S"], run("msmtp -C a.conf -a $S ops@example.net", {"a.conf": "defaults"})),
    alone("monit-mode", "monitrc shoprc", ["$S", "permission"], run("monit -t -c $S", {"$S": "set daemon 60"}), run("monit -c $S status", {"$S": "set daemon 60"})),
    alone("pgbouncer-parameter", "pool_mod max_clients", ["$S"], configured("pgbouncer -u nobody", "[pgbouncer]\n$S = 1")),
    alone("nats-field", "max_paylod clustr", ["$S"], configured("nats-server -t -c", "$S: 1"), configured("nats-server -c", "$S: 1")),
    alone("duplicity-backup", "shop mail", ["backup"], run("duplicity restore --no-encryption --archive-dir cache file://$OWN/$S out")),
    alone("scons-source", "main.c util.c", ["$S"], run("scons", {"SConstruct": "Program('a', '$S')"})),
    alone("pkgconf-package", "shopssl ledgerz", ["$S"], run("pkgconf --libs $S"), run("pkgconf --print-errors --exists $S")),
    alone("autoconf-macro", "AC_SHOP AM_LEDGER", ["$S"], run("autoconf", {"configure.ac": "AC_INIT([a], [1])\n$S"})),
    alone("brz-branch", "shop mail", ["not a branch"], run("brz log $LAB/branches/$S"), run("brz branch $LAB/branches/$S")),
    alone("darcs-repository", "shop mail", ["$S"], run("darcs clone $LAB/branches/$S")),
    alone("mypy-attribute", "totl regoin", ["$S"], run("mypy --cache-dir /dev/null a.py", {"a.py": "class Cart: pass\nCart().$S"})),
    alone("mkdocs-theme", "material shopdocs", ["$S"], run("mkdocs build", {"mkdocs.yml": "site_name: a\ntheme: $S", "docs/index.md": "a"})),
    alone("poetry-python", "9.1 9.7", ["$S"], run("poetry install", {"pyproject.toml": '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=$S"'})),
    alone("uvicorn-attribute", "application create_app", ["$S"], run("uvicorn app:$S", {"app.py": ""})),
    alone("schema-property", "port region", ["$S"], run("check-jsonschema --schemafile s.json a.json", {"s.json": '{"required": ["$S"]}', "a.json": "{}"})),
    alone("pre-commit-key", "shop.yaml mail.yaml", ["repos"], run("pre-commit validate-config $S", {"$S": "a: 1"})),
    alone("xpath-function", "totl regoin", ["$S"], run("xmlstarlet sel -t -v '$S()' a.xml", {"a.xml": "<a/>"})),
    alone("prometheus-field", "scrape_intervl rule_file", ["$S"], configured("promtool check config", "$S: 1")),
    alone("prometheus-function", "rat increse", ["$S"], configured("promtool check rules", "groups: [{name: a, rules: [{record: a, expr: '$S(up)'}]}]")),
    alone("alertmanager-receiver", "pager mailer", ["$S"], configured("amtool check-config", "route: {receiver: $S}")),
    alone("vsftpd-variable", "lisen anon_enable", ["$S"], configured("vsftpd", "$S=YES")),
    alone("ocaml-value", "total region", ["$S"], script("ocaml", "job.ml", "let () = print_int $S")),
    alone("yasm-symbol", "retries timeout_ms", ["$S"], run("yasm a.s", {"a.s": "mov ax, $S"})),
    alone("tcc-symbol", "shop_init ledger_open", ["$S"], run("tcc a.c", {"a.c": "int main(void) { return $S(); }"})),
    alone("zsh-parameter", "SHOP_TOKEN LEDGER_URL", ["$S"], run("zsh -u start.zsh", {"start.zsh": "echo $$S"})),
    alone("postscript-name", "totl regoin", ["$S"], run("gs -q -dBATCH -dNODISPLAY a.ps", {"a.ps": "$S"})),
    alone("cython-name", "total region", ["$S"], run("cython a.pyx", {"a.pyx": "print($S)"})),
    alone("black-syntax", "shop.py mail.py", ["$S", "parse"], run("black $S", {"$S": "def a(:"}), run("black --check .", {"$S": "def a(:"})),
    alone("filesystem-feature", "extnt dir_indx", ["$S"], run("mke2fs -q -O $S a.img 2M")),
    alone("virtualenv-python", "python3.71 python3.72", ["$S"], run("virtualenv -p $S env"), run("virtualenv --no-seed -p $S other")),
    alone("exim-option", "primry_hostname qualify_domian", ["$S"], configured("exim4 -bV -C", "$S = a")),
    alone("gnuplot-variable", "total region", ["$S"], script("gnuplot", "a.gp", "print $S")),
    alone("sass-variable", "brand accent", ["$S"], run("sassc a.scss", {"a.scss": "a { color: $$S; }"})),
    alone("sass-import", "theme fonts", ["$S"], run("sassc a.scss", {"a.scss": "@import '$S';"}), run("sassc b.scss", {"b.scss": "\n@import '$S';"})),
    alone("dhcp-option", "routr nameservrs", ["$S"], configured("dhcpd -t -cf", "option $S 192.0.2.1;")),
    alone("openvpn-option", "remot cipherr", ["$S"], configured("openvpn --config", "$S a")),
    alone("radvd-syntax", "AdvSendAdvrt MinRtrAdvIntervl", [SYNTAX], configured("radvd -c -C", "interface lo {\n  $S on;\n};")),
    alone("lisp-function", "TOTAL REGION", ["$S"], script("sbcl --script", "job.lisp", "($S)")),
    alone("bmake-target", "assets schema", ["$S"], run("bmake", {"Makefile": "all: $S"}), run("bmake $S", {"Makefile": "all:"})),
    alone("rake-task", "assets migrate", ["$S"], run("rake $S", {"Rakefile": ""}), run("rake", {"Rakefile": "task default: :$S"})),
    alone("tcpdump-device", "bond7 vlan40", ["$S"], run("tcpdump -i $S"), run("tcpdump -c 1 -i $S port 80")),
    alone("sphinx-theme", "shopdocs maildocs", ["$S"], run("sphinx-build -q . out", {"conf.py": "html_theme = '$S'"})),
    alone("sql-dialect", "postgress mysqll", ["$S"], run("sqlfluff lint -d $S a.sql", {"a.sql": "select 1"})),
    alone("jinja-variable", "total region", ["$S"], run("jinja2 --strict a.j2 a.json", {"a.j2": "{{ $S }}", "a.json": "{}"})),
    alone("debian-suite", "bookwrm trixy", ["$S"], run("debootstrap $S root http://127.0.0.1:8401")),
    alone("tox-python", "py371 py372", ["$S"], run("tox -e $S", {"tox.ini": "[tox]\nno_package = true\nskip_missing_interpreters = false"})),
    alone("h2o-command", "lisen acess-log", ["$S"], configured("h2o -t -c", "$S: 1"), configured("h2o -c", "$S: 1")),
    alone("bird-filter", "peers_in peers_out", [SYNTAX + "|$S"], configured("bird -p -c", "protocol static { ipv4 { import filter $S; }; }")),
    alone("keepalived-keyword", "virtal_router prioty", ["$S"], configured("keepalived -t -f", "vrrp_instance a {\n  $S 1\n}")),
    alone("syslog-source", "s_shop s_mail", ["$S"], configured("syslog-ng -F -f", "@version: 3.38\nlog { source($S); };")),
    alone("zone-type", "MXX CNAM", [SYNTAX], run("ldns-read-zone $S.zone", {"$S.zone": "a.example. 60 IN $S b c"})),
    alone("uwsgi-plugin", "shop ledger", ["$S"], run("uwsgi --need-plugin $S"), run("uwsgi --need-plugin $S --master")),
    alone("httpd-option", "prot chrot", ["$S"], configured("mini_httpd -C", "$S=1")),
    alone("luajit-field", "db cache", ["$S"], script("luajit", "job.lua", "local config = {}\nprint(config.$S.port)")),
    alone("forth-word", "totl regoin", ["$S|undefined"], run("gforth a.fs -e bye", {"a.fs": "1 $S"})),
    alone("miller-function", "totl regoin", ["$S"], run("mlr -n put 'end { print $S(1) }'"), run("mlr -n filter '$S(2)'")),
    alone("sox-format", "wavv flacc", ["$S"], run("sox -n -t $S a synth 1"), run("sox -n a.$S synth 1")),
    alone("pdf-damaged", "release.tgz assets.tgz", ["$S"], run("qpdf --check $LAB/etc/$S"), run("qpdf $LAB/etc/$S a.pdf")),
    alone("png-damaged", "release.tgz assets.tgz", ["format"], run("optipng $LAB/etc/$S")),
    alone("html-tag", "shopbox mailbox", ["$S"], run("tidy -q a.html", {"a.html": "<!DOCTYPE html><title>a</title><$S>a"})),
    alone("ragel-machine", "digits letters", ["$S"], run("ragel a.rl", {"a.rl": "%%{ machine a; main := $S; }%%"})),
    alone("re2c-symbol", "digits letters", ["$S"], run("re2c a.re", {"a.re": "/*!re2c $S { } */"})),
    alone("rcs-revision", "3.1 4.7", ["$S"], run("ci -q -t-a a && co -r$S.1.1 a", {"a": "a"}, "rcs")),
    alone("unison-profile", "shop mail", ["$S"], run("unison $S"), run("unison $S -batch")),
    alone("duckdb-column", "total region", ["$S"], python("duckdb", "import duckdb\nduckdb.execute('select $S from range(3)')")),
    alone("csv-column", "total region", ["$S"], run("csvcut -c $S a.csv", {"a.csv": "id\n1"}, "csvkit"), run("csvsort -c $S a.csv", {"a.csv": "id\n1"}, "csvkit")),
    alone("rst-directive", "noet warnng", ["$S"], run("rst2html --halt 2 a.rst", {"a.rst": ".. $S:: a"})),
    alone("flake8-name", "total region", ["$S"], run("flake8 a.py", {"a.py": "print($S)"})),
    alone("invoke-task", "bundle migrate", ["$S"], run("invoke $S", {"tasks.py": ""}), run("invoke -e $S", {"tasks.py": ""})),
    alone("doit-dependency", "main.c util.c", ["$S"], run("doit", {"dodo.py": "def task_a(): return {'actions': ['true'], 'file_dep': ['$S']}"})),
    alone("pdm-script", "bundle migrate", ["$S"], run("pdm run $S", {"pyproject.toml": '[project]\nname = "a"\nversion = "1"'})),
    alone("dovecot-setting", "mail_locaton protocls", ["$S"], run("doveconf -c a.conf", {"a.conf": "$S = a"}, "dovecot"),
          run("dovecot -F -c a.conf", {"a.conf": "$S = a"})),
    alone("sshd-option", "PermitRootLogn AllowUser", ["$S"], *[run(f"/usr/sbin/sshd {mode} -f a.conf", {"a.conf": "$S no"}, "sshd") for mode in ["-t", "-T"]]),
    alone("sshd-cipher", "aes999-ctr shop256", ["$S"], run("/usr/sbin/sshd -t -f a.conf", {"a.conf": "Ciphers $S"}, "sshd")),
    alone("sudoers-syntax", "deploy backup", [SYNTAX], run("visudo -c -f $S", {"$S": "$S ALL=(ALL NOPASSWD: ALL"}, "sudo")),
    alone("varnish-backend", "shop_api ledger_api", ["$S"], configured(
        "varnishd -C -j none -n $OWN/work -f", "vcl 4.1;\nbackend default none;\nsub vcl_recv { set req.backend_hint = $S; }")),
    alone("proftpd-directive", "DefaultRot ServerNam", ["$S"], configured("proftpd -t -c", "$S a"), configured("proftpd -n -c", "$S a")),
    alone("collectd-plugin", "shopstat ledgerstat", ["$S"], configured("collectd -t -C", "LoadPlugin $S"), configured("collectd -f -C", "LoadPlugin $S")),
    alone("kea-parameter", "valid-liftime renew-timr", ["$S"], configured("kea-dhcp4 -t", '{"Dhcp4": {"$S": 1}}')),
    alone("opendkim-parameter", "signing.conf verify.conf", ["$S", "parameter|config"], run("opendkim -n -x $S", {"$S": "Selectr a"})),
    alone("tor-option", "SocksPrt Nicknam", ["$S"], configured("tor --verify-config -f", "$S 1")),
    alone("powerdns-setting", "local-adress lauch", ["$S"], run("pdns_server --config-dir=. --config=check", {"pdns.conf": "$S=a"})),
    alone("fail2ban-filter", "shop-login mail-login", ["$S"], run("fail2ban-client -c . -t", {
        "fail2ban.conf": "[DEFAULT]\nloglevel = INFO\nlogtarget = STDERR\nsocket = a\npidfile = b", "jail.conf": "[a]\nenabled = true\nfilter = $S"})),
    alone("luks-device", "release.tgz assets.tgz", ["$S", "LUKS"], run("cryptsetup luksDump $LAB/etc/$S.db"), run("cryptsetup -v isLuks $LAB/etc/$S.db")),
    alone("partition-table", "release.tgz assets.tgz", ["$S", "partition table"], run("sfdisk -d $LAB/etc/$S.db")),
    alone("xfs-size", "1M 2M", ["small|larger|size"], run("truncate -s $S a.img && mkfs.xfs a.img", program="xfs_repair")),
    alone("btrfs-subvolume", "shop mail", ["$S|not a btrfs"], run("mkdir $S && btrfs subvolume show $S", program="btrfs")),
    alone("erlang-function", "total region", ["$S"], script("escript", "job.erl", "#!/usr/bin/env escript\nmain(_) -> $S().")),
    alone("fortran-symbol", "total region", ["$S"], run("gfortran -c a.f90", {"a.f90": "implicit none\nprint *, $S\nend"})),
    alone("kube-context", "staging eu-prod", ["$S"], run("kubectl --kubeconfig kube config use-context $S", {"kube": ""}),
          run("kubectl --kubeconfig kube --context $S get pods", {"kube": ""})),
    alone("reprepro-suite", "bookwrm trixy", ["$S"], *[run(f"reprepro --confdir . {verb} $S", {
        "distributions": "Codename: a\nArchitectures: amd64\nComponents: main"}) for verb in ["list", "export"]]),
    alone("aptly-snapshot", "shop-stable mail-stable", ["$S"], *[run(f"aptly -config a.json {verb} $S", {
        "a.json": '{"rootDir": "$OWN"}'}) for verb in ["snapshot show", "publish snapshot"]]),
    alone("ruff-rule", "XQ999 ZQ100", ["$S"], run("ruff check .", {"ruff.toml": 'lint.select = ["$S"]'})),
    alone("hatch-environment", "docs staging", ["$S"], run("hatch env find $S", {"pyproject.toml": '[project]\nname = "a"\nversion = "1"'})),
    alone("pipenv-lock", "shop", ["lock"], run("pipenv sync", {"Pipfile": "", ".venv/pyvenv.cfg": ""})),
    alone("mbsync-channel", "inbox archive", ["$S"], run("mbsync -c rc $S", {"rc": "MaildirStore a\nPath $OWN/\n\nChannel a\nFar :a:\nNear :a:"})),
    alone("datasette-setting", "max_rowz page_siz", ["$S"], run("datasette --setting $S 1")),
    alone("chrony-directive", "sever makstep", ["$S|directive"], configured("chronyd -p -f", "$S 1"), configured("chronyd -Q -f", "$S 1")),
    alone("iptables-option", "dprot sorce", ["$S"], run("iptables-restore --test a.rules", {"a.rules": "*filter\n-A INPUT --$S 1\nCOMMIT"}, "iptables")),
    alone("cron-field", "shop.cron mail.cron", ["minute"], run("crontab -n $S", {"$S": "77 * * * * true"})),
    alone("disk-label", "gtp msdoss", ["$S"], run("truncate -s 2M a.img && parted -s a.img mklabel $S", program="parted")),
    alone("image-damaged", "release.tgz assets.tgz", ["$S"], run("gm identify png:$LAB/etc/$S"), run("pngquant $LAB/etc/$S"), run("cwebp $LAB/etc/$S")),
    alone("shell-quoting", "start.sh stop.sh", ["parse|fi"], run("shellcheck $S", {"$S": "#!/bin/sh\nif true; then"})),
    alone("rsnapshot-directive", "retian snapshot_rot", ["$S"], run("rsnapshot -c a.conf configtest", {"a.conf": "config_version\t1.2\n$S\ta"})),
    alone("lsyncd-setting", "logfil statusFil", ["$S"], configured("lsyncd -nodaemon", "settings { $S = 'a' }")),
    alone("samba-value", "usr domian", ["$S"], run("testparm -s a.conf", {"a.conf": "[global]\nsecurity = $S"}, "samba")),
    alone("slapd-directive", "sufix rootdm", ["$S"], run("slaptest -u -f a.conf", {"a.conf": "$S a"}, "slapd")),
    alone("kerberos-realm", "SHOP.EXAMPLE MAIL.EXAMPLE", ["$S"], run("KRB5_CONFIG=krb.conf kinit -k -t /dev/null a@$S", {"krb.conf": "[libdefaults]\ndns_lookup_kdc = false"}, "kinit")),
    alone("augeas-command", "sett remov", ["$S"], run("augtool -A -f a.aug", {"a.aug": "$S /a b"}), run("augtool -A $S /a b")),
    alone("zabbix-parameter", "ServerActiv Hostnam", ["$S"], configured("zabbix_agentd -t agent.ping -c", "$S=a"), configured("zabbix_agentd -f -c", "$S=a")),
    alone("dnsdist-function", "newServr setLocl", ["$S"], configured("dnsdist --check-config -C", "$S('a')")),
    alone("fpm-entry", "lisen max_childs", ["$S"], run("php-fpm8.2 -t -y a.conf -p $OWN", {"a.conf": "[global]\nerror_log = $OWN/log\n[a]\n$S = 1"}, "php-fpm")),
    alone("hitch-key", "frontnd bakend", ["$S|syntax"], configured("hitch --test --config", '$S = "a"')),
    alone("etcd-flag", "data-dr lisen-urls", ["$S"], run("etcd --$S a")),
    alone("exporter-collector", "collector.shop collector.mail", ["$S"], run("prometheus-node-exporter --$S", program="node-exporter")),
    alone("apparmor-include", "shop mail", ["$S"], configured("apparmor_parser -QK", "profile a {\n  #include <abstractions/$S>\n}")),
    alone("kernel-module", "shopfs ledgernet", ["$S"], run("modprobe -n $S"), run("modinfo $S", program="modprobe")),
    alone("kernel-setting", "shop_backlog mail_window", ["$S"], run("sysctl net.core.$S"), run("sysctl -w net.core.$S=1")),
    alone("alternative-missing", "shopctl ledgerctl", ["$S"], run("update-alternatives --display $S"), run("update-alternatives --set $S /bin/true")),
    alone("group-missing", "shopadm billing", ["$S"], run("usermod -aG $S root"), run("usermod -g $S nobody")),
    alone("locale-missing", "xx_XX yy_YY", ["$S"], run("localedef -i $S -f UTF-8 ./out")),
    alone("zone-rule", "Shop Ledger", ["$S"], run("zic -d out a.zone", {"a.zone": "$S A 0 - UTC"})),
    alone("postfix-table", "hashh regexpp", ["$S"], run("postmap -q a $S:a", program="postfix"), run("postalias -q a $S:a", program="postfix")),
    alone("conan-profile", "shop mail", ["$S"], run("conan profile show -pr:a $S"), run("conan install --requires a/1 -pr:a $S")),
    alone("fabric-task", "bundle migrate", ["$S"], run("fab $S", {"fabfile.py": ""})),
    alone("flit-module", "shoplib ledgerlib", ["$S"], run("flit build --no-use-vcs", {"pyproject.toml": (
        '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n[project]\nname = "$S"\nversion = "1"\ndescription = "a"')})),
    alone("isort-profile", "blak djangoo", ["$S"], run("isort --profile $S a.py", {"a.py": ""})),
    alone("pipx-package", "shopcore ledgercore", ["$S"], run("pipx upgrade $S"), run("pipx reinstall $S")),
    alone("cloudformation-type", "Buckt Queu", ["$S"], run("cfn-lint a.yaml", {"a.yaml": "Resources:\n  A:\n    Type: AWS::S3::$S"})),
    alone("lite-table", "orders invoices", ["$S"], run("litecli -e 'select * from $S' a.db")),
    alone("aide-rule", "SHOPRULE MAILRULE", ["$S"], configured("aide --config-check -c", "/etc $S")),
    alone("asciidoc-backend", "pdff epubb", ["$S"], run("asciidoctor -b $S a.adoc", {"a.adoc": "a"})),
    alone("build-backend", "shop_build ledger_build", ["$S"], run("python3 -m build -nxw", {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "$S"'}, "build")),
    alone("copier-answer", "project owner", ["$S"], run("copier copy --defaults template out", {"template/copier.yml": "$S: {type: str}"})),
    alone("dante-keyword", "intrnal logoutpt", ["$S"], configured("danted -V -f", "$S: a")),
    alone("source-changelog", "shop mail", ["changelog"], run("dpkg-source -b $S", {"$S/README": "a"})),
    alone("eslint-name", "total region", ["$S"], run("eslint --no-config-lookup --rule no-undef:2 a.js", {"a.js": "$S()"})),
    alone("gdnsd-option", "lisen udp_thread", ["$S"], run("gdnsd -c $OWN checkconf", {"config": "options => { $S => 1 }", "zones/.keep": ""})),
    alone("go-name", "retries timeoutMs", ["$S"], *[run(f"go {verb} a.go", {"a.go": "package main\nfunc main() { println($S) }"}) for verb in ["build", "vet"]]),
    alone("go-package", "shop/db ledger/db", ["$S"], run("go build a.go", {"a.go": 'package main\nimport _ "$S"\nfunc main() {}'})),
    alone("signature-damaged", "release.tgz assets.tgz", ["OpenPGP|signature"], run("gpgv $LAB/etc/$S")),
    alone("groff-device", "pdff htmll", ["$S"], run("groff -T$S a.man", {"a.man": "a"})),
    alone("swap-size", "4K 8K", ["at least|small"], run("truncate -s $S a.img && mkswap a.img", program="mkswap")),
    alone("superblock", "release.tgz assets.tgz", ["$S"], run("tune2fs -l $LAB/etc/$S.db"), run("tune2fs -L a $LAB/etc/$S.db")),
    alone("mocha-assert", "totals regions", ["$S|Assertion"], run("mocha a.js", {"a.js": "it('$S', () => require('assert').equal(2, 3))"})),
    alone("recursor-setting", "local-adress forwrd-zones", ["$S"], run("pdns_recursor --config-dir=. --config=check", {"recursor.conf": "$S=a"})),
    alone("prettier-syntax", "shop.js mail.js", ["$S", SYNTAX], run("prettier $S", {"$S": "let a = ;"}), run("prettier --check $S", {"$S": "let a = ;"})),
    alone("puma-setting", "wokers bnd", ["$S"], run("puma -C a.rb", {"a.rb": "$S 1"})),
    alone("quilt-patch", "shop.patch mail.patch", ["$S"], run("quilt push -a", {"patches/series": "$S"})),
    alone("web-import", "shop-widgets ledger-widgets", ["$S"], run("webpack --mode none ./a.js", {"a.js": "import './$S'"}),
          run("rollup a.js", {"a.js": "import './$S'"})),
    alone("smartd-device", "sdx7 nvme9n9", ["$S"], configured("smartd -q onecheck -c", "/dev/$S -a")),
    alone("stubby-setting", "resolution_typ idle_timout", ["$S|error"], configured("stubby -i -C", "$S: 1")),
    alone("news-version", "shoplib ledgerlib", ["$S"], run("towncrier build --draft", {"towncrier.toml": '[tool.towncrier]\npackage = "$S"'})),
    alone("yaml-alias", "defaults staging", ["$S"], run("python3 job.py", {"job.py": "import yaml\nyaml.safe_load(open('a.yml'))", "a.yml": "a: *$S"}, "pyyaml")),
    alone("amid-old-build", "shop/cart ledger/cart", ["$S"], amid("rmdir dist", run("go build a.go", {"a.go": 'package main\nimport _ "$S"\nfunc main() {}'}), "echo built")),
    alone("amid-old-rules", "ServerActiv2 Hostnam2", ["$S"], amid("cp zabbix.conf zabbix.conf.old", configured("zabbix_agentd -t agent.ping -c", "$S=a"), "echo checked")),
    alone("amid-old-lock", "PermitRootLogn2 AllowUser2", ["$S"], amid("mv sshd.conf.new sshd.conf", run("/usr/sbin/sshd -t -f a.conf", {"a.conf": "$S no"}, "sshd"), "echo checked")),
    alone("amid-old-log", "lisen acess-log", ["$S"], amid("lbzip2 old.log", configured("h2o -t -c", "$S: 1"), "echo checked")),
    alone("amid-old-cache", "max_paylod clustr", ["$S"], amid("bzip2 -d cache.bz2", configured("nats-server -t -c", "$S: 1"), "echo checked")),
    alone("amid-stale-pid", "lisen servr_name", ["$S"], amid("rm /run/shop.pid; kill 4194000", nginx("server { $S 80; }"), "echo deploy finished")),
    alone("amid-preload", "total region", ["$S"], amid("LD_PRELOAD=libjemalloc.so.9 /bin/true", script("perl", "job.pl", "use strict;\nprint $$S;"))),
    alone("amid-optional-server", "assets.css schema.sql", ["$S"], amid("echo building", run("make", {"Makefile": "all: $S"}),
          "curl -fsS http://127.0.0.1:8499/notify")),
    alone("amid-clean-up", "release-9 hotfix-2", ["$S"], amid("git describe", run("git clone -q -b $S $LAB/shop.git"), "rmdir /srv/none")),
    alone("amid-old-table", "shop_sdk ledger_api", ["$S"], amid("sqlite3 :memory: 'drop table old'", run("gem install --local $S"))),
    alone("amid-locale", "qcow3 vmdx", ["$S"], amid("LC_ALL=xx_XX perl -e 1; ls /etc/shop.d", run("qemu-img create -f $S vm.img 1G"))),
]
