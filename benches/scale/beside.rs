//! The same work, done by saltdeck and by a peer.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use regex::Regex;
use serde_json::Value;

use crate::console::Console;
use crate::demo::Demo;
use crate::lab::{self, Lab};
use crate::process::{Cost, Metered, NO_CAP, measure};
use crate::support::{Operator, wait_until};
use crate::table::{faster, median, note, row, size, time};

const SALT_TUI: &str = "0.1.4";
const ROUNDS: usize = 7;
pub const BURST: usize = 200_000;

/// One of the scripts in `peers/`, in the Python that has Salt.
pub fn script(name: &str, home: &Path) -> Command {
    let python = lab::python("import sys; print(sys.executable)", b"");
    let mut command = Command::new(python.trim_end());
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/scale/peers").join(name)).env("HOME", home);
    command
}

pub fn start_and_ping() {
    let salt_tui = install_salt_tui();
    let lab = Lab::builder().start();
    let operator = Operator::on(lab.config_dir());
    first_frame(&lab, &operator, &salt_tui);
    ping(&lab, &operator);
}

fn install_salt_tui() -> PathBuf {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("salt-tui-{SALT_TUI}"));
    let program = dir.join("bin/salt-tui");
    if !program.exists() {
        lab::python(&format!("import venv; venv.create({dir:?}, clear=True, symlinks=True, with_pip=True)"), b"");
        let mut pip = Command::new(dir.join("bin/pip"));
        pip.args(["install", "--quiet", "--disable-pip-version-check", &format!("salt-tui=={SALT_TUI}")]);
        assert!(pip.status().unwrap().success(), "cannot install salt-tui, which needs Python 3.11 or later");
    }
    program
}

fn first_frame(lab: &Lab, operator: &Operator, salt_tui: &Path) {
    // By default salt-tui, and the Salt commands that it starts, use /etc/salt and /srv/salt.
    let (home, config) = (operator.home(), operator.home().join(".config/salt-tui"));
    let (master, states) = (lab.config_dir().join("master"), lab.dir().join("states"));
    fs::create_dir_all(&config).unwrap();
    fs::write(config.join("config.toml"), format!("master_config = {master:?}\nfile_roots.base = [{states:?}]\n"))
        .unwrap();
    let mut peer = Command::new(salt_tui);
    peer.current_dir(home).env("HOME", home).env("LANG", "C.UTF-8").env("SALT_CONFIG_DIR", lab.config_dir());
    peer.env("PATH", Path::new(lab.program("salt").get_program()).parent().unwrap());

    let until = |command: &Command, texts: &[String]| {
        let mut console = Console::start(command);
        texts.iter().map(|text| console.sees(text)).max().unwrap() - console.started
    };
    let round = |_| (until(&operator.command(&[]), lab.minions()), until(&peer, &["Operations".to_owned()]));
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
    faster("start to the fleet listed, beside salt-tui's first paint", median(ours), median(theirs), 50.0);
}

fn ping(lab: &Lab, operator: &Operator) {
    let mut salt = lab.command("salt");
    salt.args(["*", "test.ping", "--out=json", "--static"]);
    let round = |_| {
        let ours = measure(&operator.command(&["run", "*", "test.ping", "--json"])).exits(0);
        let theirs = measure(&salt).exits(0);
        let [report, answers] = [&ours, &theirs].map(|side| serde_json::from_str::<Value>(&side.stdout).unwrap());
        for minion in lab.minions() {
            assert!(report["minions"][minion]["return"] == true && answers[minion] == true, "{minion} did not answer");
        }
        (ours.cost, theirs.cost)
    };
    let sides: [Vec<Cost>; 2] = (0..ROUNDS).map(round).unzip::<_, _, Vec<_>, Vec<_>>().into();
    let [ours, theirs] = sides.each_ref().map(|costs| median(costs.iter().map(|cost| cost.cpu)));
    faster("test.ping, CPU, beside salt", ours, theirs, 20.0);
    let [ours, theirs] = sides.each_ref().map(|costs| median(costs.iter().map(|cost| cost.wall)));
    faster("test.ping, wall time", ours, theirs, 5.0);
    let [ours, theirs] = sides.each_ref().map(|costs| median(costs.iter().map(|cost| cost.peak_bytes)));
    let figures = format!("{} against {}, {:.1} times less", size(ours), size(theirs), theirs as f64 / ours as f64);
    row("test.ping, memory", &figures, "3 times", ours * 3 <= theirs);
    note("test.ping, the master's and minions' own share", &time(median((0..ROUNDS).map(|_| salts_share(operator)))));
}

