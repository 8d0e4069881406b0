//! Salt's data, with no I/O: values, ids, events, jobs, targets and arguments.

pub mod args;
mod call;
pub mod created;
pub mod decode;
mod event;
pub mod fault;
pub mod functions;
mod grains;
mod ids;
mod input_templates;
pub mod inputs;
mod job;
pub mod json;
pub mod masters;
pub mod members;
pub mod orchestration;
pub mod peers;
pub mod restarts;
pub mod running;
pub mod schedule;
pub mod secrets;
pub mod state_modules;
mod states;
pub mod target;
pub mod text;
mod typing;
mod value;
pub mod yaml;

pub use call::Call;
pub use event::{Event, JobEvent, Progress};
pub use functions::Client;
pub use grains::Grains;
pub use ids::{Jid, MinionId};
pub use job::{Job, JobRecord, Return, Starter, Unnamed};
pub use states::{KEY_SEPARATOR, is_state_key, is_state_set, job_in_the_way};
pub use value::{Data, Entries, Items, Kind, MAX_DEPTH, Malformed, Value};
