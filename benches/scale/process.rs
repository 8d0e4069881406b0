//! What one command costs.
//!
//! The kernel gives only the largest peak memory among a process's children. So each command runs as the only child of
//! a meter, which is this program started again.

use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{RLIM_INFINITY, Resource, UsageWho, getrusage, setrlimit};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

pub const AS_METER: &str = "--meter";

#[derive(Serialize, Deserialize)]
pub struct Cost {
    pub wall: Duration,
    pub cpu: Duration,
    pub peak_bytes: u64,
    pub code: Option<i32>,
}

pub struct Finished {
    pub cost: Cost,
    pub stdout: String,
    pub stderr: String,
}

/// Past either, the kernel ends the command or refuses it memory.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cap {
    pub bytes: u64,
    pub cpu_seconds: u64,
}

pub const NO_CAP: Cap = Cap { bytes: RLIM_INFINITY, cpu_seconds: RLIM_INFINITY };

pub struct Metered {
    meter: Child,
    /// Its cost, standard output and standard error.
    files: [NamedTempFile; 3],
}

impl Metered {
    pub fn start(command: &Command, cap: Cap) -> Self {
        let files = [(); 3].map(|()| NamedTempFile::new().unwrap());
        let mut meter = Command::new(std::env::current_exe().unwrap());
        meter.arg(AS_METER).arg(files[0].path()).arg(serde_json::to_string(&cap).unwrap());
        meter.arg(command.get_program()).args(command.get_args()).env_clear().env("PATH", "/usr/bin:/bin");
        meter.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        meter.current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
        meter.stdin(Stdio::null()).stdout(files[1].reopen().unwrap()).stderr(files[2].reopen().unwrap());
        Self { meter: meter.spawn().unwrap(), files }
    }

    /// Waits until it has written this to standard error.
    pub fn says(self, text: &str) -> Self {
        crate::support::wait_until(text, || read(&self.files[2]).contains(text));
        self
    }

    pub fn finish(mut self) -> Finished {
        assert!(self.meter.wait().unwrap().success(), "{}", read(&self.files[2]));
        let [cost, stdout, stderr] = self.files.each_ref().map(read);
        Finished { cost: serde_json::from_str(&cost).unwrap(), stdout, stderr }
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.cost.code, Some(code), "{}", self.stderr);
        self
    }
}

pub fn measure(command: &Command) -> Finished {
    Metered::start(command, NO_CAP).finish()
}

/// The CPU time of a process that still runs, in steps of 10 ms.
pub fn cpu_of(pid: u32) -> Duration {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    ticks.map(|ticks| Duration::from_millis(10) * ticks.parse().unwrap()).sum()
}

pub fn be_meter(words: &[String]) -> ExitCode {
    let [cost_file, cap, program, arguments @ ..] = words else { return ExitCode::FAILURE };
    let cap: Cap = serde_json::from_str(cap).unwrap();
    for (resource, most) in [(Resource::RLIMIT_DATA, cap.bytes), (Resource::RLIMIT_CPU, cap.cpu_seconds)] {
        if most != RLIM_INFINITY {
            setrlimit(resource, most, most).unwrap();
        }
    }
    let started = Instant::now();
    let code = Command::new(program).args(arguments).status().unwrap().code();
    let (wall, usage) = (started.elapsed(), getrusage(UsageWho::RUSAGE_CHILDREN).unwrap());
    let cpu = Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds().unsigned_abs());
    let cost = Cost { wall, cpu, peak_bytes: usage.max_rss().unsigned_abs() << 10, code };
    std::fs::write(cost_file, serde_json::to_vec(&cost).unwrap()).unwrap();
    ExitCode::SUCCESS
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}
