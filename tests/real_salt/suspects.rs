//! The stories of `tests/stories` on a real master and minions.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use saltdeck::salt::{Data, MAX_DEPTH};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::lab::{Lab, Turn, free_ports};
use crate::support::Operator;
use crate::support::stories::{Book, PORTS, Stage, Step, folder, origin_of};

/// A web server that has `/release.txt`, until it is dropped.
struct Mirror {
    port: u16,
    is_stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Mirror {
    fn start(port: u16) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
        let is_stopping = Arc::new(AtomicBool::new(false));
        let stops = Arc::clone(&is_stopping);
        let thread = std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().take_while(|_| !stops.load(Ordering::SeqCst)) {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let request: String = lines.take_while(|line| !line.is_empty()).collect();
                let status = if request.contains(" /release.txt ") { "200 OK" } else { "404 Not Found" };
                let _ = write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 4\r\nConnection: close\r\n\r\n1.0\n");
            }
        });
        Self { port, is_stopping, thread: Some(thread) }
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.is_stopping.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
        self.thread.take().map(JoinHandle::join);
    }
}

fn read_msgpack(path: &Path) -> Data {
    Data::from_msgpack(fs::read(path).unwrap().into(), MAX_DEPTH).unwrap()
}

struct Theatre {
    lab: Turn,
    stage: Stage,
    mirror: Option<Mirror>,
}

impl Theatre {
    fn open(minions: usize) -> Self {
        let lab = Lab::builder().minions(minions).master_config("fileserver_list_cache_time: 0").start();
        let [mirror, unused, ..] = free_ports();
        let stage = Stage { dir: lab.dir().to_owned(), ports: [mirror.to_string(), unused.to_string()] };
        let mut theatre = Self { lab, stage, mirror: None };
        theatre.reset_tree();
        for minion in theatre.lab.minions() {
            fs::create_dir_all(theatre.lab.workdir(minion).join("mnt/uploads")).unwrap();
            fs::write(theatre.lab.workdir(minion).join("mnt/licence"), "valid\n").unwrap();
        }
        theatre
    }

    fn reset_tree(&mut self) {
        self.stage.start();
        // The tests may not run as root, and then no file can be given away.
        if !nix::unistd::geteuid().is_root() {
            let user = nix::unistd::User::from_uid(nix::unistd::geteuid()).unwrap().unwrap();
            let group = nix::unistd::Group::from_gid(user.gid).unwrap().unwrap();
            self.stage.replace("states/nginx/osfamilymap.yaml", "nobody", &user.name);
            self.stage.replace("states/nginx/defaults.yaml", "group: root", &format!("group: {}", group.name));
            self.stage.replace("states/shop/map.jinja", "nobody", &user.name);
            self.stage.commit("Keep the files");
        }
        self.mirror.get_or_insert_with(|| Mirror::start(self.stage.ports[0].parse().unwrap()));
    }

    fn shell(&self, folder: &str, script: &str) {
        let mut shell = Command::new("sh");
        assert!(shell.current_dir(self.lab.dir().join(folder)).args(["-c", script]).status().unwrap().success());
    }

    fn play(&mut self, steps: &[Step]) {
        for step in steps {
            self.stage.edit(step);
            if let Some(script) = &step.machine {
                self.shell("work", script);
            }
            if step.mirror_down {
                self.mirror = None;
            }
        }
    }

    /// What each minion returned, once the job cache has it.
    fn highstate(&self) -> Value {
        let printed = self.lab.salt(&["*", "state.apply", "--async"]);
        let jid = printed.split_whitespace().last().unwrap();
        let mut returns = json!({});
        for minion in self.lab.minions() {
            self.lab.wait_until_cached(jid, minion);
            let hash = hex::encode(Sha256::digest(jid));
            let file = self.lab.job_cache().join(&hash[..2]).join(&hash[2..]).join(minion).join("return.p");
            returns[minion] = json!(read_msgpack(&file).get("return"));
        }
        returns
    }

