//! Reaching a master: its config, request channel, event bus and caches, or salt-api. `members` makes one of several.

mod api;
mod backoff;
mod bus;
mod bus_item;
mod client;
mod connections;
mod error;
pub mod frame;
mod history;
mod info;
mod job_folders;
mod limits;
mod local;
mod locate;
mod members;
mod reach;
mod replies;
mod source;
pub mod sse;

pub use api::is_loopback;
pub use backoff::backoff;
pub use bus::Bus;
pub use bus_item::BusItem;
pub use client::OneMaster;
pub use connections::connections;
pub use error::{Error, root_cause};
pub use history::record as job_record;
pub use info::Info;
pub use limits::Limits;
pub use local::account_name;
pub use members::{Member, Members, Roster};
pub use reach::Master;
pub use replies::{AcceptedKey, CachedMinion, FolderContents, JobFolder, JobKey, Keys, PartialJob, Published};
pub use source::{ApiEnvironment, Login, MemberSources, Source, Tls};
