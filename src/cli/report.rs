//! `report`, and the report that `apply` and `run` end with.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use jiff::SignedDuration;

use super::args::ReportFormat;
use super::exit::{FAILURE, SUCCESS};
use super::output::{self, print_json, print_text, say};
use super::source::Sources;
use crate::document::words::counted;
use crate::engine::rollout::reasons::GaveUp;
use crate::engine::{Phase, RunId};
use crate::export;
use crate::questions::fault;
use crate::salt::Jid;
use crate::session::Session;
use crate::worker::blocking;

pub async fn print_saved(
    subject: Vec<PathBuf>,
    format: ReportFormat,
    sources: &mut Sources,
    held: &mut Option<Session>,
) -> Result<u8> {
    if let [only] = &subject[..]
        && let Some(jid) = only.to_str().and_then(Jid::parse)
        && !only.exists()
    {
        let session = held.insert(sources.session(false).await?);
        let id = read_job(session, &jid).await?;
        return print(session, id, format).await;
    }
    let session = held.insert(read(subject, false, sources).await?);
    session.seek(SignedDuration::MAX);
    let run = session.main_run().ok_or_else(|| anyhow!("{} holds no job to report on", session.label.name))?;
    let id = run.id;
    let others = session.engine().runs.iter().filter(|other| other.id != run.id && other.runs_states()).count();
    if others > 0 {
        say(format!(
            "This is the last state run in the file; `saltdeck open` shows the {} before it.",
            counted(others, "run")
        ));
    }
    print(session, id, format).await
}

/// For the console, which goes on reading a pipe while it shows what has come.
pub async fn open(files: Vec<PathBuf>, sources: &Sources) -> Result<Session> {
    read(files, true, sources).await
}

/// Waits on a thread of its own, so that a signal still ends a wait on a pipe.
async fn read(files: Vec<PathBuf>, follows: bool, sources: &Sources) -> Result<Session> {
    let setup = sources.setup.clone();
    Ok(blocking(move || Session::open_files(&files, follows, setup)).await?)
}

pub async fn print(session: &mut Session, id: RunId, format: ReportFormat) -> Result<u8> {
    if let Some(run) = session.engine().runs.get(id)
        && !run.results.causes().is_empty()
        && !format.json
        && !format.csv
    {
        let minions = run.minions_where(|_| true);
        // Without grains the report only lacks what the failing minions have in common.
        let _ = session.load_grains(&minions).await;
    }
    let onsets = if format.csv { Default::default() } else { session.date_causes(id).await };
    locate_causes(session, id).await;
    let fleet = &session.engine().fleet;
    let masker = &session.setup.masker;
    let run =
        session.engine().runs.get(id).ok_or_else(|| anyhow!("the run has left memory; raise limits.history_bytes"))?;
    match format {
        ReportFormat { json: true, .. } => print_json(&export::dated_json(run, Some(&onsets), masker))?,
        ReportFormat { markdown: true, .. } => print_text(&export::dated_markdown(run, Some(&onsets), fleet, masker))?,
        ReportFormat { csv: true, .. } => output::print(|out| export::write_csv(out, run, masker))?,
        _ => output::print(|out| export::write_text(out, run, Some(&onsets), fleet, masker))?,
    }
    Ok(if run.is_success() { SUCCESS } else { FAILURE })
}

async fn locate_causes(session: &mut Session, id: RunId) {
    let (Some(context), Some(run)) = (session.context(), session.engine().runs.get(id)) else { return };
    let causes = fault::causes_to_locate(run);
    for (key, location, detail) in session.drive(fault::locate_causes(&context, causes)).await {
        session.amend_cause(id, key, location, detail);
    }
}

/// A minion that has not returned yet counts as silent, and a note says that it may still be running.
async fn read_job(session: &mut Session, jid: &Jid) -> Result<RunId> {
    let id = session.read_cached_job(jid).await?;
    let options = session.label.options.clone();
    if let Some(run) = session.engine().runs.get(id).filter(|run| run.tally().of(Phase::Running) > 0) {
        let waiting = counted(run.tally().of(Phase::Running), "minion");
        session.note(id, format!("{waiting} may still be running: `saltdeck{options} watch {jid}` follows the job."));
    }
    session.give_up(id, GaveUp::NotInJobCache);
    Ok(id)
}
