//! YAML as Salt reads and writes it (PyYAML's YAML 1.1 types), read straight into msgpack with bounded aliases.

mod dialect;
mod error;
mod outline;
mod scalar;
mod show;

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::BuildHasher;

use foldhash::HashSet;
use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, Tag};

use self::error::Mistake;
use super::json::pack::Packer;
use super::value::{Data, Malformed, Value};

pub use error::YamlError;
pub use outline::{KeyPlace, place_of};
pub use show::{flow, lines};

/// Aliases may copy this many times the text's size. A short text gets more, since hand-written files lean on them.
const ALIAS_GROWTH: usize = 8;
const SHORT_TEXT: usize = 32 << 10;
/// Each respelling for libyaml's sake means reading the text again.
const SPARE_REREADS: usize = 8;
const REREAD_BYTES: usize = 16 << 20;

/// Reads one document, with merge keys resolved. An empty text is null. As in Salt, a repeated key is an error.
pub fn parse(text: &str, max_depth: usize) -> Result<Data, YamlError> {
    let mut text = Cow::Borrowed(text);
    let mut first_error = None;
    let mut rereads = (REREAD_BYTES / text.len().max(1)).min(2 * line_count(&text) + SPARE_REREADS);
    loop {
        let mut loader = Loader::new(&text, max_depth, YamlInput::OneDocument);
        let Err(error) = loader.read() else { return Ok(loader.documents.pop().unwrap_or_default()) };
        // After an unclosed bracket or quote, the first error is the one nearest the mistake.
        let first = first_error.get_or_insert(error);
        if rereads == 0 {
            return Err(first.clone());
        }
        match loader.syntax_error.and_then(|error| dialect::respelled(&text, &error)) {
            Some(respelled) => text = respelled.into(),
            None => return Err(first.clone()),
        }
        rereads -= 1;
    }
}

/// Reads every document, up to the first error. The document that has the error still gives its whole top-level
/// entries. Top-level keys may repeat, because `salt --out=yaml` prints one map per return with nothing between.
///
/// Block YAML has no closing mark, so a text cut between two lines reads as whole.
pub fn parse_all(text: &str, max_depth: usize) -> (Vec<Data>, Option<YamlError>) {
    let mut loader = Loader::new(text, max_depth, YamlInput::SaltOutput);
    let error = loader.read().err();
    if let Some(top) = loader.open.first().filter(|top| top.whole > 0) {
        loader.out.truncate(top.whole_to);
        if top.is_map {
            loader.out.close_map(top.head, top.whole);
        } else {
            loader.out.close_list(top.head, top.whole);
        }
        loader.documents.push(loader.out.finish());
    }
    (loader.documents, error)
}

#[derive(PartialEq)]
enum YamlInput {
    OneDocument,
    SaltOutput,
}

#[derive(Default)]
struct OpenCollection {
    is_map: bool,
    head: usize,
    anchor: usize,
    /// The whole items or entries so far, and where the last of them ends in the output.
    whole: usize,
    whole_to: usize,
    /// Levels of containers inside this one.
    height: usize,
    next: Next,
    /// Tells its keys from those of any other map.
    number: usize,
    /// The maps that `<<` named, strongest first.
    merges: Vec<Data>,
}

/// The keys of all the maps of a text, as a set for each small map would cost more than reading it.
#[derive(Default)]
struct Keys {
    hashes: HashSet<u64>,
    collections: usize,
}

impl Keys {
    /// False if the map has it already. To Python, `true` and `1` are one key.
    fn add(&mut self, map: &OpenCollection, key: Value) -> bool {
        let as_number = key.as_bool().map(|flag| [u8::from(flag)]);
        let bytes = as_number.as_ref().map_or(key.bytes(), |bytes| bytes);
        self.hashes.insert(self.hashes.hasher().hash_one((map.number, bytes)))
    }
}

