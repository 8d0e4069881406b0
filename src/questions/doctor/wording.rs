//! The sentences for each kind of finding, observation and note.

use std::time::Duration;

use super::auth_attempts::AuthAttempts;
use super::diagnosis::DoctorNote;
use super::finding::{FindingKind, LoggedMiss, Observation, SettingPlace};
use super::git_fetches::{Stall, StalledRemote};
use crate::document::words::first_names;
use crate::export::mutes;
use crate::salt::text::excerpt;

/// What is wrong.
pub fn summary(kind: &FindingKind) -> String {
    use FindingKind as Kind;
    let place_name = |place: &SettingPlace| match place {
        SettingPlace::Pillar => "pillar",
        SettingPlace::MinionConfig => "the minion's config",
    };
    match kind {
        Kind::ReactorFileMissing { name } => format!("The reactor file {name} is missing, so its events do nothing"),
        Kind::ReactorFileLatelyMissing { tag } => format!("The reactor for {tag} lately could not find its file"),
        Kind::MineIntervalInvalid(place) => {
            format!("mine_interval in {} is not a number of minutes", place_name(place))
        }
        Kind::MineIntervalIgnored(place) => {
            format!("mine_interval in {} is not the interval at which the mine really updates", place_name(place))
        }
        Kind::MineEmpty => "Mine functions are configured, but the master has no data from them".into(),
        Kind::PillarFailed => "Pillar failed to render, so states and the mine lack their data".into(),
        Kind::NewerThanMaster { master } => {
            format!("Minions run a newer Salt than their master's {master}, which Salt does not support")
        }
        Kind::ModuleUnavailable { module, salt_version } => {
            let version = salt_version.as_ref().map(|version| format!(" on Salt {version}")).unwrap_or_default();
            format!("States fail because the module {module} is unavailable or has changed{version}")
        }
        Kind::ModuleNotShipped { module, release } => {
            format!("States call the module {module}, which Salt {release} does not ship")
        }
        Kind::ModuleLeavesSalt { module } => {
            format!("An upgrade to Salt 3008 would break the states that call {module}, which it does not ship")
        }
        Kind::BranchesMerged => "A plain highstate runs the states of several gitfs branches at once".into(),
        Kind::NextBranchMerged => "A plain highstate will run any gitfs branch as soon as it is pushed".into(),
        Kind::RemoteLocked => "A stuck lock keeps the master from updating a git remote, so it serves old files".into(),
        Kind::RemoteUnfetchable => "The master cannot fetch a git remote, so it serves old files".into(),
        Kind::RemoteOverdue => "The master has not fetched a git remote in time, so it serves old files or none".into(),
        Kind::ScheduleUnreported => {
            "Scheduled state runs have return_job off, so the master never learns of their failures".into()
        }
        Kind::MemberAway => {
            "A master does not answer, so neither it nor the minions that only it has were checked".into()
        }
        Kind::TreesDiffer { saltenv } => {
            format!("The masters serve different commits or files as {saltenv}, so a run depends on which one sends it")
        }
        Kind::KeysDiffer => "The masters accept different keys for one id, so it counts as several machines".into(),
        Kind::KeyLacking => "Only some of a minion's masters accept its key, so the others cannot stand in".into(),
        Kind::KeysPending => "Keys wait to be accepted, so these minions get no jobs".into(),
        Kind::RepeatedAuthentication => "Minions authenticate again and again".into(),
        Kind::KeyDenied => "A machine claims an id that the master knows under another key".into(),
        Kind::SharedId => "Several machines or processes share an id and its key, so each runs every job".into(),
        Kind::Silent => "Accepted minions do not answer a ping".into(),
        Kind::ClockSkew { limit } => format!("Clocks are more than {} off this machine's", span(*limit)),
        Kind::LongJob { jid, function, age, blocks_states } => {
            let effect = if *blocks_states { ", and blocks later state runs" } else { "" };
            let time = age.map_or("since the minion started".to_owned(), |age| format!("for {}", span(age)));
            format!("{function} (job {jid}) has run {time}{effect}")
        }
        Kind::NoGoodHighstate { limit } => format!("Minions have had no good highstate in {}", span(*limit)),
        Kind::PreviewNotApplied => {
            "The last highstate was a preview, and it had changes that nothing has applied since".into()
        }
        Kind::Blackout => "Minions are in blackout, and refuse almost every job".into(),
        Kind::BeaconsDisabled => "Beacons are disabled".into(),
        Kind::ScheduleDisabled => "Scheduled jobs are disabled".into(),
        Kind::StatesDisabled => "State runs are disabled".into(),
    }
}

