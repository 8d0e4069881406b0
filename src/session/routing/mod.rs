//! [`Session`] itself. Only these files add methods to it or can change its engine, and all that they do is route
//! between the parts that `state` lists.

mod connect;
mod effects;
mod execute;
mod offline;
mod receive;
mod rollouts;
mod state;
mod step;
mod waiting;

pub use offline::read_plan;
pub use state::Session;
