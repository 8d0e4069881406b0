//! Follows what a file prints back through its variables, macros and imports to the data that they come from.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::rc::Rc;

use super::expression::{Expression, Holder};
use super::input::{Condition, Input, Role};
use super::keys::{Certainty, FactKind, KeyRead, Step, has_word, overlap};
use super::leaves::{LayerMatch, in_layers};
use super::parsed::ParsedFile;
use super::template::{Definition, Meaning, PrintedLine};
use super::version::TreeVersion;
use crate::tree::roots::TreeKind;
use crate::tree::text::{UNKNOWN, YamlNode, fits};

/// Variables that are made of each other would give ever longer paths.
const DEEPEST_PATH: usize = 8;
const MOST_DEMANDS: usize = 5_000;
/// A path that is worked out at run time may fit this many files.
const MOST_FITTING: usize = 200;

/// Why some of what a state reads is beyond us.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unfollowed {
    #[error("its lines were not found in its SLS")]
    NoDeclaration,
    #[error("it is rendered by {0}")]
    Renderer(String),
    #[error("its Jinja uses {0}")]
    Call(String),
    #[error("it takes a file or a version from outside the state tree")]
    OutsideSource,
    #[error("its Jinja is too large to follow")]
    TooLarge,
}

/// How something is being read.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Manner {
    pub certainty: Certainty,
    pub condition: Option<Condition>,
    pub is_content: bool,
}

impl Manner {
    pub const SURE: Self = Self { certainty: Certainty::Sure, condition: None, is_content: false };

    pub fn at_most(&self, certainty: Certainty) -> Self {
        Self { certainty: self.certainty.min(certainty), ..self.clone() }
    }

    fn in_layer(&self, layer: Option<&str>) -> Self {
        let layer = layer.map(|name| Condition::Layer(name.to_owned()));
        Self { condition: layer.or_else(|| self.condition.clone()), ..self.clone() }
    }
}

struct Demand {
    file: Rc<ParsedFile>,
    name: String,
    path: Vec<Step>,
    manner: Manner,
}

pub struct Follower<'a> {
    pub version: &'a dyn TreeVersion,
    /// The id and the name of the state.
    pub instance: String,
    /// By the file, line and text of each, so that what is reached twice counts once.
    pub inputs: HashMap<(usize, Input), Manner>,
    pub keys: BTreeSet<KeyRead>,
    /// Every path that was looked for. `UNKNOWN` may stand for a part.
    pub looked_for: BTreeSet<String>,
    pub unfollowed: Option<Unfollowed>,
    /// The `context` and `defaults` of the state, which its templates take their free variables from.
    pub contexts: Vec<(Rc<ParsedFile>, YamlNode)>,
    /// The SLS and the templates, whose variables are seen by what they import or include.
    pub callers: Vec<Rc<ParsedFile>>,
    /// The lines of the state. A loop around them makes one state of each turn.
    pub declared: Option<(String, usize)>,
    waiting: VecDeque<Demand>,
    demanded: HashSet<(String, String, Vec<Step>, Manner)>,
    read_controls: HashSet<(String, usize, Manner)>,
    included: HashSet<String>,
}

impl<'a> Follower<'a> {
    pub fn new(version: &'a dyn TreeVersion, instance: String) -> Self {
        Self {
            version,
            instance,
            inputs: HashMap::new(),
            keys: BTreeSet::new(),
            looked_for: BTreeSet::new(),
            unfollowed: None,
            contexts: Vec::new(),
            callers: Vec::new(),
            declared: None,
            waiting: VecDeque::new(),
            demanded: HashSet::new(),
            read_controls: HashSet::new(),
            included: HashSet::new(),
        }
    }

    pub fn note(&mut self, line: usize, input: Input, manner: &Manner) {
        let known = self.inputs.entry((line, input)).or_insert_with(|| manner.clone());
        known.certainty = known.certainty.max(manner.certainty);
        known.is_content &= manner.is_content;
        if known.condition != manner.condition {
            known.condition = None;
        }
    }

