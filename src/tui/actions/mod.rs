//! What keys do: on a screen, on the way to sending something, and in a dialog.

mod browsing;
mod editing;
mod past;
mod sending;
mod typing;
