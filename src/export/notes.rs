//! The words for what the engine has decided or noted about a run. Reports and both front ends share them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use jiff::Timestamp;

use crate::document::words::{counted, first_names, folded, folded_with};
use crate::engine::journal::Account;
use crate::engine::pace::{Pace, Shape, duration_text};
use crate::engine::results::WaveStep;
use crate::engine::rollout::reasons::{GaveUp, Hold, StopReason};
use crate::engine::triage::{Departure, PreviewDrift};
use crate::engine::{Intent, Proposal, Run, RunNote, SendFailure, SendWarning, SlotNote, StepProgress, elapsed};
use crate::salt::restarts::WaitFor;
use crate::salt::text::clean_line;
use crate::salt::{Call, Jid, MinionId, Unnamed};

const IDS_WIDTH: usize = 100;
const MOST_FILES: usize = 5;
const MOST_WAVES: usize = 8;

/// What every report of a run must say, as sentences.
pub fn of_run(run: &Run) -> Vec<String> {
    let mut notes: Vec<String> = run.notes.iter().map(RunNote::to_string).collect();
    let error = run.error.as_ref().filter(|error| !run.notes.contains(&RunNote::NotSent((*error).clone())));
    notes.extend(error.map(SendFailure::to_string));
    notes.extend(run.unnamed().map(unnamed_minions));
    notes.extend(run.review.iter().flat_map(|review| super::review::remarks(review)));
    if run.is_unfinished_elsewhere {
        notes.push("This rollout has not ended: another saltdeck is sending it, or it waits for `resume`.".to_owned());
    }
    for (failure, minions) in run.steps_done.refusals() {
        notes.push(format!("The job was not sent to {}. {}", ids(&minions), failure.summary()));
    }
    let mut failed: BTreeMap<WaveStep, Vec<MinionId>> = BTreeMap::new();
    for minion in run.unhealthy() {
        if let Some(failure) = run.failed_check(&minion) {
            failed.entry(failure.step).or_default().push(minion);
        }
    }
    for (step, minions) in failed {
        notes.push(format!("The {} did not pass on {}.", step.name(), ids(&minions)));
    }
    if let Some(pace) = &run.pace
        && !run.is_active()
    {
        notes.extend(unfinished_steps(run, pace));
    }
    notes
}

fn unfinished_steps(run: &Run, pace: &Pace) -> Vec<String> {
    let mut notes = Vec::new();
    let never_checked = run.never_checked();
    if !never_checked.is_empty() {
        let what = if pace.takes_out_of_service() { "what follows it did not end" } else { "no health check followed" };
        notes.push(format!("The job passed on {}, but {what} there.", ids(&never_checked)));
    }
    let went_down = run.slots().iter().filter(|(_, slot)| slot.note == Some(SlotNote::WentDown));
    let went_down: Vec<MinionId> = went_down.map(|(minion, _)| minion.clone()).collect();
    if !went_down.is_empty() {
        let minions = ids(&went_down);
        notes.push(format!("The job never returned from {minions}, which started anew, so how far it got is unknown."));
    }
    let left_out = run.steps_done.left_out();
    if !left_out.is_empty() && !pace.steps.after.is_empty() {
        let after = pace.line(WaveStep::After);
        notes.push(format!(
            "Left out: {}. The call before the job was sent there, and this has not passed since: {after}",
            ids(&left_out)
        ));
    }
    notes
}

fn unnamed_minions(unnamed: Unnamed) -> String {
    match unnamed {
        Unnamed::Unknown => {
            "The job cache does not say which minions this job went to, so some may not have returned.".into()
        }
        Unnamed::InBatch(1) => "Salt's batch has 1 more minion, which has not returned.".into(),
        Unnamed::InBatch(more) => format!("Salt's batch has {more} more minions, which have not returned."),
        Unnamed::MaybeInBatch => {
            "This job may be one wave of a batch, and the master refused the batch.status runner that would tell."
                .into()
        }
    }
}

/// What a retry or a resume checks before it sends anything.
pub fn checked_first(proposal: &Proposal) -> Option<String> {
    let then = if proposal.minions().is_empty() { "Nothing is sent again" } else { "Unless all pass, nothing is sent" };
    (!proposal.checked_first().is_empty())
        .then(|| format!("First checks the health of {}. {then}.", ids(proposal.checked_first())))
}

pub fn no_match(expression: &str) -> String {
    format!("no minion matches '{expression}'; `saltdeck minions` lists them")
}

/// What a proposal does, as the first word of its confirmation.
pub fn verb(proposal: &Proposal) -> &'static str {
    if matches!(proposal.intent(), Intent::Compare { .. }) {
        "Compare"
    } else if proposal.is_preview() {
        "Preview"
    } else if proposal.masked_call().runs_states() && !proposal.masked_call().is_mock() {
        "Apply"
    } else {
        "Run"
    }
}

