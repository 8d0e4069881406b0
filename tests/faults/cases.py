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
    "two-wrong-checksums": (2, ["agent.bin", "plugin.bin"], [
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
    "apt-unmet-dependency": (1, ["libshop"], [package("shop-api"), package("shop-worker")]),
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
