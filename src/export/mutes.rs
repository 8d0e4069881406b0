//! The one wording of a mute.

use jiff::Timestamp;
use serde::Serialize;

use crate::engine::MuteTerms;
use crate::salt::secrets::{Masked, Masker};

/// Such as `muted by ops until 09:00 UTC: new disk`.
pub fn note(terms: &MuteTerms, now: Timestamp) -> String {
    format!("muted{} until {}: {}", by(terms), end(terms, now), terms.reason)
}

/// For a narrow column, whose end may be cut off.
pub fn reason_first(terms: &MuteTerms, now: Timestamp) -> String {
    format!("muted: {},{} until {}", terms.reason, by(terms), end(terms, now))
}

/// Such as ` by ops`. It is empty for a mute that was stored without its author.
pub fn by(terms: &MuteTerms) -> String {
    terms.by.as_ref().map(|name| format!(" by {name}")).unwrap_or_default()
}

/// With only as much of the date as is needed.
fn end(terms: &MuteTerms, now: Timestamp) -> String {
    let day = |time: Timestamp| time.as_second().div_euclid(86_400);
    let format = match day(terms.until) - day(now) {
        0 => "%H:%M UTC",
        1..7 => "%a %H:%M UTC",
        _ => "%Y-%m-%d %H:%M UTC",
    };
    terms.until.strftime(format).to_string()
}

/// The fields that a muted minion or cause gains in JSON.
#[derive(Serialize)]
pub struct MuteReport {
    muted: Masked,
    muted_by: Option<String>,
    muted_until: Timestamp,
}

impl MuteReport {
    pub fn new(terms: &MuteTerms, masker: &Masker) -> Self {
        Self { muted: masker.mask(&terms.reason), muted_by: terms.by.clone(), muted_until: terms.until }
    }
}
