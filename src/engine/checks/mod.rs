//! Doctor's checks of a master and its fleet. The session gathers [`Evidence`], and [`diagnose`] judges it.

mod auth_attempts;
mod builder;
mod check;
mod diagnosis;
mod earlier_runs;
mod evidence;
mod excerpt;
mod finding;
mod gap;
mod machines;
mod module_uses;
mod probe;
mod reactor_map;
mod rules;
mod thresholds;
mod versions;

pub use auth_attempts::AuthAttempts;
pub use check::{DoctorCheck, Severity};
pub use diagnosis::{Diagnosis, DoctorNote, Unchecked};
pub use earlier_runs::{EarlierResult, EarlierRuns};
pub use evidence::{Evidence, KeyEvidence, Replies};
pub use excerpt::excerpt;
pub use finding::{DoctorFinding, FindingKind, LoggedMiss, Observation, SettingPlace};
pub use gap::{Gap, Gathered};
pub use machines::MachineCensus;
pub use module_uses::ModuleEvidence;
pub use probe::{Probe, good_value, is_off, pillar_errors};
pub use reactor_map::{LoggedError, Reactor, ReactorFile, ReactorFileStatus, ReactorWatch, log_errors, salt_url};
pub use rules::diagnose;
pub use thresholds::Thresholds;
pub use versions::{is_newer, python_version, version_order};
