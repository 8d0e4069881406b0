//! The demo master, as the production client sees it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::time::Duration;

use saltdeck::data;
use saltdeck::demo::{self, Demo, Options, Quirk, Transport};
use saltdeck::master::{Bus, BusItem, Error, Limits, Master, Source};
use saltdeck::salt::target::{Target, WireTarget};
use saltdeck::salt::{Call, Data, Event, Jid, JobEvent, MinionId, Return, Value};
use tempfile::TempDir;

const DEADLINE: Duration = Duration::from_secs(60);

struct Rig {
    demo: Demo,
    master: Master,
    bus: Bus,
    unread: VecDeque<BusItem>,
    jobs_sent: u64,
    _dir: TempDir,
}

async fn connect(demo: &Demo, limits: Limits) -> Master {
    let source = Source::Local { config_dir: demo.dir().to_owned(), login: None, use_token: false };
    Master::connect(&source, limits).await.unwrap()
}

async fn until(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(DEADLINE, wait).await.expect("the condition never held");
}

fn ids(names: &[&str]) -> Vec<MinionId> {
    names.iter().map(MinionId::new).collect()
}

fn apply(sls: &str) -> Call {
    Call::new("state.apply").arg(sls)
}

/// The ids of the states whose result passes `test`.
fn states(answer: &Data, test: impl Fn(Value) -> bool) -> Vec<String> {
    let results = answer.value().entries().map(|(_, result)| result);
    results.filter(|result| test(*result)).map(|result| result.get("__id__").text().into_owned()).collect()
}

fn changed(answer: &Data) -> Vec<String> {
    states(answer, |result| result.get("changes").is_truthy())
}

fn failed(answer: &Data) -> Vec<String> {
    states(answer, |result| result.get("result").as_bool() == Some(false))
}

impl Rig {
    async fn start(options: Options) -> Self {
        let dir = TempDir::new().unwrap();
        let demo = Demo::start(dir.path(), options).unwrap();
        let master = connect(&demo, Limits::default()).await;
        let bus = master.subscribe().await.unwrap();
        Self { demo, master, bus, unread: VecDeque::new(), jobs_sent: 0, _dir: dir }
    }

    fn command(&self, line: &str) -> String {
        self.demo.command(line).unwrap()
    }

    fn jid(&mut self) -> Jid {
        self.jobs_sent += 1;
        Jid::new(format!("20260101000000{:06}", self.jobs_sent))
    }

    async fn item(&mut self) -> BusItem {
        if self.unread.is_empty() {
            self.unread.extend(tokio::time::timeout(DEADLINE, self.bus.next()).await.unwrap().unwrap());
        }
        self.unread.pop_front().unwrap()
    }

    async fn event(&mut self, wanted: impl Fn(&Event) -> bool) -> Event {
        loop {
            match self.item().await {
                BusItem::Event(event) if wanted(&event) => return event,
                _ => {}
            }
        }
    }

    async fn next_return(&mut self, jid: &str) -> Return {
        let event = self.event(|event| event.tag().starts_with(&format!("salt/job/{jid}/ret/"))).await;
        Return::from_envelope(MinionId::new(event.data.get("id").text()), &event.data)
    }

    async fn send(&mut self, minions: &[MinionId], call: &Call) -> Jid {
        let jid = self.jid();
        assert_eq!(self.master.publish(&jid, &WireTarget::list(minions), call).await.unwrap().jid, Some(jid.clone()));
        jid
    }

    async fn run(&mut self, minions: &[MinionId], call: &Call) -> BTreeMap<MinionId, Data> {
        let (jid, mut answers) = (self.send(minions, call).await, BTreeMap::new());
        while answers.len() < minions.len() {
            let Return { minion, value, .. } = self.next_return(&jid).await;
            answers.insert(minion, value);
        }
        answers
    }

    async fn ask(&mut self, minion: &str, call: &Call) -> Data {
        self.run(&ids(&[minion]), call).await.remove(minion).unwrap()
    }

    /// The tags of the returns of `jid` that reach the bus once the demo has nothing left to do.
    async fn returners(&mut self, jid: &Jid) -> Vec<String> {
        until(|| self.demo.is_idle()).await;
        self.command("heal");
        let (end, mut minions) = (self.command("unknown-return"), Vec::new());
        loop {
            match self.event(|_| true).await.job_event() {
                Some(JobEvent::Return { jid: of, .. }) if of == end => return minions,
                Some(JobEvent::Return { jid: of, minion }) if *of == **jid => minions.push(minion.to_owned()),
                _ => {}
            }
        }
    }
}

