//! The local way in: framing, the config, the caches, and what a failed request says about itself.

use std::fs;
use std::path::Path;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use saltdeck::data;
use saltdeck::master::frame::{EventScanner, Framing, MessageScanner, tcp_message, write_event};
use saltdeck::master::{BusItem, Error, Limits, Master, Published, Source};
use saltdeck::salt::target::WireTarget;
use saltdeck::salt::{Call, Data, Event, Jid, MinionId};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use zeromq::{RepSocket, Socket, SocketRecv};

const SMALL: Limits = Limits { event_bytes: 2000, depth: 8, request_timeout: Duration::from_secs(60) };

fn frame(framing: Framing, tag: &str, data: &Data) -> Vec<u8> {
    let mut out = Vec::new();
    write_event(&mut out, framing, tag, data.value());
    out
}

fn event(tag: &str, data: &Data) -> BusItem {
    BusItem::Event(Event::new(tag.to_owned(), data.clone()))
}

fn scan(stream: &[u8], piece: usize, limits: Limits) -> Vec<BusItem> {
    let (mut scanner, mut items) = (EventScanner::new(limits), Vec::new());
    for piece in stream.chunks(piece) {
        scanner.buffer().extend_from_slice(piece);
        items.extend(std::iter::from_fn(|| scanner.scan()));
    }
    items
}

fn framing() -> impl Strategy<Value = Framing> {
    prop_oneof![Just(Framing::Bare), Just(Framing::Prefixed)]
}

fn payload() -> impl Strategy<Value = Data> {
    (".{0,80}", any::<i64>(), any::<f64>()).prop_map(|(text, whole, real)| data!({"a": [text, whole], "b": real}))
}

