"""The faults that `bring-about` plays. Each is (causes, words that some summary holds, states).

A state is (function, name, arguments). In a text, @ is the scratch folder and ~ the minion's own folder in it.
Servers: port 8401 serves @/www, 8443 has a self-signed certificate, 8503 is unavailable, 8403 wants a login, 8408 never
answers, and nothing listens on 8491 or 8492.
"""


def run(command, **more):
    return ("cmd.run", command, more)


def file(name, **more):
    return ("file.managed", name if name[0] in "@~" else "~/" + name, more)


def fetch(name, url, **more):
    return file(name, source=url, **(more or {"skip_verify": True}))


def template(name):
    return file(name, source="salt://files/" + name, template="jinja")


def package(name):
    return ("pkg.installed", name, {"refresh": False, "skip_verify": True})


def mount(name, device, fstype):
    return ("mount.mounted", "~/" + name, {"device": device, "fstype": fstype, "mkmnt": True, "persist": False})


# Written down before the grouping was designed, and first tried after.
SECOND = {
    "read-only-disk": (1, ["Read-only file system"], [
        file("@/frozen/a.conf", contents="a"), file("@/frozen/b.conf", contents="b"),
        ("file.directory", "@/frozen/spool", {}), run("touch @/frozen/stamp")]),
    "name-does-not-resolve": (1, ["mirror.invalid"], [
        fetch("a.bin", "http://mirror.invalid/a.bin"), run("curl -fsS http://mirror.invalid/b.bin"),
        run("wget -O /dev/null http://mirror.invalid/c.bin"),
        ("git.latest", "http://mirror.invalid/shop.git", {"target": "~/shop"})]),
    "two-servers-refuse": (2, ["8491", "8492"], [
        fetch("a.bin", "http://127.0.0.1:8491/a.bin"), fetch("b.bin", "http://127.0.0.1:8492/b.bin"),
        run("curl -fsS http://127.0.0.1:8491/c.bin"), run("wget -O /dev/null http://127.0.0.1:8492/d.bin")]),
    "self-signed-certificate": (1, ["certificate"], [
        fetch("a.bin", "https://127.0.0.1:8443/a.bin"), fetch("b.bin", "https://127.0.0.1:8443/b.bin"),
        run("curl -fsS https://127.0.0.1:8443/c.bin")]),
    "two-wrong-checksums": (2, ["agent", "plugin"], [
        fetch("agent", "http://127.0.0.1:8401/agent.bin", source_hash="sha256=" + "1a" * 32),
        fetch("plugin", "http://127.0.0.1:8401/plugin.bin", source_hash="sha256=" + "2b" * 32)]),
    "git-branch-and-repository": (2, ["release-9", "gone.git"], [
        ("git.latest", "file://@/shop.git", {"target": "~/one", "rev": "release-9"}),
        ("git.latest", "file://@/gone.git", {"target": "~/two"})]),
    "pip-package-missing": (1, ["ledger-client"], [
        ("pip.installed", "ledger-client", {"no_index": True, "target": "~/lib"}),
        run("python3 -m pip install --no-index --target ~/lib ledger-client")]),
    "command-missing": (1, ["shopctl"], [
        run("shopctl migrate"), run("shopctl warm --all", shell="/bin/sh"), run("env shopctl status")]),
    "two-folders-forbidden": (2, ["Permission denied", "vault", "ledger"], [
        run("touch @/vault/a", runas="nobody"), run("cp /etc/hostname @/vault/b", runas="nobody"),
        run("mkdir @/ledger/2026", runas="nobody")]),
    "user-and-group-missing": (2, ["shopd", "billing"], [
        file("a.conf", contents="a", user="shopd"), file("b.conf", contents="b", group="billing"),
        run("chown shopd ~"), run("chgrp billing ~")]),
    "random-request-id": (1, ["rejected by the gateway"], [run("@/bin/enrol")]),
    "one-script-two-faults": (2, ["licence has expired", "schema is older"], [run("@/bin/preflight ~")]),
    "damaged-archive": (1, ["broken.tar.gz"], [
        ("archive.extracted", "~/one", {"source": "@/www/broken.tar.gz"}),
        ("archive.extracted", "~/two", {"source": "@/www/broken.tar.gz"})]),
    "port-in-use": (1, ["already in use"], [
        run("python3 -m http.server --bind 127.0.0.1 8401"),
        run("node -e \"require('net').createServer().listen(8401, '127.0.0.1')\"")]),
    "apt-unmet-dependency": (2, ["shop-api", "shop-worker"], [package("shop-api"), package("shop-worker")]),
    "python-module-missing": (1, ["shoplib"], [
        run("python3 -c 'import shoplib'"), run("python3 @/bin/report.py"), run("python3 -m shoplib")]),
    "unknown-filesystem": (1, ["shopfs"], [mount("m1", "none", "shopfs"), mount("m2", "none", "shopfs")]),
    "server-unavailable": (1, ["503"], [
        fetch("a.bin", "http://127.0.0.1:8503/a.bin"), fetch("b.bin", "http://127.0.0.1:8503/b.bin"),
        run("curl -fsS http://127.0.0.1:8503/c.bin")]),
    "two-pillar-keys-missing": (2, ["tls:key", "motd"], [
        file("a.key", contents_pillar="tls:key"), file("b.key", contents_pillar="tls:key"),
        file("motd.txt", contents_pillar="motd")]),
    "two-syntax-errors": (2, ["one.py", "two.py"], [run("python3 @/bin/one.py"), run("python3 @/bin/two.py")]),
}