#[tokio::test]
async fn the_fleet_is_listed_from_the_cache_with_nothing_published() {
    let rig = Rig::start(Options { background: false, ..Options::default() }).await;
    assert!(rig.master.info().demo);
    assert!(rig.master.info().nodegroups.contains_key("frontends"));
    let keys = rig.master.keys().await.unwrap();
    assert_eq!((keys.accepted.len(), keys.pending.len(), keys.denied.len()), (200, 2, 1));
    let cached = rig.master.cached_minions(&keys.accepted).await.unwrap();
    let with_grains: Vec<_> = cached.iter().filter_map(|minion| Some((&minion.id, minion.grains.as_ref()?))).collect();
    assert_eq!(with_grains.len(), 199, "all but the never-seen one");
    let has_new_kernel =
        with_grains.iter().filter(|(_, it)| it.at("kernelrelease").unwrap().text() == demo::NEW_KERNEL);
    let has_new_kernel: BTreeSet<_> = has_new_kernel.map(|(id, _)| (*id).clone()).collect();
    assert_eq!(Vec::from_iter(has_new_kernel), rig.demo.minions_with(Quirk::NewKernel));
    assert!(rig.demo.publishes().is_empty());
}

#[tokio::test]
async fn both_transports_keep_our_jid_and_name_missing_minions() {
    for transport in [Transport::ZeroMq, Transport::Tcp] {
        let mut rig = Rig::start(Options { transport, ..Options::quiet(4) }).await;
        let (jid, target) = (rig.jid(), WireTarget::list(&ids(&["web001", "nobody"])));
        let published = rig.master.publish(&jid, &target, &Call::new("test.ping")).await.unwrap();
        assert_eq!((published.minions, published.missing), (ids(&["web001"]), ids(&["nobody"])));
        assert_eq!(rig.next_return(&jid).await.value, data!(true));
        assert_eq!(rig.demo.executions(), [((jid, MinionId::new("web001")), 1)].into());
        let Rig { demo, master, bus, _dir, .. } = rig;
        assert!(demo.connections() > 0);
        drop((master, bus));
        until(|| demo.connections() == 0).await;
    }
}

#[tokio::test]
async fn a_grain_target_also_expects_the_minion_that_was_never_seen() {
    let mut rig = Rig::start(Options { stragglers: true, ..Options::quiet(40) }).await;
    let target = Target::typed("N@databases").to_wire(&rig.master.info().nodegroups).unwrap();
    let jid = rig.jid();
    let published = rig.master.publish(&jid, &target, &Call::new("test.ping")).await.unwrap();
    let databases = ids(&["db001", "db002", "db003", "db004"]);
    assert_eq!(published.minions, [databases.clone(), rig.demo.minions_with(Quirk::NeverSeen)].concat());
    assert_eq!(rig.demo.publishes()[0].ran, databases);
    let nothing = Target::typed("mainframe*").to_wire(&rig.master.info().nodegroups).unwrap();
    let jid = rig.jid();
    assert_eq!(rig.master.publish(&jid, &nothing, &Call::new("test.ping")).await.unwrap().jid, None);
}

#[tokio::test]
async fn a_highstate_fails_by_its_three_planted_causes_and_a_retry_cures_one() {
    let mut rig = Rig::start(Options { failures: true, ..Options::quiet(200) }).await;
    let is_red = |answer: &Data| answer.value().is_list() || !failed(answer).is_empty();
    let mut answers = rig.run(&rig.demo.minions(), &Call::new("state.apply")).await;
    let red: Vec<MinionId> = answers.iter().filter(|(_, answer)| is_red(answer)).map(|(id, _)| id.clone()).collect();
    assert_eq!(red.len(), 12);
    for cause in demo::PLANTED_CAUSES {
        for minion in rig.demo.minions_with(cause.quirk) {
            let answer = answers.remove(&minion).unwrap();
            assert!(answer.value().text().contains(cause.text), "{answer:?}");
            assert_eq!(failed(&answer).first().map(String::as_str), cause.state);
            assert_eq!(failed(&answer).len() == 4, cause == demo::MISSING_SOURCE);
        }
    }
    assert!(answers.values().all(|answer| answer.value().entries().len() == 30 && !is_red(answer)));

    let retried = rig.run(&red, &Call::new("state.apply")).await;
    let cured: Vec<_> = retried.iter().filter(|(_, answer)| !is_red(answer)).map(|(id, _)| id.clone()).collect();
    assert_eq!(cured, rig.demo.minions_with(demo::MIGRATION_LOCK.quirk));
    let fixes =
        Call::new("state.apply").kwarg("saltenv", "staging").kwarg("pillar", &data!({"redis": {"maxmemory": "1gb"}}));
    assert!(!rig.run(&red, &fixes).await.values().any(is_red));
}

