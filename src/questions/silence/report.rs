//! Why minions do or do not answer, in words. Scripts depend on the names of the fields.

use std::net::IpAddr;

use jiff::Timestamp;
use serde::Serialize;

use super::connections::ConnectionState;
use super::evidence::PingOutcome;
use super::groups::{SharedTrait, SilenceGroup, SilenceReport, TraitHolders};
use super::verdict::{JudgedMinion, SilenceReason, SilenceVerdict};
use crate::document::times::moment;
use crate::document::words::{counted, folded};
use crate::document::{Document, Node, Role};
use crate::export::mutes;
use crate::questions::activity::running;
use crate::questions::keys::{KeyState, Keys};
use crate::salt::running::RunningJob;
use crate::salt::secrets::Masker;
use crate::salt::{Data, Jid, MinionId};

const ADDRESSES_NAMED: usize = 4;
const LONGEST_LOGGED: usize = 300;
const ID_COLUMNS: usize = 64;
const PRINTED_ID_COLUMNS: usize = 720;

/// The top three fields are those of the largest group that does not answer, and so of a single minion.
#[derive(Serialize)]
pub struct Report {
    verdict: SilenceVerdict,
    evidence: Vec<String>,
    next_step: &'static str,
    /// The evidence that could not be gathered. `evidence` ends with the same lines.
    out_of_reach: Vec<String>,
    groups: Vec<Group>,
}

#[derive(Serialize)]
struct Group {
    verdict: SilenceVerdict,
    summary: &'static str,
    minions: Vec<MinionId>,
    shared: Vec<Shared>,
    next_step: &'static str,
    /// In the order of `minions`, as `jobs` is.
    evidence: Vec<Vec<String>>,
    #[serde(skip)]
    jobs: Vec<Vec<Jid>>,
    #[serde(skip)]
    reason: SilenceReason,
}

/// What some of a group's minions have in common.
#[derive(Serialize)]
struct Shared {
    summary: String,
    minions: Vec<MinionId>,
}

impl Report {
    /// There is one of `reports` for each master.
    pub(super) fn of(reports: &[SilenceReport], masker: &Masker) -> Self {
        let mut groups = Vec::new();
        for report in reports {
            groups.extend(report.groups.iter().map(|group| Group::of(group, report.now, masker)));
        }
        if reports.len() > 1 {
            groups.sort_by_key(|group| (group.verdict == SilenceVerdict::Up, std::cmp::Reverse(group.minions.len())));
        }
        let mut evidence = Vec::new();
        match groups.first() {
            Some(group) if group.minions.len() == 1 => evidence = group.evidence.concat(),
            Some(group) => {
                evidence.push(group.heading());
                evidence.extend(group.shared.iter().map(|shared| shared.summary.clone()));
            }
            None => {}
        }
        let out_of_reach =
            Vec::from_iter(indexmap::IndexSet::<String>::from_iter(reports.iter().flat_map(out_of_reach)));
        evidence.extend(out_of_reach.iter().cloned());
        let reason = groups.first().map_or(SilenceReason::NoKey, |group| group.reason);
        Self { verdict: reason.verdict(), evidence, next_step: next_step(reason), out_of_reach, groups }
    }

    pub(super) fn all_up(&self) -> bool {
        self.groups.iter().all(|group| group.verdict == SilenceVerdict::Up)
    }

    pub(super) fn document(&self) -> Document {
        let mut nodes: Vec<Node> = self.groups.iter().map(Group::node).collect();
        nodes.extend(self.out_of_reach.iter().map(|line| Node::new(line, Role::Warning)));
        let all: usize = self.groups.iter().map(|group| group.minions.len()).sum();
        let silent: usize =
            self.groups.iter().filter(|group| group.verdict != SilenceVerdict::Up).map(|it| it.minions.len()).sum();
        let mut document = Document::new("Why", "", nodes);
        if all > 1 {
            document.summary = format!("{silent} of {} not answering", counted(all, "minion"));
            document.ends_with_summary = true;
        }
        document
    }
}

impl Group {
    fn of(group: &SilenceGroup, now: Timestamp, masker: &Masker) -> Self {
        let shared = |holders: &TraitHolders| Shared {
            summary: trait_text(holders, group.minions.len(), now, masker),
            minions: holders.minions.clone(),
        };
        let jobs = |JudgedMinion { signs, .. }: &JudgedMinion| {
            signs
                .running
                .iter()
                .filter_map(RunningJob::published_jid)
                .chain(&signs.jobs.last_returned)
                .cloned()
                .collect()
        };
        Self {
            verdict: group.reason.verdict(),
            summary: summary(group.reason),
            minions: group.minions.iter().map(|minion| minion.id.clone()).collect(),
            shared: group.traits.iter().map(shared).collect(),
            next_step: next_step(group.reason),
            evidence: group.minions.iter().map(|minion| evidence(minion, now, masker)).collect(),
            jobs: group.minions.iter().map(jobs).collect(),
            reason: group.reason,
        }
    }

