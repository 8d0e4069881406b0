//! What keys and commands do: on a screen, on the way to sending something, and in a dialog.

mod browsing;
mod diagnosing;
mod dispatch;
mod editing;
mod finding;
mod muting;
mod narrowing;
mod obstacles;
mod past;
mod reviewing;
mod sending;
mod shortcuts;
mod typing;
mod undoing;