#[tokio::test]
async fn a_preview_changes_nothing_and_an_apply_stays_applied() {
    let mut rig = Rig::start(Options::quiet(2)).await;
    let motd = apply(demo::CHANGES_ONCE_SLS);
    for _ in 0..2 {
        let preview = rig.ask("web001", &motd.clone().kwarg("test", &true)).await;
        assert_eq!(states(&preview, |result| result.get("result").is_null()), ["motd"]);
    }
    assert_eq!(changed(&rig.ask("web001", &motd).await), ["motd"]);
    assert!(changed(&rig.ask("web001", &motd).await).is_empty());
    assert_eq!(changed(&rig.ask("api001", &motd).await), ["motd"]);
    let inline = rig.ask("web001", &motd.kwarg("pillar", &data!({"motd": "Back at noon."}))).await;
    assert!(inline.value().text().contains("+Back at noon."));
}

#[tokio::test]
async fn one_minion_is_the_odd_one_out() {
    let mut rig = Rig::start(Options::quiet(20)).await;
    let mut previews = rig.run(&rig.demo.minions(), &apply(demo::ODD_ONE_OUT_SLS).kwarg("test", &true)).await;
    previews.retain(|_, preview| changed(preview) != ["logrotate-config"]);
    assert_eq!(Vec::from_iter(previews.into_keys()), rig.demo.minions_with(Quirk::HandEdited));
}

#[tokio::test]
async fn arguments_narrow_a_state_run_and_bad_ones_fail_it() {
    let mut rig = Rig::start(Options::quiet(1)).await;
    let all = |answer: Data| states(&answer, |_| true);
    let one_id = Call::new("state.sls_id").arg("nginx-config").arg("nginx");
    assert_eq!(all(rig.ask("web001", &one_id).await), ["nginx-package", "nginx-config"]);
    let highstate = Call::new("state.apply").kwarg("exclude", "common,base*");
    assert_eq!(all(rig.ask("web001", &highstate).await).len(), 6);
    let without_needed = apply("motd").kwarg("exclude", &data!([{"id": "motd-parts"}]));
    assert_eq!(failed(&rig.ask("web001", &without_needed).await), ["motd"]);
    assert_eq!(rig.ask("web001", &apply("nope")).await, data!(["No matching sls found for 'nope' in env 'base'"]));
    assert_eq!(rig.ask("web001", &Call::new("nope.x")).await, data!("'nope.x' is not available."));
    assert!(rig.ask("web001", &Call::new("test.echo")).await.value().text().starts_with("Passed invalid arguments"));
}

#[tokio::test]
async fn every_listed_function_answers_and_every_listed_sls_applies() {
    let mut rig = Rig::start(Options::quiet(1)).await;
    for function in rig.ask("web001", &Call::new("sys.list_functions")).await.value().strings() {
        let answer = rig.ask("web001", &Call::new(&function)).await;
        assert!(!answer.value().text().ends_with("is not available."), "{function}");
    }
    let listed = rig.ask("web001", &Call::new("cp.list_states")).await;
    for sls in
        listed.value().strings().filter(|sls| !["top", "reactor.sync", demo::ORCHESTRATION_SLS].contains(&&**sls))
    {
        let answer = rig.ask("web001", &apply(&sls)).await;
        assert!(answer.value().is_map() && failed(&answer).is_empty(), "{sls}: {answer:?}");
    }
}

#[tokio::test]
async fn progress_comes_state_by_state_only_when_asked_for() {
    let mut rig = Rig::start(Options::quiet(1)).await;
    for (asked, expected) in [(true, vec![0, 1, 2, 3, 4]), (false, vec![])] {
        rig.send(&ids(&["web001"]), &apply(demo::SLOW_SLS).kwarg("state_events", &asked)).await;
        let mut numbers = Vec::new();
        loop {
            let event = rig.event(|_| true).await;
            match event.job_event() {
                Some(JobEvent::Progress { .. }) => numbers.extend(event.progress().result.get("__run_num__").as_i64()),
                Some(JobEvent::Return { .. }) => break,
                _ => {}
            }
        }
        assert_eq!(numbers, expected);
    }
}

