//! The console on a highstate of 200 states, on up to 10,000 minions.

use std::time::{Duration, Instant};

use regex::Regex;

use crate::beside::script;
use crate::console::Console;
use crate::demo::{Demo, REAL_PACE, STATES, msgpack_bytes};
use crate::lab::Lab;
use crate::process::measure;
use crate::support::{Operator, wait_until};
use crate::table::{FRAME, growth, median, note, row, size, time, within};

const LARGEST: usize = 10_000;
const BETWEEN_KEYS: Duration = Duration::from_millis(20);
const IDLE_FOR: Duration = Duration::from_secs(10);
const LINK_BYTES_PER_SECOND: f64 = 256_000.0 / 8.0;

/// A console that has followed one whole run.
struct Followed {
    console: Console,
    demo: Demo,
    operator: Operator,
    jid: String,
}

pub fn large_run() {
    let [few, some] = [100, 1_000].map(|minions| {
        let Followed { console, operator, jid, demo: _demo } = follow(minions);
        ((console.cpu(), console.peak_bytes()), read_back(&operator, &jid, minions))
    });
    let Followed { mut console, mut demo, operator, jid } = follow(LARGEST);
    growth("following 100 to 1,000 minions", few.0, some.0);
    growth("following 1,000 to 10,000 minions", some.0, (console.cpu(), console.peak_bytes()));
    growth("report from the job cache, 100 to 1,000 minions", few.1, some.1);
    growth("report from the job cache, 1,000 to 10,000 minions", some.1, read_back(&operator, &jid, LARGEST));
    holding("holding 10,000 x 200 of the demo", &mut console, msgpack_bytes(&demo.job_folder(&jid)));
    retarget(&mut console, &operator);
    idle(&mut console);
    within("quit with that run loaded", console.quit(), 3 * FRAME);

    let mut console = demo.console(&operator);
    demo.tell("freeze");
    console.press("\x12");
    console.watch(Duration::from_secs(1));
    within("quit while a frozen master is asked for a ping", console.quit(), 3 * FRAME);
}

fn follow(minions: usize) -> Followed {
    let mut demo = Demo::start(minions, REAL_PACE);
    let operator = demo.operator();
    let mut console = demo.console(&operator);
    let jid = demo.start_highstate();
    console.switch_to(2);
    console.sees("done in");
    assert_eq!(console.tally(), minions, "{}", console.text());
    console.switch_to(3);
    console.sees(" cause");
    console.switch_to(2);
    Followed { console, demo, operator, jid }
}

fn read_back(operator: &Operator, jid: &str, minions: usize) -> (Duration, u64) {
    let report = measure(&operator.command(&["report", jid, "--json"])).exits(1);
    let json: serde_json::Value = serde_json::from_str(&report.stdout).unwrap();
    let answered = json["minions"].as_object().unwrap().values().filter(|minion| minion["status"] != "no_response");
    assert_eq!(answered.count(), minions);
    (report.cost.cpu, report.cost.peak_bytes)
}

/// The whole process at its peak. Unfolding everything and going to the end shows that the last row is there.
fn holding(work: &str, console: &mut Console, msgpack: u64) {
    assert_eq!(console.tally(), LARGEST, "{}", console.text());
    console.press("EG");
    console.watch(Duration::from_millis(500));
    console.sees("changed on ");
    console.press("Cg");
    let held = console.peak_bytes();
    let figures = format!("{} for {} of msgpack, {:.2} of it", size(held), size(msgpack), held as f64 / msgpack as f64);
    row(work, &figures, "under half, and under 300 MB", held * 2 < msgpack && held < 300_000_000);
}

fn retarget(console: &mut Console, operator: &Operator) {
    console.switch_to(1);
    let mut took = Vec::new();
    for role in ["web", "api", "db", "cache", "worker"].repeat(3) {
        let target =
            format!("( G@role:{role} or lb* ) and P@osfinger:(Debian|Ubuntu).* and not E@.*7$ and S@10.0.0.0/8");
        let listed = operator.run(&["minions", "-C", &target, "--json"]).exits(0).json();
        console.press("/");
        console.watch(BETWEEN_KEYS);
        let pressed = console.press(&format!("\x1b[200~{target}\x1b[201~"));
        took.push(console.sees(&format!(" {} of {LARGEST} match", listed.as_object().unwrap().len())) - pressed);
        console.press("\x1b");
        console.sees("every minion");
    }
    within("retargeting 10,000 minions by five terms, key to frame", median(took), FRAME);
}

