//! Each way into a master, against real Salt.

use std::time::Duration;

use futures_util::future::join_all;
use saltdeck::data;
use saltdeck::master::{Bus, BusItem, Error, Limits, Login, Master, Source, Tls};
use saltdeck::salt::target::WireTarget;
use saltdeck::salt::{Call, Data, Event, Jid, MinionId, Return};

use crate::lab::{self, Api, EAUTH, Lab, PASSWORD};
use crate::setups::suite::{self, Way};
use crate::stages::stages;

const PATIENCE: Duration = Duration::from_secs(120);

fn login(user: &str, password: &str) -> Option<Login> {
    Some(Login { eauth: EAUTH.into(), user: user.into(), password: password.into() })
}

fn local(lab: &Lab, login: Option<Login>) -> Source {
    Source::Local { config_dir: lab.config_dir(), login, use_token: false }
}

fn api(lab: &Lab, login: Option<Login>) -> Source {
    let tls = Tls { ca: Some(lab.ca()), ..Tls::default() };
    Source::Api { url: lab.api_url(), login, user: None, tls, allow_http: false, token_dir: None }
}

async fn connect(source: Source) -> Master {
    Master::connect(&source, Limits { request_timeout: PATIENCE, ..Limits::default() }).await.unwrap()
}

fn ids(names: &[&str]) -> Vec<MinionId> {
    names.iter().map(MinionId::new).collect()
}

fn web01() -> WireTarget {
    WireTarget::list(&ids(&["web01"]))
}

fn new_jid() -> Jid {
    Jid::at(jiff::Timestamp::now())
}

/// Every event up to and including the one with this tag.
async fn events_until(bus: &mut Bus, tag: &str) -> Vec<Event> {
    let mut events: Vec<Event> = Vec::new();
    while !events.iter().any(|event| event.tag() == tag) {
        for item in tokio::time::timeout(PATIENCE, bus.next()).await.expect(tag).unwrap() {
            let BusItem::Event(event) = item else { panic!("real Salt sent what we cannot read: {item:?}") };
            events.push(event);
        }
    }
    events
}

/// Runs a call on web01, and gives the return as the bus has it.
async fn run(master: &Master, call: &Call) -> (Jid, Return) {
    let (mut bus, jid) = (master.subscribe().await.unwrap(), new_jid());
    let published = master.publish(&jid, &WireTarget::list(&ids(&["web01", "nobody"])), call).await.unwrap();
    assert_eq!(published.jid.as_ref(), Some(&jid), "the master takes our jid");
    assert_eq!((published.minions, published.missing), (ids(&["web01"]), ids(&["nobody"])));
    let tag = format!("salt/job/{jid}/ret/web01");
    let event = events_until(&mut bus, &tag).await.into_iter().find(|event| event.tag() == tag).unwrap();
    (jid, Return::from_envelope(MinionId::new("web01"), &event.data))
}