#[tokio::test]
async fn a_busy_minion_refuses_or_queues_and_its_job_can_be_found_and_stopped() {
    let mut rig = Rig::start(Options::quiet(1)).await;
    let (web, about) = (ids(&["web001"]), |function, jid: &Jid| Call::new(function).arg(jid));
    rig.command("stall web001");
    let killed = rig.send(&web, &apply(demo::SLOW_SLS)).await;
    assert!(rig.ask("web001", &about("saltutil.find_job", &killed)).await.get("pid").is_truthy());
    assert!(rig.ask("web001", &apply("motd")).await.value().text().contains("is running as PID"));
    let stopped = rig.send(&web, &apply(demo::SLOW_SLS).kwarg("queue", &true)).await;
    assert!(rig.ask("web001", &about("saltutil.term_job", &killed)).await.value().text().starts_with("Signal 15"));
    assert_eq!(rig.ask("web001", &about("saltutil.find_job", &killed)).await, data!({}));
    rig.ask("web001", &about("state.soft_kill", &stopped).arg("backup-upload")).await;
    rig.command("resume web001");
    assert_eq!(states(&rig.next_return(&stopped).await.value, |_| true), ["backup-snapshot", "backup-archive"]);
    assert!(rig.master.job_return(&killed, &web[0]).await.unwrap().is_none());
}

#[tokio::test]
async fn the_background_has_a_history_and_a_highstate_under_way() {
    let rig = Rig::start(Options { minions: 20, faults: vec!["stall *".into()], ..Options::default() }).await;
    let jobs = rig.master.jobs(10).await.unwrap();
    assert_eq!(jobs.iter().map(|job| job.user.as_str()).collect::<Vec<_>>(), ["ops", "cron", "cron", "cron", "cron"]);
    let mut runs = Vec::new();
    for job in &jobs {
        runs.push(rig.master.job(job.jid.as_ref().unwrap(), &[]).await.unwrap().unwrap().returns);
    }
    assert_eq!(runs.iter().map(Vec::len).collect::<Vec<_>>(), [10, 20, 20, 20, 20]);
    let of_db = runs.iter().map(|run| &run.iter().find(|it| &*it.minion == "db001").unwrap().value);
    let slow = |answer| states(answer, |result| result.get("duration").as_f64().unwrap() > 1500.0).len();
    let seen: Vec<_> = of_db.map(|answer| (failed(answer).len(), slow(answer))).collect();
    assert_eq!(seen, [(0, 2), (1, 1), (0, 0), (1, 0), (0, 0)], "one state flaps and two got slower");
}

#[tokio::test]
async fn runners_answer_and_an_accepted_key_joins_the_fleet() {
    let mut rig = Rig::start(Options { oncall: true, ..Options::quiet(3) }).await;
    assert_eq!(rig.master.runner(&Call::new("fileserver.envs")).await.unwrap(), data!(["base", "staging"]));
    assert!(rig.master.runner(&Call::new("nope.x")).await.is_err());
    let new = rig.master.keys().await.unwrap().pending.remove(0);
    let prints = rig.master.wheel(&Call::new("key.finger").kwarg("match", &new)).await.unwrap();
    assert_eq!(prints.get("minions_pre").get(&new).text().len(), 95);
    rig.master.wheel(&Call::new("key.accept_dict").kwarg("match", &data!({"minions_pre": [new]}))).await.unwrap();
    assert_eq!(rig.ask(&new, &Call::new("test.echo").arg("hi")).await, data!("hi"));
    let lookup = Call::new("jobs.lookup_jid").kwarg("jid", &rig.demo.publishes()[0].jid);
    assert_eq!(rig.master.runner(&lookup).await.unwrap().get(&new).text(), "hi");
    rig.master.wheel(&Call::new("key.delete").kwarg("match", &new)).await.unwrap();
    assert_eq!(rig.master.keys().await.unwrap().accepted.len(), 3);
    assert_eq!(rig.demo.minions().len(), 3);
}

