//! Which calls take a minion down, and how to tell that it has started anew.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::input_templates::START;
use super::{Call, Value};

/// What a rollout waits for after its job.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum WaitFor {
    #[default]
    Nothing,
    Restart,
    Reboot,
}

impl WaitFor {
    pub const ALL: [Self; 3] = [Self::Nothing, Self::Restart, Self::Reboot];

    pub fn name(self) -> &'static str {
        match self {
            Self::Nothing => "nothing",
            Self::Restart => "restart",
            Self::Reboot => "reboot",
        }
    }

    pub fn is_nothing(&self) -> bool {
        *self == Self::Nothing
    }
}

/// One life of a minion's process.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Start {
    /// Empty on any other system than Linux.
    pub boot: String,
    pub process: String,
}

impl Start {
    pub fn call() -> Call {
        Call::of_template(&START)
    }

    pub fn is_asked_by(call: &Call) -> bool {
        call.get("string").is_some_and(|template| template.text() == START.fixed[0].1)
    }

    pub fn read(answer: Value) -> Option<Self> {
        let text = answer.as_str()?;
        let (boot, process) = text.trim().split_once('/')?;
        let is_id = |id: &str| id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let is_whole = is_id(boot) && is_id(process) && !process.is_empty();
        is_whole.then(|| Self { boot: boot.to_owned(), process: process.to_owned() })
    }

    pub fn can_show(&self, awaited: WaitFor) -> bool {
        awaited != WaitFor::Reboot || !self.boot.is_empty()
    }

    pub fn is_later_than(&self, noted: &Self, awaited: WaitFor) -> bool {
        if awaited == WaitFor::Reboot { self.can_show(awaited) && self.boot != noted.boot } else { self != noted }
    }
}

/// How a call takes its minion down, as far as its words show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outage {
    pub kind: WaitFor,
    /// The call asks for it to begin so much later.
    pub delay: Duration,
    /// A command decides for itself whether to do it.
    pub is_conditional: bool,
}

impl Outage {
    pub fn of(call: &Call) -> Option<Self> {
        let argument = |name: &str| call.get(name).or(call.args.first().map(|first| first.value())).map(Value::text);
        let certain = |kind| Some(Self { kind, delay: Duration::ZERO, is_conditional: false });
        let (module, name) = call.function.split_once('.')?;
        match (module, name) {
            ("system", "reboot") => {
                let delay = argument("at_time").map_or(Duration::ZERO, |time| minutes(&time));
                Some(Self { kind: WaitFor::Reboot, delay, is_conditional: false })
            }
            ("system", "init") if argument("runlevel")? == "6" => certain(WaitFor::Reboot),
            ("system", "shutdown") if call.get("reboot")?.is_truthy() => certain(WaitFor::Reboot),
            ("minion", "restart") => certain(WaitFor::Restart),
            ("service", "restart" | "force_reload") if is_minion_service(&argument("name")?) => {
                certain(WaitFor::Restart)
            }
            ("cmd", _) if name.starts_with("run") || name == "shell" || name == "retcode" => {
                Self::of_command(&argument("cmd")?)
            }
            _ => None,
        }
    }

    fn of_command(line: &str) -> Option<Self> {
        static BETWEEN_COMMANDS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"[;&|\n(){}]| -c +['"]"#).expect("the pattern is valid"));
        let commands: Vec<Vec<&str>> = BETWEEN_COMMANDS.split(line).map(words_of).collect();
        let (kind, delay) = commands.iter().filter_map(|words| outage_of(words)).max()?;
        let decides = |words: &Vec<&str>| words.first().is_some_and(|program| DECIDING.contains(program));
        Some(Self { kind, delay, is_conditional: line.contains("||") || commands.iter().any(decides) })
    }
}

const DECIDING: [&str; 8] = ["if", "test", "[", "[[", "case", "grep", "needs-restarting", "needrestart"];
/// These words only lead up to the program that does the work.
const LEADING: [&str; 8] = ["sudo", "nohup", "setsid", "exec", "then", "else", "do", "systemd-run"];

/// From the program's name on, which has lost its folder.
fn words_of(command: &str) -> Vec<&str> {
    let words = command.split_whitespace().map(|word| word.trim_matches(['\'', '"']));
    let mut words: Vec<&str> = words.skip_while(|word| LEADING.contains(word) || word.starts_with('-')).collect();
    if let Some(program) = words.first_mut() {
        *program = program.rsplit('/').next().unwrap_or(program);
    }
    words
}

