//! The states that a state requires or watches, whichever of the two says so.

use super::version::TreeVersion;
use crate::tree::declaration::declaration;
use crate::tree::mention::{DeclaredState, Mention};
use crate::tree::paths::sls_name;
use crate::tree::roots::TreeKind;
use crate::tree::structure::requisites;
use crate::tree::text::{YamlNode, fits};

const MOST_REQUIRED: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Requisite {
    /// The file that declares the other state, and its id as it is written there.
    pub path: String,
    pub id: String,
    /// A change or a failure of the other state makes this one act.
    pub is_trigger: bool,
}

impl Requisite {
    pub fn is_state(&self, sls: &str, id: &str) -> bool {
        fits(&self.id, id) && sls_name(&self.path).is_some_and(|own| own == sls.trim_end_matches(".init"))
    }
}

/// Those of `state`, which `sls` declares, among the states of that SLS and of `others`.
pub fn requisites_of(version: &dyn TreeVersion, sls: &str, state: &YamlNode, others: &[String]) -> Vec<Requisite> {
    let names = [sls].into_iter().chain(others.iter().map(String::as_str).filter(|other| *other != sls));
    let files = Vec::from_iter(names.filter_map(|name| Some((name, version.sls(TreeKind::States, name)?))));
    let own = DeclaredState::of(state);
    let mut forward = Vec::from_iter(requisites(state).map(Mention::of));
    for (id, mention) in files.iter().flat_map(|(_, file)| &file.states().extended) {
        if *id == own.id {
            forward.push(mention.clone());
        }
    }
    forward.retain(|mention| !mention.is_reversed());
    let mut found = Vec::new();
    for (name, file) in &files {
        let index = file.states();
        let mut add = |other: &DeclaredState, mention: &Mention| {
            found.push(Requisite { path: file.path.clone(), id: other.id.clone(), is_trigger: mention.is_trigger() });
        };
        for mention in &forward {
            for other in index.meant_by(mention, name) {
                add(other, mention);
            }
        }
        for (at, mention) in &index.reversed {
            if mention.may_mean(sls, &own) {
                add(&index.states[*at], mention);
            }
        }
    }
    found
}

/// `direct`, what those require, and so on, nearest first.
pub fn required_by(version: &dyn TreeVersion, direct: &[Requisite], others: &[String]) -> Vec<Requisite> {
    let mut found = direct.to_vec();
    let mut next = 0;
    while next < found.len().min(MOST_REQUIRED) {
        let Requisite { path, id, .. } = found[next].clone();
        next += 1;
        let (Some(file), Some(sls)) = (version.file(TreeKind::States, &path), sls_name(&path)) else { continue };
        let Some(state) = declaration(file.root(), &id) else { continue };
        for further in requisites_of(version, &sls, state, others) {
            if !found.iter().take(MOST_REQUIRED).any(|known| known.path == further.path && known.id == further.id) {
                found.push(further);
            }
        }
    }
    found
}
