//! Where a line of a diff holds a secret, the line that it replaces holds one too: the password before it was changed.
//!
//! A diff does not say which line replaces which. Lines are paired by the words that they share, and where that tells
//! nothing, every line that may be the one is hidden.

use foldhash::{HashMap, HashSet};

use super::ordinary::{is_setting, looks_generated};
use super::spans::{MASK, Span, lines, merged};

/// A word that is on more added lines than this tells nothing about which is which, and would make pairing quadratic.
const MOST_LINES_OF_A_WORD: usize = 32;
/// How many secret lines with the same first word are tried for a line that has moved.
const MOST_MOVED: usize = 16;
/// Shorter words with a digit are mostly hosts and protocols.
const SHORTEST_GENERATED: usize = 8;

/// A part of a text that is secret because of the line on the diff's other side.
pub(super) struct Replaced {
    pub span: Span,
    /// The secret that took its very place, where the two lines are otherwise the same.
    pub by: Option<Span>,
}

/// A line without its sign and its indent.
struct Line<'a> {
    start: usize,
    text: &'a str,
    /// Counted from `start`, in order.
    secrets: Vec<Span>,
}

/// Removed lines, and the added lines that follow them.
#[derive(Default)]
struct Change<'a> {
    removed: Vec<Line<'a>>,
    added: Vec<Line<'a>>,
}

/// `file.keyvalue` writes a diff with no hunk header.
pub(super) fn is_diff(text: &str) -> bool {
    text.contains("@@ -") || text.contains("\n+") && (text.starts_with('-') || text.contains("\n-"))
}

/// `secrets` are the spans that were found by other rules.
pub(super) fn replaced_in_diff(text: &str, secrets: &[Span]) -> Vec<Replaced> {
    let secrets = with_masks(text, secrets);
    let mut found = Vec::new();
    if secrets.is_empty() {
        return found;
    }
    let changes = changes(text, &secrets);
    let mut unpaired = Vec::new();
    for change in &changes {
        if change.removed.iter().chain(&change.added).any(Line::is_secret) {
            pair(change, &mut unpaired, &mut found);
        }
    }
    find_moved(&changes, &unpaired, &mut found);
    found
}

/// The same for two values that a state reports as its old and its new one.
pub(super) fn replaced_in_value(old: &str, new: &str, secrets_of_new: &[Span]) -> Vec<Replaced> {
    let secrets = with_masks(new, secrets_of_new);
    let mut found = Vec::new();
    if secrets.is_empty() {
        return found;
    }
    let change = Change {
        removed: lines(old).map(|line| Line::new(old, line, &[])).collect(),
        added: lines(new).map(|line| Line::new(new, line, &secrets)).collect(),
    };
    pair(&change, &mut Vec::new(), &mut found);
    found
}

/// Text that was masked and stored earlier still shows where its secrets were.
fn with_masks(text: &str, secrets: &[Span]) -> Vec<Span> {
    let mut all = secrets.to_vec();
    for (at, _) in text.match_indices(MASK) {
        let is_banner = text[..at].ends_with('*') || text[at + MASK.len()..].starts_with('*');
        if !is_banner {
            all.push(at..at + MASK.len());
        }
    }
    merged(text, all)
}