#[tokio::test]
async fn faults_on_returns_cost_the_bus_and_never_the_job_cache() {
    let mut rig = Rig::start(Options::quiet(3)).await;
    let fleet = rig.demo.minions();
    for (fault, count) in [("drop 2", 1), ("duplicate 100%", 6), ("delay 30 1", 3), ("reorder 1", 3)] {
        rig.command(fault);
        let jid = rig.send(&fleet, &Call::new("test.ping")).await;
        assert_eq!(rig.returners(&jid).await.len(), count, "{fault}");
        assert_eq!(rig.master.job(&jid, &[]).await.unwrap().unwrap().returns.len(), 3, "{fault}");
    }
    rig.command("down [wa]*");
    let jid = rig.send(&fleet, &Call::new("test.ping")).await;
    assert_eq!(rig.returners(&jid).await, ["db001"]);
    rig.command("up web001");
    rig.event(|event| event.tag() == "salt/minion/web001/start").await;
}

#[tokio::test]
async fn a_publish_whose_answer_is_lost_may_or_may_not_have_run() {
    let mut rig = Rig::start(Options::quiet(1)).await;
    let impatient = connect(&rig.demo, Limits { request_timeout: Duration::from_secs(1), ..Limits::default() }).await;
    let (target, ping) = (WireTarget::list(&ids(&["web001"])), Call::new("test.ping"));
    for (fault, publishes) in [("lose-publish 100%", 0), ("lose-answer 100%", 1)] {
        rig.command("heal");
        rig.command(fault);
        let jid = rig.jid();
        // On a busy machine the deadline can pass before anything is sent.
        while !matches!(impatient.publish(&jid, &target, &ping).await.unwrap_err(), Error::Unanswered(_)) {}
        until(|| rig.demo.publishes().len() == publishes).await;
    }
}

#[tokio::test]
async fn a_frozen_master_answers_once_thawed() {
    let mut rig = Rig::start(Options::quiet(1)).await;
    rig.command("freeze");
    let (master, jid) = (rig.master.clone(), rig.jid());
    let ping = async move { master.publish(&jid, &WireTarget::list(&ids(&["web001"])), &Call::new("test.ping")).await };
    let ping = tokio::spawn(ping);
    until(|| rig.demo.connections() > 1).await;
    assert!(rig.demo.publishes().is_empty());
    rig.command("thaw");
    assert_eq!(ping.await.unwrap().unwrap().minions, ids(&["web001"]));
}

#[tokio::test]
async fn a_cut_a_restart_and_a_stop_end_the_bus_and_the_master_comes_back() {
    let mut rig = Rig::start(Options::quiet(1)).await;
    let key_file = rig.demo.dir().join("cache/.root_key");
    for fault in ["cut", "restart"] {
        let key = fs::read(&key_file).unwrap();
        rig.command(fault);
        while rig.bus.next().await.is_ok() {}
        assert_eq!(fs::read(&key_file).unwrap() == key, fault == "cut");
        rig.bus = rig.master.subscribe().await.unwrap();
        assert_eq!(rig.ask("web001", &Call::new("test.ping")).await, data!(true));
    }
    rig.command("stop");
    while rig.bus.next().await.is_ok() {}
    assert!(matches!(rig.master.subscribe().await, Err(Error::Unreachable(_))));
}

#[tokio::test]
async fn garbage_and_an_oversized_frame_cost_only_themselves() {
    let mut rig = Rig::start(Options::quiet(1)).await;
    let strict = connect(&rig.demo, Limits { event_bytes: 1 << 20, ..Limits::default() }).await;
    rig.bus = strict.subscribe().await.unwrap();
    for fault in ["garbage", "oversized 2"] {
        rig.command(fault);
        let jid = rig.command("unknown-return");
        assert!(matches!(rig.item().await, BusItem::Dropped { .. }), "{fault}");
        assert_eq!(rig.next_return(&jid).await.value, data!(true));
    }
}

#[tokio::test]
async fn a_flood_arrives_whole_beside_a_subscriber_that_never_reads() {
    let mut rig = Rig::start(Options::quiet(10)).await;
    let _stalled = rig.master.subscribe().await.unwrap();
    rig.command("flood 5000");
    rig.command("unknown-return");
    let mut progress = 0;
    loop {
        match rig.event(|_| true).await.job_event() {
            Some(JobEvent::Progress { .. }) => progress += 1,
            Some(JobEvent::Return { .. }) => break,
            _ => {}
        }
    }
    assert_eq!(progress, 5000);
}

