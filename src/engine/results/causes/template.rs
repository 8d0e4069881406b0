//! What a Jinja or YAML error is to a cause: its summary, what tells it from the next, and its file.

use std::sync::LazyLock;

use regex::Regex;

use crate::salt::fault::{Fault, FaultLine};

/// Where a failure's own text says that the fault is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// Such as `salt://nginx/map.jinja`.
    pub file: String,
    pub line: Option<u32>,
    pub saltenv: String,
    /// Set where Salt named an SLS and not a file. `file` is then `a/b.sls`, though it may be `a/b/init.sls`.
    pub sls: Option<String>,
    /// Whether `line` counts the text that Jinja made of the file, as it does for a YAML error.
    pub is_rendered: bool,
}

pub(super) struct TemplateError {
    pub summary: String,
    /// The line that Salt points at.
    pub evidence: Vec<String>,
    pub detail: Vec<String>,
    /// The kind and name of what the template could not find. That is one fault in whichever files it shows.
    pub missing: Option<(&'static str, String)>,
    /// What tells any other error from the next.
    pub compared: String,
    pub location: Option<Location>,
}

pub(super) fn template_error(fault: &Fault) -> Option<TemplateError> {
    if !fault.is_render_error {
        return None;
    }
    let mut detail = Vec::new();
    let mut marked = "";
    for line in &fault.lines {
        detail.push(match line {
            FaultLine::Said(text) => text.clone(),
            FaultLine::Quoted(text) => format!("  {text}"),
            FaultLine::Marked(text) => {
                marked = text.trim();
                format!("> {text}")
            }
        });
    }
    let problem = fault.problem();
    let location = imported_file(fault).or_else(|| rendered_sls(fault));
    let mut summary = match &location {
        Some(Location { sls: None, file, line: Some(line), .. }) => format!("{file} line {line}: {problem}"),
        Some(Location { sls: Some(sls), saltenv, line: Some(line), .. }) => {
            format!("{saltenv}:{sls} line {line}: {problem}")
        }
        _ => fault.opening(),
    };
    if fault.is_of_pillar {
        summary.insert_str(0, "Pillar: ");
    }
    let compared = if location.as_ref().is_some_and(|location| location.sls.is_none()) {
        summary.clone()
    } else {
        // The context of a YAML error is rendered text, which differs by minion. That of a Jinja error is the source.
        format!("{}\n{}", Vec::from_iter(fault.said()).join("\n"), if fault.is_jinja { marked } else { "" })
    };
    let evidence = if marked.is_empty() { Vec::new() } else { vec![format!("> {marked}")] };
    Some(TemplateError { summary, evidence, detail, missing: missing(fault, marked), compared, location })
}

/// Salt names an imported file by its path in the minion's cache, as `…/files/base/a/map.jinja`.
fn imported_file(fault: &Fault) -> Option<Location> {
    let (saltenv, file) = fault.path.as_ref()?.split_once("/files/")?.1.split_once('/')?;
    let line = Some(u32::try_from(fault.line?).ok()?);
    Some(Location { file: format!("salt://{file}"), line, saltenv: saltenv.into(), sls: None, is_rendered: false })
}

fn rendered_sls(fault: &Fault) -> Option<Location> {
    if !fault.is_of_sls() {
        return None;
    }
    Some(Location {
        file: format!("salt://{}.sls", fault.sls.as_ref()?.replace('.', "/")),
        // Where the error names another file, the number is of a line in that one.
        line: if fault.path.is_none() { fault.line.and_then(|line| line.try_into().ok()) } else { None },
        saltenv: fault.saltenv.clone()?,
        sls: fault.sls.clone(),
        is_rendered: !fault.is_jinja,
    })
}

fn missing(fault: &Fault, marked: &str) -> Option<(&'static str, String)> {
    let problem = fault.problem();
    let quoted_after = |opening: &str| Some(problem.split_once(opening)?.1.split('\'').next()?.to_owned());
    if let Some(name) = &fault.missing_template {
        Some(("template", name.clone()))
    } else if let Some(key) = quoted_after(" has no attribute '") {
        Some(("variable", path_to(&key, marked)?))
    } else if problem.ends_with("' is undefined") {
        Some(("variable", quoted_after("Jinja variable '")?))
    } else {
        Some(("filter", quoted_after("o filter named '")?))
    }
}

/// Such as `pillar.shop.port`. Jinja names only `port`, which another dictionary may lack for another reason.
fn path_to(key: &str, source: &str) -> Option<String> {
    static LOOKUP: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"[A-Za-z_][A-Za-z0-9_]*(?:\.[A-Za-z0-9_]+|\[ *['"][^'"]*['"] *\])+"#).ok());
    LOOKUP.as_ref()?.find_iter(source).find_map(|lookup| {
        let path: Vec<&str> =
            lookup.as_str().split(['.', '[', ']', '\'', '"', ' ']).filter(|part| !part.is_empty()).collect();
        let whole = path.join(".") + ".";
        let wanted = format!(".{key}.");
        Some(whole[..whole.find(&wanted)? + wanted.len() - 1].to_owned())
    })
}
