//! The templates with which a minion digests the inputs of a state run, lists its states, or looks at its own machine.
//! They call only Salt's own functions.

use std::sync::LazyLock;

use super::{Data, Value};

pub const FUNCTION: &str = "slsutil.renderer";
/// The keywords of a state run that decide what it renders.
pub const RENDERING_KEYWORDS: [&str; 7] =
    ["saltenv", "pillarenv", "pillar", "pillar_enc", "localconfig", "force", "sync_mods"];

/// One of our templates, as the keywords of a call of [`FUNCTION`].
pub struct Template {
    /// The keywords that never vary, with their texts.
    pub fixed: Vec<(&'static str, String)>,
    /// The keywords that carry data for it.
    data: &'static [&'static str],
}

/// It digests the inputs of a run.
pub static DIGEST: LazyLock<Template> = LazyLock::new(|| {
    let mut template = Template::new(include_str!("enter.jinja"), "jinja", &["run", "across_branches", "mods", "test"]);
    template.fixed.insert(1, ("digest_template", on_one_line(include_str!("digest.jinja"))));
    template
});

/// It lists states.
pub static LISTING: LazyLock<Template> =
    LazyLock::new(|| Template::new(include_str!("list_states.jinja"), "jinja", &["wanted"]));

/// It gives the boot and the process.
pub static START: LazyLock<Template> = LazyLock::new(|| Template::new(include_str!("start.jinja"), "jinja", &[]));

/// It names the minion's masters.
pub static MASTERS: LazyLock<Template> =
    LazyLock::new(|| Template::new(include_str!("masters.jinja"), "jinja|json", &[]));

/// It looks at the files that a run created.
pub static SURVEY: LazyLock<Template> =
    LazyLock::new(|| Template::new(include_str!("created.jinja"), "jinja|json", &["files", "whole_trees"]));

/// It removes them.
pub static REMOVAL: LazyLock<Template> =
    LazyLock::new(|| Template::new(include_str!("remove.jinja"), "jinja|json", &["files"]));

impl Template {
    fn new(text: &str, renderer: &str, data: &'static [&'static str]) -> Self {
        Self { fixed: vec![("string", on_one_line(text)), ("default_renderer", renderer.to_owned())], data }
    }

    /// Whether these keywords render it and nothing else. Any other template could run anything.
    fn is_rendered_by(&self, keywords: &[(String, Data)]) -> bool {
        let is_known = |(key, value): &(String, Data)| match self.fixed.iter().find(|(name, _)| name == key) {
            Some((_, text)) => value.value().raw_text() == Some(text.as_bytes()),
            // A minion adds the `__pub_` keywords itself, and repeats them in its return.
            None => self.data.contains(&key.as_str()) || key.starts_with("__pub_"),
        };
        let is_given = |(name, _): &(&str, String)| keywords.iter().any(|(key, _)| key == name);
        keywords.iter().all(is_known) && self.fixed.iter().all(is_given)
    }
}

/// If these keywords digest the inputs of a run or list its states, the keywords of that run.
pub fn keywords_of_run(keywords: &[(String, Data)]) -> Option<Value<'_>> {
    if keywords.iter().any(|(key, _)| key == "wanted") && LISTING.is_rendered_by(keywords) {
        return Some(Value::NULL);
    }
    let run = keywords.iter().rfind(|(key, _)| key == "run")?.1.value();
    let is_known = run.is_map() && run.entries().all(|(key, _)| RENDERING_KEYWORDS.contains(&&*key.text()));
    (is_known && DIGEST.is_rendered_by(keywords)).then_some(run)
}

/// Whether these keywords render one of the templates that only look at the machine.
pub fn only_look(keywords: &[(String, Data)]) -> bool {
    [&START, &MASTERS, &SURVEY].iter().any(|template| template.is_rendered_by(keywords))
}

/// Drops the comments and the layout. No setting of a minion's Jinja for lines or white space then has any effect.
fn on_one_line(template: &str) -> String {
    let mut code = String::new();
    let mut rest = template;
    while let Some((before, comment)) = rest.split_once("{#") {
        code.push_str(before);
        rest = comment.split_once("#}").map_or("", |(_, after)| after);
    }
    code.push_str(rest);
    code.lines().map(str::trim).collect()
}