/// A good frame, a frame cut short, a frame with one byte changed, or noise.
fn hostile_part() -> impl Strategy<Value = Vec<u8>> {
    let good = || (framing(), payload()).prop_map(|(framing, data)| frame(framing, "tag", &data));
    let changed = (good(), 0..24usize, any::<u8>()).prop_map(|(mut bytes, at, byte)| {
        bytes[at] = byte;
        bytes
    });
    prop_oneof![
        good(),
        (good(), 0..24usize).prop_map(|(bytes, end)| bytes[..end].to_vec()),
        changed,
        vec(any::<u8>(), 0..40)
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn events_arrive_whole_in_either_framing(sent in vec((framing(), "[a-z/é]{0,30}", payload()), 0..8), piece in 1..99usize) {
        let stream: Vec<u8> = sent.iter().flat_map(|(framing, tag, data)| frame(*framing, tag, data)).collect();
        let expected: Vec<BusItem> = sent.iter().map(|(_, tag, data)| event(tag, data)).collect();
        prop_assert_eq!(scan(&stream, piece, SMALL), expected);
    }

    #[test]
    fn where_a_damaged_stream_is_cut_changes_nothing(parts in vec(hostile_part(), 0..12), piece in 1..40usize) {
        let stream = parts.concat();
        prop_assert_eq!(scan(&stream, piece, SMALL), scan(&stream, usize::MAX, SMALL));
    }

    #[test]
    fn noise_between_frames_costs_no_event(noise in vec(any::<u8>(), 1..300), framing in framing(), data in payload()) {
        let stream = [frame(framing, "a", &data), noise, frame(framing, "b", &data)].concat();
        let items = scan(&stream, 7, SMALL);
        prop_assert_eq!(items.len(), 3);
        prop_assert_eq!((&items[0], &items[2]), (&event("a", &data), &event("b", &data)));
    }

    #[test]
    fn tcp_messages_arrive_whole_and_what_follows_cannot_panic(
        bodies in vec(payload(), 1..5), noise in vec(any::<u8>(), 0..40), piece in 1..60usize,
    ) {
        let sent: Vec<Data> = bodies.iter().map(|body| tcp_message(1, body.value())).collect();
        let stream: Vec<u8> = sent.iter().flat_map(Data::bytes).copied().chain(noise).collect();
        let (mut scanner, mut got) = (MessageScanner::new(SMALL), Vec::new());
        for piece in stream.chunks(piece) {
            scanner.buffer().extend_from_slice(piece);
            got.extend(std::iter::from_fn(|| scanner.scan().ok().flatten()));
        }
        prop_assert_eq!(&got[..sent.len()], &sent[..]);
    }
}

#[test]
fn an_event_past_a_limit_costs_itself_and_is_named() {
    let deep = (0..9).fold(Data::of(&1), |inner, _| Data::list([inner.value()]));
    for (data, limit) in [(Data::of(&"x".repeat(3000)), "limits.event_bytes"), (deep, "limits.depth")] {
        let stream = [frame(Framing::Prefixed, "bad", &data), frame(Framing::Prefixed, "next", &data!(1))].concat();
        let items = scan(&stream, 100, SMALL);
        assert!(matches!(&items[0], BusItem::Dropped { tag: Some(tag), why } if tag == "bad" && why.contains(limit)));
        assert_eq!(items[1..], [event("next", &data!(1))]);
    }
}

#[test]
fn an_oversized_event_is_not_buffered() {
    let mut scanner = EventScanner::new(SMALL);
    for piece in frame(Framing::Bare, "large", &Data::of(&"x".repeat(8 << 20))).chunks(4096) {
        scanner.buffer().extend_from_slice(piece);
        while scanner.scan().is_some() {}
        assert!(scanner.buffer().capacity() < 1 << 20);
    }
}

#[test]
fn a_large_event_arrives_whole_from_small_pieces() {
    let data = Data::of(&"x".repeat(50 << 20));
    assert!(scan(&frame(Framing::Bare, "large", &data), 1024, Limits::default()) == [event("large", &data)]);
}

#[test]
fn a_tag_cannot_forge_another_minions_return() {
    let items = scan(&frame(Framing::Bare, "salt/job/1/ret/other\n\n1", &data!({})), 64, SMALL);
    assert!(matches!(items[..], [BusItem::Dropped { .. }]), "{items:?}");
}

fn write(dir: &Path, name: &str, bytes: impl AsRef<[u8]>) {
    let path = dir.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// A master's folder, with a key for whoever runs the test.
fn folder(config: &str) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    let user = nix::unistd::User::from_uid(nix::unistd::geteuid()).unwrap().unwrap().name;
    let paths = "cachedir: /cache\npki_dir: /pki\nsock_dir: /run\nlog_file: /log";
    write(dir.path(), "master", format!("root_dir: {}\n{paths}\n{config}", dir.path().display()));
    write(dir.path(), &format!("cache/.{user}_key"), "secret");
    dir
}

async fn connect(dir: &Path, limits: Limits) -> Result<Master, Error> {
    Master::connect(&Source::Local { config_dir: dir.into(), login: None, use_token: false }, limits).await
}

fn jid(second: u32) -> Jid {
    Jid::new(format!("202601010000{second:02}000000"))
}

async fn publish(master: &Master) -> Result<Published, Error> {
    master.publish(&jid(0), &WireTarget::list(&[MinionId::new("a")]), &Call::new("test.ping")).await
}

#[tokio::test]
async fn a_bad_config_says_where_and_what_to_do() {
    let empty = tempfile::tempdir().unwrap();
    for (dir, words) in [
        (empty, "--demo"),
        (folder("a: [\n"), "master is not valid YAML: line"),
        (folder("ret_port: 99999"), "ret_port"),
        (folder("timeout: -1"), "timeout"),
        (folder("transport: raet"), "zeromq, tcp or ws"),
    ] {
        let error = connect(dir.path(), SMALL).await.err().unwrap().to_string();
        assert!(error.contains(words) && error.contains(dir.path().to_str().unwrap()), "{error}");
    }
}

#[tokio::test]
async fn includes_survive_a_bom_a_broken_file_and_a_cycle() {
    let dir = folder("timeout: 1");
    write(dir.path(), "master.d/a.conf", "\u{feff}timeout: 9\r\ninclude: a.conf\r\nnodegroups:\r\n  - webs: web*\r\n");
    write(dir.path(), "master.d/b.conf", "timeout: [");
    let master = connect(dir.path(), SMALL).await.unwrap();
    assert_eq!(master.info().timeout, Duration::from_secs(9));
    assert_eq!(master.info().nodegroups["webs"], data!("web*"));
    assert!(
        matches!(&master.info().warnings[..], [cycle, broken] if cycle.contains("a.conf") && broken.contains("b.conf"))
    );
}

#[tokio::test]
async fn a_master_that_is_down_is_unreachable_on_every_transport() {
    // Bound and not listening: it refuses connections, and nothing else can take the port.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    for transport in ["zeromq", "tcp", "ws"] {
        let dir = folder(&format!("transport: {transport}\nret_port: {}", closed.local_addr().unwrap().port()));
        let master = connect(dir.path(), SMALL).await.unwrap();
        for error in [publish(&master).await.err(), master.subscribe().await.err()] {
            assert!(
                matches!(&error, Some(Error::Unreachable(why)) if why.contains("salt-master running")),
                "{error:?}"
            );
        }
        fs::remove_dir_all(dir.path().join("cache")).unwrap();
        assert!(matches!(master.probe().await, Err(Error::Unavailable(why)) if why.contains("_key")));
    }
}

/// Publishes to a TCP master that reads the request and sends `reply`, or hangs up.
async fn publish_answered_with(reply: Option<Data>) -> Result<Published, Error> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let dir = folder(&format!("transport: tcp\nret_port: {}", listener.local_addr().unwrap().port()));
    let master = connect(dir.path(), SMALL).await.unwrap();
    let serve = async {
        let (mut stream, mut scanner) = (listener.accept().await.unwrap().0, MessageScanner::new(SMALL));
        while scanner.scan().unwrap().is_none() {
            stream.read_buf(scanner.buffer()).await.unwrap();
        }
        if let Some(reply) = reply {
            stream.write_all(tcp_message(1, reply.value()).bytes()).await.unwrap();
        }
    };
    let (result, ()) = tokio::join!(publish(&master), serve);
    assert!(listener.into_std().unwrap().accept().is_err(), "the job was sent again");
    result
}

