//! salt-api's way in, against loopback mocks: the event stream, TLS, redirects, proxies and tokens.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use saltdeck::data;
use saltdeck::master::sse::Decoder;
use saltdeck::master::{ApiEnvironment, BusItem, Error, Limits, Login, Master, Published, Source, Tls};
use saltdeck::salt::target::WireTarget;
use saltdeck::salt::{Call, Event, Jid, MinionId};
use secrecy::ExposeSecret;
use tempfile::TempDir;

const SMALL: Limits = Limits { event_bytes: 500, depth: 8, request_timeout: Duration::from_secs(60) };

fn decode(stream: &[u8], piece: usize) -> Vec<BusItem> {
    let mut decoder = Decoder::new(SMALL);
    stream.chunks(piece).for_each(|piece| decoder.feed(piece));
    decoder.take()
}

fn sent(tag: &str, text: &str) -> String {
    format!("tag: {tag}\ndata: {}\n\n", serde_json::json!({"tag": tag, "data": {"text": text}}))
}

fn event(tag: &str, text: &str) -> BusItem {
    BusItem::Event(Event::new(tag.to_owned(), data!({ "text": text })))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn streamed_events_arrive_whole(texts in vec("(?s).{0,50}", 0..6), crlf: bool, piece in 1..80usize) {
        let stream: String = texts.iter().map(|text| format!(": comment\n{}", sent("a/b", text))).collect();
        let stream = format!("retry: 400\n{stream}").replace('\n', if crlf { "\r\n" } else { "\n" });
        prop_assert_eq!(decode(stream.as_bytes(), piece), texts.iter().map(|text| event("a/b", text)).collect::<Vec<_>>());
    }

    #[test]
    fn damage_costs_only_its_event_wherever_the_stream_is_cut(
        noise in vec("data:|tag:|\n|\r|\\{|\\[{20}|x{900}|.{0,9}", 0..20), piece in 1..80usize,
    ) {
        let stream = format!("{}\n\n{}", noise.concat(), sent("last", "whole"));
        let items = decode(stream.as_bytes(), piece);
        prop_assert_eq!(items.last(), Some(&event("last", "whole")));
        prop_assert_eq!(items, decode(stream.as_bytes(), usize::MAX));
    }
}

#[test]
fn an_oversized_streamed_event_is_named() {
    let items = decode(sent("large", &"x".repeat(9000)).as_bytes(), 64);
    assert!(
        matches!(&items[..], [BusItem::Dropped { tag: Some(tag), why }] if tag == "large" && why.contains("limits."))
    );
}

#[test]
fn variables_win_over_the_main_section_of_pepperrc() {
    let file = "\u{feff}[other]\r\nSALTAPI_EAUTH=ldap\r\n[main]\r\n# SALTAPI_URL=no\r\n\
                SALTAPI_URL = https://salt.example:8000\r\nSALTAPI_USER=file\r\nsaltapi_pass: a=b#c\r\n";
    let found = ApiEnvironment::from_parts(file, |name| (name == "SALTAPI_USER").then(|| "variable".to_owned()));
    assert_eq!((found.url.unwrap(), found.user.unwrap()), ("https://salt.example:8000".into(), "variable".into()));
    assert_eq!((found.password.unwrap().expose_secret(), found.eauth), ("a=b#c", None));
}

/// Answers requests in order from a script, then holds them in silence. An empty answer hangs up.
struct Mock {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    fn new(script: &[String]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, mut script) = (Arc::clone(&mock.requests), Vec::from(script).into_iter());
        std::thread::spawn(move || {
            let mut held = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let request = read_request(&stream);
                requests.lock().unwrap().push(request);
                let answer = script.next();
                let _ = stream.write_all(answer.as_deref().unwrap_or_default().as_bytes());
                if answer.is_none_or(|answer| answer == STREAM_HEADERS) {
                    held.push(stream);
                }
            }
        });
        mock
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

const STREAM_HEADERS: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n";

/// The method and path.
fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
    head.first().map_or("", |line| line.trim_end_matches(" HTTP/1.1")).to_owned()
}

