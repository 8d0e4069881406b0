//! The states of an imaginary web shop.

use super::declaration::Behaviour::{self, Flaps, KernelSource, Migration, RunsEveryTime, Slowed};
use super::declaration::{CatalogState, Setting};
use crate::demo::scenario::{CHANGES_ONCE_SLS, ODD_ONE_OUT_SLS, SLOW_SLS};

/// The top file gives these to every minion, and then one SLS of six states by role.
pub const FOR_ALL: [&str; 2] = ["common", "baseline"];
pub const BY_ROLE: [(&str, &str); 6] =
    [("web", "nginx"), ("api", "app"), ("db", "postgres"), ("cache", "redis"), ("worker", "queue"), ("lb", "haproxy")];

pub fn declare(baseline_size: usize) -> Vec<(&'static str, Vec<CatalogState>)> {
    vec![
        ("common", common()),
        ("baseline", (0..baseline_size).map(baseline).collect()),
        ("nginx", nginx()),
        ("app", app()),
        ("postgres", postgres()),
        ("redis", redis()),
        ("queue", queue()),
        ("haproxy", haproxy()),
        (CHANGES_ONCE_SLS, motd()),
        (ODD_ONE_OUT_SLS, logrotate()),
        (SLOW_SLS, backup()),
        // Salt 3008 ships neither of these two modules.
        ("monitoring", vec![CatalogState::new("monitored", "zabbix_host.present", "monitored")]),
        ("containers", vec![CatalogState::new("mailpit", "docker_container.running", "mailpit")]),
    ]
}

fn package(id: &str, name: &str) -> CatalogState {
    CatalogState::new(id, "pkg.installed", name)
}

fn directory(id: &str, path: &str) -> CatalogState {
    CatalogState::new(id, "file.directory", path).with("makedirs: True")
}

fn file(sls: &str, id: &str, path: &str) -> CatalogState {
    let name = path.rsplit('/').next().unwrap_or(path);
    CatalogState::new(id, "file.managed", path)
        .with(format!("source: salt://{sls}/files/{name}"))
        .with("template: jinja")
}

fn service(id: &str, name: &str) -> CatalogState {
    CatalogState::new(id, "service.running", name).with("enable: True")
}

fn guarded(id: &str, command: &str, unless: &str) -> CatalogState {
    CatalogState::new(id, "cmd.run", command).with(format!("unless: {unless}"))
}

fn sets(percent: u64, hunk: &'static str, old: &'static str, new: &'static str) -> Behaviour {
    Behaviour::Sets(Setting { hunk, old, new, pillar: None, percent })
}

