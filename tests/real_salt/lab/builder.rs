//! Writes a lab's config and starts it.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::{Account, Daemons, EAUTH, Lab, PASSWORD, Turn, asset, install, script, take_turn, write};

pub(super) const PKI: &str = "master/root/etc/salt/pki/master";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    None,
    CherryPy,
    Tornado,
}

pub struct Builder {
    transport: String,
    minions: usize,
    named_minions: Vec<(String, String)>,
    master_config: String,
    minion_config: String,
    api: Api,
    tls: bool,
    web_app: bool,
    master_first: bool,
    address: &'static str,
    ports: Option<Ports>,
    keys: Option<PathBuf>,
    master_account: Option<Account>,
}

impl Default for Builder {
    fn default() -> Self {
        let (master_config, minion_config, ports, keys, master_account) = Default::default();
        let (transport, address) = ("zeromq".to_owned(), "127.0.0.1");
        Self {
            transport,
            minions: 3,
            named_minions: Vec::new(),
            master_config,
            minion_config,
            api: Api::None,
            tls: false,
            web_app: false,
            master_first: false,
            address,
            ports,
            keys,
            master_account,
        }
    }
}

impl Builder {
    /// `zeromq`, `tcp`, or from 3007 `ws`.
    pub fn transport(self, name: &str) -> Self {
        Self { transport: name.to_owned(), ..self }
    }

    pub fn minions(self, minions: usize) -> Self {
        Self { minions, ..self }
    }

    /// One more minion, with YAML for its own `minion.d`.
    pub fn named_minion(mut self, id: &str, yaml: &str) -> Self {
        self.named_minions.push((id.to_owned(), yaml.to_owned()));
        self
    }

    /// YAML for `master.d`, whose keys win over the lab's. `{dir}` in it is the lab's folder.
    pub fn master_config(self, yaml: &str) -> Self {
        Self { master_config: format!("{}{yaml}\n", self.master_config), ..self }
    }

    /// The same for every minion's `minion.d`.
    pub fn minion_config(self, yaml: &str) -> Self {
        Self { minion_config: format!("{}{yaml}\n", self.minion_config), ..self }
    }

    pub fn api(self, api: Api) -> Self {
        Self { api, ..self }
    }

    /// salt-api serves HTTPS, with a certificate from [`Lab::ca`].
    pub fn tls(self) -> Self {
        Self { tls: true, ..self }
    }

    /// salt-api also serves a web page, as it does for SaltGUI.
    pub fn web_app(self) -> Self {
        Self { web_app: true, ..self }
    }

    /// The minions start only once the master listens.
    pub fn master_first(self) -> Self {
        Self { master_first: true, ..self }
    }

    /// The loopback address that the master binds.
    pub fn address(self, address: &'static str) -> Self {
        Self { address, ..self }
    }

    /// For a second master of the same minions or cluster, which needs an address of its own.
    pub fn ports_of(self, other: &Lab) -> Self {
        Self { ports: Some(other.ports), ..self }
    }

    /// A minion takes several masters only if they have the same key pair.
    pub fn keys_of(self, other: &Lab) -> Self {
        Self { keys: Some(other.dir().join(PKI)), ..self }
    }

    /// The master and salt-api run as this account, where there is one, and own their files.
    pub fn master_account(self, master_account: Option<Account>) -> Self {
        Self { master_account, ..self }
    }

    /// Returns once every minion answers.
    pub fn start(self) -> Turn {
        install::venv();
        let held = take_turn();
        Turn { lab: Arc::new(self.launch()), _held: held }
    }