/// The pace of a proposal, with its waves and its canary.
pub fn pace_of(proposal: &Proposal) -> String {
    let mut sentences = vec![pace(proposal.pace(), proposal.minions().len())];
    if let waves @ [_, _, ..] = proposal.waves() {
        let sizes: Vec<String> = waves.iter().take(MOST_WAVES).map(usize::to_string).collect();
        let more = if waves.len() > MOST_WAVES { ", …" } else { "" };
        sentences.push(format!("{} waves: {}{more}.", waves.len(), sizes.join(", ")));
    }
    sentences.extend((!proposal.canaries().is_empty()).then(|| format!("Canary: {}.", ids(proposal.canaries()))));
    sentences.extend(outage(proposal));
    sentences.join(" ")
}

pub fn outage(proposal: &Proposal) -> Option<String> {
    let pace = proposal.pace();
    let most = *proposal.waves().iter().max()?;
    let what = match pace.wait_for {
        WaitFor::Nothing => return None,
        WaitFor::Restart => counted(most, "minion"),
        WaitFor::Reboot => counted(most, "machine"),
    };
    let timeout = duration_text(pace.health_timeout);
    Some(format!("{what} will be down at once, and each {} is waited for up to {timeout}.", pace.wait_for.name()))
}

/// A line for each call that goes with the job.
pub fn step_calls(pace: &Pace) -> Vec<String> {
    let labels = [(WaveStep::Before, "Before"), (WaveStep::Health, "Health check"), (WaveStep::After, "After")];
    let typed = labels.into_iter().filter(|(step, _)| !pace.steps.of(*step).is_empty());
    let mut lines: Vec<String> = typed.map(|(step, label)| format!("{label}: {}", pace.line(step))).collect();
    lines.extend(removals(pace));
    lines
}

pub fn removals(pace: &Pace) -> Option<String> {
    let paths = BTreeSet::from_iter(pace.removals.values().flatten().map(|removal| removal.path.as_str()));
    (!paths.is_empty()).then(|| format!("Removes: {}", first_names(paths.into_iter(), MOST_FILES)))
}

pub fn pace(pace: &Pace, total: usize) -> String {
    let mut parts = vec![match &pace.shape {
        Shape::AllAtOnce if pace.by_member => "Each master's minions at once".to_owned(),
        Shape::AllAtOnce => "All at once".to_owned(),
        Shape::Window(_) => format!("{} at a time", pace.width(0, total).min(total)),
        waves => format!("In waves of {waves}"),
    }];
    if pace.by_member {
        parts.push("one master after another".to_owned());
    }
    parts.extend(pace.spread.as_ref().map(|grain| format!("one per {grain}")));
    parts.extend(pace.steps.health.first().map(|function| format!("gated on {function}")));
    let budget = pace.max_failures.of(total);
    if budget > 0 && !pace.is_all_at_once() {
        parts.push(format!("stopping once {budget} failed or fell silent"));
    }
    format!("{}.", parts.join(", "))
}

/// A rollout that waits to be resumed. `unpublished` is a job of it that never went out.
pub fn cut_off_rollout(call: &Call, account: &Account, unpublished: Option<&Jid>, now: Timestamp) -> String {
    let sent = account.sent().len();
    let remaining = account.never_sent().len();
    let beginning = &account.beginning;
    let age = match elapsed(beginning.time, now).as_secs() / 60 {
        0 => "under a minute".to_owned(),
        minutes @ 1..120 => format!("{minutes} min"),
        minutes @ 120..2880 => format!("{} hours", minutes / 60),
        minutes => format!("{} days", minutes / 1440),
    };
    let began = beginning.time.strftime("%Y-%m-%d %H:%M UTC");
    let lost = unpublished.map(|jid| format!(" Job {jid} never reached the master's job cache.")).unwrap_or_default();
    let title = call.title();
    let user = &beginning.user;
    format!("{title} by {user} at {began} was cut off: {sent} sent to, {remaining} not. It began {age} ago.{lost}")
}

/// `files` are those of the state tree that have changed since a rollout began.
pub fn changed_since_rollout(files: &[String]) -> Option<String> {
    let named = first_names(files.iter().map(String::as_str), MOST_FILES);
    (!files.is_empty())
        .then(|| format!("The state tree has changed since, so the rest may get something else: {named}."))
}