#[derive(Default, PartialEq)]
enum Next {
    #[default]
    Key,
    Value,
    Merge,
}

struct Loader<'a> {
    text: &'a str,
    max_depth: usize,
    stream: YamlInput,
    documents: Vec<Data>,
    out: Packer,
    open: Vec<OpenCollection>,
    keys: Keys,
    /// Each anchored value with its height.
    anchors: HashMap<usize, (Data, usize)>,
    alias_budget: usize,
    syntax_error: Option<ScanError>,
}

impl<'a> Loader<'a> {
    fn new(text: &'a str, max_depth: usize, stream: YamlInput) -> Self {
        Self {
            text,
            max_depth,
            stream,
            documents: Vec::new(),
            out: Packer::default(),
            open: Vec::new(),
            keys: Keys::default(),
            anchors: HashMap::new(),
            alias_budget: (text.len() + SHORT_TEXT.min(3 * text.len())).saturating_mul(ALIAS_GROWTH),
            syntax_error: None,
        }
    }

    fn read(&mut self) -> Result<(), YamlError> {
        // The parser takes NUL for the end, and would drop the rest without a word.
        let nul = self.text.find('\0');
        let text = &self.text[..nul.unwrap_or(self.text.len())];
        let mut brackets = (self.stream == YamlInput::OneDocument).then(|| dialect::Brackets::new(text));
        for step in Parser::new_from_str(text) {
            let (event, span) = step.map_err(|error| syntax_error(text, self.syntax_error.insert(error)))?;
            let checked = brackets.as_mut().map_or(Ok(()), |brackets| brackets.check(&event, span));
            checked.and_then(|()| self.take(event)).map_err(|mistake| YamlError {
                line: span.start.line(),
                message: mistake.to_string(),
                cut: false,
            })?;
        }
        match nul {
            Some(_) => Err(YamlError { line: line_count(text), message: "a NUL byte is not YAML".into(), cut: false }),
            None => Ok(()),
        }
    }

    fn take(&mut self, event: Event) -> Result<(), Mistake> {
        match event {
            Event::DocumentStart(_) if self.stream == YamlInput::OneDocument && !self.documents.is_empty() => {
                Err(Mistake::SecondDocument)
            }
            Event::DocumentEnd => {
                self.documents.push(std::mem::take(&mut self.out).finish());
                Ok(())
            }
            Event::Scalar(text, style, anchor, tag) => self.scalar(&text, style, anchor, tag.as_deref()),
            Event::Alias(anchor) => self.alias(anchor),
            Event::SequenceStart(anchor, tag) => self.start(false, anchor, tag.as_deref()),
            Event::MappingStart(anchor, tag) => self.start(true, anchor, tag.as_deref()),
            Event::SequenceEnd | Event::MappingEnd => self.end(),
            _ => Ok(()),
        }
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, anchor: usize, tag: Option<&Tag>) -> Result<(), Mistake> {
        let start = self.out.position();
        let is_bare = style == ScalarStyle::Plain && tag.is_none();
        match (self.open.last_mut().filter(|open| is_bare && open.is_map && open.next == Next::Key), text) {
            (Some(open), "<<") => {
                open.next = Next::Merge;
                return Ok(());
            }
            (Some(_), "=") => self.out.text(b"="),
            _ => scalar::write(&mut self.out, text, style, tag)?,
        }
        self.finished(start, anchor, 0)
    }

    fn alias(&mut self, anchor: usize) -> Result<(), Mistake> {
        let (value, height) = self.anchors.get(&anchor).cloned().ok_or(Mistake::CircularAlias)?;
        self.check_depth(height)?;
        self.spend(value.bytes().len())?;
        let start = self.out.position();
        self.out.raw(value.bytes());
        self.finished(start, 0, height)
    }

