//! What kind of demo to run.

use std::io;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::grains::MASTER_NAME;
use super::scenario::FEWEST_STATES;

pub const MOST_MINIONS: usize = 10_000;
/// The speed at which nothing takes any time.
pub const INSTANT: f64 = f64::INFINITY;
/// The demo's regions, which are also the names of their masters as members of one fleet.
pub const REGIONS: [&str; 8] = ["east", "west", "north", "south", "central", "coast", "hills", "islands"];

const MOST_STATES: usize = 20_000;
const MOST_FLEET_STATES: usize = MOST_MINIONS * 200;
const SLOWEST: f64 = 0.001;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    ZeroMq,
    Tcp,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Options {
    pub minions: usize,
    /// Its place in [`REGIONS`], if it is one master of several. Regions of one size number their minions apart.
    pub region: Option<usize>,
    pub seed: u64,
    /// States in each minion's highstate.
    pub states: usize,
    /// 1 is real time, 10 is ten times as fast, and [`INSTANT`] waits for nothing.
    pub speed: f64,
    /// Past jobs, a highstate already under way, and ambient events.
    pub background: bool,
    /// The three planted causes of a failing highstate.
    pub failures: bool,
    /// Slow, dead and never-seen minions.
    pub stragglers: bool,
    /// What `doctor` should find. None of it changes how a state run ends.
    pub oncall: bool,
    /// Commands to run at the start, as [`Demo::command`](super::Demo::command) takes them.
    pub faults: Vec<String>,
    pub transport: Transport,
    /// The master's settings of these names, in seconds. They do not scale with `speed`.
    pub timeout: u32,
    pub gather_job_timeout: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            minions: 200,
            region: None,
            seed: 1,
            states: 30,
            speed: 1.0,
            background: true,
            failures: true,
            stragglers: true,
            oncall: true,
            faults: Vec::new(),
            transport: Transport::ZeroMq,
            // Shorter than Salt's 5 and 10: a visitor should not wait that long for the dead minions.
            timeout: 2,
            gather_job_timeout: 5,
        }
    }
}

impl Options {
    /// A healthy, instant fleet in which nothing happens unasked: the starting point for a test.
    pub fn quiet(minions: usize) -> Self {
        let background = false;
        let failures = false;
        let stragglers = false;
        let oncall = false;
        Self { minions, speed: INSTANT, background, failures, stragglers, oncall, ..Self::default() }
    }

    /// The defaults, with the `SALTDECK_DEMO_*` variables laid over them.
    pub fn from_env() -> io::Result<Self> {
        Self::default().overlay(|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    /// These options, with those variables laid over them that `lookup` has.
    pub fn overlay(mut self, lookup: impl Fn(&str) -> Option<String>) -> io::Result<Self> {
        const WHOLE: &str = "a whole number";
        const SWITCH: &str = "`on` or `off`";
        let variables = Variables(lookup);
        variables.read("MINIONS", &mut self.minions, WHOLE, number)?;
        variables.read("SEED", &mut self.seed, WHOLE, number)?;
        variables.read("STATES", &mut self.states, WHOLE, number)?;
        variables.read("TIMEOUT", &mut self.timeout, WHOLE, number)?;
        variables.read("GATHER_JOB_TIMEOUT", &mut self.gather_job_timeout, WHOLE, number)?;
        variables.read("BACKGROUND", &mut self.background, SWITCH, switch)?;
        variables.read("FAILURES", &mut self.failures, SWITCH, switch)?;
        variables.read("STRAGGLERS", &mut self.stragglers, SWITCH, switch)?;
        variables.read("ONCALL", &mut self.oncall, SWITCH, switch)?;
        variables.read("SPEED", &mut self.speed, "a number or `instant`", |text| match text {
            "instant" => Some(INSTANT),
            _ => number(text),
        })?;
        variables.read("TRANSPORT", &mut self.transport, "`zeromq` or `tcp`", |text| match text {
            "zeromq" => Some(Transport::ZeroMq),
            "tcp" => Some(Transport::Tcp),
            _ => None,
        })?;
        variables.read("REGION", &mut self.region, &format!("one of {}", REGIONS.join(", ")), |text| {
            REGIONS.iter().position(|name| *name == text).map(Some)
        })?;
        variables.read("FAULTS", &mut self.faults, "commands separated by `;`", |text| {
            Some(text.split(';').map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect())
        })?;
        Ok(self)
    }

    pub(super) fn master_name(&self) -> String {
        self.region.map_or(MASTER_NAME.to_owned(), |region| format!("salt-{}.example.net", REGIONS[region]))
    }

    pub(super) fn check(&self) -> io::Result<()> {
        within(self.region.unwrap_or(0) + 1, 1..=REGIONS.len(), "regions")?;
        within(self.minions, 1..=MOST_MINIONS, "minions")?;
        let most_states = MOST_STATES.min(MOST_FLEET_STATES / self.minions);
        within(self.states, FEWEST_STATES..=most_states, "states in a highstate at this fleet size")?;
        if self.speed.is_nan() || self.speed < SLOWEST {
            return Err(invalid(format!("the demo's speed must be at least {SLOWEST}, not {}", self.speed)));
        }
        Ok(())
    }
}

struct Variables<F>(F);

impl<F: Fn(&str) -> Option<String>> Variables<F> {
    fn read<T>(&self, name: &str, into: &mut T, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> io::Result<()> {
        let name = format!("SALTDECK_DEMO_{name}");
        if let Some(text) = self.0(&name).filter(|text| !text.is_empty()) {
            *into = parse(text.trim()).ok_or_else(|| invalid(format!("{name} must be {wanted}, not {text:?}")))?;
        }
        Ok(())
    }
}

fn number<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "on" | "1" | "true" => Some(true),
        "off" | "0" | "false" => Some(false),
        _ => None,
    }
}

fn within(count: usize, range: RangeInclusive<usize>, what: &str) -> io::Result<()> {
    if range.contains(&count) {
        return Ok(());
    }
    Err(invalid(format!("the demo can have {} to {} {what}, not {count}", range.start(), range.end())))
}

pub(super) fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
