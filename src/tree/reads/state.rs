//! All that one state reads, or one SLS that failed as a whole.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::expression::steps_of;
use super::input::{Input, Role};
use super::keys::{Certainty, FactKind, KeyRead, Step};
use super::leaves::keeps_meaning_unquoted;
use super::parsed::ParsedFile;
use super::requisites::{Requisite, requisites_of};
use super::template::Meaning;
pub use super::variables::Unfollowed;
use super::variables::{Follower, Manner};
use super::version::TreeVersion;
use crate::tree::declaration::declaration;
use crate::tree::paths::{normalized, sls_paths};
use crate::tree::roots::TreeKind;
use crate::tree::structure::{arguments, extensions};
use crate::tree::text::{UNKNOWN, YamlNode, fits};

/// The arguments that name a file to fetch.
const SOURCES: [&str; 5] = ["source", "sources", "source_hash", "requirements", "key_url"];

#[derive(Debug, Clone, Default)]
pub struct Reads {
    pub inputs: Vec<Input>,
    pub keys: BTreeSet<KeyRead>,
    pub requisites: Vec<Requisite>,
    /// The state's own lines were found.
    pub is_declared: bool,
    pub unfollowed: Option<Unfollowed>,
    /// The state's id and name.
    pub instance: String,
    /// Every path that was looked for, whether it exists or not. `UNKNOWN` may stand for a part.
    pub looked_for: BTreeSet<String>,
}

impl Reads {
    /// `others` are the other SLS of its run, which can extend the state and give it requisites. With `skips_name`, what
    /// goes only into its id and name is left out, for a caller who knows that those have stayed the same.
    pub fn of_state(
        version: &dyn TreeVersion,
        [sls, id, function, name]: [&str; 4],
        others: &[String],
        skips_name: bool,
    ) -> Self {
        let mut reader = StateReader { follower: Follower::new(version, format!("{id} {name}")), skips_name, function };
        reader.follower.looked_for.extend(sls_paths(sls));
        let Some(file) = version.sls(TreeKind::States, sls) else {
            return Self { unfollowed: Some(Unfollowed::NoDeclaration), ..Self::from(reader.follower) };
        };
        reader.follower.callers.push(Rc::clone(&file));
        let state = if file.other_renderer().is_none() { declaration(file.root(), id) } else { None };
        let mut requisites = Vec::new();
        if let Some(state) = state {
            reader.follower.declared = Some((file.path.clone(), state.line));
            reader.read_declaration(&file, state);
            for other in others.iter().filter_map(|name| version.sls(TreeKind::States, name)) {
                for extension in extensions(other.root()) {
                    if extension.key.as_ref().is_some_and(|key| key != "\u{fffc}" && fits(key, id)) {
                        reader.follower.looked_for.insert(other.path.clone());
                        reader.read_declaration(&other, extension);
                    }
                }
            }
            requisites = requisites_of(version, sls, state, others);
        } else {
            let renderer = file.other_renderer().map(|name| Unfollowed::Renderer(name.to_owned()));
            reader.follower.unfollowed = Some(renderer.unwrap_or(Unfollowed::NoDeclaration));
            reader.follower.read_template(&file, Role::Sls, &Manner::SURE.at_most(Certainty::Maybe));
        }
        reader.read_custom_modules();
        reader.follower.finish();
        for requisite in &requisites {
            reader.follower.note(
                0,
                Input::new(TreeKind::States, &requisite.path, Role::Requisite, &requisite.id),
                &Manner::SURE,
            );
        }
        Self { requisites, is_declared: state.is_some(), ..Self::from(reader.follower) }
    }

    /// All of an SLS's Jinja runs when it is rendered, whichever state needs it.
    pub fn of_sls(version: &dyn TreeVersion, sls: &str) -> Self {
        let mut follower = Follower::new(version, String::new());
        follower.looked_for.extend(sls_paths(sls));
        if let Some(file) = version.sls(TreeKind::States, sls) {
            follower.note(0, Input::new(TreeKind::States, &file.path, Role::File, sls), &Manner::SURE);
            follower.read_template(&file, Role::Sls, &Manner::SURE);
            follower.finish();
            for (name, definitions) in &file.jinja().definitions {
                if definitions.iter().any(|it| matches!(it.meaning, Meaning::Value(_))) {
                    follower.demand(&file, name, vec![Step::Somewhere(Vec::new())], &Manner::SURE);
                }
            }
            follower.finish();
        }
        follower.into()
    }

    pub fn add_imported_lines(&mut self, version: &dyn TreeVersion) {
        for file in self.looked_for.iter().filter_map(|path| version.file(TreeKind::States, path)) {
            for line in file.text.lines() {
                let input = Input::new(TreeKind::States, &file.path, Role::Imported, line);
                self.inputs.push(Input { certainty: Certainty::Maybe, ..input });
            }
        }
    }

