//! The pillar tree that the minions' pillars would have been rendered from.

/// A password is fetched by a call to Salt, so `why` finds its line and cannot know its value.
fn secret(name: &str) -> String {
    format!("{{{{ salt['sdb.get']('sdb://vault/{name}/' ~ grains['id']) }}}}")
}

/// Each path with its text. `without_maxmemory` are the cache servers that were left out of the sizing by mistake.
pub fn pillar_files(without_maxmemory: &[&str]) -> Vec<(&'static str, String)> {
    let top = "\
{% set by_role = {'web': 'nginx', 'db': 'postgres', 'cache': 'redis', 'lb': 'haproxy'} %}
base:
  '*':
    - common
  'role:{{ grains['role'] }}':
    - match: grain
    - {{ by_role.get(grains['role'], 'app') }}
";
    let common = "\
environment: production
ntp_servers:
  - ntp1.example.net
  - ntp2.example.net
mine_functions:
  network.ip_addrs: [eth0]
";
    let redis = format!(
        "{{% set unsized = {without_maxmemory:?} %}}\nredis:\n  password: {}\n{{% if grains['id'] not in unsized %}}\n  \
         maxmemory: 6gb\n{{% endif %}}\n",
        secret("redis")
    );
    vec![
        ("top.sls", top.into()),
        ("common.sls", common.into()),
        ("nginx/defaults.sls", "nginx:\n  worker_connections: 768\n".into()),
        ("nginx/init.sls", "include:\n  - .defaults\n\nnginx:\n  worker_connections: {{ 4 * 1024 }}\n".into()),
        (
            "postgres.sls",
            format!("postgres:\n  max_connections: 400\n  replication_password: {}\n", secret("postgres")),
        ),
        ("redis.sls", redis),
        ("haproxy.sls", format!("haproxy:\n  maxconn: 20000\n  stats_password: {}\n", secret("haproxy"))),
        ("app.sls", format!("app:\n  release: 4.18.2\n  db_password: {}\n", secret("app"))),
    ]
}