    /// A highstate with what the master then has cached, less all that differs from one recording to the next.
    fn recorded_highstate(&self) -> Value {
        let returns = self.highstate();
        let mut run = json!({});
        for minion in self.lab.minions() {
            let cache = self.lab.job_cache().with_file_name("minions").join(minion).join("data.p");
            let cached = read_msgpack(&cache);
            let grains = ["id", "role", "workdir", "os_family"].map(|key| (key, cached.get("grains").get(key)));
            let mut states = returns[minion].clone();
            for state in states.as_object_mut().into_iter().flat_map(|states| states.values_mut()) {
                let is_quiet = state["result"] == true && state["changes"] == json!({});
                let is_kept = |key: &str| !(["start_time", "duration"].contains(&key) || is_quiet && key == "comment");
                state.as_object_mut().unwrap().retain(|key, _| is_kept(key));
            }
            run[minion] =
                json!({"return": states, "grains": Data::map(grains), "pillar": cached.get("pillar").to_data()});
        }
        let mut text = run.to_string().replace(self.lab.dir().to_str().unwrap(), "/lab");
        text = regex::Regex::new(r#"/[^ "]*/site-packages/"#).unwrap().replace_all(&text, "/opt/salt/").into_owned();
        for (real, written) in self.stage.ports.iter().zip(PORTS) {
            text = text.replace(&format!(":{real}"), &format!(":{written}"));
        }
        serde_json::from_str(&text).unwrap()
    }
}

/// Each of these states that changed in the newest run, with its origin and what brought it.
fn origins(operator: &Operator, states: &[&str]) -> Vec<String> {
    let history = operator.run(&["history", "--json"]).exits(0).json();
    let entries = history["entries"].as_array().unwrap();
    let of_state = |state: &&str| {
        let is_its = |entry: &&Value| entry["state"] == *state && entry["jid"] == entries[0]["jid"];
        origin_of(entries.iter().find(is_its).unwrap_or_else(|| panic!("{state} did not change: {history:#}")))
    };
    states.iter().map(of_state).collect()
}

#[test]
fn each_change_has_its_origin_and_a_failure_its_commit() {
    let mut theatre = Theatre::open(1);
    let operator = Operator::on(theatre.lab.config_dir());
    let config = ["nginx-config", "nginx-reload"];
    theatre.highstate();
    assert_eq!(origins(&operator, &["nginx-config"]), ["unknown: the history has no earlier run of this state"]);

    let book = Book::open();
    theatre.play(&book.harmless(&["readme", "log-level", "mime-mode", "docs-url", "quote-mode"]));
    theatre.shell("work", "echo 'gzip on;' >> web01/etc/nginx/nginx.conf");
    theatre.highstate();
    assert_eq!(origins(&operator, &config), ["corrective", "corrective"]);
    assert_eq!(origins(&operator, &["nginx-mime"]), ["intended: Make mime.types read-only"]);
    assert_eq!(origins(&operator, &["shop-queue"]), ["unknown: cmd.run can act although nothing has changed"]);

    theatre.play(&book.harmless(&["workers", "theme", "nginx-readme"]));
    theatre.stage.replace("pillar/site.sls", "contact: ops", "contact: nights");
    theatre.highstate();
    assert_eq!(origins(&operator, &config), ["intended: Use more workers"; 2]);
    assert_eq!(origins(&operator, &["shop-theme"]), ["intended: Use the dark theme"]);
    assert_eq!(origins(&operator, &["common-motd"]), ["intended: site:contact"]);

    let story = book.stories.iter().find(|story| story.name == "pillar-key-renamed").unwrap();
    theatre.stage.git(&["checkout", "-q", "pillar"]);
    theatre.stage.replace("states/nginx/README.md", "in pillar, with", "in pillar; see");
    theatre.stage.commit("Shorten the formula's README");
    theatre.play(&book.acts(story).concat());
    theatre.highstate();
    let status = operator.run(&["status", "--json"]).exits(1).json();
    let judgement = book.judge(story, &status);
    assert!(judgement.is_guilty_likely && judgement.innocent_named == 0, "{status:#}");
}

/// It needs root and Salt 3007. `SALTDECK_TEST_STORIES` may list the names of those to record.
#[test]
#[ignore = "it rewrites tests/stories/returns, and takes minutes"]
fn record_the_stories() {
    let save = |name: &str, runs: Value| {
        fs::create_dir_all(folder().join("returns")).unwrap();
        fs::write(folder().join(format!("returns/{name}.json")), format!("{runs}\n")).unwrap();
    };
    let (book, mut theatre) = (Book::open(), Theatre::open(3));
    let wanted = std::env::var("SALTDECK_TEST_STORIES").ok();
    theatre.highstate();
    save("start", theatre.recorded_highstate());
    theatre.shell("", "cp -a work converged");
    for story in &book.stories {
        if wanted.as_ref().is_some_and(|names| !names.split(',').any(|name| name == story.name)) {
            continue;
        }
        theatre.shell("", "rm -r work && cp -a converged work");
        theatre.reset_tree();
        let mut runs = Vec::new();
        for act in book.acts(story) {
            theatre.play(&act);
            runs.push(theatre.recorded_highstate());
        }
        save(&story.name, runs.into());
    }
}
