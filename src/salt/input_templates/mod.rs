//! The templates with which a minion digests the inputs of a state run, lists its states, or looks at its own machine.
//! They call only Salt's own functions.

use std::sync::LazyLock;

use super::{Data, Value};

pub const FUNCTION: &str = "slsutil.renderer";
/// The keywords of a state run that decide what it renders.
pub const RENDERING_KEYWORDS: [&str; 7] =
    ["saltenv", "pillarenv", "pillar", "pillar_enc", "localconfig", "force", "sync_mods"];

/// The keywords of [`FUNCTION`] that never vary, with their texts.
pub static FIXED_KEYWORDS: LazyLock<[(&str, String); 3]> = LazyLock::new(|| {
    [
        ("string", on_one_line(include_str!("enter.jinja"))),
        ("digest_template", on_one_line(include_str!("digest.jinja"))),
        ("default_renderer", "jinja".to_owned()),
    ]
});

/// The same for the template that lists states.
pub static LISTING_KEYWORDS: LazyLock<[(&str, String); 2]> = LazyLock::new(|| {
    [("string", on_one_line(include_str!("list_states.jinja"))), ("default_renderer", "jinja".to_owned())]
});

/// For the template that gives the boot and the process.
pub static START_KEYWORDS: LazyLock<[(&str, String); 2]> =
    LazyLock::new(|| [("string", on_one_line(include_str!("start.jinja"))), ("default_renderer", "jinja".to_owned())]);

/// For the template that looks at the files that a run created.
pub static SURVEY_KEYWORDS: LazyLock<[(&str, String); 2]> = LazyLock::new(|| {
    [("string", on_one_line(include_str!("created.jinja"))), ("default_renderer", "jinja|json".to_owned())]
});

/// For the template that removes them.
pub static REMOVAL_KEYWORDS: LazyLock<[(&str, String); 2]> = LazyLock::new(|| {
    [("string", on_one_line(include_str!("remove.jinja"))), ("default_renderer", "jinja|json".to_owned())]
});

/// If these keywords of [`FUNCTION`] render our templates, the keywords of the run that they ask about. Any other
/// template could run anything.
pub fn keywords_of_run(keywords: &[(String, Data)]) -> Option<Value<'_>> {
    let is_listing = keywords.iter().any(|(key, _)| key == "wanted");
    let expected: &[_] = if is_listing { &*LISTING_KEYWORDS } else { &*FIXED_KEYWORDS };
    let mut fixed = 0;
    let mut run = None;
    for (key, value) in keywords {
        let is_fixed = |(name, text): &(&str, String)| name == key && value.value().raw_text() == Some(text.as_bytes());
        match key.as_str() {
            _ if expected.iter().any(is_fixed) => fixed += 1,
            "wanted" => {}
            "run" if !is_listing => run = Some(value.value()),
            "across_branches" | "mods" | "test" if !is_listing => {}
            // A minion adds these itself, and repeats them in its return.
            _ if key.starts_with("__pub_") => {}
            _ => return None,
        }
    }
    let is_known =
        |run: &Value| run.is_map() && run.entries().all(|(key, _)| RENDERING_KEYWORDS.contains(&&*key.text()));
    let run = if is_listing { Value::NULL } else { run.filter(is_known)? };
    (fixed == expected.len()).then_some(run)
}

/// Whether these keywords of [`FUNCTION`] render one of the templates that only look at the machine.
pub fn only_look(keywords: &[(String, Data)]) -> bool {
    let renders = |fixed: &[(&str, String)], data: &[&str]| {
        let is_known = |(key, value): &(String, Data)| match fixed.iter().find(|(name, _)| name == key) {
            Some((_, text)) => value.value().raw_text() == Some(text.as_bytes()),
            None => data.contains(&key.as_str()) || key.starts_with("__pub_"),
        };
        keywords.iter().all(is_known) && fixed.iter().all(|(name, _)| keywords.iter().any(|(key, _)| key == name))
    };
    renders(&*START_KEYWORDS, &[]) || renders(&*SURVEY_KEYWORDS, &["files", "whole_trees"])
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