    /// Such as `web01  disconnected: no connection to the master`.
    fn heading(&self) -> String {
        let who = if let [only] = &self.minions[..] { only.to_string() } else { counted(self.minions.len(), "minion") };
        format!("{who}  {}: {}", Data::of(&self.verdict).value().text().replace('_', " "), self.summary)
    }

    fn node(&self) -> Node {
        let is_one = self.minions.len() == 1;
        let mut lines = if is_one { self.details(0) } else { self.in_common() };
        lines.push(Node::new(format!("next: {}", self.next_step), Role::Running));
        if matches!(self.reason, SilenceReason::KeyDenied | SilenceReason::KeyPending | SilenceReason::KeyRejected) {
            lines.push(Node::opens("Keys", Keys));
        }
        let role = match self.reason {
            SilenceReason::Answers | SilenceReason::Busy => Role::Good,
            SilenceReason::Blackout => Role::Warning,
            _ => Role::Failed,
        };
        let node = Node::new(self.heading(), role).about(self.minions.clone());
        if role == Role::Good && !is_one { node.folded(lines) } else { node.unfolded(lines) }
    }

    /// The ids, which on a page unfold into the evidence on each, and then what they share.
    fn in_common(&self) -> Vec<Node> {
        let each = self.minions.iter().enumerate();
        let each = each.map(|(at, id)| Node::plain(&**id).about(vec![id.clone()]).folded(self.details(at)).page_only());
        let ids = Node::verbatim(folded(&self.minions, ID_COLUMNS), Role::Muted);
        let mut lines = vec![ids.printed_as(folded(&self.minions, PRINTED_ID_COLUMNS)).folded(each)];
        for Shared { summary, minions } in &self.shared {
            let mut text = summary.clone();
            if minions.len() < self.minions.len() {
                text += &format!(": {}", folded(minions, ID_COLUMNS));
            }
            lines.push(Node::verbatim(text, Role::Text).about(minions.clone()));
        }
        lines
    }

    fn details(&self, at: usize) -> Vec<Node> {
        let evidence = self.evidence[at].iter().map(|line| Node::verbatim(line, Role::Text));
        evidence.chain(self.jobs[at].iter().map(Node::opens_job)).collect()
    }
}

fn summary(reason: SilenceReason) -> &'static str {
    match reason {
        SilenceReason::NoConnection => "no connection to the master",
        SilenceReason::DeadConnection => "the machine has dropped off the network",
        SilenceReason::ConnectedButSilent => "connected, but not answering",
        SilenceReason::KeyDenied => "a machine offers another key under this id",
        SilenceReason::KeyPending => "the key waits to be accepted",
        SilenceReason::KeyRejected => "the master has rejected the key",
        SilenceReason::ConnectionUnknown => "silent, and may or may not be connected",
        SilenceReason::Indirect => "silent, and reached through a syndic or another minion",
        SilenceReason::NoKey => "the master has no key of this id",
        SilenceReason::NotPinged => "the ping could not be sent",
        SilenceReason::Blackout => "in blackout, and refusing almost every job",
        SilenceReason::Busy => "answering, and busy with a job",
        SilenceReason::Answers => "answering",
    }
}

fn next_step(reason: SilenceReason) -> &'static str {
    match reason {
        SilenceReason::NoConnection => {
            "check that the machine is up, that salt-minion runs, and that it can reach the master's two ports"
        }
        SilenceReason::DeadConnection => "check the machine's power and network, and any firewall on the way",
        SilenceReason::ConnectedButSilent => {
            "look for a stopped or swapping salt-minion, a full disk or a blocked request port, then restart it; \
            jobs sent meanwhile may still run when it wakes"
        }
        SilenceReason::KeyDenied => {
            "if the machine was rebuilt, delete the old key with `salt-key -d`, restart salt-minion and accept the \
            new one; otherwise find out who claims the id"
        }
        SilenceReason::KeyPending => {
            "compare the fingerprint with `salt-call --local key.finger` on the machine, then accept it in :keys"
        }
        SilenceReason::KeyRejected => {
            "if that was a mistake, delete the key in :keys, restart salt-minion and accept it"
        }
        SilenceReason::ConnectionUnknown => "on the machine, run `salt-call test.ping` and read the minion's log",
        SilenceReason::Indirect => "ask again on the syndic's master, or about the minion that manages it",
        SilenceReason::NoKey => "check the id with `saltdeck minions`, and `id` and `master` in the minion's config",
        SilenceReason::NotPinged => "check that the master runs and that you may send test.ping",
        SilenceReason::Blackout => "remove minion_blackout from its pillar or grains, then refresh its pillar",
        SilenceReason::Busy => "wait for the job; while a state run lasts, the minion refuses or queues another",
        SilenceReason::Answers => "nothing to do",
    }
}