#[tokio::test]
async fn a_big_return_is_trimmed_on_the_bus_and_whole_in_the_job_cache() {
    let mut rig = Rig::start(Options::quiet(1)).await;
    let jid = Jid::new(rig.command("big-return 2"));
    let on_bus = rig.next_return(&jid).await;
    assert!(on_bus.is_trimmed());
    let cached = rig.master.job_return(&jid, &on_bus.minion).await.unwrap().unwrap();
    assert!(!cached.is_trimmed() && cached.value.bytes().len() > 2 << 20);
}

#[tokio::test]
async fn a_folder_too_long_for_a_socket_still_works() {
    let dir = TempDir::new().unwrap();
    let demo = Demo::start(&dir.path().join("a \"long\": name #".repeat(10)), Options::quiet(1)).unwrap();
    let _bus = connect(&demo, Limits::default()).await.subscribe().await.unwrap();
    assert_eq!(demo.command("subscribers").unwrap(), "1");
}

#[test]
fn only_an_empty_folder_or_a_stopped_demos_is_used() {
    let dir = TempDir::new().unwrap();
    let refusal = || Demo::start(dir.path(), Options::quiet(1)).err().unwrap().to_string();
    let first = Demo::start(dir.path(), Options::quiet(5)).unwrap();
    assert!(refusal().contains("a demo is running there"));
    drop(first);
    drop(Demo::start(dir.path(), Options::quiet(2)).unwrap());
    assert_eq!(fs::read_dir(dir.path().join("pki/minions")).unwrap().count(), 2);

    fs::write(dir.path().join("master"), "interface: 10.0.0.1\n").unwrap();
    assert!(refusal().contains("not an earlier demo's"));
    fs::remove_file(dir.path().join(".saltdeck-demo")).unwrap();
    assert!(refusal().contains("not an earlier demo's"));
    assert_eq!(fs::read_to_string(dir.path().join("master")).unwrap(), "interface: 10.0.0.1\n");
    assert!(dir.path().join("pki/minions/web001").exists());
}

#[test]
fn the_seed_decides_the_fleet() {
    let grains = |seed| {
        let dir = TempDir::new().unwrap();
        let _demo = Demo::start(dir.path(), Options { seed, ..Options::quiet(3) }).unwrap();
        fs::read(dir.path().join("cache/minions/db001/data.p")).unwrap()
    };
    assert_eq!(grains(7), grains(7));
    assert_ne!(grains(7), grains(8));
}

#[test]
fn variables_overlay_the_options_and_bad_input_is_named() {
    let with = |name: &str, value: &str| Options::default().overlay(|asked| (asked == name).then(|| value.to_owned()));
    assert_eq!(with("SALTDECK_DEMO_SPEED", "instant").unwrap(), Options { speed: demo::INSTANT, ..Options::default() });
    assert_eq!(with("SALTDECK_DEMO_FAULTS", "drop 10%; freeze").unwrap().faults, ["drop 10%", "freeze"]);
    assert!(with("SALTDECK_DEMO_BACKGROUND", "maybe").unwrap_err().to_string().contains("SALTDECK_DEMO_BACKGROUND"));

    let dir = TempDir::new().unwrap();
    let too_many = Demo::start(dir.path(), Options::quiet(10_001)).err().unwrap();
    assert_eq!(too_many.to_string(), "the demo can have 1 to 10000 minions, not 10001");
    let demo = Demo::start(dir.path(), Options::quiet(1)).unwrap();
    for line in ["", "explode", "drop 101%", "flood -1", "down nobody", "big-return 99999"] {
        assert!(demo.command(line).is_err(), "{line}");
    }
}

#[test]
fn regions_number_their_minions_apart_and_only_one_has_the_old_pillar() {
    let start = |region| {
        let dir = TempDir::new().unwrap();
        let options = Options { region: Some(region), failures: true, ..Options::quiet(40) };
        (Demo::start(dir.path(), options).unwrap(), dir)
    };
    let (east, _east_dir) = start(0);
    let (west, _west_dir) = start(1);
    let mut in_both = east.minions();
    in_both.retain(|id| west.minions().contains(id));
    assert_eq!(in_both, ids(&["lb001", "worker001"]));
    let key = |demo: &Demo, id: &str| fs::read(demo.dir().join("pki/minions").join(id)).unwrap();
    assert_eq!(key(&east, "lb001"), key(&west, "lb001"));
    assert_ne!(key(&east, "worker001"), key(&west, "worker001"));
    assert_eq!(east.minions_with(Quirk::MissingPillar), []);
    assert_eq!(west.minions_with(Quirk::MissingPillar), ids(&["cache006", "cache007", "cache008"]));
}