/// What to do about it.
pub fn next_step(kind: &FindingKind) -> String {
    use FindingKind as Kind;
    let step = match kind {
        Kind::ReactorFileMissing { .. } => "restore the file, or mend `reactor` in the master's config",
        Kind::ReactorFileLatelyMissing { .. } => {
            "if nobody has just restored it, the file server lost it for a while: read its errors in :reactors"
        }
        Kind::MineIntervalInvalid(_) => "write a whole number with no unit, then restart the minion",
        Kind::MineIntervalIgnored(SettingPlace::Pillar) => {
            "set it in the minion's config and restart the minion: only a proxy takes it from pillar, as it starts"
        }
        Kind::MineIntervalIgnored(SettingPlace::MinionConfig) => {
            "restart the minion, and look for a __mine_interval job in pillar or minion.d/_schedule.conf"
        }
        Kind::MineEmpty => "update the mine; if a function stays empty, run it by itself to see why it fails",
        Kind::PillarFailed => "the master's log has the reason; mend the pillar, then refresh it",
        Kind::NewerThanMaster { .. } => "upgrade the master first, or put these minions back",
        Kind::ModuleUnavailable { .. } => {
            "install its Python library or Salt extension with salt-pip, or mend the call; then run the states again"
        }
        Kind::ModuleNotShipped { .. } => "check the name; install the Salt extension that has it, or put it in _states",
        Kind::ModuleLeavesSalt { .. } => {
            "before you upgrade, install the Salt extension that has it, put it in _states, or rewrite the states"
        }
        Kind::BranchesMerged | Kind::NextBranchMerged => {
            "set `state_top_saltenv: base` in the master's config and restart it, or give each minion a `saltenv`"
        }
        Kind::RemoteLocked => {
            "end any git process that hangs on it, delete the lock file, and run `salt-run fileserver.update` or \
            `git_pillar.update`"
        }
        Kind::RemoteUnfetchable => {
            "check the address, the network and the credentials with `git ls-remote`, as the master's user"
        }
        Kind::RemoteOverdue => {
            "restart the master if the remote is new; otherwise read its log, and look for a fetch that hangs"
        }
        Kind::ScheduleUnreported => {
            "set `return_job: True` in pillar, in the minion's config or with schedule.modify, wherever the job is from"
        }
        Kind::KeysPending => {
            "compare each fingerprint in :keys with `salt-call --local key.finger` on the machine, then accept \
            or delete it"
        }
        Kind::RepeatedAuthentication => {
            "read the minion's log; look for a restart loop, a second salt-minion, or a rejected key"
        }
        Kind::MemberAway => "check salt-master there, and salt-api if it is reached through that",
        Kind::TreesDiffer { .. } => "unless they are meant to differ, update the one that is behind, and its pillar",
        Kind::KeysDiffer => {
            "if it is one machine that was rebuilt, delete its old key; otherwise target it as ID@MEMBER"
        }
        Kind::KeyLacking => "if it is meant to have them all, accept the same key on the others",
        Kind::KeyDenied => "find out whether it was rebuilt or cloned; in :keys, delete the key that is wrong",
        Kind::SharedId => {
            "give each clone its own id and a new key; if only the pid differs, stop the second salt-minion"
        }
        Kind::Silent => "check salt-minion on each; mute one that is down on purpose, or delete its key",
        Kind::ClockSkew { .. } => "check time synchronisation there, or here if every minion is off alike",
        Kind::LongJob { jid, .. } => &format!("see what it waits for; `saltutil.term_job {jid}` ends it"),
        Kind::NoGoodHighstate { .. } => "open the last run to see why it failed, or preview the highstate",
        Kind::PreviewNotApplied => "preview the highstate again, and apply it if the changes are right",
        Kind::Blackout => "remove minion_blackout from its pillar or grains, then refresh its pillar",
        Kind::BeaconsDisabled => "once the reason has passed, run beacons.enable or beacons.enable_beacon",
        Kind::ScheduleDisabled => "once the reason has passed, run schedule.enable or schedule.enable_job",
        Kind::StatesDisabled => "once the reason has passed, run state.enable with the same names",
    };
    step.to_owned()
}