    fn start(&mut self, is_map: bool, anchor: usize, tag: Option<&Tag>) -> Result<(), Mistake> {
        if let Some(tag) =
            tag.filter(|tag| scalar::tag_name(tag).is_some_and(|name| name != if is_map { "map" } else { "seq" }))
        {
            return Err(Mistake::UnknownTag(tag.suffix.clone()));
        }
        self.check_depth(1)?;
        let head = self.out.open();
        self.keys.collections += 1;
        self.open.push(OpenCollection {
            is_map,
            number: self.keys.collections,
            head,
            anchor,
            whole_to: self.out.position(),
            ..OpenCollection::default()
        });
        Ok(())
    }

    fn end(&mut self) -> Result<(), Mistake> {
        let Some(mut open) = self.open.pop() else { return Ok(()) };
        for (key, value) in std::mem::take(&mut open.merges).iter().flat_map(|map| map.value().entries()) {
            if self.keys.add(&open, key) {
                self.out.raw(key.bytes());
                self.out.raw(value.bytes());
                open.whole += 1;
            }
        }
        if open.is_map {
            self.out.close_map(open.head, open.whole);
        } else {
            self.out.close_list(open.head, open.whole);
        }
        self.finished(open.head, open.anchor, open.height + 1)
    }

    /// Gives the value written since `start` to the container around it.
    fn finished(&mut self, start: usize, anchor: usize, height: usize) -> Result<(), Mistake> {
        if anchor != 0 {
            self.spend(self.out.position() - start)?;
            self.anchors.insert(anchor, (Value::from_stored(self.out.since(start)).to_data(), height));
        }
        let keys_may_repeat = self.stream == YamlInput::SaltOutput && self.open.len() == 1;
        let Some(open) = self.open.last_mut() else { return Ok(()) };
        let value = Value::from_stored(self.out.since(start));
        open.height = open.height.max(height);
        match open.next {
            Next::Key if open.is_map => {
                if height > 0 {
                    return Err(Mistake::CollectionAsKey);
                }
                if !self.keys.add(open, value) && !keys_may_repeat {
                    return Err(Mistake::RepeatedKey(value.text().into_owned()));
                }
                open.next = Next::Value;
                return Ok(());
            }
            Next::Merge => {
                let maps: Vec<Value> = if value.is_list() { value.items().collect() } else { vec![value] };
                if !maps.iter().all(|map| map.is_map()) {
                    return Err(Mistake::MergeOfNoMap);
                }
                open.merges.extend(maps.into_iter().map(Value::to_data));
                self.out.truncate(start);
            }
            _ => open.whole += 1,
        }
        open.whole_to = self.out.position();
        open.next = Next::Key;
        Ok(())
    }

    fn check_depth(&self, more: usize) -> Result<(), Mistake> {
        if self.open.len() + more > self.max_depth {
            return Err(Malformed::TooDeep(self.max_depth).into());
        }
        Ok(())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Mistake> {
        let left = self.alias_budget.checked_sub(bytes);
        self.alias_budget = left.ok_or(Mistake::AliasGrowth(ALIAS_GROWTH))?;
        Ok(())
    }
}

fn line_count(text: &str) -> usize {
    text.lines().count().max(1)
}

fn syntax_error(text: &str, error: &ScanError) -> YamlError {
    let line = error.marker().line();
    let last_line = line_count(text);
    // A last line with no line break is what a cut leaves.
    let cut = error.info().contains("end of stream") || line > last_line || line == last_line && !text.ends_with('\n');
    YamlError { line: line.min(last_line), message: error.info().to_owned(), cut }
}

#[cfg(test)]
mod tests {
    use crate::data;
    use crate::salt::{Data, MAX_DEPTH, yaml};
    use proptest::prelude::*;

    use crate::generators::{any_json, seeded, soup};

    fn read(text: &str) -> Data {
        yaml::parse(text, MAX_DEPTH).unwrap()
    }

    fn refusal(text: &str) -> String {
        yaml::parse(text, MAX_DEPTH).unwrap_err().to_string()
    }

