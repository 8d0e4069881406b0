//! Decides which of the paths that a run created may be removed.

use std::collections::BTreeMap;
use std::time::Duration;

use super::changes::Stays;
use crate::engine::results::{Results, State};
use crate::salt::created::{Found, WHOLE_TREES};

const DAY_MS: u32 = 86_400_000;
/// The kernel dates a file by a coarser clock than Salt times a state with.
const CLOCK_GRAIN_MS: u32 = 20;
/// A file's age must agree with the job's this well, so that the same time on another day does not pass.
const HALF_A_DAY: Duration = Duration::from_hours(12);

/// When a minion ran the states of one job. Its own clock is the only one that its files can be compared with.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    /// After the minion's midnight.
    start_ms: u32,
    length_ms: u32,
}

impl Window {
    pub fn of(results: &Results, minion: &str) -> Option<Self> {
        let timed = |state: State| Some((state.start_ms?, state.duration_ms? as u32));
        let times: Vec<(u32, u32)> = results.states(minion).filter_map(timed).collect();
        let start_ms = times.first()?.0;
        let end_of = |(start, duration): &(u32, u32)| after(start_ms, *start).saturating_add(*duration);
        Some(Self { start_ms, length_ms: times.iter().map(end_of).max()? })
    }

    /// `job_age` is how long ago the job was sent.
    fn holds(self, found: &Found, job_age: Duration) -> bool {
        let at_ms = found.changed_at.duration_since(jiff::civil::Time::midnight()).as_millis() as u32;
        let is_same_day = (found.age - job_age.as_secs_f64()).abs() < HALF_A_DAY.as_secs_f64();
        is_same_day && after(self.start_ms, at_ms + CLOCK_GRAIN_MS) <= self.length_ms.saturating_add(CLOCK_GRAIN_MS + 2)
    }
}

/// How long after one time of day another comes.
fn after(earlier_ms: u32, later_ms: u32) -> u32 {
    (later_ms % DAY_MS + DAY_MS - earlier_ms % DAY_MS) % DAY_MS
}

/// What is known of the paths that a run created on one minion.
pub struct Survey<'a> {
    pub found: &'a BTreeMap<String, Found>,
    /// The states of the run's own call, as it renders now. The minion has looked only at its highstate.
    pub states: Vec<State<'a>>,
    /// Each with the age of its job.
    pub windows: Vec<(Window, Duration)>,
}

impl Survey<'_> {
    /// Each path with why it must stay, if it must. What lies in a folder comes before that folder.
    pub fn verdicts(&self) -> Vec<(&str, &Found, Option<Stays>)> {
        let mut removed_from: BTreeMap<&str, usize> = BTreeMap::new();
        let mut verdicts = Vec::new();
        for (path, found) in self.found.iter().rev() {
            let stays = self.stays(path, found, removed_from.get(path.as_str()).copied().unwrap_or(0));
            if let (None, Some((folder, _))) = (stays, path.rsplit_once('/')) {
                *removed_from.entry(folder).or_default() += 1;
            }
            verdicts.push((path.as_str(), found, stays));
        }
        verdicts
    }

    fn stays(&self, path: &str, found: &Found, removed_from_it: usize) -> Option<Stays> {
        if found.is_managed == Some(true) || self.states.iter().any(|state| manages(state, path)) {
            return Some(Stays::StillManaged);
        }
        if found.is_managed.is_none() {
            return Some(Stays::MaybeManaged);
        }
        if found.is_linked {
            return Some(Stays::Linked);
        }
        match found.entries {
            Some(entries) => (entries != removed_from_it).then_some(Stays::NotEmpty),
            None if self.windows.is_empty() => Some(Stays::MaybeChanged),
            None if self.windows.iter().any(|(window, job_age)| window.holds(found, *job_age)) => None,
            None => Some(Stays::ChangedSince),
        }
    }
}

fn manages(state: &State, path: &str) -> bool {
    let name = state.name.get();
    let has_tree = state.function.split_once('.').is_some_and(|(_, function)| WHOLE_TREES.contains(&function));
    path.strip_prefix(name.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || has_tree && rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(changed_at: &str, age: f64) -> Found {
        let changed_at = changed_at.parse().unwrap();
        Found { stamp: "1@2".to_owned(), changed_at, age, entries: None, is_linked: false, is_managed: Some(false) }
    }

    #[test]
    fn a_file_is_unchanged_only_if_it_last_changed_while_the_run_did_also_over_midnight() {
        let window = Window { start_ms: DAY_MS - 1000, length_ms: 3000 };
        let holds = |found: Found| window.holds(&found, Duration::from_hours(48));
        assert!(holds(file("23:59:59.5", 172_800.0)) && holds(file("00:00:01.9", 172_000.0)));
        assert!(!holds(file("00:00:02.1", 172_800.0)) && !holds(file("23:59:58", 172_800.0)));
        assert!(!holds(file("00:00:01", 86_400.0)));
    }

    #[test]
    fn a_folder_goes_only_once_all_that_it_holds_has_gone() {
        let folder = |entries| Found { entries: Some(entries), ..file("12:00", 0.0) };
        let paths = [("/a", folder(1)), ("/a/x", file("00:00", 0.0)), ("/b", folder(2)), ("/b/x", file("00:00", 0.0))];
        let found = paths.map(|(path, found)| (path.to_owned(), found)).into();
        let windows = vec![(Window { start_ms: 0, length_ms: 10 }, Duration::ZERO)];
        let survey = Survey { found: &found, states: Vec::new(), windows };
        let verdicts: Vec<_> = survey.verdicts().into_iter().map(|(path, _, stays)| (path, stays)).collect();
        assert_eq!(verdicts, [("/b/x", None), ("/b", Some(Stays::NotEmpty)), ("/a/x", None), ("/a", None)]);
    }
}