fn changes<'a>(text: &'a str, secrets: &[Span]) -> Vec<Change<'a>> {
    let mut changes = vec![Change::default()];
    let mut indent = 0;
    // How many more lines of the new file the last hunk's header has announced.
    let mut announced = 0_usize;
    let mut all = lines(text).peekable();
    while let Some(line) = all.next() {
        let written = &text[line.clone()];
        if written.trim_start().starts_with("@@ -") {
            // A diff that is quoted in YAML or in Salt's own output is indented as a whole.
            indent = written.len() - written.trim_start().len();
            announced = new_line_count(written).unwrap_or(0);
        }
        let is_file_header = written.get(indent..).is_some_and(|rest| rest.starts_with("--- "))
            && all.next_if(|next| text[next.clone()].trim_start().starts_with("+++")).is_some();
        let has_margin = written.bytes().take(indent).all(|byte| byte == b' ');
        let sign = if has_margin && !is_file_header { written.as_bytes().get(indent) } else { None };
        let content = line.start + indent + 1..line.end;
        if matches!(sign, Some(b'+' | b' ')) {
            announced = announced.saturating_sub(1);
        }
        let is_open = changes.last().is_some_and(|last| !last.removed.is_empty() || !last.added.is_empty());
        let has_added = changes.last().is_some_and(|last| !last.added.is_empty());
        if sign == Some(&b'-') && has_added || is_open && !matches!(sign, Some(b'-' | b'+' | b'\\')) {
            changes.push(Change::default());
        }
        let Some(change) = changes.last_mut() else { break };
        match sign {
            Some(b'+') => change.added.push(Line::new(text, content, secrets)),
            Some(b'-') => {
                let next_sign = all.peek().and_then(|next| text[next.clone()].as_bytes().get(indent));
                let may_end_file = !matches!(next_sign, Some(b'-' | b' ' | b'@' | b'\\'));
                match joined_at(text, &content, secrets) {
                    Some(plus) if may_end_file => {
                        announced = announced.saturating_sub(1);
                        change.removed.push(Line::new(text, content.start..plus, secrets));
                        change.added.push(Line::new(text, plus + 1..content.end, secrets));
                    }
                    _ => change.removed.push(Line::new(text, content, secrets)),
                }
            }
            _ => {}
        }
    }
    // The line that is missing is joined to the last removed one, and holds no secret that shows where it begins.
    if announced == 1
        && let Some(change) = changes.iter_mut().rfind(|change| !change.removed.is_empty())
        && let Some(last) = change.removed.last_mut()
        && let Some(plus) = last.text.rfind('+').map(|at| last.start + at)
        && !last.is_secret()
    {
        change.added.push(Line::new(text, plus + 1..last.start + last.text.len(), secrets));
        *last = Line::new(text, last.start..plus, secrets);
    }
    changes
}

/// The 4 of `@@ -1,3 +1,4 @@`.
fn new_line_count(header: &str) -> Option<usize> {
    let range = header.split_once(" +")?.1.split(' ').next()?;
    range.split_once(',').map_or(Some(1), |(_, count)| count.parse().ok())
}

/// Where a file does not end in a line break, Salt's diff has the next line right after its last: `-old+new`. This
/// finds that `+`, though either side may hold others.
fn joined_at(text: &str, content: &Span, secrets: &[Span]) -> Option<usize> {
    let line = Line::new(text, content.clone(), secrets);
    let is_open = |at: &usize| *at > 0 && line.is_open(&(*at..at + 1));
    let pluses = line.text.match_indices('+').map(|(at, _)| at).filter(is_open);
    let opening = words(line.text).next().map_or(line.text, |word| &line.text[..word.end]);
    let first_secret = line.secrets.first()?;
    let mut before_secret = None;
    for plus in pluses {
        if line.text[plus + 1..].trim_start().starts_with(opening) || plus == first_secret.end {
            return Some(line.start + plus);
        }
        if plus < first_secret.start {
            before_secret = Some(line.start + plus);
        }
    }
    before_secret
}

/// `unpaired` gets the added secret lines that no removed line of this change is like.
fn pair<'a>(change: &'a Change, unpaired: &mut Vec<&'a Line<'a>>, found: &mut Vec<Replaced>) {
    let Change { removed, added } = change;
    let mut is_removed_paired = vec![false; removed.len()];
    let mut is_added_paired = vec![false; added.len()];
    let mut may_have_lost_secret = Vec::new();
    for (old, new) in most_alike(removed, added) {
        if !is_removed_paired[old] && added[new].generated_words().next().is_none() {
            may_have_lost_secret.push(&removed[old]);
        }
        is_removed_paired[old] = true;
        is_added_paired[new] = true;
        hide_in_old(&removed[old], &added[new], found);
        hide_in_new(&added[new], &removed[old], found);
    }
    let left = |lines: &'a [Line], is_paired: &[bool]| -> Vec<&'a Line<'a>> {
        lines.iter().zip(is_paired).filter(|(_, is_paired)| !**is_paired).map(|(line, _)| line).collect()
    };
    let old_lines = left(removed, &is_removed_paired);
    let new_lines = left(added, &is_added_paired);
    if let ([old], [new]) = (&old_lines[..], &new_lines[..]) {
        hide_in_new(new, old, found);
    }
    let new_secrets: Vec<&Line> = new_lines.into_iter().filter(|line| line.is_secret()).collect();
    if !new_secrets.is_empty() {
        hide_candidates(&old_lines, &new_secrets, found);
        may_have_lost_secret.extend(old_lines);
        hide_generated_words(&may_have_lost_secret, added, found);
        unpaired.extend(new_secrets);
    }
}

