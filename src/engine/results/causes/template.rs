//! Reads Salt's account of a Jinja or YAML error: what is wrong, and in which file.

use std::sync::LazyLock;

use regex::Regex;

use super::traceback::TRACEBACK;

/// How Salt points at the faulty line of a template.
const LINE_MARK: &str = "<======================";
const RENDERING: &str = "Rendering SLS '";
const UNMANAGED: &str = "Unable to manage file: ";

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
    /// Salt's sentence, without the file and the line.
    pub problem: String,
    pub summary: String,
    pub detail: Vec<String>,
    /// The kind and name of what the template could not find. That is one fault in whichever files it shows.
    pub missing: Option<(&'static str, String)>,
    /// What tells any other error from the next.
    pub compared: String,
    pub location: Option<Location>,
}

pub(super) fn template_error(text: &str) -> Option<TemplateError> {
    if !text.contains(LINE_MARK) && !text.starts_with(RENDERING) {
        return None;
    }
    let unwrapped = as_an_apply_says_it(text);
    let text = unwrapped.as_deref().unwrap_or(text);
    let (mut detail, mut heads, mut marked) = (Vec::new(), Vec::new(), "");
    let (mut in_context, mut in_traceback) = (false, false);
    for line in text.lines() {
        in_traceback = line.starts_with(TRACEBACK) || in_traceback && line.starts_with(' ');
        if line == "---" {
            in_context = !in_context;
        } else if let Some(line) = line.strip_suffix(LINE_MARK) {
            marked = line.trim();
            detail.push(format!("> {}", line.trim_end()));
        } else if in_context && !in_traceback {
            detail.push(format!("  {line}"));
        } else if !in_traceback && !line.trim().is_empty() {
            detail.push(line.to_owned());
            heads.push(line);
        }
    }
    let first = *heads.first()?;
    let number = heads.iter().find_map(|head| head.rsplit_once("; line ")?.1.split(' ').next()?.parse().ok());
    let sentence = first.split_once("; line ").map_or(first, |(sentence, _)| sentence);
    let rendering = sentence.strip_prefix(RENDERING).and_then(|rest| rest.split_once("' failed: "));
    let problem = rendering.map_or(sentence.trim_start_matches(UNMANAGED), |(_, problem)| problem);
    let is_jinja = problem.contains("Jinja");

    let imported = heads.iter().find_map(|head| imported_file(head));
    let summary = match (&imported, rendering, number) {
        (Some(Location { file, line: Some(line), .. }), ..) => format!("{file} line {line}: {problem}"),
        (_, Some((sls, _)), Some(number)) => format!("{sls} line {number}: {problem}"),
        _ => first.to_owned(),
    };
    // The context of a YAML error is rendered text, which differs by minion. That of a Jinja error is the source.
    let compared = match &imported {
        Some(_) => summary.clone(),
        None => format!("{}\n{}", heads.join("\n"), if is_jinja { marked } else { "" }),
    };
    let location = imported.or_else(|| {
        let (saltenv, sls) = rendering?.0.split_once(':')?;
        let file = format!("salt://{}.sls", sls.replace('.', "/"));
        Some(Location { file, line: number, saltenv: saltenv.into(), sls: Some(sls.into()), is_rendered: !is_jinja })
    });
    let missing = missing(problem, marked, text);
    Some(TemplateError { problem: problem.to_owned(), summary, detail, missing, compared, location })
}

/// A template's error that nothing caught, as in a preview of `file.managed`, comes at the end of a traceback.
fn as_an_apply_says_it(text: &str) -> Option<String> {
    let traced = text.lines().next()?.ends_with(TRACEBACK).then_some(text).filter(|_| !text.starts_with(RENDERING))?;
    let (frames, error) = traced.split_once("\nsalt.exceptions.SaltRenderError: ")?;
    Some(if frames.contains("states/file.py") { format!("{UNMANAGED}{error}") } else { error.to_owned() })
}

/// An error in an imported file is followed by that file's path in the minion's cache, as `…/files/base/a/map.jinja(3):`.
fn imported_file(line: &str) -> Option<Location> {
    let (path, number) = line.strip_suffix("):")?.rsplit_once('(')?;
    let path = path.replace('\\', "/");
    let (saltenv, file) = path.split_once("/files/")?.1.split_once('/')?;
    let line = Some(number.parse().ok()?);
    Some(Location { file: format!("salt://{file}"), line, saltenv: saltenv.into(), sls: None, is_rendered: false })
}

fn missing(problem: &str, marked: &str, text: &str) -> Option<(&'static str, String)> {
    let quoted_after = |opening: &str| Some(problem.split_once(opening)?.1.split('\'').next()?.to_owned());
    if let Some((_, name)) = text.split_once("TemplateNotFound: ") {
        Some(("template", name.lines().next()?.to_owned()))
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
        let (whole, wanted) = (path.join(".") + ".", format!(".{key}."));
        Some(whole[..whole.find(&wanted)? + wanted.len() - 1].to_owned())
    })
}