# In view while the grouping was designed.
FIRST = {
    "two-files-not-on-server": (2, ["a.bin", "b.bin", "404"], [
        fetch("a", "http://127.0.0.1:8401/a.bin"), fetch("b", "http://127.0.0.1:8401/b.bin"),
        run("curl -fsS http://127.0.0.1:8401/a.bin")]),
    "server-wants-login": (1, ["401"], [
        fetch("a", "http://127.0.0.1:8403/a.bin"), run("curl -fsS http://127.0.0.1:8403/b.bin"),
        ("archive.extracted", "~/c", {"source": "http://127.0.0.1:8403/c.tar.gz", "skip_verify": True})]),
    "server-never-answers": (1, ["timed out"], [
        run("curl -fsS -m 0.3 http://127.0.0.1:8408/a"), run("wget -T 0.3 -t 1 -O /dev/null http://127.0.0.1:8408/b")]),
    "clients-refused": (1, ["8491"], [
        run("psql -h 127.0.0.1 -p 8491 -c 'select 1'"), run("ssh -F none -p 8491 127.0.0.1 true"),
        ("git.latest", "http://127.0.0.1:8491/shop.git", {"target": "~/shop"}),
        run("python3 -m pip install --retries 1 --target ~/lib -i http://127.0.0.1:8491/simple ledger"),
        run("npm install --prefix ~ --cache ~/npm --fetch-retries 0 --registry http://127.0.0.1:8491 ledger"),
        run("apt-get update --error-on=any -o Acquire::Retries=0 -o Dir::Etc::SourceList=@/apt/down.list"
            " -o Dir::State::Lists=@/apt/other")]),
    "apt-two-packages-missing": (2, ["ledgerd", "postbox"], [
        package("ledgerd"), package("postbox"), run("apt-get install -y ledgerd")]),
    "apt-locked": (1, ["lock"], [run("@/bin/locked apt-get install -y shop-tools"), run("@/bin/locked apt-get remove -y old")]),
    "apt-version-missing": (1, ["9.9"], [("pkg.installed", "shop-tools", {"version": "9.9", "refresh": False})]),
    "apt-repository-unsigned": (1, ["Release"], [
        run("apt-get update -o Dir::Etc::SourceList=@/apt/unsigned.list -o Dir::State::Lists=@/apt/other")]),
    "npm-package-missing": (1, ["ledger-ui"], [
        run("npm install --prefix ~ --cache ~/npm --registry http://127.0.0.1:8401 ledger-ui")]),
    "folder-missing": (1, ["conf.d"], [
        file("conf.d/a.conf", contents="a"), file("conf.d/b.conf", contents="b"),
        ("file.directory", "~/conf.d/more", {}), ("file.symlink", "~/conf.d/c.conf", {"target": "/dev/null"}),
        run("true", cwd="~/conf.d"), run("touch ~/conf.d/stamp")]),
    "two-folders-missing": (2, ["left", "right"], [file("left/a.conf", contents="a"), file("right/a.conf", contents="a")]),
    "file-missing": (1, ["app.ini"], [
        ("file.replace", "~/app.ini", {"pattern": "a", "repl": "b"}), run("cat ~/app.ini"),
        ("file.exists", "~/app.ini", {}), ("file.comment", "~/app.ini", {"regex": "^a"}),
        run("python3 -c \"open('~/app.ini')\"")]),
    "template-filter-unknown": (1, ["to_shop"], [template("filter-a.j2"), template("filter-b.j2")]),
    "template-import-missing": (1, ["map.jinja"], [template("import-a.j2"), template("import-b.j2")]),
    "two-template-variables": (2, ["port", "owner"], [template("port.j2"), template("owner.j2")]),
    "git-folder-in-the-way": (1, ["non-empty"], [("git.latest", "file://@/shop.git", {"target": "@/www"})]),
    "two-devices-missing": (2, ["disk-a", "disk-b"], [mount("m1", "@/disk-a", "ext4"), mount("m2", "@/disk-b", "ext4")]),
    "useradd-group-missing": (1, ["billing"], [
        run("useradd --prefix @/accounts -g billing clerk"), run("useradd --prefix @/accounts -G billing auditor"),
        ("file.directory", "~/books", {"group": "billing"})]),
    "header-missing": (1, ["shop.h"], [run("make -C @/source one"), run("make -C @/source two")]),
    "table-missing": (1, ["no such table: orders"], [
        run("sqlite3 ~/shop.db 'select * from orders'"), run("sqlite3 ~/shop.db 'delete from orders'")]),
    "state-module-missing": (1, ["docker"], [
        ("docker_container.running", "shop", {"image": "shop"}), ("docker_container.running", "cache", {"image": "cache"})]),
    "two-checks-refuse": (2, ["bad directive", "unknown key"], [
        file("a.conf", contents="a", check_cmd="@/bin/lint 'bad directive'"),
        file("b.conf", contents="b", check_cmd="@/bin/lint 'unknown key'")]),
    "two-silent-commands": (2, ["test -e", "grep -q"], [run("test -e ~/ready"), run("grep -q shop /dev/null")]),
    "command-too-slow": (1, ["Timed out"], [run("sleep 5", timeout=0.2)]),
    "random-names": (1, ["lost its lease"], [run("@/bin/lease")]),
    "small-disk-full": (1, ["No space left on device"], [
        run("dd if=/dev/zero of=@/small/blob bs=64k count=9"), file("@/small/a.conf", contents="a" * 9000),
        run("cp /bin/sh @/small/sh"), run("tar -C @/small -xf @/www/whole.tar")]),
    "script-not-executable": (1, ["Permission denied"], [run("@/bin/report.py"), run("@/bin/report.py --all", shell="/bin/sh")]),
}
