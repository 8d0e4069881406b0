//! Words the evidence against a commit or an uncommitted edit.

use crate::salt::secrets::Masked;
use crate::tree::{Relation, Tie, TreeSuspect};

/// Why a change is a suspect, as in "edits nginx/site.j2, the state's source; its changed lines hold 'shop'".
pub fn why(suspect: &TreeSuspect) -> String {
    let mut parts: Vec<String> = suspect.ties.iter().enumerate().map(|(at, tie)| worded(tie, at == 0)).collect();
    if suspect.score == 0 {
        parts.insert(0, "arrived between the last pass and the first failure, with no other tie to the state".into());
    }
    parts.join("; ")
}

/// All ties of a suspect are about one file, so only the first names it.
fn worded(tie: &Tie, is_first: bool) -> String {
    let edits = |verb: &str, path: &str, what: &str| {
        if is_first { format!("{verb} {path}, {what}") } else { format!("it is {what}") }
    };
    match tie {
        Tie::Declaration { path } => format!("edits the state itself in {path}"),
        Tie::Touches { path, relation, is_deleted } => {
            let what = match relation {
                Relation::Source => "a source of the state",
                Relation::Sls => "the state's SLS",
                Relation::Import => "a file that the state's templates import",
                Relation::Include => "part of an SLS that the state's SLS includes",
                Relation::OtherSource => "a source of another state in the same SLS",
            };
            edits(if *is_deleted { "deletes" } else { "edits" }, path, what)
        }
        Tie::NamedInError { path } => edits("changes", path, "a file that the error names"),
        Tie::PillarKey { path, key } => format!("changes the pillar key {key} in {path}, which the state's files read"),
        Tie::Words { path, words } => {
            let lines =
                if is_first { format!("the lines that it changes in {path}") } else { "the changed lines".into() };
            format!("{lines} hold '{}' from the error", Masked::join(words, "', '"))
        }
        Tie::TopFile { path } => edits("edits", path, "a top file"),
        Tie::SameFolder { path } => edits("edits", path, "in the same folder as the state's SLS"),
        Tie::OnlyComments { path } => format!("changes only comments in {path}"),
        Tie::Withdrawn => "a reset or checkout took this commit out of the tree".into(),
        Tie::CommittedLater => "it was written before the failure and committed after it".into(),
        Tie::EditedSince => "it was last written after the failure began".into(),
    }
}
