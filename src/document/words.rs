//! Counts and lists of minions, as the console, the commands and the reports word them.

use std::fmt::Write;

use foldhash::HashMap;
use unicode_width::UnicodeWidthStr;

use crate::salt::MinionId;
use crate::salt::text::clean_line;

/// Two ids read better whole.
const FEWEST_FOLDED: usize = 3;
/// A longer run of digits is no host number, and might not fit in a `u64`.
const MOST_DIGITS: usize = 18;
/// A shorter one is hardly longer than the mark that would stand for it.
const SHORTEST_DOMAIN: usize = 6;

/// `1 minion`, `3 minions`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `a, b and 3 more`.
pub fn first_names<'a>(names: impl IntoIterator<Item = &'a str>, most: usize) -> String {
    let mut names = names.into_iter();
    let list = names.by_ref().take(most).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => list,
        more => format!("{list} and {more} more"),
    }
}

/// Ids as `db01 web[001-006,009]`, in about `width` columns, ending in `+12` if that many did not fit.
///
/// This is for reading only. It is no Salt target, so whatever is copied or sent keeps whole ids.
pub fn folded<'a, T: std::ops::Deref<Target = str> + 'a>(ids: impl IntoIterator<Item = &'a T>, width: usize) -> String {
    folded_with(" ", ids, width)
}

/// As [`folded`], where `ids` are only the first of `count`.
pub fn folded_first<'a>(ids: impl IntoIterator<Item = &'a MinionId>, count: usize, width: usize) -> String {
    fold(&ids.into_iter().map(|id| &**id).collect::<Vec<_>>(), count, " ", width).text
}

/// As [`folded_first`], for a row of the console. A domain that all share gives way where the ids would not fit.
pub fn folded_hosts<'a>(ids: impl IntoIterator<Item = &'a MinionId>, count: usize, width: usize) -> String {
    let ids: Vec<&str> = ids.into_iter().map(|id| &**id).collect();
    let whole = fold(&ids, count, " ", width);
    if !whole.overflows(width) {
        return whole.text;
    }
    let Some(domain) = shared_domain(&ids) else { return whole.text };
    let hosts: Vec<String> = ids.iter().map(|id| format!("{}.…", &id[..id.len() - domain.len()])).collect();
    fold(&hosts.iter().map(String::as_str).collect::<Vec<_>>(), count, " ", width).text
}

/// As [`folded`], for a confirmation. Where the ids would not fit, a domain that all share is said once.
pub fn folded_in_domain<'a>(ids: impl IntoIterator<Item = &'a MinionId>, width: usize) -> String {
    let ids: Vec<&str> = ids.into_iter().map(|id| &**id).collect();
    let whole = fold(&ids, ids.len(), " ", width);
    if ids.len() < 2 || !whole.overflows(width) {
        return whole.text;
    }
    let Some(domain) = shared_domain(&ids) else {
        return whole.text;
    };
    let hosts: Vec<&str> = ids.iter().map(|id| &id[..id.len() - domain.len()]).collect();
    let ending = format!(", all in {}", clean_line(&domain[1..]));
    fold(&hosts, hosts.len(), " ", width.saturating_sub(ending.width())).text + &ending
}

/// The longest ending, from a dot on, that all the ids have. An address has none.
fn shared_domain<'a>(ids: &[&'a str]) -> Option<&'a str> {
    let first = ids.first()?;
    let mut endings = first.match_indices('.').map(|(dot, _)| &first[dot..]);
    let shared = endings.find(|ending| ids.iter().all(|id| id.ends_with(ending)))?;
    (shared.len() >= SHORTEST_DOMAIN && shared.ends_with(char::is_alphabetic)).then_some(shared)
}

/// As [`folded`], with `separator` between ids that do not fold together.
pub fn folded_with<'a, T: std::ops::Deref<Target = str> + 'a>(
    separator: &str,
    ids: impl IntoIterator<Item = &'a T>,
    width: usize,
) -> String {
    let ids: Vec<&str> = ids.into_iter().map(|id| &**id).collect();
    fold(&ids, ids.len(), separator, width).text
}

fn fold<'a>(ids: &[&str], count: usize, separator: &'a str, width: usize) -> IdList<'a> {
    let mut list = IdList { text: String::new(), separator, unnamed: count.max(ids.len()), room: width };
    for family in families(ids) {
        let fitted = if family.members.len() < FEWEST_FOLDED {
            family.members.iter().all(|(_, id)| list.add_whole(id))
        } else {
            list.add_family(family)
        };
        if !fitted {
            break;
        }
    }
    if list.unnamed > 0 {
        let _ = write!(list.text, " +{}", list.unnamed);
    }
    list
}

