//! Odd shapes, a long soak, and the stated limits.

use std::collections::HashMap;
use std::fs::{self, File};
use std::time::Duration;

use serde_json::{Value, json};

use crate::beside::BURST;
use crate::console::Console;
use crate::demo::Demo;
use crate::process::{Cap, Finished, Metered, NO_CAP, measure};
use crate::support::Operator;
use crate::table::{growth, median, note, row, size, time};

const MIB: usize = 1 << 20;
const CALM: Duration = Duration::from_secs(5);
/// The history fills within a day.
const SOAK_DAYS: usize = 16;

/// Saved output of a given size.
type Shape = fn(usize) -> Value;

fn state(number: usize, comment: String, result: bool, changes: Value) -> (String, Value) {
    let (id, path) = (format!("config-{number}"), format!("/etc/shop/{number}.conf"));
    let key = format!("file_|-{id}_|-{path}_|-managed");
    let result = json!({
        "name": path, "changes": changes, "result": result, "comment": comment, "__sls__": "shop",
        "__run_num__": number, "start_time": "10:14:02.118934", "duration": fastrand::f64() * 50.0, "__id__": id,
    });
    (key, result)
}

fn many_states(count: usize) -> Value {
    let changed = |number| state(number, format!("File {number} updated"), true, json!({"mode": "0644"}));
    json!({"web01": (0..count).map(changed).collect::<Value>()})
}

/// Numbers would be seen as particulars of one cause, so each gets a word of its own.
fn many_causes(count: usize) -> Value {
    let word =
        |number: usize| number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'k')).collect::<String>();
    let failed = |number| state(0, format!("The group {} is not available", word(number)), false, json!({}));
    (0..count).map(|number| (format!("web{number}"), Value::from_iter([failed(number)]))).collect()
}

fn large_diff(mebibytes: usize) -> Value {
    let diff: String = (0..mebibytes * MIB / 32).map(|line| format!("+allow 10.0.0.0/8 rule {line:08}\n")).collect();
    json!({"web01": Value::from_iter([state(0, "File updated".to_owned(), true, json!({ "diff": diff }))])})
}

pub fn shapes() {
    let shapes: [(&str, Shape, usize, &str, usize); 3] = [
        ("2,000 to 20,000 states on one minion", many_states, 20_000, "/minions/web01/changed", 20_000),
        ("1,000 to 10,000 distinct causes", many_causes, 10_000, "/causes", 10_000),
        ("a diff of 5 to 50 MiB", large_diff, 50, "/minions/web01/changed", 1),
    ];
    let operator = Operator::new([""; 0]);
    for (name, shape, full, counted_at, expected) in shapes {
        let [small, large] = [full / 10, full].map(|amount| {
            fs::write(operator.home().join("run.json"), shape(amount).to_string()).unwrap();
            let costs = [(); 5].map(|()| measure(&operator.command(&["report", "run.json"])).cost);
            (median(costs.iter().map(|cost| cost.cpu)), costs[0].peak_bytes)
        });
        let report = operator.run(&["report", "run.json", "--json"]).json();
        let found = report.pointer(counted_at).unwrap();
        assert_eq!(found.as_array().map(Vec::len).or(found.as_u64().map(|count| count as usize)), Some(expected));
        growth(&format!("report, {name}"), small, large);

        let mut console = Console::start(&operator.command(&["open", "run.json"]));
        let opened = console.sees("saved output") - console.started;
        let keys = [1, 3, 2].repeat(7).into_iter().map(|screen| {
            let took = console.switch_to(screen);
            console.press("E");
            console.watch(Duration::from_millis(30));
            took
        });
        let keys: Vec<Duration> = keys.collect();
        let (usual, worst) = (time(median(keys.iter().copied())), time(keys.into_iter().max().unwrap()));
        note("in the console", &format!("open in {}; unfolded, key to frame {usual}, worst {worst}", time(opened)));
    }
}