fn idle(console: &mut Console) {
    let without_times =
        |console: &Console| Regex::new(r"\d+[smh]?| ").unwrap().replace_all(&console.text(), "").into_owned();
    // The history is still storing the run, and rests for up to five seconds before it looks at it again.
    let settling = Instant::now();
    wait_until("the history has taken in the run", || {
        let before = console.cpu();
        console.watch(Duration::from_secs(6));
        console.cpu() - before < Duration::from_millis(50)
    });
    note("until the background work had ended, at most", &time(settling.elapsed()));
    let (before, cpu, shown) = (console.arrivals.len(), console.cpu_by_thread(), without_times(console));
    console.watch(IDLE_FOR);
    let since = |(thread, spent)| spent - cpu.get(&thread).copied().unwrap_or_default();
    let share = 100.0 * console.cpu_by_thread().into_iter().map(since).sum::<Duration>().div_duration_f64(IDLE_FOR);
    let bytes = console.arrivals[before..].iter().map(|(_, bytes)| bytes).sum::<usize>() / IDLE_FOR.as_secs() as usize;
    let figures = format!("{share:.3}% CPU, {bytes} bytes a second");
    let holds = share < 0.1 && without_times(console) == shown;
    row("idle in Fleet with that run loaded", &figures, "under 0.1%, and only ages and the clock change", holds);
}

pub fn slow_terminals() {
    let mut demo = Demo::start(LARGEST, REAL_PACE);
    let (remote, away) = (demo.operator(), demo.operator());
    let (mut watching, mut stalled) = (demo.console(&remote), demo.console(&away));
    // Enough whole frames to fill the terminal's buffer.
    for key in "1234".repeat(10).chars() {
        stalled.press(&key.to_string());
        std::thread::sleep(BETWEEN_KEYS);
    }
    demo.start_highstate();
    watching.switch_to(2);
    watching.sees("done in");
    assert_eq!(watching.tally(), LARGEST);

    // A link with unlimited buffers, as SSH nearly is: each piece waits for those before it.
    let (mut free, mut behind) = (watching.started, Duration::ZERO);
    for &(at, bytes) in &watching.arrivals {
        free = free.max(at) + Duration::from_secs_f64(bytes as f64 / LINK_BYTES_PER_SECOND);
        behind = behind.max(free - at);
    }
    within("watching that run over 256 kbit/s, furthest behind", behind, Duration::from_secs(1));

    // Had it stopped reading the bus, it would now need seconds to take in the returns.
    let ended = Instant::now();
    stalled.press("2");
    stalled.sees("done in");
    within("a console that nobody reads has the whole run, after the other", ended.elapsed(), Duration::from_secs(1));
    assert_eq!(stalled.tally(), LARGEST);
}

/// Three real minions' returns, dealt out to 10,000 with each one's own id, timings and pids.
pub fn captured_returns() {
    let captured = {
        let lab = Lab::builder().start();
        lab.write_state("site.sls", include_str!("peers/site.sls"));
        lab.salt(&["*", "state.apply", "site", "pillar={release: 1}", "-t", "120"]);
        lab.salt(&["*", "state.apply", "site", "pillar={release: 2}", "-t", "120", "--out=json", "--static"])
    };
    let mut demo = Demo::start(LARGEST, "instant");
    let ((jid, job), operator) = (demo.finished_highstate(), demo.operator());
    let file = operator.home().join("captured.json");
    std::fs::write(&file, captured).unwrap();
    measure(script("deal_returns.py", operator.home()).arg(file).arg(&job).arg(STATES.to_string())).exits(0);
    let mut console = Console::start(&operator.command(&["watch", &jid]));
    let took = console.sees(&format!("{LARGEST} changed")) - console.started;
    note("opening it from the job cache", &time(took));
    holding("holding 10,000 x 200 from real Salt", &mut console, msgpack_bytes(&job));
}
