//! The trees of the connected master, and what its cache holds of one minion.

use crate::salt::{Grains, MinionId};
use crate::session::context::Context;
use crate::tree::{MinionFacts, Trees};

pub fn trees(context: &Context) -> Trees {
    Trees::of(context.gate.info().config.value())
}

pub fn is_on_master(context: &Context) -> bool {
    context.gate.info().config.value().is_map()
}

/// What cannot be read stays unknown. Away from the master there is no tree to use it on, so nothing is fetched.
pub async fn facts(context: &Context, id: &MinionId) -> MinionFacts {
    let mut facts = MinionFacts {
        id: id.to_string(),
        nodegroups: context.gate.info().nodegroups.clone(),
        ..MinionFacts::default()
    };
    if is_on_master(context) {
        let cached = context.gate.cached_minions(std::slice::from_ref(id)).await;
        facts.grains = cached.ok().and_then(|mut minions| minions.pop()?.grains);
        facts.pillar = context.pillars.of(id).await.map(|pillar| Grains::new(pillar.value()));
    }
    facts
}

/// Reads the trees off the runtime's only thread, which also draws the screen.
pub async fn with_trees<T: Send + 'static>(context: &Context, work: impl FnOnce(&Trees) -> T + Send + 'static) -> T {
    let trees = trees(context);
    match tokio::task::spawn_blocking(move || work(&trees)).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // Only a runtime that is shutting down cancels it.
        Err(_) => std::future::pending().await,
    }
}