fn outage_of(words: &[&str]) -> Option<(WaitFor, Duration)> {
    let (program, arguments) = words.split_first()?;
    let has = |wanted: &[&str]| arguments.iter().any(|word| wanted.contains(word));
    let names_minion = arguments.iter().any(|word| is_minion_service(word));
    let kind = match *program {
        "reboot" if !has(&["--help", "-w", "--wtmp-only"]) => WaitFor::Reboot,
        "shutdown" if has(&["-r", "--reboot", "/r"]) && !has(&["-c", "-k"]) => {
            let time = arguments.iter().find(|word| word.starts_with('+'));
            return Some((WaitFor::Reboot, time.map_or(Duration::ZERO, |time| minutes(time))));
        }
        "init" | "telinit" if has(&["6"]) => WaitFor::Reboot,
        "systemctl" if has(&["reboot", "kexec"]) => WaitFor::Reboot,
        "salt-call" if has(&["system.reboot"]) => WaitFor::Reboot,
        "systemctl" | "service" | "rc-service" | "supervisorctl" | "salt-call"
            if names_minion && has(&["restart", "try-restart", "service.restart"]) =>
        {
            WaitFor::Restart
        }
        _ if is_minion_service(program) && has(&["restart"]) => WaitFor::Restart,
        _ => return None,
    };
    Some((kind, Duration::ZERO))
}

fn is_minion_service(name: &str) -> bool {
    matches!(name.trim_end_matches(".service"), "salt-minion" | "salt_minion" | "venv-salt-minion")
}

/// `shutdown` takes `+5` or `5`. For a time of day, the operator must say how long to wait.
fn minutes(time: &str) -> Duration {
    Duration::from_mins(time.trim_start_matches('+').parse::<u16>().unwrap_or(0).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::salt::{Client, Data, args};

    fn outage(line: &str) -> Option<(WaitFor, u64, bool)> {
        let words = args::split(line).unwrap();
        let found = Outage::of(&args::parse(&words[0], &words[1..]))?;
        Some((found.kind, found.delay.as_secs() / 60, found.is_conditional))
    }

    #[test]
    fn a_call_that_takes_its_minion_down_is_known_by_its_words() {
        let reboots = [
            "system.reboot",
            "system.init 6",
            "cmd.run reboot",
            "cmd.run 'apt-get -y upgrade && /sbin/shutdown -r now'",
            "cmd.run_bg cmd='sleep 10; sudo systemctl reboot'",
            r#"cmd.run "nohup sh -c 'sleep 5; reboot' &""#,
            "cmd.run 'systemctl restart salt-minion; reboot'",
        ];
        for line in reboots {
            assert_eq!(outage(line), Some((WaitFor::Reboot, 0, false)), "{line}");
        }
        let restarts = [
            "minion.restart",
            "service.restart salt-minion",
            "service.restart name=salt-minion.service",
            "cmd.run 'service salt-minion restart'",
            "cmd.run_bg 'salt-call --local service.restart salt-minion'",
            "cmd.run '/etc/init.d/salt-minion restart'",
        ];
        for line in restarts {
            assert_eq!(outage(line), Some((WaitFor::Restart, 0, false)), "{line}");
        }
        assert_eq!(outage("system.reboot at_time=5"), Some((WaitFor::Reboot, 5, false)));
        assert_eq!(outage("cmd.run 'shutdown -r +30'"), Some((WaitFor::Reboot, 30, false)));
        assert_eq!(outage("cmd.run '[ -f /run/reboot-required ] && reboot'"), Some((WaitFor::Reboot, 0, true)));
        let harmless = [
            "cmd.run 'last reboot'",
            "cmd.run 'echo reboot'",
            "cmd.run 'shutdown -c'",
            "cmd.run 'cat /var/run/reboot-required'",
            "cmd.run 'systemctl status salt-minion'",
            "service.restart nginx",
            "system.shutdown",
        ];
        for line in harmless {
            assert_eq!(outage(line), None, "{line}");
        }
    }

    #[test]
    fn only_our_own_template_counts_as_reading_and_only_ids_are_taken_from_its_answer() {
        assert!(Start::call().only_reads(Client::Minions));
        assert!(!Start::call().kwarg("path", "/tmp/other").only_reads(Client::Minions));
        assert!(!Start::call().kwarg("string", "{{ salt['cmd.run']('id') }}").only_reads(Client::Minions));
        let read = |text: &str| Start::read(Data::of(text).value());
        assert!(read("/412").is_some_and(|start| !start.can_show(WaitFor::Reboot)));
        for text in ["", "a/", "ERROR: No such file /proc/1/stat", "a/1\u{1b}[0m"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
