//! Whether minions answer, and their versions, clocks and running jobs.

use std::time::Duration;

use crate::engine::elapsed;
use crate::questions::doctor::check::DoctorCheck;
use crate::questions::doctor::diagnosis::DiagnosisBuilder;
use crate::questions::doctor::diagnosis::DoctorNote;
use crate::questions::doctor::evidence::Evidence;
use crate::questions::doctor::finding::{FindingKind, Observation};
use crate::questions::probe::Probe;
use crate::questions::versions::is_newer;
use crate::salt::Jid;
use crate::salt::running::RunningJob;
use crate::salt::text::excerpt;
use crate::session::Gap;

pub(super) fn silent(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    for (minion, last_seen) in found.needs(DoctorCheck::SilentMinions, &evidence.silent).into_iter().flatten() {
        if let Some(mute) = evidence.mutes.get(minion) {
            let left = elapsed(evidence.now, mute.terms.until);
            found.notes.push(DoctorNote::SilentButMuted { minion: minion.clone(), left, terms: mute.terms.clone() });
        } else {
            let age = last_seen.map(|time| elapsed(time, evidence.now));
            found.find(FindingKind::Silent).on(minion, Observation::LastSeen(age));
        }
    }
}

pub(super) fn versions(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    let grains = found.answers(DoctorCheck::VersionDrift, evidence, Probe::Grains);
    let Some(master) = found.needs(DoctorCheck::VersionDrift, &evidence.master_version) else { return };
    for (minion, grains) in grains {
        let version = excerpt(&grains.get("saltversion").text());
        if is_newer(&version, master) {
            let kind = FindingKind::NewerThanMaster { master: master.clone() };
            found.find(kind).on(minion, Observation::SaltVersion(version));
        }
    }
}

pub(super) fn clocks(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    let check = DoctorCheck::ClockSkew;
    let limit = evidence.thresholds.clock_skew;
    for (minion, said) in found.answers(check, evidence, Probe::Clock) {
        let (Ok(time), Some((asked, answered))) = (said.text().parse::<i64>(), evidence.clock_asked.get(minion)) else {
            found.could_not(check, &Gap::NoTime(minion.clone()));
            continue;
        };
        // The minion read its clock between our probe and its answer, so a slow answer is never taken for skew.
        let off = time.saturating_sub(time.min(answered.as_second()).max(asked.as_second()));
        let by = Duration::from_secs(off.unsigned_abs());
        if by > limit {
            found.find(FindingKind::ClockSkew { limit }).on(minion, Observation::ClockOff { by, is_ahead: off > 0 });
        }
    }
}

pub(super) fn long_jobs(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    for (minion, jobs) in found.answers(DoctorCheck::LongRunningJob, evidence, Probe::Running) {
        for job in RunningJob::list(jobs) {
            let age = job.jid.time().map(|started| elapsed(started, evidence.now));
            // Every `startup_states` run has one job id, so a run that it refused may have been long ago.
            let has_blocked_a_run = evidence.past.as_ref().is_ok_and(|past| match age {
                Some(_) => past.was_blocked(minion, &job.jid),
                None => past.was_last_blocked_by(minion, &job.jid),
            });
            if age.is_none_or(|age| age <= evidence.thresholds.long_running_job) && !has_blocked_a_run {
                continue;
            }
            let jid = Jid::new(excerpt(&job.jid));
            let function = excerpt(&job.call.function);
            let blocks_states = job.call.runs_states();
            let finding = found.find(FindingKind::LongJob { jid, function, age, blocks_states });
            let pid = job.pid.map_or("unknown".to_owned(), |pid| pid.to_string());
            finding.on(minion, Observation::JobProcess { pid, has_blocked_a_run }).job = job.published_jid().cloned();
        }
    }
}