/// The event comes before the cache is written.
async fn cached_return(master: &Master, jid: &Jid) -> Return {
    let poll = async {
        loop {
            match master.job_return(jid, &MinionId::new("web01")).await.unwrap() {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.unwrap()
}

/// What must hold on every way in.
async fn lists_publishes_and_remembers(lab: &Lab, master: &Master) {
    master.probe().await.unwrap();
    let mut accepted: Vec<MinionId> = lab.minions().iter().map(MinionId::new).collect();
    accepted.sort();
    assert_eq!(master.keys().await.unwrap().accepted, accepted);
    let cached = master.cached_minions(&ids(&["web01", "../nobody"])).await.unwrap();
    assert_eq!(cached[0].grains.as_ref().unwrap().find("role").unwrap().text(), "web");
    assert!(cached[1].grains.is_none());

    let call = Call::new("test.arg").arg(&7).kwarg("flag", &true).kwarg("word", "yes");
    let (jid, answer) = run(master, &call).await;
    assert_eq!(answer.value.get("args").to_data(), data!([7]));
    assert_eq!(answer.value.get("kwargs").pick(["flag", "word"]).map(|value| value.text()), ["True", "yes"]);
    assert_eq!(cached_return(master, &jid).await.value.get("args").to_data(), data!([7]));

    let newest = master.jobs(1).await.unwrap().remove(0);
    assert_eq!((newest.jid, newest.call), (Some(jid), Some(call)), "our own runner calls are not history");
    assert!(master.job(&new_jid(), &[]).await.unwrap().is_none());

    let nothing = WireTarget { target: Data::of("no-such-*"), kind: "glob" };
    let published = master.publish(&new_jid(), &nothing, &Call::new("test.ping")).await.unwrap();
    assert_eq!((published.jid, published.minions), (None, vec![]));
}

async fn refuses_a_viewer(viewer: &Master) {
    run(viewer, &Call::new("test.ping")).await;
    let apply = viewer.publish(&new_jid(), &web01(), &Call::new("state.apply")).await;
    assert!(matches!(&apply, Err(Error::Refused(why)) if why.contains("viewer run state.apply")), "{apply:?}");
    let runner = viewer.runner(&Call::new("test.arg")).await;
    assert!(matches!(&runner, Err(Error::Refused(why)) if why.contains("viewer run test.arg")), "{runner:?}");
}

/// Deleting the master's tokens is what their expiry does.
async fn renews_its_token_and_publishes_once(lab: &Lab, master: &Master) {
    let watcher = connect(local(lab, None)).await;
    let mut bus = watcher.subscribe().await.unwrap();
    let tokens = format!("{}/tokens", watcher.info().config.get("cachedir").text());
    std::fs::read_dir(tokens).unwrap().for_each(|token| std::fs::remove_file(token.unwrap().path()).unwrap());

    let jid = new_jid();
    master.publish(&jid, &web01(), &Call::new("test.ping")).await.unwrap();
    let events = events_until(&mut bus, &format!("salt/job/{jid}/ret/web01")).await;
    assert_eq!(events.iter().filter(|event| event.tag() == format!("salt/job/{jid}/new")).count(), 1);
    assert!(!events.iter().any(|event| format!("{:?}", event.data).contains(PASSWORD)));
}

#[tokio::test]
async fn zeromq_lists_publishes_and_remembers() {
    let lab = Lab::shared();
    let master = connect(local(&lab, None)).await;
    lists_publishes_and_remembers(&lab, &master).await;
    assert_eq!(run(&master, &Call::new("test.version")).await.1.value, Data::of(&lab::version()));

    let cached = master.cached_minions(&ids(&["db03"])).await.unwrap().remove(0);
    let password = master.cached_pillars(&ids(&["db03"]), |_, all| all[0].get("db_password").text().into_owned()).await;
    assert_eq!(password.unwrap()[0].1, "lab-canary-7f3a");
    assert!(cached.cached_at.is_some());
    assert!(master.info().nodegroups.contains_key("webs"));
    master.log_tail(4096).await.unwrap();
}

#[tokio::test]
async fn a_job_read_in_parts_has_each_return_once() {
    let lab = Lab::shared();
    let (master, jid) = (connect(local(&lab, None)).await, new_jid());
    let mut minions: Vec<MinionId> = lab.minions().iter().map(MinionId::new).collect();
    minions.sort();
    master.publish(&jid, &WireTarget::list(&minions), &Call::new("grains.get").arg("id")).await.unwrap();
    let all_cached = async {
        while master.job(&jid, &[]).await.unwrap().is_none_or(|record| record.returns.len() < minions.len()) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(PATIENCE, all_cached).await.unwrap();

    let (first, unread) = master.job_in_part(&jid, &[], 1).await.unwrap().unwrap();
    assert_eq!((first.returns.len(), &first.job.minions), (1, &minions));
    let all = [first.returns, master.job_returns(&jid, unread).await.unwrap()].concat();
    assert_eq!(all.iter().map(|answer| MinionId::new(answer.value.value().text())).collect::<Vec<_>>(), minions);
}

#[tokio::test]
async fn the_config_is_read_as_salt_reads_it() {
    let dir = tempfile::tempdir().unwrap();
    let main = format!(
        "root_dir: {}/root\nid: m\ninclude: [more/*.yml]\ntimeout: 1\nret_port: 1\nnodegroups: {{main: a}}\n\
         cachedir: /c\nsock_dir: /a/very/long/folder/for/sockets\nlog_dir: /logs\n",
        dir.path().display()
    );
    for (name, text) in [
        ("master", &*main),
        ("master.d/a.conf", "timeout: 2\nnodegroups: {a: x}\nfile_roots: {base: [/a]}\ninclude: ../nested\n"),
        ("master.d/b.conf", "timeout: 3\nnodegroups: {b: y}\nfile_roots: {base: [/b, /a]}\norder_masters: yes\n"),
        ("master.d/broken.conf", "timeout: [\n"),
        ("master.d/.hidden.conf", "syndic_wait: 99\n"),
        ("nested", "gather_job_timeout: 7\n"),
        ("more/z.yml", "ret_port: 2\npki_dir: relative/pki\n"),
    ] {
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let script = "import json, sys, salt.config\n\
                  print(json.dumps(dict(salt.config.master_config(sys.stdin.read() + '/master')), default=str))";
    let salts: serde_json::Value =
        serde_json::from_str(&lab::python(script, dir.path().to_str().unwrap().as_bytes())).unwrap();

    let master = connect(Source::Local { config_dir: dir.path().into(), login: None, use_token: false }).await;
    let ours = serde_json::to_value(&master.info().config).unwrap();
    let keys = "timeout gather_job_timeout syndic_wait order_masters ret_port nodegroups file_roots pki_dir cachedir \
                sock_dir log_file interface transport hash_type max_event_size keep_jobs_seconds master_job_cache";
    for key in keys.split_whitespace() {
        assert_eq!(ours[key], salts[key], "{key}");
    }
}

#[tokio::test]
async fn runners_and_the_wheel_answer_and_fail_in_words() {
    let lab = Lab::shared();
    for master in [connect(local(&lab, None)).await, connect(api(&lab, login("ops", PASSWORD))).await] {
        let call = Call::new("test.arg").arg(&1).kwarg("two", "2");
        assert_eq!(master.runner(&call).await.unwrap(), data!({"args": [1], "kwargs": {"two": "2"}}));

        let mut bus = master.subscribe().await.unwrap();
        let jid = master.start_runner(&call).await.unwrap();
        events_until(&mut bus, &format!("salt/run/{jid}/ret")).await;
        let record = master.job(&jid, &[]).await.unwrap().unwrap();
        assert_eq!(record.job.call.unwrap().kwargs, call.kwargs);
        assert_eq!(record.returns[0].value.get("args").to_data(), data!([1]));

        let failed =
            master.runner(&Call::new("error.error").kwarg("name", "Broken").kwarg("message", "on purpose")).await;
        assert!(matches!(&failed, Err(Error::Unavailable(why)) if why.contains("on purpose")), "{failed:?}");
        let fingers = master.wheel(&Call::new("key.finger").kwarg("match", "db03")).await.unwrap();
        assert_eq!(fingers.get("minions").entries().map(|(id, _)| id.text()).collect::<Vec<_>>(), ["db03"]);
    }
}

fn read_large_file(lab: &Lab, size: usize) -> Call {
    let path = lab.dir().join("large.txt");
    std::fs::write(&path, "x".repeat(size)).unwrap();
    Call::new("file.read").arg(&path)
}

/// A return crosses the minion's own event bus first, which has a `max_event_size` too.
#[tokio::test]
async fn what_the_minion_trims_stays_marked_as_trimmed_in_the_job_cache() {
    let lab = Lab::shared();
    let master = connect(local(&lab, None)).await;
    let (jid, on_the_bus) = run(&master, &read_large_file(&lab, 2 << 20)).await;
    assert!(on_the_bus.is_trimmed() && cached_return(&master, &jid).await.is_trimmed());
}

async fn reads_whole_what_the_master_trims(lab: &Lab, master: &Master, remote: &Master) {
    const SIZE: usize = 2 << 20;
    let (jid, trimmed) = run(master, &read_large_file(lab, SIZE)).await;
    assert!(trimmed.is_trimmed());
    assert_eq!(cached_return(master, &jid).await.value.value().text().len(), SIZE);
    let listed = master.runner(&Call::new("jobs.lookup_jid").kwarg("jid", &jid)).await.unwrap();
    assert_eq!(listed.get("web01").text().len(), SIZE);

    let error = remote.job_return(&jid, &trimmed.minion).await.err();
    assert!(matches!(&error, Some(Error::Unavailable(why)) if why.contains("max_event_size")), "{error:?}");
}

#[tokio::test]
async fn a_probe_leaves_no_event_and_no_log_line() {
    let lab = Lab::shared();
    let (master, remote) = (connect(local(&lab, None)).await, connect(api(&lab, login("ops", PASSWORD))).await);
    let mut bus = master.subscribe().await.unwrap();
    let log = master.log_tail(u64::MAX).await.unwrap().lines().count();
    const PROBES: usize = 20;
    for _ in 0..PROBES {
        master.probe().await.unwrap();
        remote.probe().await.unwrap();
    }
    let (jid, _) = run(&master, &Call::new("test.ping")).await;
    // A minion's own schedule may add a few of either.
    assert!(events_until(&mut bus, &format!("salt/job/{jid}/new")).await.len() < PROBES);
    assert!(master.log_tail(u64::MAX).await.unwrap().lines().count() < log + PROBES);
}

#[tokio::test]
async fn a_frozen_master_is_unreachable_and_never_gets_the_job() {
    let lab = Lab::shared();
    let limits = Limits { request_timeout: Duration::from_millis(500), ..Limits::default() };
    let hasty = Master::connect(&local(&lab, None), limits).await.unwrap();
    lab.freeze_master();
    let jid = new_jid();
    let (probed, sent) = (hasty.probe().await, hasty.publish(&jid, &web01(), &Call::new("test.ping")).await);
    lab.thaw_master();
    assert!(
        matches!((&probed, &sent), (Err(Error::Unreachable(_)), Err(Error::Unreachable(_)))),
        "{probed:?} {sent:?}"
    );

    let master = connect(local(&lab, None)).await;
    run(&master, &Call::new("test.ping")).await;
    assert!(master.job(&jid, &[]).await.unwrap().is_none());
}

#[tokio::test]
async fn local_eauth_logs_in_renews_and_says_what_is_refused() {
    let lab = Lab::shared();
    let wrong = Master::connect(&local(&lab, login("ops", "wrong")), Limits::default()).await.err();
    assert!(matches!(&wrong, Some(Error::Refused(why)) if why.contains("login of ops")), "{wrong:?}");
    refuses_a_viewer(&connect(local(&lab, login("viewer", PASSWORD))).await).await;
    renews_its_token_and_publishes_once(&lab, &connect(local(&lab, login("ops", PASSWORD))).await).await;
}

#[tokio::test]
async fn cherrypy_lists_publishes_and_remembers() {
    let lab = Lab::shared();
    let master = connect(api(&lab, login("ops", PASSWORD))).await;
    lists_publishes_and_remembers(&lab, &master).await;
    assert!(master.nodegroups().await.unwrap().contains_key("webs"));
}

/// Without turns some of these are answered 500 on Salt 3006. Background versions have the same race, and hit it less often.
#[tokio::test]
async fn cherrypy_takes_every_job_of_a_burst_amid_reads() {
    let lab = Lab::shared();
    let master = connect(api(&lab, login("ops", PASSWORD))).await;
    let (nothing, ping) = (WireTarget { target: Data::of("no-such-*"), kind: "glob" }, Call::new("test.ping"));
    let jobs = (0..8).map(|_| async {
        for _ in 0..5 {
            master.publish(&new_jid(), &nothing, &ping).await.unwrap();
        }
    });
    let reads = (0..4).map(|_| async { assert_eq!(master.keys().await.unwrap().accepted.len(), lab.minions().len()) });
    tokio::join!(join_all(jobs), join_all(reads));
}

#[tokio::test]
async fn cherrypy_logs_in_renews_and_says_what_is_refused() {
    logs_in_renews_and_says_what_is_refused(&Lab::shared()).await;
}

async fn logs_in_renews_and_says_what_is_refused(lab: &Lab) {
    let wrong = Master::connect(&api(lab, login("ops", "wrong")), Limits::default()).await.err();
    assert!(matches!(&wrong, Some(Error::Refused(why)) if why.contains("login of ops")), "{wrong:?}");

    let kept = tempfile::tempdir().unwrap();
    let keeping = |login| {
        let (tls, token_dir) = (Tls { ca: Some(lab.ca()), ..Tls::default() }, Some(kept.path().to_owned()));
        Source::Api { url: lab.api_url(), login, user: None, tls, allow_http: false, token_dir }
    };
    connect(keeping(login("viewer", PASSWORD))).await;
    refuses_a_viewer(&connect(keeping(None)).await).await;

    renews_its_token_and_publishes_once(lab, &connect(api(lab, login("ops", PASSWORD))).await).await;
    let expired = Master::connect(&keeping(None), Limits::default()).await.err();
    assert!(matches!(expired, Some(Error::NeedsLogin(_))), "{expired:?}");
    connect(keeping(login("viewer", PASSWORD))).await;
}

// One lab for all that differs from the shared one.
stages! {
    mod over_tcp_and_tornado_with_tls {
        let lab = Lab::builder().transport("tcp").minions(1).minion_config("max_event_size: 67108864");
        let lab = lab.api(Api::Tornado).tls().start();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let master = runtime.block_on(connect(local(&lab, None)));
        let remote = || connect(api(&lab, login("ops", PASSWORD)));
    }
    tcp_lists_publishes_and_remembers: runtime.block_on(lists_publishes_and_remembers(&lab, &master));
    tornado_lists_publishes_and_remembers:
        runtime.block_on(async { lists_publishes_and_remembers(&lab, &remote().await).await });
    what_the_master_trims_is_read_whole:
        runtime.block_on(async { reads_whole_what_the_master_trims(&lab, &master, &remote().await).await });
    tornado_logs_in_renews_and_says_what_is_refused: runtime.block_on(logs_in_renews_and_says_what_is_refused(&lab));
    the_suite_passes_over_tcp: suite::passes(&lab, Way::Local);
    the_suite_passes_over_tornado: suite::passes_headless(&lab, Way::Api);
    a_large_return_comes_whole: suite::carries_whole(&lab, Way::Local, 50);
    a_connection_outlasts_a_freeze_and_a_restart: runtime.block_on(outlasts_a_freeze_and_a_restart(&lab, &master));
}

async fn outlasts_a_freeze_and_a_restart(lab: &Lab, master: &Master) {
    // A frozen master's kernel still takes a TCP request, and the master may yet act on it.
    let limits = Limits { request_timeout: Duration::from_secs(1), ..Limits::default() };
    let hasty = Master::connect(&local(lab, None), limits).await.unwrap();
    let mut bus = master.subscribe().await.unwrap();
    lab.freeze_master();
    let sent = hasty.publish(&new_jid(), &web01(), &Call::new("test.ping")).await;
    assert!(matches!(sent, Err(Error::Unanswered(_))), "{sent:?}");

    lab.stop("master");
    tokio::time::timeout(PATIENCE, async { while bus.next().await.is_ok() {} }).await.unwrap();
    lab.stop_minion("web01");
    lab.restart_master();
    run(master, &Call::new("test.ping")).await;
}