#[tokio::test]
async fn only_a_clear_no_counts_as_not_sent() {
    let crashed = data!("Some exception handling minion payload");
    for reply in [None, Some(crashed), Some(data!({})), Some(Data::of(&"x".repeat(3000)))] {
        let result = publish_answered_with(reply).await;
        assert!(matches!(result, Err(Error::Unanswered(_))), "{result:?}");
    }
    for name in ["AuthenticationError", "AuthorizationError"] {
        let result = publish_answered_with(Some(data!({"error": {"name": name, "message": ""}}))).await;
        assert!(matches!(result, Err(Error::Refused(_))), "{result:?}");
    }
}

#[tokio::test]
async fn a_zeromq_request_that_arrived_and_got_no_answer_is_unanswered() {
    let mut socket = RepSocket::new();
    let zeromq::Endpoint::Tcp(_, port) = socket.bind("tcp://127.0.0.1:0").await.unwrap() else { unreachable!() };
    let dir = folder(&format!("ret_port: {port}"));
    let master = connect(dir.path(), SMALL).await.unwrap();
    let swallow = async {
        socket.recv().await.unwrap();
        tokio::time::pause();
    };
    let (result, ()) = tokio::join!(publish(&master), swallow);
    assert!(matches!(result, Err(Error::Unanswered(_))), "{result:?}");
}

fn write_job(dir: &Path, jid: &Jid, function: &str, returns: &[(&str, &[u8])]) {
    let hash: String = Sha256::digest(&**jid).iter().map(|byte| format!("{byte:02x}")).collect();
    let job = dir.join(format!("cache/jobs/{}/{}", &hash[..2], &hash[2..]));
    write(&job, "jid", &**jid);
    write(&job, ".load.p", data!({"fun": function, "arg": [], "tgt": "*"}).bytes());
    write(&job, ".minions.p", data!(["a", "b"]).bytes());
    write(&job, ".minions.syndic.p", data!(["b", "c"]).bytes());
    returns.iter().for_each(|(minion, bytes)| write(&job, &format!("{minion}/return.p"), bytes));
}

#[tokio::test]
async fn the_job_cache_lists_newest_first_and_a_damaged_return_is_never_good() {
    let (dir, good) = (folder(""), data!({"return": true, "retcode": 0}));
    write_job(dir.path(), &jid(3), "saltutil.find_job", &[]);
    write_job(dir.path(), &jid(2), "state.apply", &[("a", good.bytes()), ("b", b"\x82\xa1"), ("c", good.bytes())]);
    write_job(dir.path(), &jid(1), "test.ping", &[]);
    write_job(dir.path(), &jid(0), "test.ping", &[]);
    let master = connect(dir.path(), SMALL).await.unwrap();

    let jobs = master.jobs(2).await.unwrap();
    assert_eq!(jobs.iter().map(|job| job.jid.clone().unwrap()).collect::<Vec<_>>(), [jid(2), jid(1)]);
    assert_eq!(jobs[0].minions, ["a", "b", "c"].map(MinionId::new));
    let returns = master.job(&jid(2), &[MinionId::new("c")]).await.unwrap().unwrap().returns;
    assert_eq!(
        returns.iter().map(|one| (&*one.minion, one.retcode)).collect::<Vec<_>>(),
        [("a", Some(0)), ("b", Some(1))]
    );
    assert!(master.job_return(&jid(2), &MinionId::new("b/../a")).await.unwrap().is_none());
}

#[tokio::test]
async fn an_id_never_leads_out_of_the_cache() {
    let (dir, stored) = (folder(""), data!({"grains": {"os": "Debian"}}));
    write(dir.path(), "cache/minions/a/data.p", stored.bytes());
    write(dir.path(), "cache/data.p", stored.bytes());
    write(dir.path(), "cache/minions/damaged/data.p", b"\xc1");
    let ids = ["a", "..", "../minions/a", "damaged", &"long".repeat(100)].map(MinionId::new);
    let cached = connect(dir.path(), SMALL).await.unwrap().cached_minions(&ids).await.unwrap();
    assert_eq!(
        cached.iter().map(|minion| minion.grains.is_some()).collect::<Vec<_>>(),
        [true, false, false, false, false]
    );
}

#[tokio::test]
async fn the_logs_tail_starts_at_a_whole_line() {
    let dir = folder("");
    write(dir.path(), "log", "first line\nsecond\n");
    assert_eq!(connect(dir.path(), SMALL).await.unwrap().log_tail(10).await.unwrap(), "second\n");
}

#[tokio::test]
async fn the_newest_jobs_are_found_whatever_the_order_of_their_folders() {
    let (dir, nth) = (folder(""), |n: u32| Jid::new(format!("20200101000000{n:06}")));
    (0..200).rev().for_each(|n| write_job(dir.path(), &nth(n), "test.ping", &[]));
    let jobs = connect(dir.path(), SMALL).await.unwrap().jobs(2).await.unwrap();
    assert_eq!(jobs.into_iter().filter_map(|job| job.jid).collect::<Vec<_>>(), [nth(199), nth(198)]);
}
