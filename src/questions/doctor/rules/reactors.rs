//! Reactors whose files are missing, or lately were.

use crate::engine::elapsed;
use crate::questions::doctor::check::DoctorCheck;
use crate::questions::doctor::diagnosis::DiagnosisBuilder;
use crate::questions::doctor::evidence::Evidence;
use crate::questions::doctor::finding::{FindingKind, LoggedMiss, Observation};
use crate::questions::reactors::{FileStatus, Reactor};

/// Salt logs the tag, but an empty name in place of the `salt://` file that it could not fetch.
fn missed_tag(message: &str) -> Option<&str> {
    let (_, rest) = message.strip_prefix("Can not render SLS ")?.split_once(" for tag ")?;
    Some(rest.split_once(". File missing").map_or(rest, |(tag, _)| tag))
}

fn latest_miss(evidence: &Evidence, reactor: &Reactor) -> Option<LoggedMiss> {
    evidence.log_errors.iter().rev().find_map(|error| {
        let tag = missed_tag(&error.message).filter(|tag| reactor.glob.matches(tag))?;
        Some(LoggedMiss { tag: tag.to_owned(), age: elapsed(error.time?, evidence.now) })
    })
}

pub(super) fn missing_files(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    let check = DoctorCheck::ReactorMissingFile;
    let Some(reactors) = found.needs(check, &evidence.reactors) else { return };
    // Another reactor's missing file explains a miss for the same event.
    let is_explained = |tag: &str| {
        let same_event = reactors.iter().filter(|other| other.glob.matches(tag));
        same_event.flat_map(|other| &other.files).any(|file| file.status == FileStatus::Missing)
    };
    for reactor in reactors {
        let miss = latest_miss(evidence, reactor);
        for file in &reactor.files {
            match &file.status {
                FileStatus::Found => {}
                FileStatus::Unknown(why) => found.could_not(check, why),
                FileStatus::Missing => {
                    let finding = found.find(FindingKind::ReactorFileMissing { name: file.name.clone() });
                    finding.on_master([Observation::ReactsTo { tag: reactor.tag.clone() }]);
                    finding.on_master(miss.clone().map(Observation::Logged));
                }
            }
        }
        if let Some(miss) = miss.filter(|miss| miss.age < evidence.thresholds.reactor_log && !is_explained(&miss.tag)) {
            let kind = FindingKind::ReactorFileLatelyMissing { tag: reactor.tag.clone() };
            found.find(kind).on_master([Observation::Logged(miss)]);
        }
    }
}
