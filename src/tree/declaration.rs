//! Which of an SLS's declarations is that of a state, where ids may be templated.

use super::files::TreeFiles;
use super::structure::{extensions, states};
use super::text::{UNKNOWN, YamlNode, fits, outline, without_jinja};

/// How well a declaration answers to an id, from worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// Its id is templated and could be this one. It spells out so many bytes.
    Templated(usize),
    Same,
}

pub fn likeness(state: &YamlNode, id: &str) -> Option<Likeness> {
    let written = state.key.as_deref()?;
    if written == id {
        return Some(Likeness::Same);
    }
    fits(written, id).then(|| Likeness::Templated(written.replace(UNKNOWN, "").len()))
}

/// The first of the declarations that answer best to `id`.
fn best<'a>(states: impl IntoIterator<Item = &'a YamlNode>, id: &str) -> Option<&'a YamlNode> {
    let fitting = states.into_iter().filter(|state| likeness(state, id).is_some());
    fitting.min_by_key(|state| std::cmp::Reverse(likeness(state, id)))
}

/// The state of an SLS that spells out this id, or else the templated one that says most of it.
pub fn declaration<'a>(root: &'a YamlNode, id: &str) -> Option<&'a YamlNode> {
    best(states(root), id)
}

/// Where an SLS declares or extends a state, as `salt://nginx/init.sls:16`. It has no line where a macro or another
/// renderer writes the id.
pub fn place(files: &TreeFiles, sls: &str, id: &str) -> Option<String> {
    let file = files.sls(sls)?;
    let root = outline(&without_jinja(&file.text));
    Some(match best(root.members().chain(extensions(&root)), id) {
        Some(state) => format!("salt://{}:{}", file.path, state.line),
        None => format!("salt://{}", file.path),
    })
}