/// The pairs of a removed and an added line of which each is the other's best match.
fn most_alike(removed: &[Line], added: &[Line]) -> Vec<(usize, usize)> {
    let mut lines_with: HashMap<&str, Vec<usize>> = HashMap::default();
    for (new, line) in added.iter().enumerate() {
        for word in line.open_words() {
            lines_with.entry(word).or_default().push(new);
        }
    }
    lines_with.retain(|_, lines| lines.len() <= MOST_LINES_OF_A_WORD);
    let mut best_of_added = vec![0; added.len()];
    let mut candidates = Vec::new();
    for (old, line) in removed.iter().enumerate() {
        let mut shared: HashMap<usize, usize> = HashMap::default();
        for word in line.open_words() {
            for &new in lines_with.get(word).into_iter().flatten() {
                *shared.entry(new).or_default() += 1;
            }
        }
        let best = shared.values().copied().max().unwrap_or(0);
        for (new, count) in shared {
            best_of_added[new] = best_of_added[new].max(count);
            if count == best {
                candidates.push((old, new, count));
            }
        }
    }
    candidates.retain(|&(_, new, count)| count == best_of_added[new]);
    candidates.into_iter().map(|(old, new, _)| (old, new)).collect()
}

/// Hides what differs from the added line, if that holds a secret.
fn hide_in_old(old: &Line, new: &Line, found: &mut Vec<Replaced>) {
    if !new.is_secret() {
        return;
    }
    if let Some(gaps) = gaps_in_place_of_secrets(old, new) {
        for (gap, secret) in gaps.into_iter().zip(&new.secrets) {
            old.hide(gap, Some(new.in_text(secret)), found);
        }
    } else if old.secrets.len() < new.secrets.len() {
        old.hide(differing_middle(old, new), None, found);
    }
}

/// A reviewer must see what a state will write. So an added line loses only a word that stands exactly where a secret
/// stood, and that looks like one.
fn hide_in_new(new: &Line, old: &Line, found: &mut Vec<Replaced>) {
    for gap in gaps_in_place_of_secrets(new, old).unwrap_or_default() {
        let word = &new.text[gap.clone()];
        if !word.contains(' ') && looks_generated(word) {
            new.hide(gap, None, found);
        }
    }
}

/// Nothing says which of `old_lines` the secrets replace. Those with as many words are taken, or else all.
fn hide_candidates(old_lines: &[&Line], new_secrets: &[&Line], found: &mut Vec<Replaced>) {
    let counts: HashSet<usize> = new_secrets.iter().map(|line| line.field_count()).collect();
    let has_like_count = old_lines.iter().any(|line| counts.contains(&line.field_count()));
    for old in old_lines {
        let has_no_value = old.text.ends_with(':') || old.text.starts_with("{%") || words(old.text).next().is_none();
        if has_no_value || has_like_count && !counts.contains(&old.field_count()) {
            continue;
        }
        if let ([_], [new]) = (old_lines, new_secrets) {
            hide_in_old(old, new, found);
        } else if !old.is_secret() {
            old.hide(0..old.text.len(), None, found);
        }
    }
}

/// The old secret may also be on a line that has another match, as when `auth OLD` became `auth on` and `login NEW`.
fn hide_generated_words(old_lines: &[&Line], added: &[Line], found: &mut Vec<Replaced>) {
    let kept: HashSet<&str> = added.iter().flat_map(Line::open_words).collect();
    for old in old_lines {
        for span in old.generated_words() {
            if !kept.contains(&old.text[span.clone()]) {
                old.hide(span, None, found);
            }
        }
    }
}

/// A line that moved while its secret changed is removed in one place and added in another.
fn find_moved(changes: &[Change], unpaired: &[&Line], found: &mut Vec<Replaced>) {
    let mut by_first_word: HashMap<&str, Vec<&Line>> = HashMap::default();
    for new in unpaired {
        if let Some(word) = new.first_open_word() {
            by_first_word.entry(word).or_default().push(new);
        }
    }
    for old in changes.iter().flat_map(|change| &change.removed) {
        let Some(alike) = old.first_open_word().and_then(|word| by_first_word.get(word)) else { continue };
        for new in alike.iter().take(MOST_MOVED) {
            if gaps_in_place_of_secrets(old, new).is_some() {
                hide_in_old(old, new, found);
            }
        }
    }
}

