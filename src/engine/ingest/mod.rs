//! Routes what the bus and the job cache give to the part that it concerns. Each file calls only those before it:
//! `returns`, `syndics`, `runners`, `bus`, `cache`. `saved` stands apart, for printed output.

mod bus;
mod cache;
mod journals;
mod returns;
mod runners;
mod saved;
mod syndics;
