//! What a review found, in words that the reports and the console share.

mod branch;
mod inputs;
mod json;
mod plan;
mod section;
mod undo;

pub(super) use json::ReviewJson;
pub use plan::warnings as plan_warnings;
pub use undo::hold_call;

use crate::document::{Document, Node};
use crate::engine::review::Review;
use crate::salt::secrets::Masker;

/// What the review is about: the branch's doing, or how a plan is stale.
pub(super) fn findings(review: &Review, masker: &Masker) -> Vec<Node> {
    match review {
        Review::Plan(check) => plan::differences(check, masker),
        Review::Branch(branch) => branch::groups(branch, masker),
        Review::Undo(undo) => undo::sections(undo),
    }
}

/// The review alone, without its preview's report.
pub fn outline(review: &Review, masker: &Masker) -> Document {
    let remarks = remarks(review).into_iter().map(|remark| Node::plain(format!("Note: {remark}")));
    Document::new("", verdict(review), remarks.chain(findings(review, masker)).collect())
}

/// What both environments of a comparison would do.
pub(super) fn apart(review: &Review, masker: &Masker) -> Vec<Node> {
    match review {
        Review::Plan(_) | Review::Undo(_) => Vec::new(),
        Review::Branch(branch) => branch::in_both(&branch.impact, masker),
    }
}

/// The outcome in one line.
pub fn verdict(review: &Review) -> String {
    match review {
        Review::Plan(check) => plan::verdict(check),
        Review::Branch(branch) => branch::verdict(branch),
        Review::Undo(undo) => undo::verdict(undo),
    }
}

/// What limits the outcome, as sentences.
pub fn remarks(review: &Review) -> Vec<String> {
    match review {
        Review::Plan(check) => plan::remarks(check),
        Review::Branch(branch) => branch::remarks(branch),
        Review::Undo(undo) => undo::remarks(undo),
    }
}
