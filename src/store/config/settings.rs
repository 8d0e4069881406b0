//! The config's keys and their defaults.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::alerts::AlertSettings;
use super::shortcuts::Shortcut;
use super::thresholds::Thresholds;
use super::values;
use crate::engine::SendRules;
use crate::engine::pace::{Pace, Shape, Size, StepWords};
use crate::engine::results::WaveStep;
use crate::salt::restarts::WaitFor;
use crate::salt::{MAX_DEPTH, args, secrets};

/// The newest version of the file that this saltdeck reads.
pub const VERSION: usize = 1;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "values::positive")]
    pub version: usize,
    #[serde(deserialize_with = "values::optional_word")]
    pub default_profile: Option<String>,
    pub profiles: BTreeMap<String, Profile>,
    #[serde(deserialize_with = "values::word")]
    pub theme: String,
    /// The keys of each action that is named here, in place of its defaults.
    #[serde(deserialize_with = "values::named_words")]
    pub keys: BTreeMap<String, Vec<String>>,
    /// The operator's own keys, by name.
    pub shortcuts: BTreeMap<String, Shortcut>,
    /// Grains shown as columns in Fleet.
    #[serde(deserialize_with = "values::names")]
    pub columns: Vec<String>,
    #[serde(deserialize_with = "values::flag")]
    pub mouse: bool,
    /// What to do when a watched run ends, or an alert opens.
    #[serde(deserialize_with = "notify")]
    pub notify: Notify,
    #[serde(deserialize_with = "values::names")]
    pub secret_words: Vec<String>,
    pub limits: LimitSettings,
    pub history: HistorySettings,
    pub alerts: AlertSettings,
    pub rollout: RolloutDefaults,
    #[serde(with = "DoctorSettings")]
    pub doctor: Thresholds,
    /// Saved targets by name.
    #[serde(deserialize_with = "values::named_texts")]
    pub targets: BTreeMap<String, String>,
    pub runs: BTreeMap<String, SavedRun>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Notify {
    #[default]
    Off,
    Bell,
    Desktop,
}

