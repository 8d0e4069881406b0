//! Finds a gitfs master on which a plain highstate runs the states of every pushed branch.
//!
//! A minion with no `saltenv` merges the top files of all environments. One that says `{{ saltenv }}:` matches in each.

use std::collections::BTreeMap;

use crate::questions::file_server;
use crate::salt::{Call, MinionId, Value};
use crate::session::{Context, Gathered, good_value};

#[derive(Debug, Clone, Default)]
pub struct BranchEvidence {
    /// The minions with no `saltenv` of their own, if the master leaves the choice of top files to them.
    pub unpinned: Vec<MinionId>,
    /// The environments that give the first of those one and the same SLS, by its own `state.show_top`.
    pub merged: Vec<String>,
    /// The base's top file names its environment by Jinja, and any new branch becomes an environment.
    pub merges_next_branch: bool,
}

pub async fn gather(context: &Context, awake: &[MinionId]) -> Gathered<BranchEvidence> {
    let is_set = async |key| context.master_setting(key).await.map(|value| value.value().is_truthy());
    if !file_server::has_gitfs(context).await? || is_set("state_top_saltenv").await? {
        return Ok(BranchEvidence::default());
    }
    let mut found = BranchEvidence::default();
    for (minion, answer) in context.ask(awake, &Call::new("config.get").arg("saltenv")).await?.returns {
        if !good_value("config.get", &answer)?.is_truthy() {
            found.unpinned.push(minion);
        }
    }
    // This has the master render a pillar, so only one minion is asked.
    let Some(first) = found.unpinned.first() else { return Ok(found) };
    let top = context.value_of(first, Call::new("state.show_top").beside_running_states()).await?;
    found.merged = sharing_an_sls(top.value());

    for limit in ["env_order", "gitfs_saltenv_whitelist", "gitfs_disable_saltenv_mapping"] {
        if is_set(limit).await? {
            return Ok(found);
        }
    }
    let setting = context.master_setting("state_top").await?;
    let path = setting.value().as_str().unwrap_or("top.sls".into());
    let read = Call::new("cp.get_file_str").arg(&format!("salt://{}", path.trim_start_matches("salt://")));
    let text = context.value_of(first, read.kwarg("saltenv", "base")).await?;
    found.merges_next_branch = text.value().text().lines().any(is_templated_environment);
    Ok(found)
}

fn sharing_an_sls(top: Value) -> Vec<String> {
    let mut environments: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (environment, names) in top.entries() {
        for name in names.strings() {
            environments.entry(name.into()).or_default().push(environment.text().into_owned());
        }
    }
    environments.into_values().filter(|names| names.len() > 1).max_by_key(Vec::len).unwrap_or_default()
}

/// As in `{{ saltenv }}:`, with or without quotes or a filter.
fn is_templated_environment(line: &str) -> bool {
    line.trim_start_matches(['"', '\'']).starts_with("{{") && line.contains("env") && line.contains(':')
}