/// What `line` has in the place of each secret of `model`, if all the rest of the two is the same.
fn gaps_in_place_of_secrets(line: &Line, model: &Line) -> Option<Vec<Span>> {
    let opening = &model.text[..model.secrets.first()?.start];
    let ending = &model.text[model.secrets.last()?.end..];
    let end = opening.len() + line.text.strip_prefix(opening)?.strip_suffix(ending)?.len();
    let mut start = opening.len();
    let mut gaps = Vec::new();
    for neighbours in model.secrets.windows(2) {
        let between = &model.text[neighbours[0].end..neighbours[1].start];
        let gap_end = start + line.text[start..end].find(between)?;
        gaps.push(start..gap_end);
        start = gap_end + between.len();
    }
    gaps.push(start..end);
    Some(gaps)
}

/// All of `line` but the whole words with which both lines open and end.
fn differing_middle(line: &Line, model: &Line) -> Span {
    let opening = &model.text[..model.secrets.first().map_or(0, |secret| secret.start)];
    let ending = &model.text[model.secrets.last().map_or(0, |secret| secret.end)..];
    let same_at_start = line.text.bytes().zip(opening.bytes()).take_while(|(left, right)| left == right).count();
    let is_boundary = |byte: &u8| b" \t=:\"',;".contains(byte);
    let start = line.text.as_bytes()[..same_at_start].iter().rposition(is_boundary).map_or(0, |at| at + 1);
    let rest = &line.text.as_bytes()[start..];
    let same_at_end = rest.iter().rev().zip(ending.bytes().rev()).take_while(|(left, right)| *left == right).count();
    let tail = &rest[rest.len() - same_at_end..];
    start..line.text.len() - tail.iter().position(is_boundary).map_or(0, |at| tail.len() - at)
}

fn words(text: &str) -> impl Iterator<Item = Span> {
    let mut start = 0;
    text.as_bytes().split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric() && *byte != b'_').filter_map(
        move |word| {
            let span = start..start + word.len();
            start = span.end + 1;
            (!word.is_empty()).then_some(span)
        },
    )
}

impl<'a> Line<'a> {
    /// `secrets` are in order, and do not overlap.
    fn new(whole: &'a str, span: Span, secrets: &[Span]) -> Self {
        let written = &whole[span.clone()];
        let text = written.trim();
        let start = span.end - written.trim_start().len();
        let end = start + text.len();
        let mut own = Vec::new();
        for secret in &secrets[secrets.partition_point(|secret| secret.end <= start)..] {
            if secret.start >= end || text.is_empty() {
                break;
            }
            own.push(secret.start.max(start) - start..secret.end.min(end) - start);
        }
        Self { start, text, secrets: own }
    }

    fn is_secret(&self) -> bool {
        !self.secrets.is_empty()
    }

    fn is_open(&self, word: &Span) -> bool {
        let next = self.secrets.partition_point(|secret| secret.end <= word.start);
        self.secrets.get(next).is_none_or(|secret| secret.start >= word.end)
    }

    fn open_words(&self) -> HashSet<&'a str> {
        words(self.text).filter(|word| self.is_open(word)).map(|word| &self.text[word]).collect()
    }

    fn first_open_word(&self) -> Option<&'a str> {
        words(self.text).next().filter(|word| self.is_open(word)).map(|word| &self.text[word])
    }

    fn generated_words(&self) -> impl Iterator<Item = Span> {
        words(self.text).filter(|span| {
            let word = &self.text[span.clone()];
            let has_digit = word.contains(|letter: char| letter.is_ascii_digit());
            word.len() >= SHORTEST_GENERATED && has_digit && looks_generated(word) && self.is_open(span)
        })
    }

    fn field_count(&self) -> usize {
        self.text.split_whitespace().count()
    }

    fn in_text(&self, span: &Span) -> Span {
        self.start + span.start..self.start + span.end
    }

    fn hide(&self, span: Span, by: Option<Span>, found: &mut Vec<Replaced>) {
        if !span.is_empty() && !is_setting(&self.text[span.clone()]) {
            found.push(Replaced { span: self.in_text(&span), by });
        }
    }
}
