//! An SLS as written and as one minion renders it, and the top file entries that lead to it.

use super::requests::{ask, return_of};
use super::snapshot::SessionSnapshot;
use super::{files, requisites};
use crate::engine::checks::{Gap, Gathered};
use crate::salt::target::{Subject, Target, Verdict};
use crate::salt::{Call, Data, Grains, MAX_DEPTH, MinionId, Value, yaml};
use crate::session::context::Context;
use crate::session::page_content::{RenderedStates, SlsDetails, SlsRendering, TopEnvironment, TopFileMatches};

pub async fn sls(
    context: &Context,
    known: &SessionSnapshot,
    name: String,
    saltenv: String,
    minion: Option<MinionId>,
) -> SlsDetails {
    let stem = name.replace('.', "/");
    let paths = [format!("{stem}.sls"), format!("{stem}/init.sls")];
    let rendering = async {
        let Some(minion) = minion else { return SlsRendering::Offered(known.renderers()) };
        let rendered = render(context, &minion, &name, &saltenv).await;
        SlsRendering::For(minion, rendered)
    };
    let (source, rendering) = tokio::join!(files::source(context, known, &paths, &saltenv), rendering);
    SlsDetails { name, saltenv, source, rendering }
}

/// `state.show_low_sls` answers with a list of texts where it cannot render, and `ask` would keep only one line of it.
async fn render(context: &Context, minion: &MinionId, name: &str, saltenv: &str) -> Gathered<RenderedStates> {
    let call = Call::new("state.show_low_sls").kwarg("mods", name).kwarg("saltenv", saltenv);
    let states = return_of(context, minion, &call).await?.value;
    let errors: Vec<String> =
        states.value().as_str().into_iter().chain(states.value().strings()).map(String::from).collect();
    if !errors.is_empty() {
        return Err(Gap::RenderFailed(errors));
    }
    let requisites = requisites::resolve(&states.value().items().collect::<Vec<_>>());
    Ok(RenderedStates { states, requisites })
}

pub async fn top(context: &Context, known: &SessionSnapshot, minion: MinionId) -> Gathered<TopFileMatches> {
    let given = ask(context, &minion, Call::new("state.show_top")).await?;
    let pillar = context.pillars.of(&minion).await.map(|pillar| Grains::new(pillar.value()));
    let subject = known.minion(&minion).map(|known| Subject { pillar: pillar.as_ref(), ..known.subject() });
    let mut environments = Vec::new();
    for (saltenv, names) in given.value().entries().collect::<Vec<_>>() {
        let saltenv = saltenv.text().into_owned();
        let (entries, top_saltenv) = match top_entries(context, known, &saltenv, &saltenv).await {
            Some(entries) => (entries, saltenv.clone()),
            None => (top_entries(context, known, "base", &saltenv).await.unwrap_or_default(), "base".to_owned()),
        };
        let with_targets = |name: String| {
            let giving = entries.value().entries().filter(|(target, listed)| gives(subject, *target, *listed, &name));
            let targets = giving.map(|(target, _)| target.text().into_owned()).collect();
            (name, targets)
        };
        let states = names.strings().map(String::from).map(with_targets).collect();
        environments.push(TopEnvironment { saltenv, top_saltenv, has_entries: entries.value().is_map(), states });
    }
    Ok(TopFileMatches { minion, environments })
}

/// The entries for `saltenv` in the top file of `top_env`, if that is plain YAML but for the environment's name.
async fn top_entries(context: &Context, known: &SessionSnapshot, top_env: &str, saltenv: &str) -> Option<Data> {
    let (_, text) = files::source(context, known, &["top.sls".to_owned()], top_env).await.ok()?;
    let top = yaml::parse(&text.replace("{{ saltenv }}", top_env).replace("{{saltenv}}", top_env), MAX_DEPTH).ok()?;
    top.value().find(saltenv).map(Value::to_data)
}

/// Salt has said that the minion gets `name`, so an entry that lists it counts unless we know that it does not match.
fn gives(minion: Option<Subject>, target: Value, listed: Value, name: &str) -> bool {
    let kind = listed.items().find_map(|item| item.get("match").as_str()).unwrap_or("compound".into());
    let matcher = Target::from_wire(target, &kind).and_then(|target| target.compile(&Default::default()).ok());
    let verdict = matcher.zip(minion).map(|(matcher, minion)| matcher.matches(minion));
    listed.strings().any(|listed| listed == name) && verdict != Some(Verdict::No)
}
