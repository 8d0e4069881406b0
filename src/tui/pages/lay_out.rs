//! Routes each page's content to its layout.

use super::node::Page;
use super::parts::failure_text;
use super::{actions, activity, doctor, files, keys, logs, minion, reactors, silence, states, versions};
use super::{fault, why};
use crate::engine::checks::Gathered;
use crate::salt::secrets::Masker;
use crate::session::PageContent;

/// The page, or the sentence that says why there is none.
pub fn lay_out(fetched: &Gathered<PageContent>, masker: &Masker) -> Result<Page, String> {
    Ok(match fetched.as_ref().map_err(failure_text)? {
        PageContent::Doctor(diagnosis) => doctor::page(diagnosis),
        PageContent::Silence(report) => silence::page(report, masker),
        PageContent::Activity(found) => activity::page(found, masker),
        PageContent::Logs(found) => logs::page(found, masker),
        PageContent::Keys(listing) => keys::page(listing),
        PageContent::Reactors { reactors, log_errors } => reactors::page(reactors, log_errors),
        PageContent::Files(overview) => files::overview(overview),
        PageContent::Environment(files) => files::environment(files),
        PageContent::File(file) => files::file(file),
        PageContent::MissingSource(search) => files::missing(search),
        PageContent::Versions(versions) => versions::page(versions),
        PageContent::Minion(settings) => minion::page(settings, masker),
        PageContent::Pillar(pillar) => minion::pillar(pillar),
        PageContent::PillarOrigin(question, found) => why::pillar(question, found, masker),
        PageContent::StateOrigin(question, found) => why::state(question, found, masker),
        PageContent::Fault(traced) => fault::page(traced, masker),
        PageContent::Top(matches) => states::top(matches),
        PageContent::Actions(minions) => actions::page(minions)?,
        PageContent::Sls(details) => states::sls(details, masker),
    })
}
