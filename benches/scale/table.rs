//! How figures are summed up and printed.

use std::time::Duration;

pub const FRAME: Duration = Duration::from_micros(16_667);

pub fn heading(group: &str) {
    let load = std::fs::read_to_string("/proc/loadavg").unwrap();
    println!("\n{group} (load average {})", load.split(' ').next().unwrap());
}

pub fn row(work: &str, figures: &str, target: &str, holds: bool) {
    println!("  {}  {work}: {figures}. Target: {target}", if holds { "holds " } else { "MISSED" });
}

/// A figure that has no target.
pub fn note(work: &str, figures: &str) {
    println!("          {work}: {figures}");
}

pub fn faster(work: &str, ours: Duration, theirs: Duration, times: f64) {
    let ratio = theirs.div_duration_f64(ours);
    let figures = format!("{} against {}, {ratio:.1} times less", time(ours), time(theirs));
    row(work, &figures, &format!("{times} times"), ratio >= times);
}

pub fn within(work: &str, took: Duration, most: Duration) {
    let figures = format!("{}, {:.2} of the target", time(took), took.div_duration_f64(most));
    row(work, &figures, &time(most), took <= most);
}

/// `small` and `large` are CPU time and memory, for inputs of which one is ten times the other.
pub fn growth(work: &str, small: (Duration, u64), large: (Duration, u64)) {
    let (slower, larger) = (large.0.div_duration_f64(small.0), large.1 as f64 / small.1 as f64);
    let figures = format!(
        "CPU {} to {} ({slower:.1} times), memory {} to {} ({larger:.1} times)",
        time(small.0),
        time(large.0),
        size(small.1),
        size(large.1)
    );
    row(work, &figures, "10 times, and a fifth more for noise", slower.max(larger) <= 12.0);
}

pub fn time(took: Duration) -> String {
    match took.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.2} s"),
        seconds => format!("{:.1} ms", seconds * 1e3),
    }
}

pub fn size(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

pub fn percentile<T: Ord>(samples: impl IntoIterator<Item = T>, percent: usize) -> T {
    let mut samples: Vec<T> = samples.into_iter().collect();
    samples.sort();
    samples.swap_remove((samples.len() * percent).div_ceil(100) - 1)
}

pub fn median<T: Ord>(samples: impl IntoIterator<Item = T>) -> T {
    percentile(samples, 50)
}