/// By the master's own stamps: from the event that announces a ping to its last return.
fn salts_share(operator: &Operator) -> Duration {
    let listener = Metered::start(&operator.command(&["events", "salt/job/*", "--count", "4"]), NO_CAP);
    let listener = listener.says("listening");
    operator.run(&["run", "*", "test.ping"]).exits(0);
    let stamp = |line: &str| {
        let event: Value = serde_json::from_str(line).unwrap();
        event["data"]["_stamp"].as_str().unwrap().get(..26).unwrap().parse::<jiff::civil::DateTime>().unwrap()
    };
    let stamps: Vec<_> = listener.finish().stdout.lines().map(stamp).collect();
    stamps[0].duration_until(stamps[3]).unsigned_abs()
}

pub fn report() {
    let mut demo = Demo::start(1_000, "instant");
    let ((_, job), operator) = (demo.finished_highstate(), demo.operator());
    let file = operator.home().join("run.json");
    measure(script("save_json.py", operator.home()).arg(job).arg(&file)).exits(0);

    let mut outputter = script("outputter.py", operator.home());
    outputter.arg(demo.dir()).arg(&file);
    let theirs: Vec<_> = (0..3).map(|_| measure(&outputter).exits(0)).collect();
    let ours: Vec<_> = (0..ROUNDS).map(|_| measure(&operator.command(&["report", "run.json"])).exits(1).cost).collect();

    let report = operator.run(&["report", "run.json", "--json"]).json();
    for (field, line) in [("succeeded", r"(?m)^Succeeded: +(\d+)"), ("failed", r"(?m)^Failed: +(\d+)")] {
        let line = Regex::new(line).unwrap();
        let printed: u64 = line.captures_iter(&theirs[0].stdout).map(|found| found[1].parse::<u64>().unwrap()).sum();
        let minions = report["minions"].as_object().unwrap().values();
        assert_eq!(minions.map(|minion| minion[field].as_u64().unwrap()).sum::<u64>(), printed, "states that {field}");
    }
    let theirs: Vec<Cost> = theirs.into_iter().map(|side| side.cost).collect();
    let [wall, cpu] = [|cost: &Cost| cost.wall, |cost: &Cost| cost.cpu]
        .map(|part: fn(&Cost) -> Duration| (median(ours.iter().map(part)), median(theirs.iter().map(part))));
    let work = format!("report on {} of JSON, beside Salt's outputter", size(file.metadata().unwrap().len()));
    faster(&work, wall.0, wall.1, 50.0);
    note("CPU", &format!("{} against {}", time(cpu.0), time(cpu.1)));
    note("memory", &format!("{} against {}", size(ours[0].peak_bytes), size(theirs[0].peak_bytes)));
}

/// The demo has encoded the whole burst when it answers, so both clocks start there.
pub fn flood() {
    let mut demo = Demo::start(1_100, "instant");
    let operator = demo.operator();
    let mut round = |_| {
        let mut console = demo.console(&operator);
        console.switch_to(4);
        console.watch(Duration::from_millis(500));
        let before = console.cpu();
        demo.tell(&format!("flood {BURST}"));
        let sent = std::time::Instant::now();
        let took = console.sees(&format!(" x{BURST} ")) - sent;
        console.sees(" 0 dropped");
        (took, console.cpu() - before)
    };
    let (wall, cpu): (Vec<_>, Vec<_>) = (0..3).map(&mut round).unzip();
    note("the console's CPU", &time(median(cpu)));

    wait_until("the consoles have left", || demo.tell("subscribers") == "0");
    let listener =
        Metered::start(script("listener.py", operator.home()).arg(demo.dir()).arg(BURST.to_string()), NO_CAP);
    let listener = listener.says("listening");
    demo.tell(&format!("flood {BURST}"));
    let sent = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap();
    let ended = Duration::from_secs_f64(listener.finish().exits(0).stdout.trim().parse().unwrap());
    faster("200,000 progress events, none lost, beside Salt's listener", median(wall), ended - sent, 200.0);
}
