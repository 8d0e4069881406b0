//! The job cache's entries, as its files and the `jobs` runner give them.

use std::collections::HashSet;

use super::replies::ids;
use crate::salt::{Call, Data, Jid, Job, JobRecord, MinionId, Return, Starter, Unnamed, Value};

/// What consoles, this one included, ask all day.
const NOISE: &[&str] = &[
    "saltutil.find_job",
    "runner.batch.status",
    "runner.cache.grains",
    "runner.cache.mine",
    "runner.cache.pillar",
    "runner.config.get",
    "runner.fileserver.dir_list",
    "runner.fileserver.envs",
    "runner.fileserver.file_list",
    "runner.jobs.",
    "wheel.key.finger",
    "wheel.key.list",
    "wheel.key.print",
];

pub fn is_noise(job: &Job) -> bool {
    job.call.as_ref().is_some_and(|call| NOISE.iter().any(|start| call.function.starts_with(start)))
}

/// A runner's entry holds its whole `ret` event where a minion's holds the return, and has its arguments only there.
pub fn record(mut job: Job, mut returns: Vec<Return>) -> JobRecord {
    if let Some(call) = job.call.as_mut().filter(|call| call.function.starts_with("runner.")) {
        for entry in returns.iter_mut().filter(|entry| entry.value.value().find("return").is_some()) {
            *call = Call::from_runner(&call.function, entry.value.get("fun_args"));
            *entry = Return::from_envelope(entry.minion.clone(), &entry.value);
        }
    }
    if job.minions.is_empty() && !job.call.as_ref().is_some_and(runs_on_master) {
        job.unnamed = Some(Unnamed::Unknown);
    }
    returns.sort_unstable_by(|a, b| a.minion.cmp(&b.minion));
    JobRecord { job, returns }
}

/// Reads `.load.p`. For a job that a minion or the master began by itself, that is the return's own message.
pub fn stored_job(jid: Jid, load: Value) -> Job {
    let mut job = Job::from_load(jid, load);
    let [arg, fun_args, returned, id] = load.pick(["arg", "fun_args", "return", "id"]);
    match job.call.as_mut() {
        Some(call) if call.function.starts_with("runner.") => {
            *call = Call::from_runner(&call.function, returned.get("fun_args"));
        }
        Some(call) if arg.is_null() => *call = Call::from_wire(&call.function, fun_args),
        _ => {}
    }
    if job.minions.is_empty() {
        job.minions.extend(id.as_str().map(MinionId::new));
    }
    job
}

/// Reads 3008's `.batch.p`. Every wave of a batch has the same job id, and `.load.p` names only the latest. While some
/// minions have been sent nothing, the target's type is `batch` or `halted batch` and it lists those that have.
pub fn add_batch(job: &mut Job, batch: Value) {
    let [all, pending, halted] = batch.pick(["all_minions", "pending", "halted"]);
    // The file is written only after a wave has gone.
    let unsent = &HashSet::<MinionId>::from_iter(ids(pending)) - &job.minions.iter().cloned().collect();
    let all = ids(all);
    job.target = all.iter().filter(|id| !unsent.contains(*id)).map(|id| &**id).collect::<Vec<_>>().join(",");
    if !unsent.is_empty() {
        job.target_type = if halted.is_truthy() { "halted batch" } else { "batch" }.to_owned();
    }
    job.minions.extend(all);
}

/// Reads the result of 3008's `batch.status`, which counts a batch's minions and does not name them.
pub fn add_batch_status(record: &mut JobRecord, status: Value) {
    let Some(total) = status.get("total").as_i64().and_then(|total| usize::try_from(total).ok()) else { return };
    let job = &mut record.job;
    job.minions.extend(record.returns.iter().map(|entry| entry.minion.clone()));
    job.minions.sort_unstable();
    job.minions.dedup();
    job.unnamed = total.checked_sub(job.minions.len()).filter(|more| *more > 0).map(Unnamed::InBatch);
}

pub fn list_newest_jobs(most: usize) -> Call {
    // The runner counts the noise that we drop, and each call of it adds one more.
    Call::new("jobs.list_jobs_filter").kwarg("count", &most.saturating_mul(2).saturating_add(1000))
}

/// `jobs.list_jobs_filter` gives a list of entries, and `jobs.list_jobs` a map by job id.
pub fn listed_jobs(listing: &Data, most: usize) -> Vec<Job> {
    let entries = listing.value().items().map(|entry| (entry.get("JID"), entry)).chain(listing.value().entries());
    let read = |(jid, entry): (Value, Value)| Some(described(Jid::parse(&jid.as_str()?)?, entry));
    let mut jobs: Vec<Job> = entries.filter_map(read).filter(|job| !is_noise(job)).collect();
    jobs.sort_unstable_by(|a, b| b.jid.cmp(&a.jid));
    jobs.truncate(most);
    jobs
}

/// Reads the result of `jobs.list_job`.
pub fn listed_job(jid: &Jid, listing: &Data) -> Option<JobRecord> {
    let job = described(jid.clone(), listing.value());
    let results = listing.get("Result");
    let returns = results.entries().map(|(id, envelope)| entry(MinionId::new(id.text()), &listing.share(envelope)));
    (job.call.is_some() || results.is_truthy()).then(|| record(job, returns.collect()))
}

/// Some job caches keep the bare return.
pub fn entry(minion: MinionId, stored: &Data) -> Return {
    match stored.value().find("return") {
        Some(_) => Return::from_envelope(minion, stored),
        None => Return::new(minion, stored.clone()),
    }
}

fn described(jid: Jid, entry: Value) -> Job {
    let [fun, arg, target, kind, user, minions] =
        entry.pick(["Function", "Arguments", "Target", "Target-type", "User", "Minions"]);
    // The runner makes up every field of a job that it does not have.
    if !fun.is_list() && fun.as_str().is_none_or(|name| name == "unknown-function") {
        return Job { jid: Some(jid), ..Job::default() };
    }
    // For a job that a minion began, a job cache that keeps the whole return has all that `.load.p` would.
    if let [(_, whole)] = entry.get("Result").entries().take(2).collect::<Vec<_>>()[..]
        && !minions.is_truthy()
        && Starter::of(whole) != Starter::Master
    {
        return stored_job(jid, whole);
    }
    let load = Data::map([("fun", fun), ("arg", arg), ("tgt", target), ("tgt_type", kind), ("user", user)]);
    let mut job = Job { minions: ids(minions), ..Job::from_load(jid, load.value()) };
    // With any job cache but `local_cache`, the master saves each return over the job's own entry. A return has no
    // target and no `arg`, so the runner makes those up. Only some caches keep the `fun_args` of a return.
    if job.target == "unknown-target" {
        (job.target, job.target_type) = Default::default();
        if let Some(call) = job.call.as_mut().filter(|call| !arg.is_truthy() && !runs_on_master(call)) {
            let echoed = entry.get("Result").entries().find_map(|(_, answer)| answer.find("fun_args"));
            *call = match echoed.filter(|list| list.is_list()) {
                Some(list) => Call::from_wire(&call.function, list),
                None => Call::with_unknown_arguments(&call.function),
            };
        }
    }
    job
}

fn runs_on_master(call: &Call) -> bool {
    call.function.starts_with("runner.") || call.function.starts_with("wheel.")
}
