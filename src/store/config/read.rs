//! The config's keys.

use std::ops::RangeInclusive;
use std::path::Path;

use super::node::{Field, Node, Result, advice, mistake_at};
use super::{Config, Limits, Notify, Profile, RolloutDefaults, SavedRun};
use crate::engine::checks::Thresholds;
use crate::engine::pace::{Shape, Size};
use crate::salt::{MAX_DEPTH, yaml};

const VERSION: usize = 1;
const ANY: RangeInclusive<usize> = 0..=usize::MAX;
const POSITIVE: RangeInclusive<usize> = 1..=usize::MAX;
/// Below this an ordinary return is refused; above it, walking a value could overflow the stack.
const DEPTHS: RangeInclusive<usize> = 8..=1024;

const CONFIG: &[Field<Config>] = &[
    ("version", |_, node| node.count(POSITIVE).map(drop)),
    ("default_profile", |to, node| node.optional(Node::word).map(|read| to.default_profile = read)),
    ("profiles", |to, node| node.named(profile).map(|read| to.profiles = read)),
    ("theme", |to, node| node.word().map(|read| to.theme = read)),
    ("keys", |to, node| node.named(Node::words).map(|read| to.keys = read)),
    ("columns", |to, node| node.names().map(|read| to.columns = read)),
    ("mouse", |to, node| node.flag().map(|read| to.mouse = read)),
    ("notify", |to, node| notify(node).map(|read| to.notify = read)),
    ("secret_words", |to, node| node.names().map(|read| to.secret_words = read)),
    ("limits", |to, node| node.fields(LIMITS).map(|read| to.limits = read)),
    ("rollout", |to, node| node.fields(ROLLOUT).map(|read| to.rollout = read)),
    ("doctor", |to, node| node.fields(DOCTOR).map(|read| to.doctor = read)),
    ("targets", |to, node| node.named(Node::text).map(|read| to.targets = read)),
    ("runs", |to, node| node.named(saved_run).map(|read| to.runs = read)),
];

const PROFILE: &[Field<Profile>] = &[
    ("config_dir", |to, node| node.optional(Node::file_path).map(|read| to.config_dir = read)),
    ("api", |to, node| node.optional(Node::text).map(|read| to.api = read)),
    ("user", |to, node| node.optional(Node::text).map(|read| to.user = read)),
    ("eauth", |to, node| node.optional(Node::text).map(|read| to.eauth = read)),
    ("ca", |to, node| node.optional(Node::file_path).map(|read| to.ca = read)),
    ("client_cert", |to, node| node.optional(Node::file_path).map(|read| to.client_cert = read)),
    ("client_key", |to, node| node.optional(Node::file_path).map(|read| to.client_key = read)),
    ("skip_verify", |to, node| node.flag().map(|read| to.skip_verify = read)),
    ("allow_http", |to, node| node.flag().map(|read| to.allow_http = read)),
    ("read_only", |to, node| node.flag().map(|read| to.read_only = read)),
    ("production", |to, node| node.flag().map(|read| to.production = read)),
    ("theme", |to, node| node.optional(Node::word).map(|read| to.theme = read)),
];

const LIMITS: &[Field<Limits>] = &[
    ("event_bytes", |to, node| node.size().map(|read| to.event_bytes = read)),
    ("file_bytes", |to, node| node.size().map(|read| to.file_bytes = read)),
    ("depth", |to, node| node.count(DEPTHS).map(|read| to.depth = read)),
    ("history_bytes", |to, node| node.size().map(|read| to.history_bytes = read)),
    ("event_log_bytes", |to, node| node.size().map(|read| to.event_log_bytes = read)),
    ("jobs_listed", |to, node| node.count(POSITIVE).map(|read| to.jobs_listed = read)),
    ("progress_minions", |to, node| node.count(ANY).map(|read| to.progress_minions = read)),
    ("at_once", |to, node| node.count(POSITIVE).map(|read| to.at_once = read)),
    ("confirm_preview_above", |to, node| node.count(ANY).map(|read| to.confirm_preview_above = read)),
];

const ROLLOUT: &[Field<RolloutDefaults>] = &[
    ("waves_above", |to, node| node.count(ANY).map(|read| to.waves_above = read)),
    ("waves", |to, node| waves(node).map(|read| to.waves = read)),
    ("max_failures", |to, node| checked::<Size>(node, node.word()?).map(|read| to.max_failures = read)),
    ("wait", |to, node| node.duration().map(|read| to.wait = read)),
];

const DOCTOR: &[Field<Thresholds>] = &[
    ("stale_highstate", |to, node| node.age().map(|read| to.stale_highstate = read)),
    ("long_running_job", |to, node| node.age().map(|read| to.long_running_job = read)),
    ("clock_skew", |to, node| node.age().map(|read| to.clock_skew = read)),
    ("reactor_log", |to, node| node.age().map(|read| to.reactor_log = read)),
    ("auth_attempts", |to, node| node.count(POSITIVE).map(|read| to.auth_attempts = read)),
    ("render_pillar", |to, node| node.flag().map(|read| to.render_pillar = read)),
];

const SAVED_RUN: &[Field<SavedRun>] = &[
    ("target", |to, node| node.text().map(|read| to.target = read)),
    ("states", |to, node| node.optional(Node::text).map(|read| to.states = read.unwrap_or_default())),
    ("waves", |to, node| node.optional(waves).map(|read| to.waves = read)),
];

pub fn config(file: &Path, text: &str) -> Result<Config> {
    let data = yaml::parse(text, MAX_DEPTH).map_err(|error| mistake_at(file, error.line, &error.message))?;
    let root = Node::root(file, text, data.value());
    // Checked first, because a newer version's keys would otherwise read as slips.
    let version = root.child("version");
    if version.optional(|node| node.count(POSITIVE))? > Some(VERSION) {
        return Err(version.mistake(&format!("is over {VERSION}: the file is for a newer saltdeck; upgrade to use it")));
    }
    let config = root.fields(CONFIG)?;
    match &config.default_profile {
        Some(name) if !config.profiles.contains_key(name) => {
            let advice = advice(name, config.profiles.keys().map(String::as_str));
            Err(root.child("default_profile").mistake(&format!("names `{name}`, which is not a profile; {advice}")))
        }
        _ => Ok(config),
    }
}

fn profile(node: &Node) -> Result<Profile> {
    let profile = node.fields(PROFILE)?;
    if profile.config_dir.is_some() && profile.api.is_some() {
        return Err(node.mistake("has both `config_dir` and `api`; a profile reaches its master one way"));
    }
    Ok(profile)
}

fn saved_run(node: &Node) -> Result<SavedRun> {
    let run = node.fields(SAVED_RUN)?;
    if run.target.trim().is_empty() { Err(node.mistake("needs a `target`")) } else { Ok(run) }
}

/// YAML reads a bare `off` as false.
fn notify(node: &Node) -> Result<Notify> {
    match node.value.text().to_ascii_lowercase().as_str() {
        "off" | "false" => Ok(Notify::Off),
        "bell" => Ok(Notify::Bell),
        "desktop" => Ok(Notify::Desktop),
        _ => Err(node.must_be("off, bell or desktop")),
    }
}

fn waves(node: &Node) -> Result<String> {
    checked::<Shape>(node, node.words()?.join(", "))
}

/// Finds at start-up what would otherwise fail in the middle of a rollout's set-up.
fn checked<T: std::str::FromStr<Err: std::fmt::Display>>(node: &Node, text: String) -> Result<String> {
    text.parse::<T>().map_err(|error| node.mistake(&format!("is not valid: {error}")))?;
    Ok(text)
}