/// Each hour of the day: two highstates on 200 minions with their progress events, and a small job every ten seconds.
pub fn soak() {
    let mut demo = Demo::start(200, "instant");
    // A day of this fleet would not fill the default history, and then nothing would level off.
    let (operator, cron) = (demo.operator().with_config("limits: {history_bytes: 32MiB}"), demo.operator());
    let mut console = demo.console(&operator);
    let mut daily = Vec::new();
    let mut yesterdays_jobs = HashMap::new();
    for day in 0..SOAK_DAYS {
        for hour in 0..24 {
            play_hour(&mut demo, &mut console, &cron, &format!("end-of-hour-{day}-{hour}"));
        }
        // The history waits while the bus is this busy, and would else store nothing during the first days.
        console.watch(CALM);
        daily.push(console.resident_bytes());
        // A master keeps its jobs for a day.
        for folder in yesterdays_jobs.into_values() {
            fs::remove_dir_all(folder).unwrap();
        }
        yesterdays_jobs = demo.job_folders();
    }
    let sizes: Vec<String> = daily.iter().map(|&bytes| size(bytes)).collect();
    let figures = format!("after each day {}; CPU {}", sizes.join(", "), time(console.cpu()));
    let holds = daily[SOAK_DAYS - 1] * 50 < daily[SOAK_DAYS / 2 - 1] * 51;
    row(&format!("memory over {SOAK_DAYS} days of events"), &figures, "under 2% more in the second half", holds);
}

fn play_hour(demo: &mut Demo, console: &mut Console, cron: &Operator, mark: &str) {
    for _ in 0..2 {
        cron.run(&["apply", "*", "state_events=True", "--yes", "--json"]).exits(1);
    }
    for _ in 0..360 {
        demo.tell("unknown-return");
    }
    // Tells when the console has caught up. A `flood` would not do: it never ends, so it never leaves the history.
    cron.run(&["run", "web001", "test.echo", mark, "--yes"]).exits(0);
    console.switch_to(4);
    console.sees(mark);
    console.sees(" 0 dropped");
    for screen in [1, 2, 3] {
        console.switch_to(screen);
    }
}

pub fn limits() {
    let cap = |mebibytes: usize, cpu_seconds| Cap { bytes: (mebibytes * MIB) as u64, cpu_seconds };
    let judge = |work: &str, cap: Cap, outcome: &Finished, code: i32, says: &str| {
        let figures = format!("CPU {}, {}", time(outcome.cost.cpu), size(outcome.cost.peak_bytes));
        let holds = outcome.cost.code == Some(code) && outcome.stderr.contains(says);
        row(work, &figures, &format!("{} s and {} MiB", cap.cpu_seconds, cap.bytes >> 20), holds);
    };
    let mut demo = Demo::start(10, "instant");
    let operator = demo.operator();
    for (work, mebibytes, cap, says) in [
        ("an event of 255 MiB is printed", 255, cap(1024, 5), ""),
        ("an event of 257 MiB is refused by name, and the next is printed", 257, cap(64, 1), "limits.event_bytes"),
    ] {
        let listener = Metered::start(&operator.command(&["events", "--count", "1"]), cap).says("listening");
        demo.tell(&format!("oversized {mebibytes}"));
        demo.tell("unknown-return");
        judge(work, cap, &listener.finish(), 0, says);
    }

    let (operator, small) = (Operator::new([""; 0]), cap(64, 1));
    let file = operator.home().join("run.json");
    let report = || Metered::start(&operator.command(&["report", "run.json"]), small).finish();
    File::create(&file).unwrap().set_len((4 << 30) + 1).unwrap();
    judge("a file over 4 GiB is refused by name", small, &report(), 2, "limits.file_bytes");
    for (work, levels, code, says) in [
        ("128 levels of nesting are read", 128, 0, ""),
        ("129 levels are refused by name", 129, 2, "limits.depth"),
        ("a million levels are refused by name", 1_000_000, 2, "limits.depth"),
    ] {
        let run = json!({"web01": Value::from_iter([state(0, "Done".to_owned(), true, json!({"deep": "here"}))])});
        // The document, the minion, the state and its changes are four of the levels.
        let deep = format!("{}1{}", "[".repeat(levels - 4), "]".repeat(levels - 4));
        fs::write(&file, run.to_string().replace("\"here\"", &deep)).unwrap();
        judge(work, small, &report(), code, says);
    }
}

pub fn event_lines() {
    let mut demo = Demo::start(1_100, "instant");
    let operator = demo.operator();
    let command = operator.command(&["events", "*/prog/*", "--count", &BURST.to_string()]);
    let listener = Metered::start(&command, NO_CAP).says("listening");
    demo.tell(&format!("flood {BURST}"));
    let printed = listener.finish().exits(0);
    assert_eq!(printed.stdout.lines().count(), BURST);
    let figures = format!("CPU {}, {}", time(printed.cost.cpu), size(printed.cost.peak_bytes));
    note("200,000 events masked and printed as JSON lines", &figures);
}