    #[test]
    fn scalars_have_salts_types() {
        let text = "[yes, 'yes', Off, 0644, 1_000, 12:30, 1e3, 2026-12-25, ~, !!binary aGk=]";
        assert_eq!(read(text).value().text(), r#"[true,"yes",false,644,1000,750,"1e3","2026-12-25",null,"hi"]"#);
        assert!(read("# nothing\n").value().is_null());
    }

    #[test]
    fn chained_merges_yield_to_a_maps_own_keys() {
        let read = read("a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2}\nc: {z: 3, <<: [*b, {x: 9, z: 9}]}");
        assert_eq!(read.get("c").to_data(), data!({"z": 3, "y": 2, "x": 1}));
    }

    #[test]
    fn brackets_and_quotes_need_no_indentation_as_in_salt() {
        let text = "groups:\n  web: [\n  a,\nb\n]\n  db: 'c or\n  d'\nnext: 1\n";
        assert_eq!(read(text), data!({"groups": {"web": ["a", "b"], "db": "c or d"}, "next": 1}));
    }

    #[test]
    fn a_repeated_key_a_second_document_and_a_nul_are_refused_by_line() {
        assert_eq!(refusal("a: 1\nb: 2\na: 3"), "line 3: the key `a` appears twice");
        assert!(refusal("a: 1\n---\nb: 2").starts_with("line 2: a second document"));
        assert!(refusal("a: 1\nb: 2\0\nc: 3").starts_with("line 2: a NUL"));
    }

    #[test]
    fn alias_bombs_are_refused() {
        let flat = format!("a: &a [{}]\nb: [{}]", "x,".repeat(2000), "*a,".repeat(2000));
        let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9));
        let nested = "l0: &l0 [x]\n".to_owned() + &(1..12).map(level).collect::<String>();
        assert!(refusal(&flat).contains("aliases expand") && refusal(&nested).contains("aliases expand"));
        assert!(refusal("&a [*a]").contains("alias"));
    }

    #[test]
    fn nesting_counts_through_aliases() {
        assert!(yaml::parse("[&a [[1]], *a]", 3).is_ok());
        assert!(yaml::parse("[&a [[1]], [*a]]", 3).unwrap_err().message.contains("deeper than 3"));
        assert!(refusal(&"- ".repeat(10_000)).contains("deeper than 128"));
    }

    #[test]
    fn a_cut_stream_gives_its_whole_entries() {
        let (documents, error) = yaml::parse_all("a: 1\n---\nweb01:\n  x: 1\nweb02:\n  x: 1\n  y: 'cu", MAX_DEPTH);
        assert_eq!(documents, [data!({"a": 1}), data!({"web01": {"x": 1}})]);
        assert!(error.unwrap().cut);
    }

    #[test]
    fn lines_nest_lists_maps_and_long_text() {
        let value = data!({"a": [1, {"b": "x", "c": []}], "diff": "-old\n+new", "e": ""});
        let expected = ["a:", "  - 1", "  - b: x", "    c: []", "diff: |", "  -old", "  +new", "e: \"\""];
        assert_eq!(yaml::lines(value.value()), expected);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn flow_text_reads_back(value in any_json()) {
            let data = Data::of(&value);
            prop_assert_eq!(read(&yaml::flow(data.value())), data);
        }

        #[test]
        fn any_text_gives_valid_msgpack_or_an_error(text in soup("a: ¦b:¦\n¦  ¦- ¦[¦]¦{¦}¦,¦&a ¦*a¦<<: ¦'¦|¦---\n¦? ¦é¦!!int ¦-¦%")) {
            for data in yaml::parse_all(&text, MAX_DEPTH).0.into_iter().chain(yaml::parse(&text, MAX_DEPTH)) {
                prop_assert_eq!(Data::from_msgpack(data.bytes().to_vec().into(), MAX_DEPTH), Ok(data));
            }
        }
    }
}
