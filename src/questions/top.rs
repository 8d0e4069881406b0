//! The states that the top files give a minion, and by which entries.

use std::collections::{BTreeMap, BTreeSet};

use super::file_server;
use super::files::{File, FileServer};
use super::question::{Question, Scope};
use super::sls::Sls;
use crate::document::{Document, Node};
use crate::salt::target::Glob;
use crate::salt::{Call, MinionId};
use crate::session::{Context, Gap};
use crate::tree::Assignment;

#[derive(Debug, Clone)]
pub struct Top(pub MinionId);

impl Question for Top {
    type Answer = Document;

    /// Salt says which states the minion gets. Our reading of the top files only finds the entries that fit that.
    async fn ask(self, context: &Context) -> Result<Document, Gap> {
        let Self(minion) = self;
        let given = context.value_of(&minion, Call::new("state.show_top").beside_running_states()).await?;
        let saltenvs: Vec<String> = given.value().entries().map(|(saltenv, _)| saltenv.text().into_owned()).collect();
        let mut facts = context.facts(&minion).await;
        let mut fetched = BTreeMap::new();
        if !context.is_on_master() {
            facts.grains = context.fleet().await?.into_iter().find(|known| known.id == minion).and_then(|it| it.grains);
            fetched = top_files(context, &saltenvs).await;
        }
        let assignments = context.with_trees(move |trees| trees.top_entries(&facts, &saltenvs, &fetched)).await;

        let mut nodes = Vec::new();
        for (saltenv, names) in given.value().entries() {
            let saltenv = saltenv.text();
            let own: Vec<&Assignment> = assignments.iter().filter(|it| it.environment == saltenv).collect();
            let mut lines = Vec::new();
            for name in names.strings() {
                // Salt leaves a glob as it is written, and we name each SLS that it stands for.
                let glob = Glob::new(&name.replace('/', "."));
                let entry = own.iter().find(|it| it.sls == name || glob.matches(&it.sls)).map(|it| &it.entry);
                let from = entry.map(|entry| format!("  from '{}'", entry.target)).unwrap_or_default();
                lines.push(Node::opens(format!("{name}{from}"), Sls::of(&name, &saltenv, &minion)));
            }
            lines.push(match own.first().map(|it| &it.entry.place) {
                Some(top) => Node::opens(format!("Show {}", top.path), File::at(&top.path, &top.environment)),
                None => {
                    Node::opens("Show top.sls (we cannot tell its entries from here)", File::at("top.sls", &saltenv))
                }
            });
            nodes.push(Node::heading(saltenv).unfolded(lines));
        }
        if nodes.is_empty() {
            let advice = "No entry matches it, so its highstate is empty. Look at top.sls in the file server.";
            nodes.push(Node::opens(advice, FileServer));
        }
        let summary = "The SLS files of its highstate; open one to see it rendered";
        Ok(Document::new(format!("Top file for {minion}"), summary, nodes))
    }

    fn scope(&self) -> Scope<'_> {
        Scope::MasterOf(&self.0)
    }

    fn tell(document: &Document) -> Document {
        document.clone()
    }
}

/// The top file of `base` may speak for any environment, so it is always fetched.
async fn top_files(context: &Context, saltenvs: &[String]) -> BTreeMap<String, String> {
    let mut texts = BTreeMap::new();
    for saltenv in saltenvs.iter().cloned().chain(["base".to_owned()]).collect::<BTreeSet<_>>() {
        if let Ok((_, text)) = file_server::source(context, &["top.sls".to_owned()], &saltenv).await {
            texts.insert(saltenv, text);
        }
    }
    texts
}
