//! `collect --follow` with its receivers and its metrics, and `mute`, on the demo master.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use saltdeck::demo::{Demo, Options};
use saltdeck::history::Mutes;
use saltdeck::store::config::Config;
use saltdeck::store::erasing::files_under;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Collector, Operator, Terminal, Webhook, http_get, wait_until};

const CAUSES: usize = 3;

/// A fleet whose highstate has failed for three causes.
struct Scene {
    demo: Demo,
    webhook: Webhook,
    dir: TempDir,
}

impl Scene {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let demo = Demo::start(&dir.path().join("demo"), Options { failures: true, ..Options::quiet(15) }).unwrap();
        let scene = Self { demo, webhook: Webhook::start(), dir };
        scene.colleague(&["*"]);
        scene
    }

    fn colleague(&self, words: &[&str]) {
        Operator::on(self.demo.dir()).run(&[&["apply", "--yes"], words].concat());
        wait_until("the job cache is written", || self.demo.is_idle());
    }

    fn operator(&self, more: &str) -> Operator {
        Operator::on(self.demo.dir())
            .with_config(&format!("alerts: {{after: 0s, webhook: '{}', {more}}}", self.webhook.url()))
    }

    /// The one cause that a retry cures.
    fn recover(&self) {
        self.colleague(&["api003"]);
    }
}

fn master_dir(operator: &Operator) -> PathBuf {
    fs::read_dir(operator.state_dir().join("masters")).unwrap().next().unwrap().unwrap().path()
}

fn holds(dir: &Path, text: &str) -> bool {
    let has_text =
        |file: &PathBuf| memchr::memmem::find(&fs::read(file).unwrap_or_default(), text.as_bytes()).is_some();
    files_under(dir).unwrap().iter().any(has_text)
}

fn ids(alerts: &[Value]) -> BTreeSet<String> {
    alerts.iter().map(|alert| alert["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn both_receivers_get_each_cause_once_and_a_kill_repeats_nothing() {
    let scene = Scene::new();
    let file = scene.dir.path().join("$(touch x); a|b");
    let operator = scene.operator(&format!("command: [/usr/bin/tee, -a, '{}']", file.display()));
    let collector = Collector::start(&operator);
    collector.says("took the opening", 2 * CAUSES);
    let causes = operator.run(&["status", "--json"]).json()["causes"].as_array().unwrap().clone();
    assert_eq!(ids(&scene.webhook.taken()), ids(&causes));
    for (alert, cause) in scene.webhook.taken().iter().zip(&causes) {
        assert_eq!([&alert["event"], &alert["kind"], &alert["master"]], ["opened", "cause", "salt.example.net"]);
        assert_eq!([&alert["minions"], &alert["cause"]["summary"]], [&cause["minions"], &cause["summary"]]);
    }
    assert!(
        scene.webhook.taken().iter().any(|it| it["text"].as_str().unwrap().contains("at `salt://nginx/init.sls:16`"))
    );

    drop(collector);
    scene.recover();
    let collector = Collector::start(&operator);
    collector.says("took the clearing", 2);
    assert_eq!(scene.webhook.taken().len(), CAUSES + 1);
    let lines = fs::read_to_string(file).unwrap();
    assert_eq!(Vec::from_iter(lines.lines().map(|line| line.parse::<Value>().unwrap())), scene.webhook.taken());
}

#[test]
fn a_cause_that_has_gathered_is_told_with_the_suspects_and_the_place_that_status_gives() {
    let scene = Scene::new();
    let config = format!("alerts: {{after: 2s, webhook: '{}'}}", scene.webhook.url());
    let operator = Operator::on(scene.demo.dir()).with_config(&config);
    Collector::start(&operator).says("took the opening", CAUSES);
    let status = operator.run(&["status", "--json"]).json();
    let findings = |cause: &Value| (cause["id"].to_string(), format!("{} {}", cause["suspects"], cause["location"]));
    let told = BTreeSet::from_iter(scene.webhook.taken().iter().map(|alert| findings(&alert["cause"])));
    assert_eq!(told, status["causes"].as_array().unwrap().iter().map(findings).collect());
    assert!(told.iter().any(|(_, found)| found.contains("nginx/init.sls") && found.contains("commit")), "{told:?}");
}

#[test]
fn what_a_receiver_did_not_take_outlives_a_kill_and_the_url_is_nowhere() {
    let scene = Scene::new();
    let operator = scene.operator("");
    scene.webhook.answer(|_| 302);
    let collector = Collector::start(&operator);
    collector.says("it answered 302", 2);
    scene.recover();
    collector.has_series(&["saltdeck_alerts_waiting", "webhook", "} 4"]);
    assert!(!collector.log().contains(Webhook::TOKEN) && !holds(&operator.state_dir(), Webhook::TOKEN));
    drop(collector);

    scene.webhook.answer(|_| 200);
    let collector = Collector::start(&operator);
    collector.has_series(&["saltdeck_alerts_waiting", "} 0"]);
    let events = Vec::from_iter(scene.webhook.taken().into_iter().map(|alert| alert["event"].clone()));
    assert_eq!(events, ["opened", "opened", "opened", "cleared"]);
}

#[test]
fn a_command_that_hangs_and_an_alert_that_is_refused_hold_up_nothing_else() {
    let scene = Scene::new();
    let operator = scene.operator("command: /bin/sleep 600");
    scene
        .webhook
        .answer(|alert| if alert["minions"] == json!(["api003"]) && alert["event"] == "opened" { 400 } else { 200 });
    let mut collector = Collector::start(&operator);
    collector.says("it answered 400", 1);
    scene.recover();
    scene.webhook.alert(CAUSES - 1);
    collector.has_series(&["saltdeck_minion_status", "api003", "\"ok\""]);
    collector.has_series(&["saltdeck_alerts_waiting", "webhook", "} 2"]);
    assert!(scene.webhook.taken().iter().all(|alert| alert["event"] == "opened"), "a clearing waits for its opening");

    let pid = collector.process.id();
    let command = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    let state = || fs::read_to_string(format!("/proc/{}/status", command.trim())).unwrap_or_default();
    assert!(state().contains("SigBlk:\t0000000000000000"), "`timeout` could not end a part of it");
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid.cast_signed()), nix::sys::signal::SIGTERM).unwrap();
    assert_eq!(collector.process.wait().unwrap().code(), Some(143));
    wait_until("the command has ended", || state().is_empty() || state().contains("zombie"));
}

