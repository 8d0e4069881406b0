//! What keys do: on a screen, on the way to sending something, and in a dialog.

mod browsing;
mod diagnosing;
mod editing;
mod narrowing;
mod past;
mod reviewing;
mod sending;
mod shortcuts;
mod typing;
