//! What can be asked about the origin of a pillar value, a state or a fault. `why` answers it.

use jiff::{SignedDuration, Timestamp};

use crate::engine::Run;
use crate::engine::results::{Cause, Location, Outcome, State, without_id};
use crate::history::Onset;
use crate::salt::MinionId;
use crate::salt::text::clean_line;
use crate::tree::{FailureAccount, FaultTrace, LINE_MARK};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FaultQuestion {
    pub minion: MinionId,
    pub account: FailureAccount,
    /// Later entries of the master's log are about other runs.
    pub until: Option<Timestamp>,
}

impl FaultQuestion {
    /// With no `state`, the failure is the minion's whole return.
    pub fn of(run: &Run, minion: &MinionId, state: Option<&State>) -> Option<Self> {
        let saltenv = run.call.as_ref().and_then(|call| call.get("saltenv")?.as_str()).map(String::from);
        let account = match state {
            Some(state) => FailureAccount {
                saltenv,
                sls: Some(state.sls.to_owned()).filter(|sls| !sls.is_empty()),
                state_id: Some(state.id.to_owned()),
                error: state.comment.get().to_string(),
            },
            None => {
                let value = run.results.value(minion).filter(|_| run.runs_states())?;
                let texts: Vec<_> = value.as_str().into_iter().chain(value.strings()).collect();
                FailureAccount {
                    saltenv,
                    error: Some(texts.join("\n")).filter(|it| !it.is_empty())?,
                    ..Default::default()
                }
            }
        };
        // A job read from the cache has no end of its own, and its pillar was rendered as it began.
        let until = run.ended.max(run.started.and_then(|start| start.checked_add(SignedDuration::from_mins(1)).ok()));
        Some(Self { minion: minion.clone(), account, until: until.filter(|_| !run.is_active()) })
    }

    /// One of a cause's minions, with a state in which the cause shows there.
    pub fn sample<'a>(run: &'a Run, cause: &'a Cause) -> Option<(&'a MinionId, Option<State<'a>>)> {
        let minion = cause.minions.first()?;
        let is_its = |state: &State| {
            state.outcome == Outcome::Failed
                && (cause.states.contains(state.id) || cause.states.contains(&without_id(state.id, minion)))
        };
        Some((minion, run.results.states(minion).find(is_its)))
    }

    pub fn of_cause(run: &Run, cause: &Cause) -> Option<Self> {
        let (minion, state) = Self::sample(run, cause)?;
        let mut question = Self::of(run, minion, state.as_ref())?;
        // One return can hold the errors of several SLS files, and each is a cause of its own.
        if let Some(sls) =
            cause.location.as_ref().and_then(|location| location.sls.as_ref()).filter(|_| state.is_none())
            && let Some(own) =
                run.results.value(minion)?.strings().find(|text| text.contains(&format!(":{sls}' failed")))
        {
            question.account.error = own.into_owned();
        }
        Some(question)
    }

    /// The history keeps a cause's detail and not Salt's own text, so the lines that Salt quoted are put back in its form.
    pub fn of_dated<Tree>(cause: &Cause, onset: &Onset<Tree>) -> Option<Self> {
        let minion = cause.minions.first()?;
        let has_quote = cause.detail.iter().any(|line| line.starts_with("> "));
        let is_quoted = |line: &&String| has_quote && (line.starts_with("> ") || line.starts_with("  "));
        let (quoted, told): (Vec<_>, Vec<_>) = cause.detail.iter().partition(is_quoted);
        // A YAML error says where it is on a line of its own, which is indented as a quoted one is.
        let (placing, quoted): (Vec<_>, Vec<_>) = quoted.into_iter().partition(|line| line.starts_with("  in \"<"));
        let told: Vec<&str> = told.into_iter().chain(placing).map(String::as_str).collect();
        let mut error = if told.is_empty() { cause.summary.clone() } else { told.join("\n") };
        if has_quote {
            let line =
                |line: &String| format!("{}{}\n", &line[2..], if line.starts_with('>') { LINE_MARK } else { "" });
            error += &format!("\n---\n{}---", quoted.into_iter().map(line).collect::<String>());
        }
        let own = |text: &String| text.replace("<id>", minion);
        let account = FailureAccount {
            saltenv: Some(onset.saltenv.clone()).filter(|name| name != "base"),
            sls: onset.sls.clone().filter(|_| onset.state.is_some()),
            state_id: onset.state.as_ref().map(own),
            error: own(&error),
        };
        Some(Self { minion: minion.clone(), account, until: None })
    }
}

/// The better of the place in the tree and the one that the cause's own text names. A line that is a guess is left out.
pub fn location(cause: &Cause, trace: &FaultTrace) -> Option<Location> {
    let has_line = cause.location.as_ref().is_some_and(|named| named.line.is_some());
    let Some(place) = trace.place.as_ref().filter(|_| trace.is_exact || !has_line) else {
        return cause.location.clone();
    };
    Some(Location {
        file: clean_line(&place.file()).into_owned(),
        line: u32::try_from(place.line).ok().filter(|_| trace.is_exact),
        saltenv: place.environment.clone(),
        sls: None,
        is_rendered: false,
    })
}