#[test]
fn of_two_collectors_one_sends_and_the_other_takes_over() {
    let scene = Scene::new();
    let operator = scene.operator("");
    let first = Collector::start(&operator);
    first.says("took the opening", CAUSES);
    let second = Collector::start(&operator);
    second.says("another collector sends", 1);
    drop(first);
    scene.recover();
    second.says("took the clearing", 1);
    assert_eq!(scene.webhook.taken().len(), CAUSES + 1);
}

#[test]
fn a_collector_that_cannot_use_its_history_says_so_before_it_ends() {
    let scene = Scene::new();
    let operator = scene.operator("");
    operator.run(&["collect"]).exits(0);
    fs::write(master_dir(&operator).join("history.sqlite"), "no database ".repeat(500)).unwrap();
    for _ in 0..2 {
        operator.run(&["collect", "--follow"]).exits(2);
    }
    let [alert] = &scene.webhook.taken()[..] else { panic!("{:#?}", scene.webhook.taken()) };
    assert!(alert["kind"] == "blind" && alert["text"].as_str().unwrap().contains("history.sqlite"), "{alert:#}");
}

#[test]
fn a_text_that_is_forgotten_leaves_the_alerts_that_wait() {
    let scene = Scene::new();
    let operator = scene.operator("");
    scene.webhook.answer(|_| 503);
    let collector = Collector::start(&operator);
    collector.says("it answered 503", 1);
    let (secret, typed) = ("migration lock", scene.dir.path().join("typed"));
    assert!(fs::read_to_string(master_dir(&operator).join("alerts.json")).unwrap().contains(secret));
    fs::write(&typed, secret).unwrap();
    assert!(operator.command(&["forget"]).stdin(fs::File::open(typed).unwrap()).output().unwrap().status.success());
    scene.recover();
    collector.has_series(&["saltdeck_alerts_waiting", "} 4"]);
    scene.webhook.answer(|_| 200);
    scene.webhook.alert(CAUSES + 1);
    assert!(!json!(scene.webhook.taken()).to_string().contains(secret) && !holds(&operator.state_dir(), secret));
}