pub fn step_progress(progress: &StepProgress) -> String {
    match progress {
        StepProgress::Started => String::new(),
        StepProgress::OnMinions(tally, target) => {
            format!("{} of {} ended well on {target}", tally.good(), tally.total())
        }
        StepProgress::OutcomePending => "Salt gives its outcome when the orchestration ends".to_owned(),
        StepProgress::Returned(comment) => comment.clone(),
    }
}

pub fn slot_note(note: SlotNote) -> &'static str {
    match note {
        SlotNote::SilentAtPing => "silent at the ping, so it was sent nothing",
        SlotNote::Muted => "muted as known to be down, and sent nothing",
        SlotNote::NoKey => "the master has no accepted key for it",
        SlotNote::PublishUnanswered => "unknown whether it was sent",
        SlotNote::InMinionQueue => "waiting in the minion's queue",
        SlotNote::NotRunningJob => "it is up, but is not running this job",
        SlotNote::MayStillRun => "it was sent the job; if it is only frozen, it may still run it when it wakes",
        SlotNote::AwaitsRestart => "waiting for it to start anew",
        SlotNote::WentDown => "its job never returned, as is usual when the job takes it down",
        SlotNote::Stopped => "stopped on request",
        SlotNote::AskedToStop => "it was asked to stop",
        SlotNote::Trimmed => "Salt trimmed this return; raise max_event_size on the minion and the master",
        SlotNote::ReturnUnreadable => "it returned, but the return could not be read whole",
        SlotNote::Mocked => "mock=True called no state, so nothing was applied",
        SlotNote::SecondMachine => "two machines answer with this id and key; give one of them its own",
        SlotNote::SecondMachineFailed => "two machines answer with this id, and the second one did not pass",
        SlotNote::MemberAway => "its master is away, so it was sent nothing",
        SlotNote::MemberLost => "its master was lost after the job went out, so it may or may not have run",
        SlotNote::AwaitsSaltBatch => "Salt's batch has not reached it",
        SlotNote::MissedBySaltBatch => "Salt's batch ended before it",
        SlotNote::GaveUp(GaveUp::MasterLost) => "the master stopped answering",
        SlotNote::GaveUp(GaveUp::FileEnded) => "the file ends before its return",
        SlotNote::GaveUp(GaveUp::NotInJobCache) => "no return in the job cache",
    }
}

fn ids(minions: &[MinionId]) -> String {
    folded_with(", ", minions, IDS_WIDTH)
}

impl Display for RunNote {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stopped { unsent, reason } => {
                let verb = if *unsent == 1 { "was" } else { "were" };
                write!(out, "Stopped: {reason}. {} {verb} not sent the job.", counted(*unsent, "minion"))
            }
            Self::LeftPlan { differing, unread } => {
                if !differing.is_empty() {
                    write!(out, "The states, files or pillar of {} have changed. ", folded(differing, IDS_WIDTH))?;
                }
                if !unread.is_empty() {
                    write!(out, "The inputs of {} could not be read again. ", folded(unread, IDS_WIDTH))?;
                }
                out.write_str("`apply --plan FILE --test` shows what differs. To go on with that, make a new plan.")
            }
            Self::NotSent(failure) => write!(out, "Not sent: {failure}"),
            Self::PublishUnanswered(jid) => {
                write!(out, "The master did not confirm job {jid}: unknown whether it was sent. It is not sent again.")
            }
            Self::ReachedMaster(jid) => write!(out, "Job {jid} did reach the master."),
            Self::JobCacheUnreadable(why) => write!(out, "The job cache could not be read: {why}"),
            Self::ReturnUnreadable(why) => {
                write!(out, "A return was too large for the bus, and the job cache did not give it: {why}")
            }
            Self::CannotAskMinions(why) => write!(out, "A slow minion cannot be told from a dead one: {why}"),
            Self::GapInEvents => out.write_str("The event stream had a gap; returns were re-read from the job cache."),
            Self::SaltBatches(total) => write!(out, "Salt sends this job to {total} minions in batches."),
            Self::SimilarJobs(count) => write!(
                out,
                "This job may be one part of a batched run: the same call went to other minions in {count} more."
            ),
            Self::CanaryUnchanged(minions) => {
                write!(out, "The canary {} changed nothing, so it did not try the change.", ids(minions))
            }
            Self::RealSteps(steps) => write!(out, "This is no preview: Salt runs {} for real.", steps.join(", ")),
            Self::StepsUnknown => out.write_str("This may have been no preview: a step can override test=True."),
            Self::SavedPlan { master, time, commit } => {
                let commit = commit.as_ref().map(|commit| format!(", at commit {commit:.10}")).unwrap_or_default();
                write!(out, "This is a saved plan for {master}, made {}{commit}.", time.strftime("%Y-%m-%d %H:%M UTC"))
            }
            Self::Text(text) => out.write_str(text),
        }
    }
}

