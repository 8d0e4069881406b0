//! Whether minions answer, and their versions, clocks and running jobs.

use std::time::Duration;

use super::report::Draft;
use super::{Check, Evidence, PageRequest, Question, excerpt, span};
use crate::engine::elapsed;
use crate::engine::page::Link;
use crate::salt::{Call, Jid, Value};

pub(super) fn silent(evidence: &Evidence, draft: &mut Draft) {
    for (minion, last_seen) in draft.needs(Check::SilentMinions, &evidence.silent).into_iter().flatten() {
        if let Some(mute) = evidence.mutes.get(minion) {
            let left = span(elapsed(evidence.now, mute.until));
            draft.notes.push(format!("{minion} is silent, and muted for another {left}: {}", mute.reason));
            continue;
        }
        let seen = last_seen.map(|time| format!("last seen {} ago", span(elapsed(time, evidence.now))));
        let next = "check salt-minion on each; mute one that is down on purpose, or delete its key";
        let finding = draft.find(Check::SilentMinions, "Accepted minions do not answer a ping", next);
        finding.on(minion, seen.as_deref().unwrap_or("no record of when it last answered"));
    }
}

/// The leading numbers of a version: `3007.1+12.gabc` is 3007.1, and `3008.0rc1` is 3008.0.
pub fn version_order(version: &str) -> Vec<u32> {
    let numbers = version.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next().unwrap_or_default();
    numbers.split('.').map_while(|number| number.parse().ok()).collect()
}

pub fn is_newer(minion: &str, master: &str) -> bool {
    let master = version_order(master);
    !master.is_empty() && version_order(minion) > master
}

/// From the `pythonversion` grain.
pub fn python_version(grain: Value) -> String {
    grain.items().take(3).map(Value::text).collect::<Vec<_>>().join(".")
}

pub(super) fn versions(evidence: &Evidence, draft: &mut Draft) {
    let check = Check::VersionDrift;
    let grains = draft.answers(check, evidence, Question::Grains);
    let Some(master) = draft.needs(check, &evidence.master_version) else { return };
    for (minion, grains) in grains {
        let version = excerpt(&grains.get("saltversion").text());
        if is_newer(&version, master) {
            let summary = format!("Minions run a newer Salt than their master's {master}, which Salt does not support");
            let finding = draft.find(check, summary, "upgrade the master first, or put these minions back");
            finding.on(minion, version).leads_to(PageRequest::Versions);
        }
    }
}

pub(super) fn clocks(evidence: &Evidence, draft: &mut Draft) {
    let check = Check::ClockSkew;
    for (minion, said) in draft.answers(check, evidence, Question::Clock) {
        let (Ok(time), Some((asked, answered))) = (said.text().parse::<i64>(), evidence.clock_asked.get(minion)) else {
            draft.could_not(check, &format!("{minion} did not give its time in seconds"));
            continue;
        };
        // It read its clock somewhere between the two, so a slow answer is never taken for skew.
        let off = time.saturating_sub(time.min(answered.as_second()).max(asked.as_second()));
        let length = Duration::from_secs(off.unsigned_abs());
        if length > evidence.thresholds.clock_skew {
            let summary = format!("Clocks are more than {} off this machine's", span(evidence.thresholds.clock_skew));
            let next = "check time synchronisation there, or here if every minion is off alike";
            let way = if off > 0 { "ahead" } else { "behind" };
            draft.find(check, summary, next).on(minion, format!("{} {way}", span(length)));
        }
    }
}

pub(super) fn long_jobs(evidence: &Evidence, draft: &mut Draft) {
    let check = Check::LongRunningJob;
    for (minion, jobs) in draft.answers(check, evidence, Question::Running) {
        for job in jobs.items() {
            let Some(jid) = Jid::parse(&job.get("jid").text()) else { continue };
            let age = jid.time().map_or(Duration::ZERO, |started| elapsed(started, evidence.now));
            let has_blocked = evidence.past.as_ref().is_ok_and(|past| past.was_blocked(minion, &jid));
            if age <= evidence.thresholds.long_running_job && !has_blocked {
                continue;
            }
            let function = excerpt(&job.get("fun").text());
            let effect = if Call::is_state_function(&function) { ", and blocks later state runs" } else { "" };
            let summary = format!("{function} (job {jid}) has run for {}{effect}", span(age));
            let next = format!("see what it waits for; `saltutil.term_job {jid}` ends it");
            let refused = if has_blocked { "; a later run was refused because of it" } else { "" };
            let finding = draft.find(check, summary, &next);
            finding.on(minion, format!("pid {}{refused}", excerpt(&job.get("pid").text()))).link = Some(Link::Job(jid));
        }
    }
}
