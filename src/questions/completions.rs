//! The names that the console completes from: states, functions with their documentation, and pillar keys.

use super::file_server;
use crate::salt::target::PillarKeys;
use crate::salt::{Call, Data, MinionId};
use crate::session::{Context, Gap, Gathered};
use crate::tree::sls_name;

/// Completion reads no more pillars than this, spread over the fleet.
const PILLARS_SAMPLED: usize = 1_000;

pub enum Names {
    States { saltenv: String, names: Gathered<Vec<String>> },
    Functions(Vec<String>),
    FunctionDoc { function: String, text: String },
    PillarKeys(PillarKeys),
}

pub async fn states(context: Context, saltenv: String) -> Names {
    let names = match file_server::list(&context, &saltenv, None).await {
        Ok(paths) => Ok(paths.iter().filter_map(|path| sls_name(path)).collect()),
        Err(_) => ask_any(&context, &[], Call::new("cp.list_states").kwarg("saltenv", &saltenv)).await.map(strings),
    };
    Names::States { saltenv, names }
}

/// The functions differ from minion to minion, so one of those that the call is for is asked.
pub async fn functions(context: Context, among: Vec<MinionId>) -> Names {
    Names::Functions(ask_any(&context, &among, Call::new("sys.list_functions")).await.map(strings).unwrap_or_default())
}

pub async fn function_doc(context: Context, among: Vec<MinionId>, function: String) -> Names {
    let text = match ask_any(&context, &among, Call::new("sys.doc").arg(&function)).await {
        Ok(docs) => docs.get(&function).as_str().unwrap_or_default().into_owned(),
        Err(gap) => gap.to_string(),
    };
    Names::FunctionDoc { function, text }
}

/// The keys under this path of the cached pillars.
pub async fn pillar_keys(context: Context, path: Vec<String>) -> Names {
    let sample = context.read(|engine| {
        let minions = engine.fleet.minions();
        let spread = minions.iter().step_by(minions.len().div_ceil(PILLARS_SAMPLED).max(1));
        spread.map(|minion| minion.id.clone()).collect::<Vec<_>>()
    });
    let sample = sample.await.unwrap_or_default();
    let mut keys = PillarKeys::under(path.clone());
    let names = move |pillars: &[Data]| pillars.first().map(|pillar| PillarKeys::names_in(pillar.value(), &path));
    for (_, names) in context.pillars.read(&sample, names).await.unwrap_or_default() {
        keys.count(names.unwrap_or_default());
    }
    Names::PillarKeys(keys)
}

async fn ask_any(context: &Context, among: &[MinionId], call: Call) -> Gathered<Data> {
    let minion = context.likely_up(among, 1).await?.pop().ok_or(Gap::NoMinionUp)?;
    context.value_of(&minion, call).await
}

fn strings(list: Data) -> Vec<String> {
    list.value().strings().map(String::from).collect()
}
