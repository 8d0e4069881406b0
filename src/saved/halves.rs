//! Parses one minion's states as YAML on two threads. The parser takes most of the time of reading that form.

use foldhash::HashSet;

use super::held::HeldLines;
use super::signs::indent;
use crate::salt::{Data, KEY_SEPARATOR, yaml};

/// Fewer lines than this are parsed before a thread has started.
const LEAST_LINES: usize = 200;

/// `lines` are a minion's id and its states, whose keys are indented by `column`. None where they are few, or where
/// the two halves do not plainly add up to the whole, as with any error. They must then be parsed in one piece.
pub(super) fn parse(lines: &HeldLines, column: usize, max_depth: usize) -> Option<Data> {
    if lines.len() < LEAST_LINES || column == 0 {
        return None;
    }
    let opens_state = |line: &str| indent(line) == column && line.contains(KEY_SEPARATOR) && line.ends_with(':');
    let middle = (lines.len() / 2..lines.len()).find(|&at| opens_state(lines.line(at)))?;
    let second = lines.text_from(middle);
    let first = lines.text_from(0).strip_suffix(second)?;
    let (first, second) = std::thread::scope(|scope| {
        // The second half lacks the level of the minion's id.
        let other = std::thread::Builder::new().spawn_scoped(scope, || one_map(second, max_depth.checked_sub(1)?));
        Some((one_map(first, max_depth)?, other.ok()?.join().ok()??))
    })?;
    let [(minion, first)] = Vec::from_iter(first.value().entries())[..] else { return None };
    let mut keys = HashSet::default();
    let mut states = Vec::new();
    for (key, state) in first.entries().chain(second.value().entries()) {
        if !first.is_map() || !keys.insert(key) {
            return None;
        }
        states.push((key.as_str()?, state));
    }
    Some(Data::map([(minion.as_str()?, Data::map(states).value())]))
}

fn one_map(text: &str, max_depth: usize) -> Option<Data> {
    let (mut documents, None) = yaml::parse_all(text, max_depth) else { return None };
    let only = documents.pop()?;
    (documents.is_empty() && only.value().is_map()).then_some(only)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::salt::MAX_DEPTH;

    /// `odd` stands in the place of the last state but one.
    fn run_with(odd: &str) -> HeldLines {
        let state = |number| format!("  a_|-{number}_|-b_|-c:\n    comment: &c{number} 'one\n\n      two'\n");
        let text = format!("web01:\n{}{odd}{}", String::from_iter((0..100).map(state)), state(100));
        let mut lines = HeldLines::default();
        for line in text.lines() {
            lines.push(line);
        }
        lines
    }

    #[test]
    fn the_halves_give_what_the_whole_does_or_nothing() {
        let lines = run_with("  ? a_|-long_|-b_|-c\n  : result: true\n");
        let whole = yaml::parse_all(lines.text_from(0), MAX_DEPTH).0.pop();
        assert!(whole.is_some());
        assert_eq!(parse(&lines, 2, MAX_DEPTH), whole);
        assert_eq!(parse(&lines, 2, 2), None, "it is nested too deep");
        for odd in ["  a_|-0_|-b_|-c: {}\n", "  alias: *c0\n", "web02:\n", "---\n", "  open: 'quote\n"] {
            assert_eq!(parse(&run_with(odd), 2, MAX_DEPTH), None, "{odd}");
        }
    }
}