fn answer(status: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn granted() -> String {
    answer("200 OK", r#"{"return": [{"token": "1"}]}"#)
}

async fn connect_with(url: &str, tls: Tls) -> Result<Master, Error> {
    let login = Some(Login { eauth: "pam".into(), user: "ops".into(), password: "hunter2".into() });
    Master::connect(&Source::Api { url: url.into(), login, user: None, tls, allow_http: false, token_dir: None }, SMALL)
        .await
}

async fn connect(url: &str) -> Result<Master, Error> {
    connect_with(url, Tls::default()).await
}

/// The result of one publish after a login, and the requests that it made.
async fn publish(script: &[String]) -> (Result<Published, Error>, Vec<String>) {
    let mock = Mock::new(&[&[granted()], script].concat());
    let (master, target) = (connect(&mock.url).await.unwrap(), WireTarget::list(&[MinionId::new("a")]));
    let result = master.publish(&Jid::new("1"), &target, &Call::new("test.ping")).await;
    (result, mock.requests().split_off(1))
}

#[tokio::test]
async fn a_publish_that_may_have_arrived_is_unanswered_and_not_repeated() {
    for doubtful in [
        String::new(),
        answer("500 Internal Server Error", ""),
        answer("502 Bad Gateway", ""),
        answer("503 Service Unavailable", "<p>Salt request timed out.</p>"),
        answer("200 OK", "<html>"),
        answer("200 OK", r#"{"return": ["Unexpected exception while handling request: timed out"]}"#),
        granted().replace("]}", ""),
    ] {
        let (result, requests) = publish(std::slice::from_ref(&doubtful)).await;
        assert!(matches!(result, Err(Error::Unanswered(_))), "{doubtful}: {result:?}");
        assert_eq!(requests, ["POST /"]);
    }
}

#[tokio::test]
async fn a_publish_is_repeated_only_after_its_token_was_refused() {
    let expired = answer("401 Unauthorized", "<p>No permission -- see authorization schemes</p>");
    let done = answer("200 OK", r#"{"return": [{"jid": "1", "minions": ["a"]}]}"#);
    let (result, requests) = publish(&[expired.clone(), granted(), done]).await;
    assert_eq!(result.unwrap().minions, [MinionId::new("a")]);
    assert_eq!(requests, ["POST /", "POST /login", "POST /"]);

    let (result, _) = publish(&[expired, String::new()]).await;
    assert!(matches!(result, Err(Error::Unreachable(_))), "a lost login is not a lost job: {result:?}");

    let (result, requests) = publish(&[answer("401 Unauthorized", "<p>Authorization error occurred.</p>")]).await;
    assert!(matches!(&result, Err(Error::Refused(why)) if why.contains("ops run test.ping")), "{result:?}");
    assert_eq!(requests, ["POST /"]);
}

#[tokio::test]
async fn a_disabled_client_gets_the_line_to_add() {
    let (result, _) = publish(&[answer("400 Bad Request", "<p>Client disabled: 'local_async'.</p>")]).await;
    assert!(matches!(&result, Err(Error::Refused(why)) if why.contains("netapi_enable_clients: [local_async")));
}

#[tokio::test]
async fn credentials_never_follow_a_redirect() {
    let elsewhere = Mock::new(&[granted(), granted()]);
    let redirect = answer(&format!("307 Temporary Redirect\r\nLocation: {}/login", elsewhere.url), "");
    let at_login = connect(&Mock::new(std::slice::from_ref(&redirect)).url).await.err();
    for error in [at_login, publish(&[redirect]).await.0.err()] {
        assert!(matches!(&error, Some(Error::Refused(why)) if why.contains(&elsewhere.url)), "{error:?}");
    }
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn plain_http_beyond_loopback_needs_the_flag() {
    let mock = Mock::new(&[granted()]);
    // Linux takes 0.0.0.0 to mean this machine, so it reaches the mock without being a loopback address.
    let url = mock.url.replace("127.0.0.1", "0.0.0.0");
    assert!(connect(&url).await.err().unwrap().to_string().contains("--allow-http"));
    assert!(mock.requests().is_empty());
}

#[tokio::test]
async fn a_url_may_have_a_path_but_no_password() {
    let mock = Mock::new(&[granted()]);
    let error = connect(&mock.url.replace("//", "//ops:hunter2@")).await.err().unwrap().to_string();
    assert!(error.contains("SALTAPI_PASS") && !error.contains("hunter2"), "{error}");
    connect(&format!("{}/salt", mock.url)).await.unwrap();
    assert_eq!(mock.requests(), ["POST /salt/login"]);
}

#[tokio::test]
async fn a_proxy_that_holds_or_blocks_the_stream_is_named() {
    let fails = async |script: &[String]| {
        let mock = Mock::new(&[&[granted()], script].concat());
        let error = connect(&mock.url).await.unwrap().subscribe().await.err();
        assert!(matches!(&error, Some(Error::Unavailable(why)) if why.contains("proxy")), "{error:?}");
    };
    let (headers_only, blocked, cut) = ([STREAM_HEADERS.to_owned()], [answer("403 Forbidden", "")], [String::new()]);
    tokio::join!(fails(&[]), fails(&headers_only), fails(&blocked), fails(&cut));
}

#[tokio::test]
async fn a_stream_gives_its_events_and_then_says_that_it_ended() {
    let mock = Mock::new(&[granted(), format!("{STREAM_HEADERS}retry: 400\n{}", sent("a", "b"))]);
    let mut bus = connect(&mock.url).await.unwrap().subscribe().await.unwrap();
    assert_eq!(bus.next().await.unwrap(), [event("a", "b")]);
    assert!(matches!(bus.next().await, Err(Error::Unreachable(_))));
}

fn certificates() -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab/certificates");
    let output = Command::new("bash").arg(script).arg(dir.path()).output().unwrap();
    assert!(output.status.success(), "openssl failed: {}", String::from_utf8_lossy(&output.stderr));
    dir
}

struct TlsServer {
    url: String,
    process: Child,
}

impl TlsServer {
    fn start(certificates: &Path, options: &[&str]) -> Self {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lab/tls_server.py");
        let mut command = Command::new("python3");
        command.arg(script).arg(certificates).args(options);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().expect("the server's port").unwrap();
        Self { url: format!("https://127.0.0.1:{port}"), process }
    }
}

impl Drop for TlsServer {
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}

#[tokio::test]
async fn tls_trusts_only_the_named_authority_and_host() {
    let (ours, others) = (certificates(), certificates());
    let server = TlsServer::start(ours.path(), &[]);
    let trusting = |dir: &TempDir| Tls { ca: Some(dir.path().join("ca.pem")), ..Tls::default() };
    connect_with(&server.url, trusting(&ours)).await.unwrap();
    connect_with(&server.url, Tls { skip_verify: true, ..Tls::default() }).await.unwrap();

    let other_name = server.url.replace("127.0.0.1", "localhost");
    for (url, tls) in [(&server.url, Tls::default()), (&server.url, trusting(&others)), (&other_name, trusting(&ours))]
    {
        let error = connect_with(url, tls).await.err().unwrap().to_string();
        assert!(error.contains("--ca"), "{error}");
    }
    let not_a_ca = Tls { ca: Some(ours.path().join("ca.key")), ..Tls::default() };
    assert!(connect_with(&server.url, not_a_ca).await.err().unwrap().to_string().contains("ca.key"));
}

#[tokio::test]
async fn a_client_certificate_opens_a_server_that_demands_one() {
    let dir = certificates();
    let server = TlsServer::start(dir.path(), &["--client-cert"]);
    let file = |name| Some(dir.path().join(name));
    let without = Tls { ca: file("ca.pem"), ..Tls::default() };
    let with = Tls { client_cert: file("client.pem"), client_key: file("client.key"), ..without.clone() };
    assert!(matches!(connect_with(&server.url, without).await, Err(Error::Unreachable(_))));
    connect_with(&server.url, with).await.unwrap();
}

#[tokio::test]
async fn after_a_server_error_only_a_runner_that_reads_is_asked_again() {
    let done = answer("200 OK", r#"{"return": [{"data": {"success": true, "return": ["base"]}}]}"#);
    for (function, asked) in [("fileserver.envs", 2), ("fileserver.update", 1)] {
        let mock = Mock::new(&[granted(), answer("500 Internal Server Error", ""), done.clone()]);
        let result = connect(&mock.url).await.unwrap().runner(&Call::new(function)).await;
        assert_eq!((result.is_ok(), mock.requests().len() - 1), (asked == 2, asked), "{function}: {result:?}");
    }
}

#[tokio::test]
async fn a_login_is_tried_again_after_a_server_error_but_never_after_a_refusal() {
    for (status, asked) in [("500 Internal Server Error", 2), ("401 Unauthorized", 1)] {
        let mock = Mock::new(&[answer(status, ""), granted()]);
        assert_eq!((connect(&mock.url).await.is_ok(), mock.requests().len()), (asked == 2, asked), "{status}");
    }
}

#[tokio::test]
async fn a_job_gives_a_request_in_flight_a_head_start_but_does_not_wait_for_its_answer() {
    let mock = Mock::new(&[granted()]);
    let (master, target) = (connect(&mock.url).await.unwrap(), WireTarget::list(&[MinionId::new("a")]));
    let (read, jid, ping) = (Call::new("manage.versions"), Jid::new("1"), Call::new("test.ping"));
    let both_arrive = async {
        while mock.requests().len() < 3 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let began = Instant::now();
    tokio::select! {
        biased;
        result = master.runner(&read) => panic!("the mock never answers: {result:?}"),
        result = master.publish(&jid, &target, &ping) => panic!("the mock never answers: {result:?}"),
        () = both_arrive => assert!(began.elapsed() >= Duration::from_secs(2)),
    }
}
