//! Being on call: the guide's steps as they are typed there, and what a real Prometheus makes of the metrics.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use saltdeck::salt::args;
use serde_json::{Value, json};

use super::{MINION, Scene};
use crate::lab::{self, Lab};
use crate::support::{Collector, Operator, Webhook, http_get, wait_until};

fn project_file(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// The section's code blocks, without their indentation.
fn blocks_of_the_guide() -> Vec<String> {
    let guide = project_file("docs/on-call.md");
    let section = guide.split_once("## Be on call").unwrap().1.split_once("\n## ").unwrap().0.replace("\n   ", "\n");
    section.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1.trim().to_owned()).collect()
}

/// Waits for the first such alert. On a busy machine, a slow minion can add a silence of its own.
#[track_caller]
fn first(webhook: &Webhook, event: &str, kind: &str) -> Value {
    let find = || webhook.taken().into_iter().find(|alert| alert["event"] == event && alert["kind"] == kind);
    wait_until(&format!("a {kind} alert has {event}"), || find().is_some());
    find().unwrap()
}

fn count_of_causes(webhook: &Webhook) -> usize {
    webhook.taken().iter().filter(|alert| alert["kind"] == "cause").count()
}

#[test]
fn the_guide_leads_to_a_first_message_and_only_a_recovery_clears_it() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "paged");
    let [config, _, fail, message, pass, mute] = &blocks_of_the_guide()[..] else { panic!("the guide has changed") };
    let type_in = |line: &str| drop(lab.command("salt").args(&args::split(line).unwrap()[1..]).output().unwrap());
    let webhook = Webhook::start();
    let config = config.replace("https://chat.example.com/hooks/TOKEN", &webhook.url()).replace("2m", "1s");
    let operator = Operator::on(lab.config_dir()).with_config(&config).with_variable("SUDO_USER", "night");
    assert!(
        project_file("scripts/saltdeck-collect.service").contains("ExecStart=/usr/bin/saltdeck collect --follow\n")
    );
    let collector = Collector::start(&operator);
    collector.has_series(&["saltdeck_current", "} 1"]);

    type_in(fail);
    let opened = first(&webhook, "opened", "cause");
    assert_eq!(opened["minions"], json!([MINION]));
    let particulars = regex::Regex::new(r"^`[^`]+`|\w+ \d+ \d\d:\d\d|[0-9a-f]{16}").unwrap();
    assert_eq!(particulars.replace_all(opened["text"].as_str().unwrap(), ""), particulars.replace_all(message, ""));

    lab.freeze_minion(MINION);
    scene.start(&["test.ping"]);
    assert_eq!(first(&webhook, "opened", "silent")["minions"], json!([MINION]));
    lab.freeze_master();
    first(&webhook, "opened", "blind");
    lab.thaw_master();
    lab.thaw_minion(MINION);
    first(&webhook, "cleared", "blind");
    first(&webhook, "cleared", "silent");
    assert_eq!(count_of_causes(&webhook), 1);

    drop(collector);
    type_in(pass);
    let _collector = Collector::start(&operator);
    assert_eq!(first(&webhook, "cleared", "cause")["id"], opened["id"]);
    assert_eq!(count_of_causes(&webhook), 2);
    let mute = args::split(mute).unwrap();
    let listed = operator.run(&Vec::from_iter(mute[2..].iter().map(String::as_str))).exits(0).stdout;
    assert!(listed.contains("muted by night until ") && listed.contains("new disk"), "{listed}");
}