impl Display for SendWarning {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TestIgnored(function) => {
                write!(out, "This is no preview: {function} is not known to honour test=True.")
            }
            Self::Mocked => out.write_str("With mock=True no state is called, so nothing is applied."),
            Self::CallerStates => out.write_str("A preview still runs each unless, onlyif, check_cmd and slot."),
            Self::SyncsModules(saltenv) => {
                write!(out, "The minions will sync and load the custom modules of {saltenv}, even in a preview.")
            }
            Self::RewritesPillarCache => {
                out.write_str("The master will cache this pillar, which changes whom pillar targets match.")
            }
            Self::BorrowsPillarCache => out.write_str(
                "The master caches this pillar until the comparison ends, which changes whom pillar targets match. \
                 If you interrupt it, saltutil.refresh_pillar puts that right.",
            ),
            Self::Unsampled => {
                out.write_str("Each minion is previewed twice. A sample (--sample) takes only one of each kind.")
            }
            Self::RealSteps(steps) => write!(out, "This is no preview: Salt runs {} for real.", steps.join(", ")),
            Self::StepsUnknown => {
                out.write_str("This may be no preview: its steps could not be checked for test: False.")
            }
            Self::KillsMinion(minions) => {
                write!(out, "This takes down the minion itself on {}, which has multiprocessing: False.", ids(minions))
            }
            Self::MayKillMinion => {
                out.write_str("On a minion with multiprocessing: False, this takes down the minion.")
            }
            Self::MayBeQueued(minions) => {
                write!(out, "No signal reaches a queued job, so it may still run on {}.", ids(minions))
            }
            Self::AllAtOnce => out.write_str("That many at once can overload the master's file server."),
            Self::DropsGate { line, unhealthy, is_replaced } => {
                let verb = if *is_replaced { "replaces" } else { "drops" };
                write!(out, "This {verb} the rollout's health check")?;
                if !unhealthy.is_empty() {
                    write!(out, ", which {} failed", ids(unhealthy))?;
                }
                write!(out, ": {line}")
            }
            Self::DropsStep(step) => write!(out, "This drops the rollout's {}.", step.name()),
            Self::Unawaited(kind) => {
                write!(out, "This may take minions down, and nothing waits for them; --wait-for {} would.", kind.name())
            }
            Self::DropsWaves(waves) => {
                write!(out, "This drops the rollout's waves of {waves}, so more minions get the job at once.")
            }
            Self::DropsFailureLimit => out.write_str("This drops the rollout's limit of failures, so none stops it."),
            Self::MayRunTwice(minions) => write!(
                out,
                "A frozen minion runs its earlier job when it wakes, so this may run twice on {}.",
                ids(minions)
            ),
        }
    }
}

impl Display for SendFailure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Error(why) => out.write_str(why),
            Self::NoMatch(target) => out.write_str(&no_match(target)),
            Self::NoKeys => out.write_str("the master has no accepted key for any minion of this job"),
        }
    }
}

impl Display for PreviewDrift {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let what = match self.departure {
            Departure::Failed => "failed; the preview did not",
            Departure::Blocked => "was blocked; the preview showed a change",
            Departure::NotInPreview => "changed; it was not in the preview",
            Departure::FailedInPreview => "changed; it failed in the preview",
            Departure::UnexpectedChange => "changed; the preview showed no change",
            Departure::MissingChange => "changed nothing; the preview showed a change",
            Departure::OtherChange => "changed in another way than the preview showed",
            Departure::DidNotRun => "did not run; the preview showed a change",
        };
        write!(out, "{} ({}) {what}", clean_line(&self.state), clean_line(&self.function))
    }
}

impl Display for Hold {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::ByOperator => out.write_str("held by you"),
            Self::AfterCanary => out.write_str("the canary is done"),
            Self::PublishUnanswered => out.write_str(slot_note(SlotNote::PublishUnanswered)),
            Self::LongGap { minutes } => write!(out, "we were cut off from the master for {minutes} minutes"),
        }
    }
}

impl Display for StopReason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::CanaryFailed => out.write_str("the canary did not pass"),
            Self::OverBudget { failed, budget } => {
                write!(out, "{failed} failed or fell silent, and the limit is {budget}")
            }
            Self::StepFailed(step) => write!(out, "the {} did not pass", step.name()),
            Self::PlanIsStale => out.write_str("the saved plan no longer holds"),
            Self::JobNotSent => out.write_str("a job could not be sent"),
            Self::Aborted => out.write_str("aborted by you"),
            Self::Unattended(hold) => hold.fmt(out),
            Self::GaveUp(why) => out.write_str(slot_note(SlotNote::GaveUp(*why))),
        }
    }
}
