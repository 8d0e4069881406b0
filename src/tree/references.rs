//! The files that an SLS draws on, read from its text alone: sources, Jinja imports and includes.

use std::collections::{BTreeSet, VecDeque};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

use super::files::{TreeFile, TreeFiles, normalized, sls_paths};
use super::text::{UNKNOWN, YamlNode, outline, without_jinja};

/// A formula's imports reach a few dozen files. Past this many, the rest is too far away to matter.
const MOST_RELATED: usize = 400;

/// What a file is to a state, closest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// The state names it as a source or a template.
    Source,
    /// It declares the state.
    Sls,
    /// Jinja imports it, from the SLS or from a source, directly or not.
    Import,
    /// An SLS that is included, or something that such an SLS uses.
    Include,
    /// Another state of the same SLS names it as a source.
    OtherSource,
}

pub struct RelatedFile {
    /// `UNKNOWN` stands for a templated part. The file need not exist: it may just have been deleted.
    pub path: String,
    pub relation: Relation,
    pub text: String,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The folder of a file, which Jinja knows as `tpldir`.
pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The text with the variables that name its own place spelled out, as formulas use them in every path.
fn with_own_place(file: &TreeFile) -> String {
    static PRINTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{-?\s*(tpldir|slspath|tplroot)\s*-?\}\}"));
    static JOINED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\b(tpldir|slspath|tplroot)\s*[~+]\s*(["'])"#));
    let folder = folder_of(&file.path);
    let place = |name: &str| if name == "tplroot" { folder.split('/').next().unwrap_or_default() } else { folder };
    let text = PRINTED.replace_all(&file.text, |found: &regex::Captures| place(&found[1]).to_owned());
    JOINED.replace_all(&text, |found: &regex::Captures| format!("{}{}", &found[2], place(&found[1]))).into_owned()
}

/// Each `salt://` path in a text.
pub fn salt_paths(text: &str) -> impl Iterator<Item = String> {
    static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"salt://([^\s'"?,\])]+)"#));
    URL.captures_iter(text).filter_map(|found| normalized(found[1].trim_end_matches(['.', ':'])))
}

/// Each `salt://` path of a file, with its line.
pub fn sources(file: &TreeFile) -> Vec<(usize, String)> {
    let text = without_jinja(&with_own_place(file));
    text.lines().enumerate().flat_map(|(at, line)| salt_paths(line).map(move |path| (at + 1, path))).collect()
}

pub fn imports(file: &TreeFile) -> Vec<String> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"\{%[-+]?\s*(?:from|import|import_\w+|include|extends)\s+["']([^"']+)["'](\s*[~+])?"#)
    });
    let text = with_own_place(file);
    let path = |found: regex::Captures| {
        let written: String = found[1].chars().chain(found.get(2).map(|_| UNKNOWN)).collect();
        template_path(&file.path, &written)
    };
    IMPORT.captures_iter(&text).filter_map(path).collect()
}

/// Salt's loader takes a name that starts with a dot as relative to the importing file.
pub fn template_path(importer: &str, written: &str) -> Option<String> {
    let is_relative = written.starts_with("./") || written.starts_with("../");
    normalized(&if is_relative { format!("{}/{written}", folder_of(importer)) } else { written.to_owned() })
}

/// The full name of an included SLS. Each leading dot after the first climbs one folder.
pub fn included_name(includer: &str, written: &str) -> String {
    let name = written.trim_start_matches('.');
    let Some(climbs) = (written.len() - name.len()).checked_sub(1) else { return name.to_owned() };
    let mut steps: Vec<&str> = folder_of(includer).split('/').filter(|step| !step.is_empty()).collect();
    steps.truncate(steps.len().saturating_sub(climbs));
    steps.extend(Some(name).filter(|name| !name.is_empty()));
    steps.join(".")
}

fn includes(file: &TreeFile, root: &YamlNode) -> Vec<String> {
    let members = root.named("include").flat_map(YamlNode::members);
    let written = members.map(|it| if it.value.is_empty() { it.key.as_deref().unwrap_or_default() } else { &it.value });
    written.map(|name| included_name(&file.path, name)).filter(|name| !name.contains(UNKNOWN)).collect()
}

/// The declaration of a state: the one that spells out its id, or else the templated one that says most of it.
pub fn declaration<'a>(root: &'a YamlNode, id: &str) -> Option<&'a YamlNode> {
    super::declaration::best(&root.children, id)
}

pub fn lines_of_state(text: &str, id: &str) -> Option<RangeInclusive<usize>> {
    declaration(&outline(&without_jinja(text)), id).map(|node| node.line..=node.last_line)
}

/// Every file that a state of `sls` may depend on. With no `state_id`, all of the SLS's sources count as its own.
pub fn related(files: &TreeFiles, sls: &str, state_id: Option<&str>) -> Vec<RelatedFile> {
    let mut found: Vec<RelatedFile> = Vec::new();
    let mut seen = BTreeSet::new();
    let mut queue: VecDeque<_> = sls_paths(sls).map(|path| (path, Relation::Sls)).into();
    while found.len() < MOST_RELATED
        && let Some((path, relation)) = queue.pop_front()
    {
        if !seen.insert((path.clone(), relation)) {
            continue;
        }
        let file = files.read(&path).unwrap_or(TreeFile { path, on_disk: None, text: String::new() });
        queue.extend(imports(&file).into_iter().map(|path| (path, relation.max(Relation::Import))));
        if file.path.ends_with(".sls") {
            let own = state_id.and_then(|id| lines_of_state(&file.text, id));
            for (line, path) in sources(&file) {
                let is_own = own.as_ref().is_none_or(|lines| lines.contains(&line));
                let direct = if is_own { Relation::Source } else { Relation::OtherSource };
                queue.push_back((
                    path,
                    if relation == Relation::Sls { direct } else { relation.max(Relation::Include) },
                ));
            }
            let included = includes(&file, &outline(&without_jinja(&with_own_place(&file))));
            queue.extend(included.iter().flat_map(|name| sls_paths(name)).map(|path| (path, Relation::Include)));
        }
        found.push(RelatedFile { path: file.path, relation, text: file.text });
    }
    found.sort_by_key(|file| file.relation);
    found
}

/// The pillar keys that a text reads, each as its steps: `pillar['app'].port` and `pillar.get('app:port')` alike.
pub fn pillar_keys(text: &str) -> Vec<Vec<String>> {
    static CALL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:(?:pillar|config)\.get["']?\]?\(\s*["']|_pillar:\s*["']?)([\w:.-]+)"#));
    static CHAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\bpillar((?:\.\w+|\[["'][\w.-]+["']\])+)"#));
    let steps = |text: &str, between: &[char]| -> Vec<String> {
        let steps = text.split(between).filter(|step| !step.is_empty());
        steps.take_while(|step| !["get", "items", "keys", "values"].contains(step)).map(String::from).collect()
    };
    let calls = CALL.captures_iter(text).map(|found| steps(&found[1], &[':']));
    let chains = CHAIN.captures_iter(text).map(|found| steps(&found[1], &['.', '[', ']', '"', '\'']));
    calls.chain(chains).filter(|steps| !steps.is_empty()).collect()
}
