//! A scrape of a collector that watches 10,000 minions.

use std::time::{Duration, Instant};

use crate::demo::Demo;
use crate::process::measure;
use crate::support::{Collector, Webhook};
use crate::table::{median, note, size, time, within};

const MINIONS: usize = 10_000;
const SCRAPES: usize = 50;
const TARGET: Duration = Duration::from_millis(100);

pub fn scrape() {
    let mut demo = Demo::start(MINIONS, "instant");
    let webhook = Webhook::start();
    let operator = demo.operator().with_config(&format!("alerts: {{after: 1s, webhook: '{}'}}", webhook.url()));
    let collector = Collector::start(&operator);
    collector.has_series(&["saltdeck_current", "} 1"]);

    // These scrapes come while the collector stores the whole fleet's returns.
    demo.start_highstate();
    let (began, mut slowest) = (Instant::now(), Duration::ZERO);
    let metrics = loop {
        let (took, metrics) = timed_scrape(&collector);
        slowest = slowest.max(took);
        if metrics.matches("\nsaltdeck_minion_last_run_timestamp_seconds{").count() == MINIONS {
            break metrics;
        }
        assert!(began.elapsed() < Duration::from_mins(10), "the collector has not stored the run");
        std::thread::sleep(Duration::from_millis(500));
    };
    let work = format!("A scrape of {MINIONS} minions, {}", size(metrics.len() as u64));
    within(&work, median((0..SCRAPES).map(|_| timed_scrape(&collector).0)), TARGET);
    within("The slowest while all of them return", slowest, TARGET);

    let status = std::fs::read_to_string(format!("/proc/{}/status", collector.process.id())).unwrap();
    let peak: u64 = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    note("The collector's peak memory", &size(peak << 10));
    let print = |_| measure(&operator.command(&["status", "--prometheus"])).exits(0).cost.wall;
    note("status --prometheus", &time(median((0..5).map(print))));
}

fn timed_scrape(collector: &Collector) -> (Duration, String) {
    let began = Instant::now();
    let metrics = collector.metrics();
    (began.elapsed(), metrics)
}
