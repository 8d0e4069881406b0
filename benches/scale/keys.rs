//! From a key to its frame, while a highstate of 200 states streams in.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::console::Console;
use crate::demo::{Demo, REAL_PACE};
use crate::table::{FRAME, median, note, percentile, row, time, within};

const BETWEEN_KEYS: Duration = Duration::from_millis(20);
/// One gives too few keys for a 99th percentile, and no earlier run for Triage to compare with.
const RUNS: usize = 4;
/// How the Run screen's tally ends under each grouping that `b` leads to.
const GROUPINGS: [&str; 7] = ["[Groups]", "[States]", "[Outcomes]", "[Matrix]", "[Map]", "[Slowest]", "[Minions]"];

pub fn while_streaming() {
    let [few, many] = [100, 10_000].map(slowest_hundredth);
    within("key to frame while 10,000 minions return, p99", many, FRAME);
    let ratio = many.div_duration_f64(few);
    row("that, beside 100 minions", &format!("{ratio:.1} times"), "2 times", ratio <= 2.0);
}

fn slowest_hundredth(minions: usize) -> Duration {
    let mut demo = Demo::start(minions, REAL_PACE);
    let operator = demo.operator();
    let mut console = demo.console(&operator);
    let mut keys = BTreeMap::new();
    for _ in 0..RUNS {
        console.switch_to(1);
        demo.start_highstate();
        console.sees("running");
        console.switch_to(2);
        console.sees_on_row(2, " changed  ");
        press_until_done(&mut console, &mut keys);
        assert_eq!(console.tally(), minions, "{}", console.text());
    }
    let all = || keys.values().flatten().copied();
    let medians: Vec<_> = keys.iter().map(|(key, took)| format!("{key} {}", time(median(took.clone())))).collect();
    let [p99, worst] = [99, 100].map(|percent| percentile(all(), percent));
    let figures =
        format!("{} keys; medians {}; p99 {}, worst {}", all().count(), medians.join(", "), time(p99), time(worst));
    note(&format!("{minions} minions"), &figures);
    p99
}

/// Goes round the first four screens, and on to the Run screen's next grouping. Each of those keys redraws everything.
pub fn press_until_done(console: &mut Console, keys: &mut BTreeMap<&str, Vec<Duration>>) {
    for grouping in GROUPINGS.into_iter().cycle() {
        for (screen, name) in [(3, "Triage"), (4, "Events"), (1, "Fleet"), (2, "Run")] {
            keys.entry(name).or_default().push(console.switch_to(screen));
            console.watch(BETWEEN_KEYS);
        }
        if console.text().contains("done in") {
            return;
        }
        let pressed = console.press("b");
        keys.entry("regroup").or_default().push(console.sees(grouping).saturating_duration_since(pressed));
        console.watch(BETWEEN_KEYS);
    }
}