/// Ids that differ only in one number.
struct IdFamily<'a> {
    before: &'a str,
    after: &'a str,
    /// The digits of each, and its whole id.
    members: Vec<(&'a str, &'a str)>,
}

/// In the order of their first members.
fn families<'a>(ids: &[&'a str]) -> Vec<IdFamily<'a>> {
    let mut families = Vec::<IdFamily>::new();
    let mut places = HashMap::default();
    // In `web01.dc2`, either number may be the one that counts up. The one that more ids vary in is folded.
    let mut sizes: HashMap<(&str, &str), usize> = HashMap::default();
    for id in ids.iter().filter(|id| numbers(id).nth(1).is_some()) {
        for (before, _, after) in numbers(id) {
            *sizes.entry((before, after)).or_default() += 1;
        }
    }
    for id in ids {
        let best = numbers(id).max_by_key(|(before, _, after)| sizes.get(&(*before, *after)));
        let Some((before, digits, after)) = best else {
            families.push(IdFamily { before: id, after: "", members: vec![("", id)] });
            continue;
        };
        let place = *places.entry((before, after)).or_insert_with(|| {
            families.push(IdFamily { before, after, members: Vec::new() });
            families.len() - 1
        });
        families[place].members.push((digits, id));
    }
    families
}

/// Each number in `id`, with the text before and after it. An id that could be mistaken for a folded list has none.
fn numbers(id: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    let bytes = if needs_quotes(id) { &[][..] } else { id.as_bytes() };
    let mut end = 0;
    bytes.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).filter_map(move |run| {
        let start = end;
        end += run.len();
        (run[0].is_ascii_digit() && run.len() <= MOST_DIGITS).then(|| (&id[..start], &id[start..end], &id[end..]))
    })
}

fn needs_quotes(id: &str) -> bool {
    id.bytes().any(|byte| matches!(byte, b'[' | b']' | b',' | b' '))
}

struct IdList<'a> {
    text: String,
    separator: &'a str,
    unnamed: usize,
    room: usize,
}

impl IdList<'_> {
    /// Adds `piece`, which names `count` ids, if there is then still room for `closing` and for the count of the rest.
    /// The first piece is always added.
    fn add(&mut self, piece: &str, count: usize, closing: usize) -> bool {
        let rest = (self.unnamed - count).checked_ilog10().map_or(0, |digits| digits as usize + 3);
        if !self.text.is_empty() && piece.width() + closing + rest > self.room {
            return false;
        }
        self.text += piece;
        self.unnamed -= count;
        self.room = self.room.saturating_sub(piece.width());
        true
    }

    fn overflows(&self, width: usize) -> bool {
        self.unnamed > 0 || self.text.width() > width
    }

    fn gap(&self) -> &str {
        if self.text.is_empty() { "" } else { self.separator }
    }

    fn add_whole(&mut self, id: &str) -> bool {
        let quote = if needs_quotes(id) { "'" } else { "" };
        self.add(&format!("{}{quote}{}{quote}", self.gap(), clean_line(id)), 1, 0)
    }

    fn add_family(&mut self, mut family: IdFamily) -> bool {
        family.members.sort_unstable_by_key(|(digits, _)| (digits.len(), *digits));
        let closing = format!("]{}", clean_line(family.after));
        let mut lead = format!("{}{}[", self.gap(), clean_line(family.before));
        let mut named = 0;
        for range in family.members.chunk_by(|a, b| follows(a.0, b.0)) {
            let piece = match range {
                [(first, _), .., (last, _)] => format!("{lead}{first}-{last}"),
                _ => format!("{lead}{}", range[0].0),
            };
            if !self.add(&piece, range.len(), closing.width()) {
                break;
            }
            lead = ",".to_owned();
            named += range.len();
        }
        if named > 0 {
            self.text += &closing;
            self.room = self.room.saturating_sub(closing.width());
        }
        named == family.members.len()
    }
}

