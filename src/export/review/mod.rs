//! What a review found, in words that the reports and the console share. Nothing here is masked yet but the changes.

mod branch;
mod inputs;
mod json;
mod plan;
mod section;

pub(super) use json::ReviewJson;
pub use plan::warnings as plan_warnings;
pub use section::{ReviewEntry, ReviewReport, ReviewSection, UNKNOWN_CONTENTS};

use crate::engine::review::Review;
use crate::salt::secrets::Masker;

pub fn report(review: &Review, masker: &Masker) -> ReviewReport {
    match review {
        Review::Plan(check) => plan::report(check, masker),
        Review::Branch(branch) => branch::report(branch, masker),
    }
}

/// The outcome in one line.
pub fn verdict(review: &Review) -> String {
    match review {
        Review::Plan(check) => plan::verdict(check),
        Review::Branch(branch) => branch::verdict(branch),
    }
}

/// What limits the outcome, as sentences.
pub fn remarks(review: &Review) -> Vec<String> {
    match review {
        Review::Plan(check) => plan::remarks(check),
        Review::Branch(branch) => branch::remarks(branch),
    }
}
