//! How a change to a file bears on a failing state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use super::edit::FileEdit;
use crate::salt::secrets::Masked;
use crate::tree::files::TreeFiles;
use crate::tree::references::{RelatedFile, Relation, folder_of, lines_of_state, pillar_keys, related};
use crate::tree::roots::TreeKind;
use crate::tree::text::{fits, outline, without_jinja};

/// A failure, and the time within which it began.
#[derive(Debug, Clone, Default)]
pub struct Symptom {
    pub saltenv: String,
    /// Where there is none, as when a run did not compile, the SLS that the error names is taken.
    pub sls: Option<String>,
    pub state_id: Option<String>,
    /// A reason quotes its words, and the masker could not recognise one word of a secret.
    pub error: Masked,
    /// The start of the last run that passed, and the end of the first that failed.
    pub last_pass: Timestamp,
    pub first_failure: Timestamp,
}

/// One piece of evidence against a change. Of a file's text, none holds more than a pillar's keys.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tie {
    /// It changes the lines that declare the state.
    Declaration {
        path: String,
    },
    Touches {
        path: String,
        relation: Relation,
        is_deleted: bool,
    },
    NamedInError {
        path: String,
    },
    /// It changes a pillar key that the state's files read.
    PillarKey {
        path: String,
        key: String,
    },
    /// The lines that it adds or removes hold these words of the error.
    Words {
        path: String,
        words: Vec<Masked>,
    },
    TopFile {
        path: String,
    },
    SameFolder {
        path: String,
    },
    /// It changes only comments and blank lines in a file that would otherwise count.
    OnlyComments {
        path: String,
    },
    /// A reset or a checkout took the commit out of the tree.
    Withdrawn,
    /// Its files were written before the failure and committed after it.
    CommittedLater,
    /// The file was last written after the failure began, so an earlier edit is possible and not known.
    EditedSince,
}

impl Tie {
    pub(super) fn weight(&self) -> u32 {
        match self {
            Self::NamedInError { .. } => 100,
            Self::Declaration { .. } | Self::Touches { relation: Relation::Source, .. } => 90,
            Self::PillarKey { .. } => 70,
            Self::Touches { relation: Relation::Import, .. } => 60,
            Self::Touches { relation: Relation::Sls, .. } => 50,
            Self::Words { words, .. } => 30 + 15 * words.len() as u32,
            Self::Touches { relation: Relation::Include, .. } => 25,
            Self::Touches { relation: Relation::OtherSource, .. } => 20,
            Self::TopFile { .. } | Self::SameFolder { .. } => 10,
            Self::OnlyComments { .. } => 2,
            Self::Withdrawn | Self::CommittedLater | Self::EditedSince => 0,
        }
    }
}

/// Words that Salt and its tools put in many errors, and that say nothing about the cause.
const COMMON_WORDS: &str = "and are the not for has was with from this that but can could does such unable file files \
    directory found error errors failed failure line name jinja variable object attribute dict str rendering render sls \
    salt saltenv base state states command run true false none source pillar exist exists available undefined more one \
    following see log master details please exception traceback most recent call last stderr stdout retcode user group \
    package packages service install installed managed manage present running specified invalid etc usr var bin tmp srv";

/// What the changes are measured against.
pub struct Yardstick<'a> {
    symptom: &'a Symptom,
    related: Vec<RelatedFile>,
    pillar_keys: Vec<Vec<String>>,
    /// The pillar SLS that the error says failed to render.
    pillar_sls: Option<String>,
    /// Those of the error that say something about it.
    words: BTreeMap<&'a str, Masked>,
}

/// Each path or dotted name as a whole, and each of its parts.
fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let wholes = text.split(|letter: char| !letter.is_alphanumeric() && !"_-./".contains(letter));
    let wholes = wholes.map(|word| word.trim_matches(['.', '-', '/']));
    wholes.flat_map(|whole| [whole].into_iter().chain(whole.split(['/', '.']))).filter(|word| word.len() >= 3)
}

