//! Routes each page request to the code that gathers its content.

use super::requests::is_on_master;
use super::snapshot::SessionSnapshot;
use super::{activity, doctor, files, keys, logs, minion, reactors, silence, states, versions};
use crate::engine::checks::Gathered;
use crate::session::handle::Handle;
use crate::session::page_content::PageContent;
use crate::session::page_request::PageRequest;
use crate::session::why;

pub async fn fetch(handle: &Handle, known: &SessionSnapshot, request: PageRequest) -> Gathered<PageContent> {
    Ok(match request {
        PageRequest::Doctor(minions) => {
            let minions = if minions.is_empty() { known.ids() } else { minions };
            PageContent::Doctor(doctor::examine(handle, known, &minions).await)
        }
        PageRequest::Silence(minions) => {
            PageContent::Silence(Box::new(silence::why_silent(handle, known, &minions).await))
        }
        PageRequest::Activity(minion) => {
            PageContent::Activity(Box::new(activity::activity(handle, known, minion).await?))
        }
        PageRequest::Logs { job, minion } => PageContent::Logs(Box::new(logs::logs(handle, job, minion).await)),
        PageRequest::Keys => PageContent::Keys(keys::with_fingerprints(handle).await?),
        PageRequest::Reactors => {
            let (reactors, log_errors) = tokio::join!(reactors::resolved(handle), reactors::logged(handle));
            PageContent::Reactors { reactors: reactors?, log_errors }
        }
        PageRequest::Files => PageContent::Files(files::overview(handle).await?),
        PageRequest::Environment(saltenv) => PageContent::Environment(files::environment(handle, saltenv).await?),
        PageRequest::File { path, saltenv } => PageContent::File(files::file(handle, known, path, saltenv).await?),
        PageRequest::MissingSource { url, saltenv } => {
            PageContent::MissingSource(files::search(handle, &url, &saltenv).await?)
        }
        PageRequest::Sls { name, saltenv, minion } => {
            PageContent::Sls(states::sls(handle, known, name, saltenv, minion).await)
        }
        PageRequest::PillarOrigin(question) => {
            let found = why::pillar(handle, &question).await;
            PageContent::PillarOrigin(question, found)
        }
        PageRequest::StateOrigin(question) => {
            let found = why::state(handle, &question).await;
            PageContent::StateOrigin(question, Box::new(found))
        }
        // Away from the master, the SLS that a minion can fetch says more than an unknown place.
        PageRequest::Fault(question) => match PageRequest::sls_of(&question).filter(|_| !is_on_master(handle)) {
            Some(sls) => Box::pin(fetch(handle, known, sls)).await?,
            None => PageContent::Fault(Box::new(why::trace(handle, question).await)),
        },
        PageRequest::Top(minion) => PageContent::Top(states::top(handle, known, minion).await?),
        PageRequest::Versions => PageContent::Versions(versions::of_fleet(handle, known).await),
        PageRequest::Minion(minion) => PageContent::Minion(minion::settings(handle, minion).await),
        PageRequest::Pillar(minion) => PageContent::Pillar(minion::pillar(handle, minion).await?),
        PageRequest::Actions(minions) => PageContent::Actions(minions),
    })
}