/// One line of evidence for a finding of this kind.
pub fn observation(kind: &FindingKind, seen: &Observation) -> String {
    match seen {
        Observation::ReactsTo { tag } => format!("it should run for {tag}"),
        Observation::Logged(LoggedMiss { tag, age }) => format!("the master's log has a miss for {tag}, {}", ago(*age)),
        Observation::MineInterval { setting, running } => {
            let set =
                setting.as_ref().map_or_else(|| "set in pillar".to_owned(), |setting| format!("set to {setting}"));
            let running = running.map(|minutes| format!(", but __mine_interval runs every {minutes} minutes"));
            set + &running.unwrap_or_default()
        }
        Observation::MineLacks { functions, has_no_job } => {
            let why = if *has_no_job { ", and it has no __mine_interval job: see mine_enabled" } else { "" };
            format!("nothing for {}{why}", excerpt(&functions.join(", ")))
        }
        Observation::PillarErrors(errors) => errors.join("; "),
        Observation::SaltVersion(version) => version.clone(),
        Observation::ModuleError { reason, run_title } => format!("{reason} (in {run_title})"),
        Observation::CalledIn { sls, is_unconfirmed } => {
            let doubt = if *is_unconfirmed { "; it did not say whether an extension supplies it" } else { "" };
            format!("called in {}{doubt}", sls.join(", "))
        }
        Observation::TakesStatesFrom(environments) => {
            format!(
                "its top files give it the same SLS from {}",
                first_names(environments.iter().map(String::as_str), 8)
            )
        }
        Observation::NoTopEnvironment => {
            "the master has no state_top_saltenv, and these minions have no saltenv".into()
        }
        Observation::Stalled(StalledRemote { name, stall, last_fetch }) => {
            let what = match stall {
                Stall::Locked { path, age } => format!("{} has been there for {}", path.display(), span(*age)),
                Stall::FetchFails(Some(reason)) => reason.clone(),
                Stall::FetchFails(None) => {
                    "its last fetch brought no branch, and the master's log does not say why".into()
                }
                Stall::Overdue if last_fetch.is_some() => "its fetch is overdue".into(),
                Stall::Overdue => "the master's cache shows no fetch of it".into(),
            };
            let last_fetch = last_fetch.map(|age| format!("; last fetched {}", ago(age)));
            format!("{name}: {what}{}", last_fetch.unwrap_or_default())
        }
        Observation::Unreported(job) => {
            let returner = if job.has_returner { ", which reports only to its returner" } else { "" };
            format!("the schedule {}{returner}", excerpt(&job.name))
        }
        Observation::OnMember { member, seen } => format!("on {member}, {}", observation(kind, seen)),
        Observation::Away(why) => why.to_string(),
        Observation::Serves { commit: Some(commit), fingerprint } => {
            format!("commit {commit:.12}, and files with the digest {fingerprint:.8}")
        }
        Observation::Serves { commit: None, fingerprint } => format!("files with the digest {fingerprint:.8}"),
        Observation::AcceptedBy(members) => format!("accepted by {}", members.join(", ")),
        Observation::KeyPending { attempts } => key_attempts("pending", *attempts),
        Observation::KeyDenied { attempts } => key_attempts("denied", *attempts),
        Observation::Authentications { count, accepted } => {
            let outcome = if *accepted { "accepted" } else { "turned away" };
            format!("{outcome} {count} times within {}", span(AuthAttempts::WINDOW))
        }
        Observation::Machine { is_first, grains } => {
            let grains: Vec<String> = grains.iter().map(|(name, value)| format!("{name} {value}")).collect();
            format!("{} has {}", if *is_first { "one" } else { "another" }, grains.join(", "))
        }
        Observation::LastSeen(Some(age)) => format!("last seen {}", ago(*age)),
        Observation::LastSeen(None) => "no record of when it last answered".to_owned(),
        Observation::ClockOff { by, is_ahead } => {
            format!("{} {}", span(*by), if *is_ahead { "ahead" } else { "behind" })
        }
        Observation::JobProcess { pid, has_blocked_a_run } => {
            format!("pid {pid}{}", if *has_blocked_a_run { "; a later run was refused because of it" } else { "" })
        }
        Observation::Previewed { jid, age } => format!("job {jid}, {}", ago(*age)),
        Observation::Highstates { failed, good } => match (failed.map(ago), good.map(ago)) {
            (Some(failed), Some(good)) => format!("failed {failed}; last good {good}"),
            (Some(failed), None) => format!("failed {failed}; no good one on record"),
            (None, Some(good)) => format!("last good {good}"),
            (None, None) => "none on record, unlike most of the fleet".to_owned(),
        },
        Observation::RefusedQuestions => "it refused our questions too, so the other checks leave it out".to_owned(),
        Observation::Disabled { all, names } => {
            let whole = if *kind == FindingKind::BeaconsDisabled { "all beacons" } else { "the whole schedule" };
            let parts: Vec<&str> = all.then_some(whole).into_iter().chain(names.iter().map(String::as_str)).collect();
            excerpt(&parts.join(", "))
        }
    }
}

pub fn note(note: &DoctorNote) -> String {
    match note {
        DoctorNote::SilentButMuted { minion, left, terms } => {
            format!("{minion} is silent, and muted{} for another {}: {}", mutes::by(terms), span(*left), terms.reason)
        }
        DoctorNote::TreeNotSearched(why) => format!("No SLS was searched for missing modules: {why}"),
        DoctorNote::UnusedModuleLeavesSalt { module, sls } => {
            format!(
                "Salt 3008 does not ship the module {module}, called in {}, which no checked minion gets",
                sls.join(", ")
            )
        }
        DoctorNote::NoHighstateOnRecord { minions, out_of } => {
            format!("No highstate is on record for {minions} of {out_of} minions, so their drift is unknown")
        }
    }
}

fn key_attempts(state: &str, attempts: u64) -> String {
    match attempts {
        0 => state.to_owned(),
        1 => format!("{state}; it has just tried again"),
        _ => format!("{state}; it has just tried {attempts} times"),
    }
}

fn ago(age: Duration) -> String {
    format!("{} ago", span(age))
}

/// A length of time in one unit, such as `90s`, `45m`, `26h` or `3d`.
fn span(length: Duration) -> String {
    match length.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7_200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