    pub fn has_looked_for(&self, path: &str) -> bool {
        self.looked_for.contains(path) || self.looked_for.iter().any(|it| it.contains(UNKNOWN) && fits(it, path))
    }

    /// How surely it reads a key, and whether that goes only into a file's contents.
    pub fn reads_key(&self, kind: FactKind, key: &[String]) -> Option<(Certainty, bool)> {
        let mut found: Option<(Certainty, bool)> = None;
        for read in self.keys.iter().filter(|read| read.kind == kind) {
            if let Some(certainty) = read.covers(key, &self.instance) {
                let (known, is_content) = found.unwrap_or((certainty, true));
                found = Some((known.max(certainty), is_content && read.is_content));
            }
        }
        found
    }
}

impl From<Follower<'_>> for Reads {
    fn from(follower: Follower) -> Self {
        let mut found = Vec::from_iter(follower.inputs);
        found.sort_by(|((a_line, a), _), ((b_line, b), _)| (&a.path, a_line, &a.key).cmp(&(&b.path, b_line, &b.key)));
        let mut inputs = Vec::new();
        for ((_, input), Manner { certainty, condition, is_content }) in found {
            inputs.push(Input { certainty, condition, is_content, ..input });
        }
        let Follower { keys, unfollowed, instance, looked_for, .. } = follower;
        Self { inputs, keys, requisites: Vec::new(), is_declared: false, unfollowed, instance, looked_for }
    }
}

struct StateReader<'a> {
    follower: Follower<'a>,
    skips_name: bool,
    /// Such as `file.managed`. It is empty where it is not known.
    function: &'a str,
}

