//! How fast a run is sent: waves or a sliding window, and what stops it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::engine::results::WaveStep;
use crate::salt::args::shell_quote;
use crate::salt::created::Removals;
use crate::salt::restarts::WaitFor;
use crate::salt::secrets::MASK;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadPace {
    #[error("'{0}' is neither a number of minions nor a share up to 100%; try 5 or 10%")]
    NotASize(String),
    #[error("'rest' can only be the last wave, as in 1, 10%, rest")]
    RestTooEarly,
    #[error("a batch needs at least one minion; try 1 or 10%")]
    EmptyBatch,
    #[error("'{0}' is not a length of time; try 30s, 10m or 2d")]
    NotATime(String),
    #[error("it must be more than zero")]
    NoTime,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Size {
    Count(usize),
    Percent(f64),
    Rest,
}

impl Size {
    /// A share is rounded down, as `salt -b` does, but only zero gives zero.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(share) if share > 0.0 => ((total as f64 * share / 100.0) as usize).max(1),
            Self::Percent(_) => 0,
            Self::Rest => total,
        }
    }
}

impl FromStr for Size {
    type Err = BadPace;

    fn from_str(text: &str) -> Result<Self, BadPace> {
        let text = text.trim();
        let size = match text.strip_suffix('%') {
            Some(share) => share.trim().parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        size.ok_or_else(|| BadPace::NotASize(text.to_owned()))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count(count) => write!(out, "{count}"),
            Self::Percent(share) => write!(out, "{share}%"),
            Self::Rest => out.write_str("rest"),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    #[default]
    AllAtOnce,
    /// At most this many in flight; the next is sent as soon as one ends.
    Window(Size),
    /// Each waits for the one before. The first is the canary, and the last size repeats.
    Waves(Vec<Size>),
}

impl FromStr for Shape {
    type Err = BadPace;

    fn from_str(text: &str) -> Result<Self, BadPace> {
        let words: Vec<&str> = text.split(',').map(str::trim).collect();
        if matches!(words[..], ["" | "all" | "rest"]) {
            return Ok(Self::AllAtOnce);
        }
        let size = |(index, word): (usize, &&str)| match *word {
            "rest" if index + 1 == words.len() => Ok(Size::Rest),
            "rest" => Err(BadPace::RestTooEarly),
            word => match word.parse::<Size>()? {
                size if size.of(1) == 0 => Err(BadPace::EmptyBatch),
                size => Ok(size),
            },
        };
        let sizes = words.iter().enumerate().map(size).collect::<Result<Vec<_>, _>>()?;
        Ok(if let [only] = sizes[..] { Self::Window(only) } else { Self::Waves(sizes) })
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AllAtOnce => out.write_str("all"),
            Self::Window(size) => size.fmt(out),
            Self::Waves(sizes) => out.write_str(&sizes.iter().map(Size::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}

/// The calls that the operator typed for each wave. Each is a function and its arguments, or empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepWords {
    /// It runs before the job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<String>,
    /// It must succeed after the job.
    pub health: Vec<String>,
    /// It runs after the health check.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
}

impl StepWords {
    pub fn of(&self, step: WaveStep) -> &[String] {
        match step {
            WaveStep::Before => &self.before,
            WaveStep::Health => &self.health,
            WaveStep::After => &self.after,
            WaveStep::Noting | WaveStep::Restart | WaveStep::Removal => &[],
        }
    }

    /// These calls, and those of `kept` where there is none.
    #[must_use]
    pub fn or(self, kept: Self) -> Self {
        let or_kept = |typed: Vec<String>, kept: Vec<String>| if typed.is_empty() { kept } else { typed };
        Self {
            before: or_kept(self.before, kept.before),
            health: or_kept(self.health, kept.health),
            after: or_kept(self.after, kept.after),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    pub shape: Shape,
    /// Sending stops once this many minions have failed or fallen silent; zero never stops it.
    pub max_failures: Size,
    pub wait: Duration,
    pub pause_after_canary: bool,
    /// No two minions with the same value of this grain work at once.
    pub spread: Option<String>,
    /// One member's minions are done before the next one's begin.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_member: bool,
    /// Their secrets are masked, as this is journalled.
    #[serde(flatten)]
    pub steps: StepWords,
    /// Masking changed the health call, so a resume must be given it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub health_withheld: bool,
    /// How long a restart is waited for, and how long the health call is repeated until it passes. Zero is one try.
    #[serde(default, skip_serializing_if = "Duration::is_zero")]
    pub health_timeout: Duration,
    #[serde(default, skip_serializing_if = "WaitFor::is_nothing")]
    pub wait_for: WaitFor,
    /// What an undo removes after each wave's job.
    #[serde(default, skip_serializing_if = "Removals::is_empty")]
    pub removals: Removals,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            shape: Shape::AllAtOnce,
            max_failures: Size::Count(0),
            wait: Duration::ZERO,
            pause_after_canary: false,
            spread: None,
            by_member: false,
            steps: StepWords::default(),
            health_withheld: false,
            health_timeout: Duration::ZERO,
            wait_for: WaitFor::Nothing,
            removals: Removals::new(),
        }
    }
}

impl Pace {
    /// For work that changes nothing: never more than `at_once`, and no failure stops it.
    pub fn capped(at_once: usize) -> Self {
        Self { shape: Shape::Window(Size::Count(at_once.max(1))), ..Self::default() }
    }

    /// Whether a minion is done only once something more than its job has passed.
    pub fn is_gated(&self) -> bool {
        !self.steps.health.is_empty() || !self.removals.is_empty() || self.takes_out_of_service()
    }

    /// Such a wave is seen to its end although the rollout is to stop, so that no minion is left down or out needlessly.
    pub fn takes_out_of_service(&self) -> bool {
        !self.wait_for.is_nothing() || !self.steps.before.is_empty() || !self.steps.after.is_empty()
    }

    /// Whether it protects the fleet from a bad change. A cap only spares the master.
    pub fn is_staged(&self) -> bool {
        let is_only_capped = matches!(self.shape, Shape::Window(_)) && self.max_failures.of(1) == 0;
        let has_waves = self.shape != Shape::AllAtOnce && !(is_only_capped && self.wait.is_zero());
        has_waves || self.is_gated() || self.spread.is_some() || self.by_member || self.pause_after_canary
    }

    /// A window cannot slide past a health check or a go-ahead, so those make waves of it.
    pub fn slides(&self) -> bool {
        let has_waves = matches!(self.shape, Shape::Waves(_)) || self.by_member && self.shape == Shape::AllAtOnce;
        !has_waves && !self.is_gated() && !self.pause_after_canary
    }

    pub fn is_all_at_once(&self) -> bool {
        self.shape == Shape::AllAtOnce && self.spread.is_none() && !self.by_member
    }

    pub fn set_words(&mut self, step: WaveStep, words: Vec<String>, is_masked: bool) {
        match step {
            WaveStep::Before => self.steps.before = words,
            WaveStep::After => self.steps.after = words,
            WaveStep::Health => {
                self.steps.health = words;
                self.health_withheld = is_masked;
            }
            WaveStep::Noting | WaveStep::Restart | WaveStep::Removal => {}
        }
    }

    /// Whether the step's call has lost a secret, so that it must be typed again.
    pub fn withholds(&self, step: WaveStep) -> bool {
        if step == WaveStep::Health {
            self.health_withheld
        } else {
            self.steps.of(step).iter().any(|word| word.contains(MASK))
        }
    }

    /// The masked call of a step, as it can be typed.
    pub fn line(&self, step: WaveStep) -> String {
        self.steps.of(step).iter().map(|word| shell_quote(word)).collect::<Vec<_>>().join(" ")
    }

    /// Whether the first wave is tried by itself before the others.
    pub fn has_canary(&self) -> bool {
        matches!(self.shape, Shape::Waves(_)) || self.pause_after_canary
    }

    /// The most minions of `total` that are in flight during wave `wave`, counted from zero.
    pub fn width(&self, wave: usize, total: usize) -> usize {
        let size = match &self.shape {
            Shape::AllAtOnce => None,
            Shape::Window(size) => Some(size),
            Shape::Waves(sizes) => sizes.get(wave).or(sizes.last()),
        };
        size.map_or(total, |size| size.of(total)).max(1)
    }
}

/// As [`parse_duration`] reads it.
pub fn duration_text(duration: Duration) -> String {
    format!("{:#}", jiff::SignedDuration::try_from(duration).unwrap_or(jiff::SignedDuration::MAX))
}

/// Reads `30s`, `2h 30m` or `3d`; a bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, BadPace> {
    let text = text.trim();
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let span = || {
        let span: jiff::Span = text.parse().ok()?;
        span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    };
    const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 86_400);
    let duration = seconds.or_else(span).filter(|duration| *duration <= TEN_YEARS);
    duration.ok_or_else(|| BadPace::NotATime(text.to_owned()))
}