#[test]
fn what_a_minion_says_reaches_the_chat_as_masked_text_also_through_salt_api() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "loud");
    let webhook = Webhook::start();
    let said = scene.file("said");
    let words = "Error: <!channel> @everyone `[fix](http://x.example)` password=Hunter22x cannot post to";
    fs::write(&said, format!("{words} {}\x1b[31m\n", webhook.url())).unwrap();
    lab.write_state("loud.sls", &format!("loud: {{cmd.run: [name: 'cat {} >&2; exit 1']}}", said.display()));
    lab.command("salt").args(["-L", "db03,web01,web02", "state.apply", "loud"]).output().unwrap();
    let config = format!("alerts: {{after: 1s, webhook: '{}'}}", webhook.url());
    let operator = scene.through_salt_api().with_config(&config);
    let collector = Collector::start(&operator);
    let alert = first(&webhook, "opened", "cause");
    drop(collector);
    assert_eq!(alert["minions"], json!(["db03", "web01", "web02"]));
    let text = alert["text"].as_str().unwrap();
    assert!(text.contains("‹!channel› ＠everyone '[fix] (") && !text.contains(['<', '@', '\x1b', '\n']), "{text}");
    assert!(!alert.to_string().contains("Hunter22x") && !alert.to_string().contains(Webhook::TOKEN), "{alert:#}");
}

struct Prometheus(Child);

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
fn promtool(dir: &Path, words: &[&str], input: &str) {
    let mut command = Command::new("promtool");
    command.args(words).current_dir(dir).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut promtool = command.spawn().expect("promtool is installed");
    promtool.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = promtool.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
#[ignore = "needs prometheus and promtool; .ci/run installs them and runs this test"]
fn with_prometheus_the_metrics_are_scraped_and_the_rules_fire() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "scraped");
    let dir = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(dir.path().join(name), text).unwrap();
    write("rules.yml", &scene.operator.run(&["generate", "prometheus-rules"]).exits(0).stdout);
    write("rule-tests.yml", include_str!("prometheus-rule-tests.yml"));
    promtool(dir.path(), &["check", "rules", "rules.yml"], "");
    promtool(dir.path(), &["test", "rules", "rule-tests.yml"], "");

    scene.apply(true);
    let odd_key = lab.config_dir().join("root/etc/salt/pki/master/minions/odd \"é\" {x}");
    fs::copy(odd_key.with_file_name(MINION), &odd_key).unwrap();
    let printed = scene.operator.run(&["status", "--prometheus"]);
    fs::remove_file(odd_key).unwrap();
    assert!(printed.stdout.contains(r#"minion="odd \"é\" {x}""#), "{printed:?}");
    promtool(dir.path(), &["check", "metrics"], &printed.exits(0).stdout);

    let collector = Collector::start(&scene.operator);
    let config = json!({
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [{"job_name": "saltdeck", "static_configs": [{"targets": [collector.address()]}]}],
    });
    write("prometheus.yml", &config.to_string());
    let address = format!("127.0.0.1:{}", lab::free_ports()[0]);
    let mut server = Command::new("prometheus");
    server.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address", &address]);
    let _server = Prometheus(server.current_dir(&dir).stderr(Stdio::null()).spawn().expect("prometheus is installed"));
    let series = |query: &str| {
        let url = reqwest::Url::parse_with_params("http://localhost/", [("query", query)]).unwrap();
        let (_, body) = http_get(&address, &format!("/api/v1/query?{}", url.query().unwrap())).unwrap_or_default();
        body.parse::<Value>().unwrap_or_default()["data"]["result"].as_array().map(Vec::len)
    };
    let has = |query: &str, count: usize| wait_until(query, || series(query) == Some(count));

    let id = scene.status().json()["causes"][0]["id"].as_str().unwrap().to_owned();
    let alert = format!("ALERTS{{alertname='SaltCause',cause='{id}',master!=''}}");
    has(&alert, 1);
    has("saltdeck_minions{status='failed'} == 1 and on (master) saltdeck_current == 1", 1);
    has("time() - saltdeck_minion_last_run_timestamp_seconds{minion='web01'} < 600", 1);
    scene.operator.run(&["mute", "--cause", &id, "--for", "1h", "--reason", "known"]).exits(0);
    has("saltdeck_cause_minions{muted='true'} == 1", 1);
    has(&alert, 0);
    scene.apply(false);
    has("saltdeck_minion_status{minion='web01',status='ok'} == 1", 1);
    has("saltdeck_cause_minions", 0);
    drop(collector);
    has("ALERTS{alertname='SaltdeckGone',master!=''}", 1);
}
