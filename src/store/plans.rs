//! Saved plans: indented JSON, so that a reviewer can read one anywhere, with a checksum that shows damage.

use std::io;
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Result, StoreError, private};
use crate::engine::review::SavedPlan;
use crate::salt::text::write_json;

const FORMAT: &str = "saltdeck-plan";
/// Version 1 lacks the inputs.
const VERSION: u64 = 2;
/// The format's name stands this near the start, even once a tool has sorted the keys.
const HEADING_BYTES: usize = 256;

/// `head` is the start of a file.
pub fn is_plan(head: &[u8]) -> bool {
    let heading: String = String::from_utf8_lossy(&head[..head.len().min(HEADING_BYTES)]).split_whitespace().collect();
    heading.starts_with('{') && heading.contains(&format!(r#""format":"{FORMAT}""#))
}

/// It follows the file's name in a sentence.
#[derive(Debug, thiserror::Error)]
pub enum PlanFileError {
    #[error("is not a saved plan; `saltdeck plan TARGET --out FILE` makes one")]
    NoPlan,
    #[error("is a plan in format version {0}; upgrade saltdeck to use it")]
    Newer(u64),
    #[error("is a damaged plan ({0}); make the plan again")]
    Damaged(String),
}

pub fn read(bytes: &[u8]) -> Result<SavedPlan, PlanFileError> {
    if !is_plan(bytes) {
        return Err(PlanFileError::NoPlan);
    }
    let damaged = |why: &dyn std::fmt::Display| PlanFileError::Damaged(why.to_string());
    let mut file: Value = serde_json::from_slice(bytes).map_err(|why| damaged(&why))?;
    match file["version"].as_u64() {
        Some(1..=VERSION) => {}
        Some(newer) if newer > VERSION => return Err(PlanFileError::Newer(newer)),
        _ => return Err(damaged(&"it has no version")),
    }
    let plan = file["plan"].take();
    if file["checksum"] != checksum(plan.clone()) {
        return Err(damaged(&"it has changed since it was saved"));
    }
    let plan: SavedPlan = serde_json::from_value(plan).map_err(|why| damaged(&why))?;
    if plan.inputs.as_ref().is_some_and(|inputs| !inputs.is_whole()) {
        return Err(damaged(&"its inputs do not fit its digests"));
    }
    Ok(plan)
}

/// Writing replaces the file, which as root must never happen to a device such as `/dev/null`.
pub fn check_destination(path: &Path) -> Result<()> {
    match path.metadata() {
        Ok(found) if !found.is_file() => Err(StoreError::io("write", path)(io::Error::other("it is no regular file"))),
        _ => Ok(()),
    }
}

pub fn write(path: &Path, plan: &SavedPlan) -> Result<()> {
    check_destination(path)?;
    let plan = json!(plan);
    let mut bytes = Vec::new();
    let file = json!({"format": FORMAT, "version": VERSION, "checksum": checksum(plan.clone()), "plan": plan});
    write_json(&mut bytes, &file, true)
        .and_then(|()| private::write_atomic(path, &bytes))
        .map_err(StoreError::io("write", path))
}

/// Neither spacing nor the order of keys counts. Anybody can compute it, so it is no signature.
fn checksum(mut plan: Value) -> String {
    plan.sort_all_objects();
    hex::encode(Sha256::digest(plan.to_string()))
}
