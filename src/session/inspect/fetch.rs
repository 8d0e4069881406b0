//! Routes each page request to the code that gathers its content.

use super::requests::is_on_master;
use super::snapshot::SessionSnapshot;
use super::{activity, doctor, files, keys, logs, minion, reactors, silence, states, versions};
use crate::engine::checks::Gathered;
use crate::session::context::Context;
use crate::session::page_content::PageContent;
use crate::session::page_request::PageRequest;
use crate::session::why;

pub async fn fetch(context: &Context, known: &SessionSnapshot, request: PageRequest) -> Gathered<PageContent> {
    Ok(match request {
        PageRequest::Doctor(minions) => {
            let minions = if minions.is_empty() { known.ids() } else { minions };
            PageContent::Doctor(doctor::examine(context, known, &minions).await)
        }
        PageRequest::Silence(minions) => {
            PageContent::Silence(Box::new(silence::why_silent(context, known, &minions).await))
        }
        PageRequest::Activity(minion) => {
            PageContent::Activity(Box::new(activity::activity(context, known, minion).await?))
        }
        PageRequest::Logs { job, minion } => PageContent::Logs(Box::new(logs::logs(context, job, minion).await)),
        PageRequest::Keys => PageContent::Keys(keys::with_fingerprints(context).await?),
        PageRequest::Reactors => {
            let (reactors, log_errors) = tokio::join!(reactors::resolved(context), reactors::logged(context));
            PageContent::Reactors { reactors: reactors?, log_errors }
        }
        PageRequest::Files => PageContent::Files(files::overview(context).await?),
        PageRequest::Environment(saltenv) => PageContent::Environment(files::environment(context, saltenv).await?),
        PageRequest::File { path, saltenv } => PageContent::File(files::file(context, known, path, saltenv).await?),
        PageRequest::MissingSource { url, saltenv } => {
            PageContent::MissingSource(files::search(context, &url, &saltenv).await?)
        }
        PageRequest::Sls { name, saltenv, minion } => {
            PageContent::Sls(states::sls(context, known, name, saltenv, minion).await)
        }
        PageRequest::PillarOrigin(question) => {
            let found = why::pillar(context, &question).await;
            PageContent::PillarOrigin(question, found)
        }
        PageRequest::StateOrigin(question) => {
            let found = why::state(context, &question).await;
            PageContent::StateOrigin(question, Box::new(found))
        }
        // Away from the master, the SLS that a minion can fetch says more than an unknown place.
        PageRequest::Fault(question) => match PageRequest::sls_of(&question).filter(|_| !is_on_master(context)) {
            Some(sls) => Box::pin(fetch(context, known, sls)).await?,
            None => PageContent::Fault(Box::new(why::trace(context, question).await)),
        },
        PageRequest::Top(minion) => PageContent::Top(states::top(context, known, minion).await?),
        PageRequest::Versions => PageContent::Versions(versions::of_fleet(context, known).await),
        PageRequest::Minion(minion) => PageContent::Minion(minion::settings(context, minion).await),
        PageRequest::Pillar(minion) => PageContent::Pillar(minion::pillar(context, minion).await?),
        PageRequest::Actions(minions) => PageContent::Actions(minions),
    })
}
