//! Keys that wait, were turned away or are shared, and minions that keep authenticating.

use crate::questions::doctor::check::DoctorCheck;
use crate::questions::doctor::diagnosis::DiagnosisBuilder;
use crate::questions::doctor::evidence::Evidence;
use crate::questions::doctor::finding::{FindingKind, Observation};
use crate::questions::probe::Probe;
use crate::salt::text::excerpt;
use crate::session::Gap;

pub(super) fn pending(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    let keys = found.needs(DoctorCheck::KeysPending, &evidence.keys);
    for id in keys.iter().flat_map(|keys| &keys.pending) {
        found.find(FindingKind::KeysPending).on(id, Observation::KeyPending { attempts: evidence.auth.of(id) });
    }
    for (id, count, accepted) in evidence.auth.all() {
        let is_listed =
            keys.is_some_and(|keys| [&keys.pending, &keys.denied].iter().any(|it| it.binary_search(id).is_ok()));
        if count >= evidence.thresholds.auth_attempts as u64 && (accepted || !is_listed) {
            found.find(FindingKind::RepeatedAuthentication).on(id, Observation::Authentications { count, accepted });
        }
    }
}

pub(super) fn denied(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    for id in found.needs(DoctorCheck::KeysDenied, &evidence.keys).iter().flat_map(|keys| &keys.denied) {
        found.find(FindingKind::KeyDenied).on(id, Observation::KeyDenied { attempts: evidence.auth.of(id) });
    }
}

pub(super) fn shared(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    let check = DoctorCheck::SharedId;
    let answered = found.answers(check, evidence, Probe::Grains);
    let Some(census) = found.needs(check, &evidence.machines) else { return };
    for minion in answered.into_keys() {
        if census.has_missed(minion) {
            found.could_not(check, &Gap::NotOnBus(minion.clone()));
        }
        for (place, grains) in census.differences(minion).into_iter().enumerate() {
            let grains = grains.into_iter().map(|(name, value)| (name, excerpt(value))).collect();
            found.find(FindingKind::SharedId).on(minion, Observation::Machine { is_first: place == 0, grains });
        }
    }
}
