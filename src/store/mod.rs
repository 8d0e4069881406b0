//! Our own files, and the saved output that operators open.

pub mod config;
pub mod saved;