#[test]
fn a_mute_names_its_author_holds_the_alert_and_changes_no_exit_code() {
    let scene = Scene::new();
    let operator = scene.operator("").with_variable("SUDO_USER", "night");
    let status = || operator.run(&["status", "--json"]).exits(1).json();
    let cause_of = |minion: &str| {
        status()["causes"].as_array().unwrap().iter().find(|cause| cause["minions"][0] == minion).unwrap().clone()
    };
    assert_eq!(operator.run(&["mute"]).exits(0).stdout, "Nothing is muted\n");
    let id = cause_of("web005")["id"].as_str().unwrap().to_owned();
    operator.run(&["mute", "--cause", &id[..8], "--for", "8h", "--reason", "kernel"]).exits(0);
    let listed = operator.run(&["mute", "-G", "role:cache", "--for", "2h", "--reason", "password=Hunter22x"]).exits(0);
    assert!(listed.stdout.contains(&id) && listed.stdout.contains("muted by night until "), "{listed:?}");
    assert!(!holds(&operator.state_dir(), "Hunter22x"));
    let mutes = operator.run(&["mute", "--json"]).exits(0).json();
    assert_eq!([&mutes["mutes"][0]["cause"], &mutes["mutes"][1]["minion"]], [&*id, "cache001"]);
    assert_eq!([&cause_of("web005")["muted"], &cause_of("web005")["muted_by"]], ["kernel", "night"]);
    assert_eq!(status()["minions"]["cache002"]["muted_until"], mutes["mutes"][1]["until"]);
    assert!(operator.run(&["status"]).stdout.contains(&format!("Id: {id}, muted by night until ")));

    let collector = Collector::start(&operator);
    assert_eq!(scene.webhook.alert(1)["minions"], json!(["api003"]));
    collector.has_series(&[&id, "muted=\"true\""]);
    operator.run(&["unmute", "cache*"]).exits(0);
    assert_eq!(scene.webhook.alert(2)["minions"], json!(["cache002"]));
    assert_eq!(operator.run(&["unmute", "--cause", &id]).exits(0).stdout, "Nothing is muted\n");
    assert_eq!(scene.webhook.alert(3)["id"], id);

    for (words, advice) in [
        (&["mute", "web001"][..], "--for"),
        (&["mute", "--for", "1h", "--reason", "x"], "TARGET"),
        (&["mute", "web001", "--for", "0s", "--reason", "x"], "more than zero"),
        (&["mute", "web001", "--for", "1h", "--reason", " "], "say why"),
        (&["mute", "nobody", "--for", "1h", "--reason", "x"], "no minion matches"),
        (&["mute", "--cause", "none", "--for", "1h", "--reason", "x"], "no cause has the id"),
        (&["unmute"], "TARGET"),
    ] {
        assert!(operator.run(words).exits(2).stderr.contains(advice), "{words:?}");
    }
}

#[test]
fn the_command_and_the_collector_give_the_same_metrics_whatever_other_clients_do() {
    let scene = Scene::new();
    let operator = Operator::on(scene.demo.dir());
    let collector = Collector::start(&operator);
    let _silent_client = TcpStream::connect(collector.address()).unwrap();
    collector.has_series(&["saltdeck_current", "} 1"]);
    let printed = operator.run(&["status", "--prometheus"]).exits(0).stdout;
    assert_eq!(collector.metrics(), printed);
    assert!(printed.contains("saltdeck_minions{master=\"salt.example.net\",status=\"failed\"} 3\n"), "{printed}");
    assert_eq!(http_get(&collector.address(), "/").unwrap().0, 404);
    let taken = operator.run(&["collect", "--follow", "--metrics", &collector.address()]).exits(2);
    assert!(taken.stderr.contains("give --metrics a free address"), "{taken:?}");
    drop(scene);
    collector.has_series(&["saltdeck_current", "} 0"]);
}

