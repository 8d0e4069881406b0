//! Reads a job cache that is in the master's files.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use futures_util::StreamExt;
use jiff::Timestamp;

use super::archive::CollectError;
use super::reading::{ReadLimit, Reading};
use crate::history::{CachedJob, ReadProgress, UnreadReason, is_kept, runs_on_master, runs_states, schedules};
use crate::lookup::LARGE_JOB;
use crate::master::{FolderContents, JobFolder};
use crate::salt::{Data, Jid, Job, MinionId, Return, Starter};

const READS_AT_ONCE: usize = 4;
const RETURNS_PER_READ: usize = 32;
/// A folder that was written to this lately can change again and keep its date.
const FOLDER_SETTLES: Duration = Duration::from_secs(1);
/// The master makes a folder a moment before it fills it. These are the waits for that, in milliseconds.
const WAITS_FOR_MASTER: [u64; 3] = [20, 100, 500];
/// An older answer to `saltutil.find_job` does not show that the job still runs.
const RUN_STILL_MATTERS: Duration = Duration::from_mins(2);
const MOST_RECENT_JOBS: usize = 500;

/// A folder that is new, or has been written to since we read it.
#[derive(Clone)]
struct ChangedFolder {
    folder: JobFolder,
    written: Timestamp,
    jid: Option<Jid>,
}

impl ChangedFolder {
    /// A job id can be chosen freely, so none later than the folder is believed.
    fn began(&self) -> Timestamp {
        self.jid.as_ref().and_then(Jid::time).map_or(self.written, |time| time.min(self.written))
    }

    fn name(&self) -> String {
        self.jid.as_ref().map_or_else(|| self.folder.path.display().to_string(), Jid::to_string)
    }
}

/// What could not be read of one job: each minion, or none for any, with the latest time that it can have run.
type Missing = Vec<(Option<MinionId>, Timestamp, UnreadReason)>;