/// Whether `next` is one more than `number` and padded alike, as `010` after `009` or `10` after `9`.
fn follows(number: &str, next: &str) -> bool {
    let is_padded_alike = number.len() == next.len() || !number.starts_with('0') && !next.starts_with('0');
    is_padded_alike && number.parse::<u64>().ok().map(|number| number + 1) == next.parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn folded_list(ids: &str, width: usize) -> String {
        folded(&ids.split('|').map(str::to_owned).collect::<Vec<_>>(), width)
    }

    #[test]
    fn ids_that_differ_in_one_number_fold() {
        for (ids, expected) in [
            ("web001|web002|web003|web009", "web[001-003,009]"),
            ("db01|web01|web02", "db01 web01 web02"),
            ("n10|n11|n8|n9", "n[8-11]"),
            ("n099|n100|n101", "n[099-101]"),
            ("n09|n1|n10|n9", "n[1,9,09-10]"),
            ("a1.dc1|a1.dc2|a2.dc1|a2.dc2|a3.dc1|a3.dc2", "a[1-3].dc1 a[1-3].dc2"),
            ("10.0.0.1|10.0.0.2|10.0.0.3", "10.0.0.[1-3]"),
            ("東京1|東京2|東京3|master", "東京[1-3] master"),
            ("web[1-3]|a b|x,y", "'web[1-3]' 'a b' 'x,y'"),
            ("e\x1b[31m1", "'e1'"),
            ("n99999999999999999991|n99999999999999999992", "n99999999999999999991 n99999999999999999992"),
        ] {
            assert_eq!(folded_list(ids, usize::MAX), expected);
        }
    }

    #[test]
    fn what_does_not_fit_is_counted() {
        let ids = "db1|db2|db3|web01|web03|web05|web07|web09";
        assert_eq!(folded_list(ids, 27), "db[1-3] web[01,03,05,07,09]");
        assert_eq!(folded_list(ids, 24), "db[1-3] web[01,03,05] +2");
        assert_eq!(folded_list(ids, 0), "db[1-3] +5");
    }

    #[test]
    fn a_shared_domain_gives_way_only_where_the_ids_would_not_fit() {
        for (ids, width, expected) in [
            ("w1.eu.example.com|w2.eu.example.com|w4.eu.example.com", 30, "w[1-2,4].eu.example.com"),
            ("w1.eu.example.com|w2.eu.example.com|w4.eu.example.com", 20, "w[1-2,4].…"),
            ("w1.eu.example.com|w1.us.example.com", 20, "w1.eu.… w1.us.…"),
            ("w1.example.com|w2.example.net", 20, "w1.example.com +1"),
            ("10.0.100.100|11.0.100.100", 16, "10.0.100.100 +1"),
        ] {
            let ids: Vec<MinionId> = ids.split('|').map(MinionId::new).collect();
            assert_eq!(folded_hosts(&ids, ids.len(), width), expected);
        }
    }

    #[test]
    fn a_confirmation_names_more_hosts_by_saying_their_domain_once() {
        let ids = ["db1", "lb1", "web1", "web2", "web3"].map(|host| MinionId::new(format!("{host}.prod.example.com")));
        assert_eq!(folded_in_domain(&ids, 50), "db1 lb1 web[1-3], all in prod.example.com");
        assert_eq!(folded_in_domain(&ids, 80), folded(&ids, 80));
        let mixed = [&ids[..], &[MinionId::new("web1.test.example.com")]].concat();
        assert_eq!(folded_in_domain(&mixed, 66), "db1.prod lb1.prod web[1-3].prod web1.test, all in example.com");
    }

    fn unfold(word: &str) -> Vec<String> {
        let Some((before, (ranges, after))) = word.split_once('[').and_then(|(a, b)| Some((a, b.split_once(']')?)))
        else {
            return vec![word.to_owned()];
        };
        let range = |range: &str| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let [from, to] = [first, last].map(|digits| digits.parse::<u64>().expect("a number"));
            (from..=to)
                .map(|number| format!("{before}{number:0width$}{after}", width = first.len()))
                .collect::<Vec<_>>()
        };
        ranges.split(',').flat_map(range).collect()
    }

    proptest! {
        #[test]
        fn a_folded_list_names_exactly_its_ids(ids in prop::collection::btree_set("[ab][019]{1,3}(-[12])?", 1..60)) {
            let mut named: Vec<String> = folded(&ids, usize::MAX).split(' ').flat_map(unfold).collect();
            named.sort();
            prop_assert_eq!(named, ids.into_iter().collect::<Vec<_>>());
        }
    }
}