#[test]
fn a_mistake_in_the_settings_is_named_without_the_url() {
    for (settings, advice) in [
        ("webhook: chat.example.com/hooks/Hunter22x", "`alerts.webhook` must be a URL"),
        ("webhook: [https://chat.example.com/hooks/Hunter22x]", "`alerts.webhook` must be a URL"),
        ("webhok: https://chat.example.com/hooks/Hunter22x", "did you mean `webhook`"),
        ("command: jq .text | mail ops", "no shell runs it"),
        ("after: soon", "`alerts.after` must be a time"),
    ] {
        let operator = Operator::new(["--demo"]).with_config(&format!("alerts:\n  {settings}\n"));
        let said = operator.run(&["mute"]).exits(2).stderr;
        assert!(said.contains("line 2") && said.contains(advice) && !said.contains("Hunter22x"), "{said}");
    }
}

#[test]
fn the_console_rings_for_what_is_new_and_shares_its_mutes_with_the_shell() {
    let scene = Scene::new();
    let config = "{notify: desktop, alerts: {after: 1s}}";
    let operator = Operator::on(scene.demo.dir()).with_config(config).with_variable("SUDO_USER", "night");
    let mut console = Terminal::sized(&operator, &[], 100, 30);
    // It also rings at the end of a run, if it was quick enough to see that under way.
    let rings = |console: &Terminal| {
        let written = String::from_utf8_lossy(&console.written()).into_owned();
        let rung = written.split("\x1b]9;saltdeck: ").skip(1).filter_map(|rest| rest.split_once('\x07'));
        Vec::from_iter(rung.map(|(words, _)| words.to_owned()).filter(|words| !words.contains(" has ended: ")))
    };
    console.press("0").sees("3 causes").sees_no("Not current");
    scene.recover();
    console.sees("Recovered from");
    assert_eq!(rings(&console), [""; 0], "it rings neither for what it found at its start, nor for a recovery");
    scene.colleague(&["web001", "nowhere"]);
    console.sees("1 minion failing: No matching sls");
    wait_until("it has rung", || rings(&console).len() == 1);

    console.press("/nowhere\r:mute 2h a typo\r").sees("Muted this cause").sees("z   1").sees("muted by night");
    assert_eq!(operator.run(&["mute", "--json"]).json()["mutes"][0]["reason"], "a typo");
    console.press(":unmute\r").sees_no("muted by night");
    operator.run(&["mute", "db001", "--for", "1h", "--reason", "new disk"]).exits(0);
    console.press("1").sees("1 muted");

    drop(scene);
    console.sees("Blind since");
    wait_until("it has rung again", || rings(&console).len() == 2);
}

#[test]
fn the_stored_alerts_mutes_and_settings_of_version_1_open() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored");
    let settings = Config::load(&samples.join("config-v1-alerts.yaml")).unwrap().alerts;
    assert_eq!(settings.command, ["/usr/local/bin/page-me", "--team", "on call"]);
    assert_eq!((settings.after.as_secs(), format!("{:?}", settings.webhook)), (30, "Some(WebhookUrl(..))".into()));

    let mutes = Mutes::load(&samples.join("on-call-v1"), "2027-01-02T00:00:00Z".parse().unwrap()).unwrap();
    assert_eq!((&*mutes.minions[0].minion, mutes.minions[0].terms.by.as_deref()), ("db001", Some("night")));
    assert!(mutes.causes[0].cause.summary.contains("maxmemory") && mutes.causes[0].terms.reason == "in review");

    // Of its three openings, the receipts show the first as delivered. The others waited for a command, which a webhook
    // has since replaced.
    let scene = Scene::new();
    let operator = scene.operator("");
    operator.run(&["collect"]).exits(0);
    for name in ["alerts.json", "alert-receipts.jsonl"] {
        fs::copy(samples.join("on-call-v1").join(name), master_dir(&operator).join(name)).unwrap();
    }
    let _collector = Collector::start(&operator);
    assert_eq!(scene.webhook.alert(1)["minions"], json!(["api003"]));
    assert_eq!(scene.webhook.alert(2)["kind"], "silent");
}