impl Reading<'_> {
    /// False where the job cache is not files that we may read.
    pub async fn read_folders(&mut self, progress: &mut impl FnMut(usize, usize)) -> Result<bool, CollectError> {
        let Some(mut changed) = self.changed_folders().await? else { return Ok(false) };
        self.collected.jobs = changed.len();
        // In this order each run is added to its minion's sum, which is otherwise added up anew.
        changed.sort_by_cached_key(ChangedFolder::began);
        self.newer_folders = changed.iter().rev().map(|it| it.folder.path.clone()).collect();
        let mut troubled = Vec::new();
        let master = self.archive.master.clone();
        let open = move |it: ChangedFolder| {
            let master = master.clone();
            async move { (master.open_job_folder(it.folder.path.clone(), it.jid.clone()).await, it) }
        };
        let mut opened = futures_util::stream::iter(changed).map(open).buffered(READS_AT_ONCE).enumerate();
        while let Some((done, (contents, folder))) = opened.next().await {
            progress(done, self.collected.jobs);
            self.newer_folders.pop();
            let missing = self.read_folder(&folder, contents?).await?;
            if !missing.is_empty() {
                troubled.push((folder, missing));
            }
        }
        for wait in WAITS_FOR_MASTER {
            let is_fresh = |it: &(ChangedFolder, Missing)| it.1.iter().any(|(_, time, _)| self.is_fresh(*time));
            let fresh = Vec::from_iter(troubled.extract_if(.., |it| is_fresh(it)));
            if fresh.is_empty() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(wait)).await;
            for (folder, _) in fresh {
                let master = &self.archive.master;
                let jid = master.with_jids(vec![folder.folder.clone()]).await?.pop().and_then(|(_, jid)| jid);
                let contents = master.open_job_folder(folder.folder.path.clone(), jid.clone()).await?;
                let folder = ChangedFolder { jid, ..folder };
                let missing = self.read_folder(&folder, contents).await?;
                if !missing.is_empty() {
                    troubled.push((folder, missing));
                }
            }
        }
        for (folder, missing) in troubled {
            self.note_missing(&folder, &missing);
        }
        Ok(true)
    }

    fn is_fresh(&self, written: Timestamp) -> bool {
        (self.began - FOLDER_SETTLES..self.archive.now() + FOLDER_SETTLES).contains(&written)
    }

    async fn changed_folders(&mut self) -> Result<Option<Vec<ChangedFolder>>, CollectError> {
        let master = &self.archive.master;
        let last = Arc::clone(&self.last);
        let is_final = move |key| last.jobs.get(&key).is_some_and(|job| job.progress == ReadProgress::Final);
        let Some(mut folders) = master.job_folders(is_final).await? else { return Ok(None) };
        self.archive.burst.allow_waiting(true);
        let listed: HashSet<_> = folders.iter().map(|folder| folder.key).collect();
        folders.retain(|folder| {
            let progress = self.last.jobs.get(&folder.key).map(|job| job.progress);
            folder.written.is_some_and(|written| progress != Some(ReadProgress::AsOf(written)))
        });
        self.clocks.newest_written = folders.iter().filter_map(|folder| folder.written).max();
        let mut new = Vec::new();
        if matches!(self.limit, ReadLimit::RecentOnly(_)) {
            folders.sort_unstable_by_key(|folder| std::cmp::Reverse(folder.written));
            let left = folders.split_off(folders.len().min(MOST_RECENT_JOBS));
            new.extend(left.iter().filter_map(|folder| folder.written).map(|written| (written, written)));
            self.collected.left = left.len();
        }
        let mut changed = Vec::new();
        for (folder, jid) in master.with_jids(folders).await? {
            let folder = ChangedFolder { written: folder.written.unwrap_or_default(), folder, jid };
            if !self.last.jobs.contains_key(&folder.folder.key) {
                new.push((folder.began(), folder.written));
            }
            changed.push(folder);
        }
        self.check_continuity(&listed, &new).await?;
        self.notes.gone.extend(self.last.jobs.keys().filter(|key| !listed.contains(key)));
        Ok(Some(changed))
    }

    /// Stores what can be read, and gives what cannot.
    async fn read_folder(&mut self, folder: &ChangedFolder, contents: FolderContents) -> Result<Missing, CollectError> {
        let FolderContents { job, expected, returned } = contents;
        let Some((mut job, call)) = job.and_then(|job| job.call.clone().map(|call| (job, call))) else {
            return self.without_request(folder, expected, returned).await;
        };
        let mut awaited = std::mem::take(&mut job.minions);
        awaited.retain(|minion| returned.binary_search_by(|(id, _)| id.cmp(minion)).is_err());
        let mut missing = Missing::new();
        let mut is_whole = true;
        if job.starter != Starter::Master && runs_states(&call) {
            // The master made this folder because the return had come.
            let ran = self.lacking(folder, std::mem::take(&mut awaited)).await?;
            missing.extend(ran.into_iter().map(|minion| (Some(minion), folder.written, UnreadReason::NoReturn)));
        }
        let mut minions = Vec::from_iter(returned.iter().map(|(minion, _)| minion.clone()));
        if is_kept(&call) {
            if let ReadLimit::RecentOnly(wanted) = self.limit
                && minions.len() > LARGE_JOB
            {
                minions.retain(|minion| wanted.contains(minion));
                awaited.clear();
                is_whole = false;
            }
            for minion in self.read_returns(folder, &job, minions).await? {
                is_whole = false;
                if let (true, Ok(at)) = (runs_states(&call), returned.binary_search_by(|(id, _)| id.cmp(&minion))) {
                    missing.push((Some(minion), returned[at].1, UnreadReason::NoReturn));
                }
            }
        } else if call.function == schedules::LISTING
            || call.function == "saltutil.find_job" && folder.written + RUN_STILL_MATTERS > self.began
        {
            let answers = self.archive.master.whole_returns(folder.folder.path.clone(), minions).await?;
            self.add(job.clone(), answers).await?;
        } else {
            // That a minion answered is all that we keep of such a job.
            let answers = minions.into_iter().map(|minion| Return::new(minion, Data::default()));
            self.add(job.clone(), answers.collect()).await?;
        }
        let progress = if !is_whole || !missing.is_empty() {
            ReadProgress::Unfinished
        } else if job.starter != Starter::Master && !returned.is_empty() && !runs_on_master(&call) {
            ReadProgress::Final
        } else if self.is_fresh(folder.written) {
            ReadProgress::Unfinished
        } else {
            ReadProgress::AsOf(folder.written)
        };
        // Those that it waits for come last, so that no reader takes a return that is not stored yet for silence.
        if !awaited.is_empty() {
            self.add(Job { minions: awaited, ..job }, Vec::new()).await?;
        }
        if is_whole && missing.is_empty() {
            self.note_tried(folder);
        }
        self.notes.met.push((folder.folder.key, CachedJob { time: folder.written, progress }));
        Ok(missing)
    }

    /// Stores the returns of these minions that the history lacks. Gives the minions whose returns cannot be read.
    async fn read_returns(
        &mut self,
        folder: &ChangedFolder,
        job: &Job,
        minions: Vec<MinionId>,
    ) -> Result<Vec<MinionId>, CollectError> {
        let mut unreadable = Vec::new();
        let lacking = self.lacking(folder, minions).await?;
        if !lacking.is_empty() && !self.newer_folders.is_empty() {
            // These returns can repeat a password that only a newer job's diff shows to be one.
            let wanted = if let ReadLimit::RecentOnly(wanted) = self.limit { Some(Arc::clone(wanted)) } else { None };
            self.archive.secrets.learn_changed_passwords(std::mem::take(&mut self.newer_folders), wanted).await;
        }
        for minions in lacking.chunks(RETURNS_PER_READ) {
            let returns = self.archive.master.whole_returns(folder.folder.path.clone(), minions.to_vec()).await?;
            let is_unread = |minion: &&MinionId| returns.iter().all(|answer| answer.minion != **minion);
            unreadable.extend(minions.iter().filter(is_unread).cloned());
            let record = crate::master::job_record(job.clone(), returns);
            self.add(record.job, record.returns).await?;
        }
        Ok(unreadable)
    }

    /// Nothing says what this job was, so it may have run states on any minion that its folder names.
    async fn without_request(
        &mut self,
        folder: &ChangedFolder,
        mut expected: Vec<MinionId>,
        returned: Vec<(MinionId, Timestamp)>,
    ) -> Result<Missing, CollectError> {
        let why = UnreadReason::NoRequest;
        let job = CachedJob { time: folder.written, progress: ReadProgress::Unfinished };
        self.notes.met.push((folder.folder.key, job));
        if expected.is_empty() && returned.is_empty() {
            // Salt removes a folder file by file when its job expires.
            let is_there = folder.folder.path.exists();
            return Ok(if is_there { vec![(None, folder.written, why)] } else { Missing::new() });
        }
        expected.extend(returned.iter().map(|(minion, _)| minion.clone()));
        expected.sort_unstable();
        expected.dedup();
        let mut missing = Missing::new();
        for minion in self.lacking(folder, expected).await? {
            let at = returned.binary_search_by(|(id, _)| id.cmp(&minion));
            missing.push((Some(minion), at.map_or(folder.began(), |at| returned[at].1), why));
        }
        Ok(missing)
    }

    async fn lacking(&self, folder: &ChangedFolder, minions: Vec<MinionId>) -> Result<Vec<MinionId>, CollectError> {
        match folder.jid.as_ref().and_then(Jid::time) {
            Some(time) if !minions.is_empty() => {
                self.archive.with_database(move |database| database.lacking(minions, time)).await
            }
            _ => Ok(minions),
        }
    }

    fn note_tried(&mut self, folder: &ChangedFolder) {
        if self.last.jobs.contains_key(&folder.folder.key) {
            self.notes.tried.extend([folder.name(), folder.folder.path.display().to_string()]);
        }
    }

    fn note_missing(&mut self, folder: &ChangedFolder, missing: &Missing) {
        self.note_tried(folder);
        for (minion, time, why) in missing {
            self.note_unread(&folder.name(), minion.as_ref(), *time, *why);
        }
        let has_request = missing.iter().all(|(.., why)| *why != UnreadReason::NoRequest);
        let file = if has_request { "a return.p" } else { "its .load.p" };
        self.collected.unreadable.push((folder.name(), format!("{file} is missing or damaged")));
    }
}