/// YAML reads a bare `off` as false.
fn notify<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Notify, D::Error> {
    values::scalar(from, "off, bell or desktop", |word| match word {
        "off" | "false" => Some(Notify::Off),
        "bell" => Some(Notify::Bell),
        "desktop" => Some(Notify::Desktop),
        _ => None,
    })
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The profiles whose masters are one fleet.
    #[serde(deserialize_with = "values::names")]
    pub members: Vec<String>,
    #[serde(deserialize_with = "values::optional_text")]
    pub config_dir: Option<PathBuf>,
    #[serde(deserialize_with = "values::optional_text")]
    pub api: Option<String>,
    #[serde(deserialize_with = "values::optional_text")]
    pub user: Option<String>,
    #[serde(deserialize_with = "values::optional_text")]
    pub eauth: Option<String>,
    #[serde(deserialize_with = "values::optional_text")]
    pub ca: Option<PathBuf>,
    #[serde(deserialize_with = "values::optional_text")]
    pub client_cert: Option<PathBuf>,
    #[serde(deserialize_with = "values::optional_text")]
    pub client_key: Option<PathBuf>,
    #[serde(deserialize_with = "values::flag")]
    pub skip_verify: bool,
    #[serde(deserialize_with = "values::flag")]
    pub allow_http: bool,
    #[serde(deserialize_with = "values::flag")]
    pub read_only: bool,
    #[serde(deserialize_with = "values::flag")]
    pub production: bool,
    #[serde(deserialize_with = "values::optional_word")]
    pub theme: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitSettings {
    #[serde(deserialize_with = "values::size")]
    pub event_bytes: usize,
    #[serde(deserialize_with = "values::size")]
    pub file_bytes: u64,
    #[serde(deserialize_with = "values::depth")]
    pub depth: usize,
    /// Runs held in memory.
    #[serde(deserialize_with = "values::size")]
    pub history_bytes: usize,
    /// Events held for the Events screen.
    #[serde(deserialize_with = "values::size")]
    pub event_log_bytes: usize,
    #[serde(deserialize_with = "values::positive")]
    pub jobs_listed: usize,
    /// Ask for progress events up to this many minions in flight.
    #[serde(deserialize_with = "values::count")]
    pub progress_minions: usize,
    /// The most minions that a preview, refresh or check makes work at once.
    #[serde(deserialize_with = "values::positive")]
    pub at_once: usize,
    /// A preview of more minions asks first.
    #[serde(deserialize_with = "values::count")]
    pub confirm_preview_above: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HistorySettings {
    #[serde(deserialize_with = "retention")]
    pub keep: Duration,
    #[serde(deserialize_with = "values::size")]
    pub max_bytes: u64,
}

/// A bare number would be seconds, and `keep: 90` must not empty the history.
fn retention<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    values::scalar(from, "a time of 1d or more, such as 90d", |text| {
        crate::engine::pace::parse_duration(text).ok().filter(|keep| *keep >= Duration::from_hours(24))
    })
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RolloutDefaults {
    /// Offer waves above this many minions.
    #[serde(deserialize_with = "values::count")]
    pub waves_above: usize,
    #[serde(deserialize_with = "values::waves")]
    pub waves: String,
    /// A count or a percentage.
    #[serde(deserialize_with = "values::count_or_share")]
    pub max_failures: String,
    /// The pause between waves.
    #[serde(deserialize_with = "values::wait")]
    pub wait: Duration,
    /// How long a plan or a comparison waits for minions that are busy with another run.
    #[serde(deserialize_with = "values::wait")]
    pub busy_wait: Duration,
}

/// How the `doctor:` section is read into the type that the checks use.
#[derive(Deserialize)]
#[serde(remote = "Thresholds", default = "Thresholds::default", deny_unknown_fields)]
struct DoctorSettings {
    #[serde(deserialize_with = "values::age")]
    stale_highstate: Duration,
    #[serde(deserialize_with = "values::age")]
    long_running_job: Duration,
    #[serde(deserialize_with = "values::age")]
    clock_skew: Duration,
    #[serde(deserialize_with = "values::age")]
    reactor_log: Duration,
    #[serde(deserialize_with = "values::positive")]
    auth_attempts: usize,
    #[serde(deserialize_with = "values::flag")]
    render_pillar: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SavedRun {
    #[serde(deserialize_with = "values::text")]
    pub target: String,
    /// What follows `state.apply`, such as `nginx saltenv=qa`.
    #[serde(deserialize_with = "values::text_or_empty")]
    pub states: String,
    #[serde(deserialize_with = "values::optional_waves")]
    pub waves: Option<String>,
    #[serde(deserialize_with = "values::optional_count_or_share")]
    pub max_failures: Option<String>,
    #[serde(deserialize_with = "values::optional_age")]
    pub wait: Option<Duration>,
    #[serde(deserialize_with = "values::flag")]
    pub pause_after_canary: bool,
    #[serde(deserialize_with = "values::optional_text")]
    pub spread: Option<String>,
    /// A function with its arguments, as after `--health`.
    #[serde(deserialize_with = "values::optional_call")]
    pub health: Option<String>,
    #[serde(deserialize_with = "values::optional_age")]
    pub health_timeout: Option<Duration>,
    pub wait_for: Option<WaitFor>,
    #[serde(deserialize_with = "values::optional_call")]
    pub before: Option<String>,
    #[serde(deserialize_with = "values::optional_call")]
    pub after: Option<String>,
}

impl SavedRun {
    pub fn new(target: String, states: String, pace: Option<&Pace>) -> Self {
        let run = Self { target, states, ..Self::default() };
        let Some(pace) = pace else { return run };
        let typed = |step| Some(pace.line(step)).filter(|line| !line.is_empty());
        Self {
            waves: (pace.shape != Shape::AllAtOnce).then(|| pace.shape.to_string()),
            max_failures: Some(pace.max_failures.to_string()),
            wait: (!pace.wait.is_zero()).then_some(pace.wait),
            pause_after_canary: pace.pause_after_canary,
            spread: pace.spread.clone(),
            health: typed(WaveStep::Health),
            before: typed(WaveStep::Before),
            after: typed(WaveStep::After),
            wait_for: Some(pace.wait_for).filter(|awaited| !awaited.is_nothing()),
            health_timeout: (!pace.health_timeout.is_zero()).then_some(pace.health_timeout),
            ..run
        }
    }

    /// None if it says nothing of its pace. Loading has checked each value.
    pub fn pace(&self, defaults: &RolloutDefaults) -> Option<Pace> {
        if *self == Self::new(self.target.clone(), self.states.clone(), None) {
            return None;
        }
        let split = |line: &Option<String>| args::split(line.as_deref().unwrap_or_default()).ok();
        Some(Pace {
            shape: self.waves.as_deref().and_then(|waves| waves.parse().ok()).unwrap_or_default(),
            max_failures: self.max_failures.as_ref().unwrap_or(&defaults.max_failures).parse().ok()?,
            wait: self.wait.unwrap_or(defaults.wait),
            pause_after_canary: self.pause_after_canary,
            spread: self.spread.clone(),
            by_member: false,
            steps: StepWords { before: split(&self.before)?, health: split(&self.health)?, after: split(&self.after)? },
            health_withheld: false,
            wait_for: self.wait_for.unwrap_or_default(),
            removals: Default::default(),
            health_timeout: self.health_timeout.unwrap_or_default(),
        })
    }
}

impl Config {
    /// The rules for a profile that is neither read-only nor production. Loading has checked the waves and the limit.
    pub fn send_rules<'a>(&self, masker: &'a secrets::Masker) -> SendRules<'a> {
        SendRules {
            read_only: false,
            production: false,
            at_once: self.limits.at_once,
            confirm_preview_above: self.limits.confirm_preview_above,
            waves_above: self.rollout.waves_above,
            waves: self.rollout.waves.parse().unwrap_or_default(),
            max_failures: self.rollout.max_failures.parse().unwrap_or(Size::Count(1)),
            wait: self.rollout.wait,
            masker,
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            version: VERSION,
            default_profile: None,
            profiles: BTreeMap::new(),
            theme: "dark".into(),
            keys: BTreeMap::new(),
            shortcuts: BTreeMap::new(),
            columns: ["osfinger", "role", "saltversion"].map(String::from).into(),
            mouse: true,
            notify: Notify::Off,
            secret_words: secrets::DEFAULT_WORDS.map(String::from).into(),
            limits: LimitSettings::default(),
            history: HistorySettings::default(),
            alerts: AlertSettings::default(),
            rollout: RolloutDefaults::default(),
            doctor: Thresholds::default(),
            targets: BTreeMap::new(),
            runs: BTreeMap::new(),
        }
    }
}

impl Default for LimitSettings {
    fn default() -> Self {
        Self {
            event_bytes: 256 << 20,
            file_bytes: 4 << 30,
            depth: MAX_DEPTH,
            history_bytes: 512 << 20,
            event_log_bytes: 32 << 20,
            jobs_listed: 2000,
            progress_minions: 50,
            at_once: 200,
            confirm_preview_above: 100,
        }
    }
}

impl Default for HistorySettings {
    fn default() -> Self {
        Self { keep: Duration::from_hours(90 * 24), max_bytes: 2 << 30 }
    }
}

impl Default for RolloutDefaults {
    fn default() -> Self {
        Self {
            waves_above: 20,
            waves: "1, 10%, rest".into(),
            max_failures: "1".into(),
            wait: Duration::ZERO,
            busy_wait: Duration::from_secs(120),
        }
    }
}
