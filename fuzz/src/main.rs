//! The parsers that read what others wrote, each followed by what saltdeck then does with the result.
#![no_main]

use std::io::{Cursor, Read};
use std::sync::LazyLock;
use std::time::Duration;

use saltdeck::engine::{Engine, Link, Run, Settings};
use saltdeck::export;
use saltdeck::master::frame::{EventScanner, MessageScanner};
use saltdeck::master::{BusItem, Limits, sse};
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::target::{Nodegroups, Subject, Target, TargetKind};
use saltdeck::salt::text::{is_control, write_json};
use saltdeck::salt::{Event, Grains, MAX_DEPTH, json};
use saltdeck::saved::{self, SavedEnd, SavedError, SavedInput, SavedItem};

/// Small enough for an input to pass them.
const LIMITS: Limits = Limits { event_bytes: 2048, depth: 16, request_timeout: Duration::ZERO };

static PARSER: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ_PARSER").as_deref() {
    Ok("frames") => frames,
    Ok("sse") => event_stream,
    Ok("saved") => saved_output,
    Ok("targets") => targets,
    _ => panic!("set FUZZ_PARSER to frames, sse, saved or targets"),
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| PARSER(input));

fn frames(input: &[u8]) {
    same_however_cut(input, |pieces| {
        let (mut scanner, mut items) = (EventScanner::new(LIMITS), Vec::new());
        for piece in pieces {
            scanner.buffer().extend_from_slice(piece);
            items.extend(std::iter::from_fn(|| scanner.scan()));
        }
        items
    });
    let mut scanner = MessageScanner::new(LIMITS);
    scanner.buffer().extend_from_slice(input);
    while let Ok(Some(message)) = scanner.scan() {
        message.value().text();
    }
}

fn event_stream(input: &[u8]) {
    same_however_cut(input, |pieces| {
        let mut decoder = sse::Decoder::new(LIMITS);
        pieces.for_each(|piece| decoder.feed(piece));
        decoder.take()
    });
}

fn same_however_cut(input: &[u8], read: impl Fn(std::slice::Chunks<u8>) -> Vec<BusItem>) {
    let events = |size| -> Vec<Event> {
        let items = read(input.chunks(size)).into_iter();
        items.filter_map(|item| if let BusItem::Event(event) = item { Some(event) } else { None }).collect()
    };
    let whole = events(usize::MAX);
    assert_eq!(whole, events(input.len() % 61 + 1));
    follow(&whole);
}

fn saved_output(input: &[u8]) {
    let whole = read_saved(input, usize::MAX);
    // Where a long line is split, and so what is found in it, depends on how much has arrived.
    if input.split(|byte| *byte == b'\n').all(|line| line.len() < 256) && !input.contains(&0) {
        let in_pieces = read_saved(input, input.len() % 61 + 1);
        // In a line that is not UTF-8, the column of an error counts either its bytes or their replacements.
        let is_text = std::str::from_utf8(input).is_ok();
        let [whole, in_pieces] = [&whole, &in_pieces].map(|read| match read {
            Ok((items, end)) if !is_text => format!("{:?}", (items, &end.job, &end.silent, end.damage.len())),
            _ => format!("{:?}", read.as_ref().ok()),
        });
        assert_eq!(whole, in_pieces);
    }
    let Ok((items, end)) = whole else { return };
    let (mut run, mut events) = (Run::default(), Vec::new());
    for item in items {
        match item {
            SavedItem::Job(job) => run = Run::new(&job),
            SavedItem::Return(answer) => drop(run.add_printed(&answer, false)),
            SavedItem::Repeat(answer) => drop(run.add_printed(&answer, true)),
            SavedItem::Event(event) => events.push(event),
        }
    }
    run.end_printed(&end.job.unwrap_or_default(), &end.silent);
    end.damage.iter().chain(&end.notes).for_each(|note| run.note(note));
    report(&run, &follow(&events));
}

/// Gives at most `size` bytes at a time, as a pipe may.
struct Trickle {
    bytes: Cursor<Vec<u8>>,
    size: usize,
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let size = buffer.len().min(self.size);
        self.bytes.read(&mut buffer[..size])
    }
}

fn read_saved(input: &[u8], size: usize) -> Result<(Vec<SavedItem>, SavedEnd), SavedError> {
    let input = SavedInput::new("", Trickle { bytes: Cursor::new(input.to_vec()), size }, u64::MAX);
    let mut items = Vec::new();
    let end = saved::read(&[String::new()], [input].into_iter(), MAX_DEPTH, &mut |item| items.push(item))?;
    Ok((items, end))
}

fn follow(events: &[Event]) -> Engine {
    let settings = Settings {
        user: String::new(),
        nodegroups: Nodegroups::new(),
        timeout: Duration::ZERO,
        gather_timeout: Duration::ZERO,
        syndic_wait: None,
        follow_all: true,
        progress_minions: 0,
        history_bytes: 1 << 20,
        event_log_bytes: 1 << 12,
    };
    let mut engine = Engine::new(settings, Link::Offline, Default::default());
    for event in events {
        engine.set_time(event.stamp().unwrap_or(engine.now()));
        engine.ingest(event);
        assert_plain_json(|out| write_json(out, &Masker::default().event(event).data, false));
    }
    engine.settle();
    engine.runs.iter().for_each(|run| report(run, &engine));
    engine
}

fn report(run: &Run, engine: &Engine) {
    let masker = Masker::default();
    assert_plain(&export::text(run, &engine.fleet, &masker));
    assert_plain(&export::markdown(run, &engine.fleet, &masker));
    assert_plain_json(|out| write_json(out, &export::json(run, &masker), true));
    assert!(!run.is_success() || run.results.causes().is_empty(), "a success with a cause of failure");
}

fn assert_plain_json(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) {
    let mut out = Vec::new();
    write(&mut out).expect("any value can be written as JSON");
    assert_plain(std::str::from_utf8(&out).expect("JSON is UTF-8"));
}

fn assert_plain(text: &str) {
    assert!(text.chars().all(|letter| letter == '\n' || !is_control(letter)), "a control code in {text:?}");
}

fn targets(input: &[u8]) {
    const GRAINS: &str = r#"{"os": "Debian", "n": 4, "ipv4": ["10.0.0.1"], "ipv6": ["::1"], "a": {"b": [{"c": 1.5}]}}"#;
    const GROUPS: &str = r#"{"webs": "web* and G@os:Debian", "both": ["N@webs", "or", "db*"], "loop": "N@loop"}"#;
    let [grains, groups] = [GRAINS, GROUPS].map(|text| json::parse(text.as_bytes(), MAX_DEPTH).expect("valid JSON"));
    let grains = Grains::new(grains.value());
    let groups: Nodegroups = groups.value().entries().map(|(name, it)| (name.text().into(), it.to_data())).collect();
    let typed = Target::typed(&String::from_utf8_lossy(input));
    let kinds = [typed.kind, TargetKind::List, TargetKind::Grain, TargetKind::Subnet, TargetKind::Nodegroup];
    for target in kinds.map(|kind| Target { kind, ..typed.clone() }) {
        let (Ok(matcher), Ok(wire)) = (target.compile(&groups), target.to_wire(&groups)) else { continue };
        let sent = Target::from_wire(wire.target.value(), wire.kind).expect("a kind that we know");
        let sent = sent.compile(&groups).expect("what we send is a valid target");
        for id in ["web01", "db03.example.net"] {
            let minion = Subject { id, grains: Some(&grains), pillar: Some(&grains) };
            assert_eq!(matcher.matches(minion), sent.matches(minion), "we sent another target than we matched");
        }
    }
}
