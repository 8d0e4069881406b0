//! What we know and decide, with no I/O and no clock.
//!
//! The session tells the [`Engine`] the time and what arrived. The engine answers with [`Effect`]s to carry out and
//! [`Notice`]s for the front end.

pub mod answers;
pub mod busy;
mod cleared;
pub mod event_log;
mod fleet;
mod force;
mod gaps;
mod ids;
mod ingest;
mod link;
pub mod pace;
mod phase;
pub mod results;
pub mod review;
pub mod rollout;
mod router;
mod runs;
mod send;
mod settings;
mod time;
pub mod triage;
mod twins;
mod uplink;

pub use cleared::ClearedCall;
pub use fleet::histogram::{GrainGroup, group_by_grain};
pub use fleet::{Fleet, Minion, Mute, MuteTerms, PastRun, Presence, Recorded, Resource, Routes};
pub use force::Force;
pub use ids::{QueryId, RunId};
pub use link::Link;
pub use phase::{Phase, Tally};
pub use rollout::journal;
pub use router::Engine;
pub use runs::activity;
pub use runs::held::Runs;
pub use runs::listing::Listed;
pub use runs::notes::{NotRepeatable, RunNote, SendFailure, SlotNote};
pub use runs::orchestration::{OrchestrationStep, StepProgress};
pub use runs::run::{Run, Slot};
pub use runs::snapshot::Snapshot;
pub use runs::stopped::{is_same_work, shares_work};
pub use runs::survey::Survey;
pub use send::comparison::{ComparisonStep, Side};
pub use send::proposal::{Answer, Confirmation, Confirmed, NotConfirmed, Proposal};
pub use send::queries::{Aim, Query};
pub use send::request::{Intent, Pacing, Recipients, Refusal, RenderedSteps, SendRequest, SendRules, WaveChoice};
pub use send::warnings::SendWarning;
pub use settings::Settings;
pub use time::elapsed;
pub use uplink::{Effect, Notice, OpenError, Order, Sent};