    /// The files that a path stands for, each with how it is read. `near` is the file that names it.
    pub fn open(&mut self, written: &str, near: &str, manner: &Manner) -> Vec<(Rc<ParsedFile>, Manner)> {
        // A path that is unknown from its start is taken to be within the formula.
        let formula = near.split_once('/').map_or(String::new(), |(formula, _)| format!("{formula}/"));
        let pattern = if written.starts_with(UNKNOWN) { format!("{formula}{written}") } else { written.to_owned() };
        self.looked_for.insert(pattern.clone());
        let mut found = Vec::new();
        if let Some((start, end)) = pattern.split_once(UNKNOWN) {
            let paths = self.version.paths(TreeKind::States);
            let fitting = paths.range(start.to_owned()..).take_while(|path| path.starts_with(start));
            for path in fitting.filter(|path| fits(&pattern, path)) {
                let filled = path[start.len()..].strip_suffix(end).unwrap_or_default();
                let is_own = has_word(&self.instance, filled) || written.starts_with(UNKNOWN) && end.len() > 1;
                let layer = filled.rsplit('/').next().and_then(|name| name.strip_suffix(".yaml")).unwrap_or(filled);
                let manner = if is_own { manner.clone() } else { manner.in_layer(Some(layer)) };
                if found.len() == MOST_FITTING {
                    self.unfollowed = Some(Unfollowed::TooLarge);
                    break;
                }
                found.extend(self.version.file(TreeKind::States, path).map(|file| (file, manner)));
            }
        } else {
            found.extend(self.version.file(TreeKind::States, &pattern).map(|file| (file, manner.clone())));
        }
        for (file, manner) in &found {
            let exists = Input::new(TreeKind::States, &file.path, Role::File, &file.path);
            self.note(0, exists, &Manner { is_content: false, ..manner.clone() });
        }
        found
    }

    /// A file that is served as it is.
    pub fn read_plain(&mut self, file: &ParsedFile, manner: &Manner) {
        for (number, line) in (1..).zip(file.text.lines()) {
            self.note(number, Input::new(TreeKind::States, &file.path, Role::Source, line), manner);
        }
        self.note(0, Input::new(TreeKind::States, &file.path, Role::Bytes, file.digest.to_string()), manner);
    }

    /// All that a template prints.
    pub fn read_template(&mut self, file: &Rc<ParsedFile>, role: Role, manner: &Manner) {
        if !self.included.insert(file.path.clone()) {
            return;
        }
        self.callers.push(Rc::clone(file));
        for line in file.jinja().lines.iter().filter(|line| line.block.is_none()) {
            let input = Input::new(TreeKind::States, &file.path, role, &line.text);
            self.read_line(file, line, Some(input), &[], manner);
        }
        let bytes = Input::new(TreeKind::States, &file.path, Role::Bytes, file.digest.to_string());
        self.note(0, bytes, &manner.at_most(Certainty::Maybe));
    }

    /// `wanted` is the part of each printed value that matters.
    pub fn read_line(
        &mut self,
        file: &Rc<ParsedFile>,
        line: &PrintedLine,
        input: Option<Input>,
        wanted: &[Step],
        manner: &Manner,
    ) {
        if let Some(mut input) = input {
            input.context.extend(line.controls.iter().map(|&control| file.jinja().controls[control].code.as_str()));
            self.note(line.number, input, manner);
        }
        for &control in &line.controls {
            self.read_control(file, Some(control), manner);
        }
        for expression in &line.prints {
            self.follow(file, expression, wanted, manner);
        }
        for path in &line.includes {
            for (included, manner) in self.open(path, &file.path, manner) {
                self.read_template(&included, Role::Source, &manner);
            }
        }
    }

    pub fn read_control(&mut self, file: &Rc<ParsedFile>, mut next: Option<usize>, manner: &Manner) {
        while let Some(at) = next {
            if !self.read_controls.insert((file.path.clone(), at, manner.clone())) {
                return;
            }
            let control = &file.jinja().controls[at];
            self.note(control.line, Input::new(TreeKind::States, &file.path, Role::Jinja, &control.code), manner);
            self.follow(file, &control.expression, &[Step::Tested(control.expression.strings.clone())], manner);
            // A state in a loop is made of one item, also where only its name shows that.
            if control.code.starts_with("{% for ") && self.is_around_state(file, control.line) {
                let one_turn = [Step::Chosen(UNKNOWN.into()), Step::Somewhere(Vec::new())];
                self.follow(file, &control.expression, &one_turn, &manner.at_most(Certainty::Maybe));
            }
            next = control.outer;
        }
    }

    fn is_around_state(&self, file: &ParsedFile, loop_line: usize) -> bool {
        self.declared.as_ref().is_some_and(|(path, line)| *path == file.path && loop_line <= *line)
    }

