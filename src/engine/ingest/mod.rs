//! Routes what the bus and the job cache give to the part that it concerns. Each file calls only those before it:
//! `returns`, `syndics`, `runners`, `bus`, `cache`.

mod bus;
mod cache;
mod returns;
mod runners;
mod syndics;