    pub(super) fn launch(self) -> Lab {
        // Not under `target/` or `$TMPDIR`: a Unix socket's path holds 107 bytes.
        let dir = tempfile::Builder::new().prefix("saltlab-").tempdir_in("/tmp").unwrap().keep();
        let daemons = Mutex::new(Daemons::new(&dir));
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o755)).unwrap();
        for tree in ["states", "pillar"] {
            copy_tree(&asset(tree), &dir.join(tree));
        }
        if self.tls {
            script("certificates", &[dir.as_ref()]).expect("openssl makes the lab's certificates");
        }
        let mut minions: Vec<String> =
            (1..=self.minions).map(|n| format!("{}{n:02}", if n % 3 == 0 { "db" } else { "web" })).collect();
        for (id, yaml) in &self.named_minions {
            write_extra(&dir, &format!("{id}/minion.d/own.conf"), yaml);
            minions.push(id.clone());
        }
        let ports = self.ports.unwrap_or_else(free_ports);
        self.write_master(&dir, ports);
        minions.iter().for_each(|id| self.write_minion(&dir, id, ports));

        if let Some(keys) = &self.keys {
            fs::create_dir_all(dir.join(PKI)).unwrap();
            for name in ["master.pem", "master.pub"] {
                fs::copy(keys.join(name), dir.join(PKI).join(name)).unwrap();
            }
        }
        self.master_account.iter().for_each(|account| account.give(&dir));

        let [_, _, api_port, ..] = ports;
        let api = (self.api != Api::None).then_some((if self.tls { "https" } else { "http" }, api_port));
        let master_first = self.master_first || self.transport == "ws";
        let (venv, Self { address, master_account, .. }) = (install::venv().to_owned(), self);
        let lab = Lab { dir, venv, minions, address, ports, master_account, master_first, api, daemons };
        lab.start_stopped();
        lab
    }

    fn write_master(&self, path: &Path, [publish, request, api, bus, bus_pull, publish_pull, workers]: Ports) {
        let (dir, address, transport) = (path.display(), self.address, &self.transport);
        let user = self.master_account.as_ref().map_or_else(user, |account| account.name().to_owned());
        let ipv6 = address.contains(':');
        let server = if self.api == Api::Tornado { "rest_tornado" } else { "rest_cherrypy" };
        let tls = if self.tls {
            format!("ssl_crt: {dir}/server.pem, ssl_key: {dir}/server.key")
        } else {
            "disable_ssl: true".to_owned()
        };
        write(&path.join("app.html"), "<html></html>");
        let app = if self.web_app { format!(", app: {dir}/app.html") } else { String::new() };
        let config = format!(
            "root_dir: {dir}/master/root
user: {user}
interface: '{address}'
ipv6: {ipv6}
publish_port: {publish}
ret_port: {request}
tcp_master_pub_port: {bus}
tcp_master_pull_port: {bus_pull}
tcp_master_publish_pull: {publish_pull}
tcp_master_workers: {workers}
transport: {transport}
worker_threads: 3
auto_accept: true
enable_fqdns_grains: false
file_roots: {{base: [{dir}/states]}}
pillar_roots: {{base: [{dir}/pillar]}}
nodegroups: {{webs: 'G@role:web'}}
sharedsecret: {PASSWORD}
external_auth:
  {EAUTH}:
    ops: ['.*', '@runner', '@wheel', '@jobs']
    viewer: ['test.*', 'grains.*']
netapi_enable_clients: [local, local_async, runner, runner_async, wheel]
{server}: {{host: 127.0.0.1, address: 127.0.0.1, port: {api}, {tls}{app}}}
"
        );
        write(&path.join("master/master"), &config);
        write_extra(path, "master/master.d/extra.conf", &self.master_config);
    }

    fn write_minion(&self, path: &Path, id: &str, [publish, request, ..]: Ports) {
        let (dir, user, transport) = (path.display(), user(), &self.transport);
        let (address, ipv6) = (self.address, self.address.contains(':'));
        let role = id.trim_end_matches(|c: char| c.is_ascii_digit());
        let config = format!(
            "root_dir: {dir}/{id}/root
user: {user}
id: {id}
master: '{address}'
ipv6: {ipv6}
master_port: {request}
publish_port: {publish}
transport: {transport}
master_tries: -1
# After a first sign-in that timed out on a busy machine, Salt 3008 has lost some of that minion's returns.
auth_timeout: 30
acceptance_wait_time: 1
random_reauth_delay: 1
recon_default: 100
recon_max: 500
enable_fqdns_grains: false
enable_gpu_grains: false
grains: {{role: {role}, workdir: {dir}/work/{id}}}
"
        );
        write(&path.join(id).join("minion"), &config);
        write_extra(path, &format!("{id}/minion.d/extra.conf"), &self.minion_config);
    }
}

fn write_extra(dir: &Path, name: &str, yaml: &str) {
    if !yaml.is_empty() {
        write(&dir.join(name), &yaml.replace("{dir}", dir.to_str().unwrap()));
    }
}

fn user() -> String {
    nix::unistd::User::from_uid(nix::unistd::geteuid()).unwrap().expect("Salt needs a named user").name
}

pub(super) type Ports = [u16; 7];

/// Ports below the ephemeral range, so that no outgoing connection takes one before Salt binds it.
pub fn free_ports() -> Ports {
    let mut free =
        (fastrand::u16(12_000..30_000)..32_768).filter(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok());
    std::array::from_fn(|_| free.next().expect("a free loopback port"))
}

fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_tree(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}