    pub fn follow(&mut self, file: &Rc<ParsedFile>, expression: &Expression, wanted: &[Step], manner: &Manner) {
        if let Some(call) = &expression.outside_call {
            self.unfollowed.get_or_insert(Unfollowed::Call(call.clone()));
        }
        for used in &expression.uses {
            // In `filter_by({'defaults': defaults})`, all the keys that are wanted are within the variable.
            let outer_key = if expression.is_update { None } else { used.under.first() };
            let layer = || Some(LayerMatch::of_whole(wanted, outer_key?, &file.path));
            let Some(found) = in_layers(wanted, &used.under, &file.path, &self.instance).or_else(layer) else {
                continue;
            };
            let manner = manner.at_most(found.certainty).in_layer(found.layer);
            let mut path = used.path.clone();
            if used.keeps_keys {
                path.extend_from_slice(found.rest);
            }
            // `files_switch` looks up settings such as `id` by names that we cannot tell, and takes each as one word.
            if used.is_setting && !manner.is_content && path == [Step::Chosen(UNKNOWN.into())] {
                path.push(Step::Somewhere(Vec::new()));
            }
            path.truncate(DEEPEST_PATH);
            match &used.holder {
                Holder::Variable(name) => self.demand(file, name, path, &manner),
                Holder::Facts(kind) => self.read_key(*kind, path, &manner),
            }
        }
    }

    pub fn read_key(&mut self, kind: FactKind, path: Vec<Step>, manner: &Manner) {
        self.keys.insert(KeyRead { kind, path, certainty: manner.certainty, is_content: manner.is_content });
    }

    pub fn demand(&mut self, file: &Rc<ParsedFile>, name: &str, path: Vec<Step>, manner: &Manner) {
        if self.demanded.len() >= MOST_DEMANDS {
            self.unfollowed = Some(Unfollowed::TooLarge);
        } else if self.demanded.insert((file.path.clone(), name.to_owned(), path.clone(), manner.clone())) {
            self.waiting.push_back(Demand {
                file: Rc::clone(file),
                name: name.to_owned(),
                path,
                manner: manner.clone(),
            });
        }
    }

    /// Follows every variable that has been met, and those that they lead to.
    pub fn finish(&mut self) {
        while let Some(demand) = self.waiting.pop_front() {
            match demand.file.jinja().definitions.get(&demand.name) {
                Some(definitions) => {
                    for definition in definitions {
                        self.read_definition(&demand, definition);
                    }
                }
                None => {
                    for caller in self.callers.clone() {
                        if caller.jinja().definitions.contains_key(&demand.name) {
                            self.demand(&caller, &demand.name, demand.path.clone(), &demand.manner);
                        }
                    }
                }
            }
            self.read_from_context(&demand);
        }
    }

    fn read_from_context(&mut self, Demand { file: user, name, path, manner }: &Demand) {
        for (file, context) in self.contexts.clone() {
            let wanted = [&[Step::of(name)], &path[..]].concat();
            if file.path != user.path {
                self.read_data(&file, Some(&context), &wanted, manner);
            }
        }
    }

    fn read_definition(&mut self, demand: &Demand, definition: &Definition) {
        let Demand { file, name, path: wanted, manner } = demand;
        match &definition.meaning {
            Meaning::Value(expression) => self.read_value(demand, definition, expression, wanted, manner),
            Meaning::Change(keys, expression) => {
                if let Some(found) = in_layers(wanted, keys, &file.path, &self.instance) {
                    self.read_value(demand, definition, expression, found.rest, &manner.at_most(found.certainty));
                } else if overlap(wanted, &keys[1.min(keys.len())..], &self.instance).is_some() {
                    // `do defaults.nginx.update(…)` changes what is later taken as `defaults.nginx`.
                    self.read_value(demand, definition, expression, wanted, &manner.at_most(Certainty::Maybe));
                }
            }
            Meaning::Turn(control) => {
                let is_around_state = self.is_around_state(file, definition.line);
                let turn = if is_around_state { Step::Chosen(UNKNOWN.into()) } else { Step::Each };
                let wanted = [&[turn], &wanted[..]].concat();
                self.follow(file, &file.jinja().controls[*control].expression, &wanted, manner);
            }
            Meaning::Block(heading) => {
                let input =
                    |text| Input { key: name.clone(), ..Input::new(TreeKind::States, &file.path, Role::Jinja, text) };
                self.note(definition.line, input(heading), manner);
                let wanted = anywhere(wanted);
                for line in file.lines_between(definition.line, usize::MAX) {
                    if line.block == Some(definition.line) {
                        self.read_line(file, line, Some(input(&line.text)), &wanted, manner);
                    }
                }
            }
            Meaning::YamlBlock => {
                let mut lines = file.jinja().lines.iter().filter(|line| line.block == Some(definition.line));
                let first = lines.next().map_or(0, |line| line.number);
                let last_line = lines.next_back().map_or(first, |line| line.number);
                self.read_data(file, Some(&YamlNode { line: first, last_line, ..YamlNode::default() }), wanted, manner);
            }
            Meaning::Import { path, name: theirs } => {
                for (imported, manner) in self.open(path, &file.path, manner) {
                    match (theirs, wanted.split_first()) {
                        (Some(name), _) => self.demand(&imported, name, wanted.clone(), &manner),
                        (None, Some((Step::Key(name), rest))) => self.demand(&imported, name, rest.to_vec(), &manner),
                        (None, _) => self.read_every_variable(&imported, &manner),
                    }
                }
                let statement = Input::new(TreeKind::States, &file.path, Role::Jinja, format!("{{% {path} {name} %}}"));
                self.note(definition.line, Input { context: theirs.clone().unwrap_or_default(), ..statement }, manner);
            }
            Meaning::Data(path) => {
                for (imported, manner) in self.open(path, &file.path, manner) {
                    if !path.ends_with(UNKNOWN) || imported.is_yaml() && !imported.path.ends_with(".sls") {
                        self.read_data(&imported, None, wanted, &manner);
                    }
                }
            }
            Meaning::Text(path) => {
                for (imported, manner) in self.open(path, &file.path, manner) {
                    self.read_plain(&imported, &manner);
                }
            }
        }
        if !matches!(definition.meaning, Meaning::Turn(_) | Meaning::Change(..)) {
            self.read_control(file, definition.control, manner);
        }
    }