impl<'a> Yardstick<'a> {
    pub fn new(states: Option<&TreeFiles>, symptom: &'a Symptom) -> Self {
        static SLS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)\bSLS (?:found for |')'?(?:[\w-]+:)?([\w./-]*\w)").expect("the pattern is valid")
        });
        let named = SLS.captures(&symptom.error).map(|found| found[1].to_owned());
        let is_pillar = symptom.error.contains("Pillar failed to render");
        let (named_state_sls, pillar_sls) = if is_pillar { (None, named) } else { (named, None) };
        let sls = symptom.sls.clone().filter(|sls| !sls.is_empty()).or(named_state_sls);
        let related = states.zip(sls).map(|(files, sls)| related(files, &sls, symptom.state_id.as_deref()));
        let related = related.unwrap_or_default();
        let close = related.iter().filter(|file| file.relation <= Relation::Import);
        // Salt quotes the source around a Jinja error, and only the marked line is about the error.
        let (message, excerpt) = symptom.error.split_once("\n---\n").unwrap_or((&symptom.error, ""));
        let marked = excerpt.lines().filter(|line| line.contains("<====="));
        let mut words = BTreeMap::new();
        for word in [message].into_iter().chain(marked).flat_map(words_of) {
            let is_common = COMMON_WORDS.split(' ').any(|common| common.eq_ignore_ascii_case(word));
            if !is_common && let Some(masked) = symptom.error.part(word) {
                words.insert(word, masked);
            }
        }
        Self {
            symptom,
            pillar_keys: close.flat_map(|file| pillar_keys(&file.text)).collect(),
            pillar_sls,
            words,
            related,
        }
    }

    pub fn ties(&self, edit: &FileEdit) -> Vec<Tie> {
        let path = edit.path.clone();
        let mut sides = edit.changed_lines();
        // A comment is the content of a served file, and Jinja runs inside YAML's comments.
        let is_comment = |line: &str| line.trim().is_empty() || line.trim().starts_with('#') && !line.contains('{');
        for lines in sides.iter_mut() {
            lines.retain(|(_, line)| !is_comment(line));
        }
        let mut ties = match edit.tree {
            TreeKind::States => self.state_ties(edit, &sides),
            TreeKind::Pillar => self.pillar_ties(edit, &sides),
        };
        if !ties.is_empty() && sides.iter().all(Vec::is_empty) && !edit.is_binary && !edit.is_deleted {
            return vec![Tie::OnlyComments { path }];
        }
        let words = self.words_in_change(&sides);
        if !words.is_empty() {
            ties.push(Tie::Words { path: path.clone(), words });
        }
        if path == "top.sls" {
            ties.push(Tie::TopFile { path });
        }
        ties
    }

    /// The longest words of the error that an edit adds or removes. One that stands on both sides was there before.
    fn words_in_change(&self, sides: &[Vec<(usize, String)>; 2]) -> Vec<Masked> {
        const MOST_QUOTED: usize = 3;
        let [removed, added] = sides.each_ref().map(|lines| -> BTreeSet<&Masked> {
            lines.iter().flat_map(|(_, line)| words_of(line)).filter_map(|word| self.words.get(word)).collect()
        });
        let mut changed: Vec<&Masked> = removed.symmetric_difference(&added).copied().collect();
        changed.sort_by_key(|word| std::cmp::Reverse(word.len()));
        let mut quoted: Vec<Masked> = Vec::new();
        for word in changed {
            if quoted.len() < MOST_QUOTED && !quoted.iter().any(|longer| longer.contains(word.as_str())) {
                quoted.push(word.clone());
            }
        }
        quoted
    }

    fn state_ties(&self, edit: &FileEdit, sides: &[Vec<(usize, String)>; 2]) -> Vec<Tie> {
        let path = edit.path.clone();
        let mut ties = Vec::new();
        let names_file = |word: &&str| *word == path || word.contains("/files/") && word.ends_with(&format!("/{path}"));
        if self.words.keys().any(names_file) {
            ties.push(Tie::NamedInError { path: path.clone() });
        }
        // A source can be a whole folder, as for `file.recurse`.
        let covers = |file: &&RelatedFile| fits(&file.path, &path) || path.starts_with(&format!("{}/", file.path));
        let is_beside = |file: &RelatedFile| {
            let formula = folder_of(&file.path).split('/').next().unwrap_or_default();
            file.relation == Relation::Sls && path.starts_with(&format!("{formula}/"))
        };
        let changes_state = |(text, lines): (&String, &Vec<(usize, String)>)| {
            let own = self.symptom.state_id.as_ref().and_then(|id| lines_of_state(text, id));
            own.is_some_and(|own| lines.iter().any(|(line, _)| own.contains(line)))
        };
        match self.related.iter().find(covers).map(|file| file.relation) {
            Some(Relation::Sls) if [&edit.before, &edit.after].into_iter().zip(sides).any(changes_state) => {
                ties.push(Tie::Declaration { path });
            }
            Some(relation) => ties.push(Tie::Touches { path, relation, is_deleted: edit.is_deleted }),
            None if self.related.iter().any(is_beside) => ties.push(Tie::SameFolder { path }),
            None => {}
        }
        ties
    }

    fn pillar_ties(&self, edit: &FileEdit, sides: &[Vec<(usize, String)>; 2]) -> Vec<Tie> {
        let path = edit.path.clone();
        if self.pillar_sls.as_ref().is_some_and(|sls| crate::tree::files::sls_paths(sls).contains(&path)) {
            return vec![Tie::NamedInError { path }];
        }
        let key_read = |(text, lines): (&String, &Vec<(usize, String)>)| {
            let root = outline(&without_jinja(text));
            lines.iter().map(|(line, _)| root.path_to(*line)).find_map(|changed| {
                let overlaps = |read: &Vec<String>| read.iter().zip(&changed).all(|(read, changed)| read == changed);
                (!changed.is_empty() && self.pillar_keys.iter().any(overlaps)).then(|| changed.join(":"))
            })
        };
        let key = [&edit.before, &edit.after].into_iter().zip(sides).find_map(key_read);
        Vec::from_iter(key.map(|key| Tie::PillarKey { path, key }))
    }
}