fn evidence(minion: &JudgedMinion, now: Timestamp, masker: &Masker) -> Vec<String> {
    let signs = &minion.signs;
    let job = |jid: &Jid| jid.time().map_or_else(|| jid.to_string(), |time| format!("{jid} of {}", moment(time, now)));
    let mut lines: Vec<String> = Vec::new();
    lines.extend(signs.ping.map(|ping| {
        String::from(match ping {
            PingOutcome::Answered => "it answers a ping",
            PingOutcome::Refused => "it answers that it is in blackout",
            PingOutcome::Silent => "it does not answer a ping",
        })
    }));
    lines.extend(minion.connection.as_ref().map(connection_text));
    lines.extend(signs.keys.iter().map(|(state, written)| {
        let said = match state {
            KeyState::Denied => "the master denied a different key under this id".to_owned(),
            _ => format!("its key is {}", state.name()),
        };
        written.map_or_else(|| said.clone(), |time| format!("{said}, since {}", moment(time, now)))
    }));
    if minion.reason == SilenceReason::NoKey {
        lines.push("no key of this id is accepted, pending, denied or rejected".to_owned());
    }
    lines.extend(
        signs.running.iter().map(|job| format!("it has been {}", masker.text(&running(job, &job.call.function, now)))),
    );
    if minion.reason.verdict() != SilenceVerdict::Up {
        lines.extend(minion.last_event.map(|time| format!("last event: {}", moment(time, now))));
        lines.extend(signs.jobs.last_returned.as_ref().map(|jid| format!("last return: job {}", job(jid))));
        lines.extend(signs.jobs.first_missed.as_ref().map(|jid| format!("no return since job {}", job(jid))));
        lines.extend(minion.cached_at.map(|time| format!("last pillar fetch: {}", moment(time, now))));
        if minion.last_seen().is_none() && signs.ping.is_some() {
            lines.push("we found no record that it ever answered".to_owned());
        }
    }
    lines.extend(signs.authentication.as_ref().map(|it| {
        let outcome = if it.is_accepted { "accepted" } else { "turned away" };
        format!("last authentication: {}, {outcome}", moment(it.time, now))
    }));
    lines.extend(signs.logged.iter().map(|entry| {
        let said: String = masker.text(&entry.message).chars().take(LONGEST_LOGGED).collect();
        format!("the master's log, {}: {said}", moment(entry.time, now))
    }));
    lines.extend(signs.mute.as_ref().map(|mute| mutes::note(&mute.terms, now)));
    lines
}

fn connection_text(connection: &ConnectionState) -> String {
    let list = |addresses: &[IpAddr]| {
        let named: Vec<String> = addresses.iter().take(ADDRESSES_NAMED).map(IpAddr::to_string).collect();
        named.join(", ") + if addresses.len() > ADDRESSES_NAMED { " and more" } else { "" }
    };
    match connection {
        ConnectionState::Open(address) => format!("it is connected to the publish port from {address}"),
        ConnectionState::Stale(address) => {
            format!("its connection from {address} is still listed, but acknowledges nothing")
        }
        ConnectionState::Absent(own) if own.is_empty() => {
            "the master has no address of it, and every connection is from an address of another minion".to_owned()
        }
        ConnectionState::Absent(own) => format!("it holds no connection to the publish port from {}", list(own)),
        ConnectionState::SharedAddress { address, connections, silent } => format!(
            "{address} has {} that could be its own or that of {}",
            counted(*connections, "connection"),
            counted(silent.saturating_sub(1), "other minion")
        ),
        ConnectionState::MaybeBehindNat(others) => format!(
            "its own addresses are not connected, but a connection from {} that no other minion accounts for could \
            be it behind NAT",
            list(others)
        ),
    }
}

fn trait_text(holders: &TraitHolders, group: usize, now: Timestamp, masker: &Masker) -> String {
    let count = holders.minions.len();
    let who = if count == group { format!("all {count}") } else { format!("{count} of {group}") };
    let what = match &holders.shared {
        SharedTrait::Subnet(subnet) => format!("are in {subnet}"),
        SharedTrait::Grain { name, .. } if masker.looks_secret(name) => format!("have the same {name}"),
        SharedTrait::Grain { name, value } => format!("have {name}:{}", masker.text(value)),
        SharedTrait::LastSeen(time) => format!("were last seen within a minute of {}", moment(*time, now)),
    };
    match holders.in_fleet.map(|all| all - count) {
        Some(0) => format!("{who} {what}, and no other minion"),
        Some(others) => format!("{who} {what}, with {}", counted(others, "other minion")),
        None => format!("{who} {what}"),
    }
}

fn out_of_reach(report: &SilenceReport) -> Vec<String> {
    if report.groups.iter().all(|group| group.reason.verdict() == SilenceVerdict::Up) {
        return Vec::new();
    }
    let gaps = &report.gaps;
    let all = [
        ("a ping", &gaps.ping),
        ("the keys", &gaps.keys),
        ("the master's connections", &gaps.connections),
        ("the job cache", &gaps.job_cache),
        ("the master's log", &gaps.log),
    ];
    all.into_iter().filter_map(|(what, gap)| Some(format!("out of reach: {what} ({})", gap.as_ref()?))).collect()
}