impl StateReader<'_> {
    fn read_declaration(&mut self, file: &Rc<ParsedFile>, state: &YamlNode) {
        let arguments = Vec::from_iter(arguments(state));
        let template = arguments.iter().find(|argument| argument.key.as_deref() == Some("template"));
        let is_managed = ["file.managed", "file.recurse"].contains(&self.function);
        let has_name = arguments.iter().any(|argument| argument.key.as_deref() == Some("name"));
        let has_check = arguments.iter().any(|argument| argument.key.as_deref() == Some("check_cmd"));
        let content = Manner { is_content: is_managed && !has_check, ..Manner::SURE };
        for line in file.lines_between(state.line, state.last_line) {
            let argument = arguments.iter().find(|it| it.spans(line.number));
            let key = argument.and_then(|argument| argument.key.as_deref()).unwrap_or_default();
            let is_text = argument.is_some_and(|it| it.value.starts_with(['|', '>']) && it.line < line.number);
            let Some(text) = meaning(&line.text, key, is_text, !line.prints.is_empty()) else { continue };
            // The id of a state that has a name decides nothing.
            let is_only_id = has_name && line.number == state.line && state.value.is_empty();
            let text = if is_only_id { String::new() } else { text };
            let input =
                Input { key: key.to_owned(), ..Input::new(TreeKind::States, &file.path, Role::Declaration, text) };
            let manner = if ["contents", "context", "defaults"].contains(&key) { &content } else { &Manner::SURE };
            let is_name = key == "name" || key == "names" || line.number == state.line && state.value.is_empty();
            let is_followed_on_demand = template.is_some() && ["context", "defaults"].contains(&key);
            if is_followed_on_demand || is_name && self.skips_name {
                for &control in &line.controls {
                    self.follower.read_control(file, Some(control), manner);
                }
                self.follower.note(line.number, input, manner);
            } else {
                self.follower.read_line(file, line, Some(input), &[], manner);
            }
            if line.block.is_some() {
                self.follower.unfollowed = Some(Unfollowed::NoDeclaration);
            }
        }
        let engine = template.map(|template| template.value.as_str());
        for argument in &arguments {
            let key = argument.key.as_deref().unwrap_or_default();
            let values = argument.descendants().into_iter().filter(|node| !node.value.is_empty());
            // A list of sources is tried in turn, so one that is there is enough.
            let mut has_source = None;
            for node in values {
                if key.ends_with("_pillar") || key == "pillar_name" {
                    self.follower.read_key(FactKind::Pillar, steps_of(&node.value), &Manner::SURE);
                } else if key.ends_with("_grains") {
                    self.follower.read_key(FactKind::Grain, steps_of(&node.value), &Manner::SURE);
                } else if node.value.starts_with("salt://") || SOURCES.contains(&key) {
                    let is_hash = key == "source_hash" && !node.value.contains('/');
                    has_source = has_source.max(Some(self.read_source(file, node, engine, &content) || is_hash));
                } else if node.value == "latest" || node.value.starts_with("__slot__") {
                    self.follower.unfollowed.get_or_insert(Unfollowed::OutsideSource);
                }
            }
            if has_source == Some(false) {
                self.follower.unfollowed.get_or_insert(Unfollowed::OutsideSource);
            }
            if ["context", "defaults"].contains(&key) && template.is_some() {
                self.follower.contexts.push((Rc::clone(file), YamlNode::clone(argument)));
            }
        }
        // A script's id can be its source.
        if let Some(path) = state.key.as_ref().and_then(|id| id.strip_prefix("salt://")) {
            self.read_served(file, path, engine, &content);
        }
    }

    /// Tells whether it is a file of this tree.
    fn read_source(&mut self, file: &Rc<ParsedFile>, node: &YamlNode, engine: Option<&str>, manner: &Manner) -> bool {
        let mut paths = Vec::from_iter(node.value.strip_prefix("salt://").map(String::from));
        if paths.is_empty() && node.value.contains(UNKNOWN) {
            // A macro such as `files_switch` finds the files that it is given the names of.
            let prints = file.lines_between(node.line, node.last_line).iter().flat_map(|line| &line.prints);
            for name in prints.flat_map(|print| &print.strings) {
                let ending = format!("{UNKNOWN}/{}", name.trim_start_matches('/'));
                paths.push(name.strip_prefix("salt://").map_or(ending, String::from));
            }
            self.follower.finish();
            for (_, input) in self.follower.inputs.keys().filter(|(_, input)| input.role == Role::Data) {
                let url = input.text.split_once("salt://").map(|(_, path)| path);
                paths.extend(url.and_then(|path| path.split(['\'', ' ']).next()).map(String::from));
            }
        }
        let mut is_found = false;
        for path in paths {
            is_found |= self.read_served(file, &path, engine, manner);
        }
        is_found && !node.value.contains("saltenv=")
    }

    /// Tells whether there is such a file.
    fn read_served(&mut self, near: &ParsedFile, url: &str, engine: Option<&str>, manner: &Manner) -> bool {
        let Some(path) = normalized(url.split(['?', ' ']).next().unwrap_or_default()) else { return false };
        let mut files = self.follower.open(&path, &near.path, manner);
        if self.function == "file.recurse" || self.function.is_empty() {
            for (file, in_layer) in self.follower.open(&format!("{path}/{UNKNOWN}"), &near.path, manner) {
                // Every file of the folder is served. Only a folder that is chosen at run time leaves a doubt.
                let certainty = if path.contains(UNKNOWN) { Certainty::Maybe } else { in_layer.certainty };
                let exists = Input::new(TreeKind::States, &file.path, Role::File, &file.path);
                self.follower.note(0, exists, &Manner::SURE.at_most(certainty));
                files.push((file, manner.at_most(certainty)));
            }
        }
        for (file, manner) in &files {
            match engine {
                Some("jinja" | "\u{fffc}") => self.follower.read_template(file, Role::Source, manner),
                None | Some("None" | "null" | "False" | "false") => self.follower.read_plain(file, manner),
                Some(other) => {
                    self.follower.unfollowed = Some(Unfollowed::Renderer(other.to_owned()));
                    self.follower.read_plain(file, manner);
                }
            }
        }
        !files.is_empty()
    }

    /// A module of the tree's own that has the name of the state's, or of a function that its Jinja calls.
    fn read_custom_modules(&mut self) {
        self.follower.finish();
        let mut functions = vec![self.function.to_owned()];
        if let Some(Unfollowed::Call(function)) = &self.follower.unfollowed {
            functions.push(function.clone());
        }
        for (module, _) in functions.iter().filter_map(|function| function.split_once('.')) {
            for folder in ["_states", "_modules"] {
                let path = format!("{folder}/{module}.py");
                self.follower.looked_for.insert(path.clone());
                let Some(file) = self.follower.version.file(TreeKind::States, &path) else { continue };
                for (number, line) in (1..).zip(file.text.lines()) {
                    self.follower.note(number, Input::new(TreeKind::States, &path, Role::Module, line), &Manner::SURE);
                }
            }
        }
    }
}

/// A line of a state as Salt understands it, without its comment, its indentation and quotes that make no difference.
/// `is_text` is for a line within a block of text, where all of those count.
fn meaning(line: &str, argument: &str, is_text: bool, has_jinja: bool) -> Option<String> {
    if is_text {
        return Some(line.to_owned());
    }
    let mut line = line.trim();
    if line.starts_with('#') && !has_jinja {
        return None;
    }
    if let Some((before, comment)) = line.split_once(" #")
        && !comment.contains(['"', '\'', '{'])
    {
        line = before.trim_end();
    }
    let Some((key, value)) = line.split_once(": ") else { return Some(line.to_owned()) };
    let value = value.trim();
    let bare = value.trim_matches(['"', '\'']);
    // Salt reads 644, 0644 and '0644' as one mode.
    Some(if argument.ends_with("mode") {
        format!("{key}: {}", bare.trim_start_matches('0'))
    } else if keeps_meaning_unquoted(bare) {
        format!("{key}: {bare}")
    } else {
        format!("{key}: {value}")
    })
}
