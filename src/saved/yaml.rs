//! `--out=yaml`.

use super::shapes::Collector;
use super::{SavedError, noise};
use crate::salt::yaml;

pub(super) fn read(text: &str, max_depth: usize, found: &mut Collector) -> Result<(), SavedError> {
    let sifted = (1..).zip(noise::sift(text, |line| found.notice(line)));
    let kept = sifted.filter_map(|(number, line)| Some((number, line.filter(|line| is_yaml(line))?)));
    let (numbers, lines): (Vec<usize>, Vec<&str>) = kept.unzip();
    let quiet = lines.join("\n") + "\n";
    let (documents, error) = yaml::parse_all(&quiet, max_depth);
    let in_file = |line: usize| numbers.get(line.saturating_sub(1)).or(numbers.last()).copied().unwrap_or(1);
    let last_line = quiet.trim_end().lines().count();
    // A text that stops inside a key is invalid rather than unfinished, so the place tells more than the kind.
    if let Some(error) = error.as_ref().filter(|error| !error.cut && (error.line < last_line || text.ends_with('\n'))) {
        let (line, message) = (in_file(error.line), &error.message);
        return Err(SavedError(format!("line {line}: {message}; this is not Salt's JSON, YAML or text output")));
    }
    documents.iter().for_each(|document| found.document(document));
    let ends_in_key = quiet.trim_end().ends_with(':');
    let tail = text.rsplit('\n').next().unwrap_or_default();
    let ends_in_id = !is_yaml(tail) && !tail.contains(' ');
    if error.is_some() || ends_in_id || found.close_last_return(ends_in_key) {
        found.cut(format!("it ends at line {}, in the middle of a return", in_file(last_line)));
    }
    Ok(())
}

/// In the first column, Salt's YAML has only minion ids and list items. A shell prompt is neither.
fn is_yaml(line: &str) -> bool {
    let first_word = line.split_whitespace().next().unwrap_or_default();
    line.is_empty()
        || line.starts_with([' ', '\t', '\'', '"', '{', '}', '%', '#'])
        || first_word.ends_with(':')
        || ["-", "?", "---", "..."].contains(&first_word) && !line.ends_with(" ---")
}