fn from_pillar(path: &'static str, percent: u64, hunk: &'static str, [old, new]: [&'static str; 2]) -> Behaviour {
    Behaviour::Sets(Setting { hunk, old, new, pillar: Some(path), percent })
}

fn common() -> Vec<CatalogState> {
    let sshd = "Port 22\nPermitRootLogin no\nPasswordAuthentication {}\nX11Forwarding no";
    vec![
        package("base-packages", "ca-certificates").taking(2600.0).that(Slowed { runs_ago: 1 }),
        CatalogState::new("openssl", "pkg.latest", "openssl").that(sets(12, "", "3.0.14-1", "3.0.15-1")),
        CatalogState::new("deploy-user", "user.present", "deploy").with("shell: /bin/bash"),
        file("common", "sshd-config", "/etc/ssh/sshd_config").that(sets(0, sshd, "yes", "no")),
        service("sshd", "ssh").watch(&["sshd-config"]),
        file("common", "chrony-config", "/etc/chrony/chrony.conf"),
        service("chrony", "chrony").watch(&["chrony-config"]).that(Flaps),
        directory("host-certs", "/etc/ssl/hosts/{id}"),
        file("common", "exporter-config", "/etc/default/node-exporter").taking(4200.0).that(Slowed { runs_ago: 0 }),
        service("exporter", "node-exporter").watch(&["exporter-config"]),
    ]
}

/// Routine states, as many as the highstate needs to reach its size.
fn baseline(number: usize) -> CatalogState {
    const TOOLS: [&str; 12] = [
        "auditd", "rsyslog", "fail2ban", "restic", "vector", "osquery", "nftables", "unbound", "smartd", "sysstat",
        "apparmor", "postfix",
    ];
    const KNOBS: [&str; 4] = ["rp_filter", "accept_redirects", "log_martians", "arp_ignore"];
    let round = number / 5;
    let tool = match (TOOLS[round % TOOLS.len()], round / TOOLS.len()) {
        (tool, 0) => tool.to_owned(),
        (tool, lap) => format!("{tool}{}", lap + 1),
    };
    match number % 5 {
        0 => package(&format!("{tool}-package"), &tool).taking(30.0),
        1 => CatalogState::new(format!("{tool}-user"), "user.present", tool).with("system: True"),
        2 => directory(&format!("{tool}-spool"), &format!("/var/spool/{tool}/{{id}}")),
        3 => CatalogState::new(format!("{tool}-config"), "file.managed", format!("/etc/{tool}/local.conf"))
            .with("source: salt://baseline/files/local.conf")
            .with("template: jinja")
            .that(sets(4, "[agent]\nname = {id}\nlisten = {}\ninterval = 30s", "0.0.0.0", "{ip}")),
        _ => {
            let knob = format!("net.ipv4.conf.eth{}.{}", round / KNOBS.len(), KNOBS[round % KNOBS.len()]);
            CatalogState::new(format!("{tool}-sysctl"), "sysctl.present", knob).with("value: 1")
        }
    }
}

fn nginx() -> Vec<CatalogState> {
    let events = "worker_processes auto;\nevents {\n    worker_connections {};\n    multi_accept on;\n}";
    vec![
        package("nginx-package", "nginx"),
        file("nginx", "nginx-config", "/etc/nginx/nginx.conf").require(&["nginx-package"]).that(from_pillar(
            "nginx:worker_connections",
            70,
            events,
            ["768", "4096"],
        )),
        CatalogState::new("nginx-tuning", "file.managed", "/etc/nginx/conf.d/tuning.conf")
            .with("source: salt://nginx/tuning/{{ grains['kernelrelease'] }}.conf")
            .require(&["nginx-package"])
            .that(KernelSource),
        service("nginx", "nginx").watch(&["nginx-config", "nginx-tuning"]),
        guarded("nginx-warm-cache", "/usr/local/bin/warm-cache", "test -s /var/cache/nginx/warm").require(&["nginx"]),
        guarded("nginx-join-pool", "lbctl enable", "lbctl is-enabled").require(&["nginx-warm-cache"]),
    ]
}

fn app() -> Vec<CatalogState> {
    let environment = "SHOP_ENV=production\nSHOP_RELEASE={}\nSHOP_LOG=json";
    vec![
        CatalogState::new("app-user", "user.present", "shop").with("home: /srv/shop"),
        package("app-package", "shop-api").require(&["app-user"]),
        file("app", "app-config", "/etc/shop/api.env").require(&["app-package"]).that(from_pillar(
            "app:release",
            100,
            environment,
            ["4.17.9", "4.18.2"],
        )),
        directory("app-logs", "/var/log/shop/{id}").require(&["app-user"]),
        service("app", "shop-api").watch(&["app-config"]),
        guarded("app-migrate", "shop migrate", "shop migrate --check").require(&["app"]).taking(900.0).that(Migration),
    ]
}

fn postgres() -> Vec<CatalogState> {
    let limits = "port = 5432\nmax_connections = {}\nshared_buffers = 4GB";
    vec![
        package("postgres-package", "postgresql-16"),
        directory("postgres-archive", "/var/lib/postgresql/archive/{id}").require(&["postgres-package"]),
        file("postgres", "postgres-config", "/etc/postgresql/16/main/postgresql.conf")
            .require(&["postgres-package"])
            .that(from_pillar("postgres:max_connections", 25, limits, ["200", "400"])),
        file("postgres", "postgres-access", "/etc/postgresql/16/main/pg_hba.conf").require(&["postgres-package"]),
        service("postgres", "postgresql").watch(&["postgres-config", "postgres-access"]),
        guarded("postgres-database", "createdb shop", "psql -c '' shop").require(&["postgres"]),
    ]
}

fn redis() -> Vec<CatalogState> {
    let memory = "port 6379\nmaxmemory {}\nmaxmemory-policy allkeys-lru";
    vec![
        package("redis-package", "redis-server"),
        CatalogState::new("redis-overcommit", "sysctl.present", "vm.overcommit_memory").with("value: 1"),
        directory("redis-data", "/var/lib/redis").require(&["redis-package"]),
        file("redis", "redis-config", "/etc/redis/redis.conf")
            .with("context: {maxmemory: {{ pillar['redis']['maxmemory'] }}}")
            .require(&["redis-package"])
            .that(from_pillar("redis:maxmemory", 0, memory, ["2gb", "6gb"])),
        service("redis", "redis-server").watch(&["redis-config"]),
        service("redis-exporter", "redis-exporter").require(&["redis"]),
    ]
}

fn queue() -> Vec<CatalogState> {
    vec![
        CatalogState::new("queue-user", "user.present", "shop").with("home: /srv/shop"),
        package("queue-package", "shop-worker").require(&["queue-user"]),
        directory("queue-scratch", "/srv/shop/scratch").require(&["queue-user"]),
        file("queue", "queue-config", "/etc/shop/worker.env").require(&["queue-package"]),
        service("queue", "shop-worker").watch(&["queue-config"]),
        CatalogState::new("queue-register", "cmd.run", "shop register")
            .require(&["queue"])
            .that(RunsEveryTime("registered {id}")),
    ]
}

fn haproxy() -> Vec<CatalogState> {
    let global = "global\n    maxconn {}\n    log /dev/log local0";
    vec![
        package("haproxy-package", "haproxy"),
        package("keepalived-package", "keepalived"),
        file("haproxy", "haproxy-config", "/etc/haproxy/haproxy.cfg").require(&["haproxy-package"]).that(from_pillar(
            "haproxy:maxconn",
            100,
            global,
            ["8000", "20000"],
        )),
        file("haproxy", "keepalived-config", "/etc/keepalived/keepalived.conf").require(&["keepalived-package"]),
        service("haproxy", "haproxy").watch(&["haproxy-config"]),
        service("keepalived", "keepalived").require(&["haproxy"]).watch(&["keepalived-config"]),
    ]
}

fn motd() -> Vec<CatalogState> {
    let banner = "This machine is managed by Salt.\n{}";
    vec![
        directory("motd-parts", "/etc/update-motd.d"),
        file(CHANGES_ONCE_SLS, "motd", "/etc/motd").require(&["motd-parts"]).that(from_pillar(
            "motd",
            100,
            banner,
            ["Welcome.", "Local changes will be overwritten."],
        )),
        file(CHANGES_ONCE_SLS, "issue", "/etc/issue.net"),
    ]
}

fn logrotate() -> Vec<CatalogState> {
    vec![
        package("logrotate-package", "logrotate"),
        file(ODD_ONE_OUT_SLS, "logrotate-config", "/etc/logrotate.conf").require(&["logrotate-package"]).that(sets(
            100,
            "daily\nrotate {}\ncompress",
            "4",
            "14",
        )),
        file(ODD_ONE_OUT_SLS, "logrotate-audit", "/etc/logrotate.d/audit").require(&["logrotate-package"]).that(sets(
            0,
            "/var/log/audit/*.log {\n    rotate {}\n}",
            "0",
            "365",
        )),
    ]
}

fn backup() -> Vec<CatalogState> {
    let step = |step| CatalogState::new(format!("backup-{step}"), "cmd.run", format!("backupctl {step}"));
    let steps = ["snapshot", "archive", "upload", "verify", "prune"].map(step);
    steps.into_iter().map(|state| state.taking(2000.0).that(RunsEveryTime("done"))).collect()
}