    pub fn read_every_variable(&mut self, file: &Rc<ParsedFile>, manner: &Manner) {
        for name in file.jinja().definitions.keys() {
            self.demand(file, name, Vec::new(), manner);
        }
    }

    fn read_value(
        &mut self,
        Demand { file, name, .. }: &Demand,
        definition: &Definition,
        expression: &Expression,
        wanted: &[Step],
        manner: &Manner,
    ) {
        let has_keys = expression.code.len() > 1;
        let mut is_read = !has_keys || expression.uses.iter().any(|used| used.under.is_empty());
        for (key, code) in &expression.code {
            let Some(found) = in_layers(wanted, key, &file.path, &self.instance) else { continue };
            is_read |= !key.is_empty();
            let input = if key.is_empty() {
                Input::new(TreeKind::States, &file.path, Role::Jinja, format!("{{% {name} = {code}%}}"))
            } else {
                Input::new(TreeKind::States, &file.path, Role::Data, code)
            };
            let key = if key.is_empty() { name.clone() } else { key.join(":") };
            self.note(definition.line, Input { key, ..input }, &manner.at_most(found.certainty).in_layer(found.layer));
        }
        self.follow(file, expression, wanted, manner);
        if is_read {
            self.read_control(file, definition.control, manner);
        }
    }

    /// The wanted values of a YAML file, or of the part of it that is `within`. A key of `within` is not part of theirs.
    fn read_data(&mut self, file: &Rc<ParsedFile>, within: Option<&YamlNode>, wanted: &[Step], manner: &Manner) {
        let mut leaves = file.leaves();
        let own_leaves;
        if let Some(node) = within.filter(|node| node.key.is_some()) {
            let value = YamlNode { key: None, is_item: false, ..node.clone() };
            own_leaves = super::leaves::leaves(&YamlNode { children: vec![value], ..YamlNode::default() });
            leaves = &own_leaves;
        }
        for leaf in leaves {
            if within.is_some_and(|node| !(node.line..=node.last_line).contains(&leaf.line)) {
                continue;
            }
            let Some(found) = in_layers(wanted, &leaf.path, &file.path, &self.instance) else { continue };
            let manner = manner.at_most(found.certainty).in_layer(found.layer);
            let input = Input::new(TreeKind::States, &file.path, Role::Data, file.text_of(leaf));
            self.note(leaf.line, Input { key: leaf.key(), context: leaf.path.join(":"), ..input }, &manner);
            for line in file.lines_between(leaf.line, leaf.last_line) {
                self.read_line(file, line, None, found.rest, &manner);
            }
        }
    }
}

/// What is wanted of a macro's result, as it may be found in the data that the macro reads.
fn anywhere(wanted: &[Step]) -> Vec<Step> {
    let last_name = wanted.iter().rev().find_map(|step| match step {
        Step::Key(key) => Some(vec![key.clone()]),
        Step::Somewhere(names) => Some(names.clone()),
        _ => None,
    });
    Vec::from_iter(last_name.map(Step::Somewhere))
}
