//! What a run changed, thing by thing, and whether a later change takes one of those back.

use foldhash::HashMap;

use crate::engine::results::{Outcome, State};
use crate::salt::secrets::MASK;
use crate::salt::{Data, Value};

/// These take away what the other functions of their module put there.
const REMOVING: [&str; 6] = ["absent", "removed", "purged", "dead", "disabled", "unmounted"];
/// What these did is not known, so nothing can be seen to reverse it.
const OPAQUE_MODULES: [&str; 4] = ["cmd", "module", "test", "salt"];

/// What one state did, or would do, to one thing. A state that manages several packages or files makes one for each.
#[derive(Debug, Clone)]
pub struct Change {
    pub id: String,
    pub function: String,
    pub sls: String,
    /// A path has no slash at its end.
    pub name: String,
    pub comment: String,
    pub changes: Data,
}

/// Why a change stays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stays {
    Unreversed,
    /// It changes again, but not back to what it was.
    ChangesOtherwise,
    /// It changes again, and Salt does not show how, or we have only a masked copy.
    Uncompared,
    Ran,
    Installed,
    Created,
    StillManaged,
    MaybeManaged,
    ChangedSince,
    MaybeChanged,
    Linked,
    NotEmpty,
    NoResult,
}

impl Change {
    pub fn all_of(state: &State) -> Vec<Self> {
        if state.outcome != Outcome::Changed && !state.changes.is_truthy() {
            return Vec::new();
        }
        Self {
            id: state.id.to_owned(),
            function: state.function.to_owned(),
            sls: state.sls.to_owned(),
            name: state.name.get().into_owned(),
            comment: state.comment.get().into_owned(),
            changes: state.changes.to_data(),
        }
        .split()
    }

    pub fn split(self) -> Vec<Self> {
        let is_own_thing = |(key, inner): &(Value, Value)| match self.module() {
            "file" => key.text().starts_with('/') && inner.is_map(),
            "pkg" => inner.find("new").is_some(),
            _ => false,
        };
        let (things, rest): (Vec<_>, Vec<_>) = self.changes.value().entries().partition(is_own_thing);
        let named = |name: &str, changes: Data| {
            let name = if name.len() > 1 { name.trim_end_matches('/') } else { name };
            Self { name: name.to_owned(), changes, ..self.clone() }
        };
        if things.is_empty() {
            return vec![named(&self.name, self.changes.clone())];
        }
        let mut all: Vec<Self> = things.iter().map(|(name, changes)| named(&name.text(), changes.to_data())).collect();
        if !rest.is_empty() {
            all.push(named(&self.name, Data::map(rest.iter().map(|(key, inner)| (key.text(), *inner)))));
        }
        all
    }

    pub fn module(&self) -> &str {
        self.function.split('.').next().unwrap_or_default()
    }

    /// `file.symlink` and `file.copy` say the same of a path that was there before, so they never count.
    pub fn creates_path(&self) -> bool {
        let [diff, directory, new] = self.changes.value().pick(["diff", "directory", "new"]);
        self.module() == "file"
            && (diff.text() == "New file"
                || directory.text() == "new"
                || new.is_truthy() && matches!(&*self.function, "file.touch" | "file.managed"))
    }

    fn removes(&self) -> bool {
        self.function.split_once('.').is_some_and(|(_, name)| REMOVING.contains(&name))
    }

    /// A preview of a package's removal names it only in its comment.
    pub fn is_about(&self, done: &Self) -> bool {
        let is_named = || self.comment.split([' ', ',']).any(|word| word.trim_end_matches('.') == done.name);
        self.module() == done.module()
            && (self.name == done.name || self.module() == "pkg" && self.removes() && is_named())
    }
}

/// Why the changes that a run made to one thing stay, in spite of `again`. Both are oldest first.
pub fn stays(done: &[&Change], again: &[&Change]) -> Option<Stays> {
    let first = done.first()?;
    let is_installation = first.module() == "pkg" && !first.changes.get("old").is_truthy();
    let untouched = match first.module() {
        module if OPAQUE_MODULES.contains(&module) => return Some(Stays::Ran),
        _ if first.creates_path() => Stays::Created,
        _ if is_installation => Stays::Installed,
        _ => Stays::Unreversed,
    };
    let Some(last) = again.last() else { return Some(untouched) };
    if last.removes() != first.removes() {
        let only_existed =
            first.removes() || untouched != Stays::Unreversed || !matches!(first.module(), "file" | "pkg");
        return if only_existed { None } else { Some(Stays::ChangesOtherwise) };
    }
    if untouched != Stays::Unreversed {
        return Some(untouched);
    }
    let mut reasons = Vec::new();
    if done.iter().any(|change| change.changes.value().find("diff").is_some()) {
        reasons.push(diff_stays(done, again));
    }
    let mut values = first.changes.value().entries().filter(|(key, _)| key.text() != "diff").peekable();
    if first.changes.value().find("new").is_some() || reasons.is_empty() && values.peek().is_none() {
        reasons.push(value_stays(first.changes.value(), last.changes.value()));
    } else {
        reasons.extend(values.map(|(key, value)| value_stays(value, last.changes.get(&key.text()))));
    }
    reasons.into_iter().flatten().min()
}

/// Where Salt gives the old value, it must come back. Where it gives only the new one, as for a mode, that must go.
fn value_stays(done: Value, again: Value) -> Option<Stays> {
    if again.is_null() {
        Some(Stays::Unreversed)
    } else if let Some(old) = done.find("old") {
        (again.get("new").text() != old.text()).then_some(Stays::ChangesOtherwise)
    } else if done.is_map() {
        done.entries().filter_map(|(key, value)| value_stays(value, again.get(&key.text()))).min()
    } else if done.text().contains(MASK) {
        Some(Stays::Uncompared)
    } else {
        (done.text() == again.text()).then_some(Stays::Unreversed)
    }
}

/// Each line that was added must go, and each that was removed must come back. Other lines may change too.
fn diff_stays(done: &[&Change], again: &[&Change]) -> Option<Stays> {
    if again.iter().all(|change| change.changes.value().find("diff").is_none()) {
        return Some(Stays::Unreversed);
    }
    let (Some(done), Some(again)) = (ChangedLines::of(done), ChangedLines::of(again)) else {
        return Some(Stays::Uncompared);
    };
    let is_taken_back = |(line, [added, removed]): (&String, &[i64; 2])| {
        let [added_again, removed_again] = again.0.get(line).copied().unwrap_or_default();
        let gained = added - removed;
        let lost_again = removed_again - added_again;
        // A diff may show a line that has only moved, or one beside it, so moves count only where there is nothing else.
        match gained.signum() {
            0 => !done.only_moves() || removed_again > 0,
            sign => lost_again * sign >= gained * sign,
        }
    };
    if done.0.iter().all(is_taken_back) {
        None
    } else if done.0.keys().any(|line| line.contains(MASK)) {
        Some(Stays::Uncompared)
    } else {
        Some(Stays::ChangesOtherwise)
    }
}

/// How often each line is added, and how often it is removed.
struct ChangedLines(HashMap<String, [i64; 2]>);

impl ChangedLines {
    /// None where Salt gives words in place of a diff, as for a binary file.
    fn of(changes: &[&Change]) -> Option<Self> {
        let mut counts: HashMap<String, [i64; 2]> = HashMap::default();
        for diff in changes.iter().filter_map(|change| change.changes.value().find("diff")) {
            let diff = diff.text();
            let (_, hunks) = diff.split_once("\n@@ ").filter(|(head, _)| head.starts_with("---"))?;
            for line in hunks.lines().skip(1) {
                if let Some(added) = line.strip_prefix('+') {
                    counts.entry(added.to_owned()).or_default()[0] += 1;
                } else if let Some(removed) = line.strip_prefix('-') {
                    counts.entry(removed.to_owned()).or_default()[1] += 1;
                }
            }
        }
        (!counts.is_empty()).then_some(Self(counts))
    }

    fn only_moves(&self) -> bool {
        self.0.values().all(|[added, removed]| added == removed)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn change(function: &str, changes: &Value) -> Change {
        let id = "conf".to_owned();
        let name = "/etc/app".to_owned();
        let sls = String::new();
        let comment = String::new();
        Change { id, function: function.to_owned(), sls, name, comment, changes: Data::of(changes) }
    }

    fn diff(lines: &str) -> Value {
        json!({"diff": format!("--- \n+++ \n@@ -1 +1 @@\n{}\n", lines.replace(' ', "\n"))})
    }

    fn of_file(done: &[Value], again: &Value) -> Option<Stays> {
        let done: Vec<Change> = done.iter().map(|changes| change("file.managed", changes)).collect();
        stays(&Vec::from_iter(&done), &[&change("file.managed", again)])
    }

    #[test]
    fn a_diff_is_reversed_only_if_every_line_of_it_is() {
        let cases = [
            ("-a +b", "-b +a", None),
            ("-a +b", "-b +a +other", None),
            ("-a +b", "-b +c", Some(Stays::ChangesOtherwise)),
            ("-a +b +c", "-b +a", Some(Stays::ChangesOtherwise)),
            ("+a +a", "-a", Some(Stays::ChangesOtherwise)),
            ("-a +b", "-a +b", Some(Stays::ChangesOtherwise)),
            ("--x ++y", "-+y +-x", None),
            ("-a +a", "-a +a", None),
            ("-a +a", "+z", Some(Stays::ChangesOtherwise)),
            ("-k=******** +k=b", "-k=b +k=secret", Some(Stays::Uncompared)),
        ];
        for (done, again, expected) in cases {
            assert_eq!(of_file(&[diff(done)], &diff(again)), expected, "{done} then {again}");
        }
        assert_eq!(of_file(&[diff("-a +b"), diff("-b +c")], &diff("-c +a")), None);
        assert_eq!(of_file(&[diff("-a +b"), diff("-b +c")], &diff("-c +b")), Some(Stays::ChangesOtherwise));
        let binary = json!({"diff": "Replace binary file"});
        assert_eq!(of_file(std::slice::from_ref(&binary), &binary), Some(Stays::Uncompared));
    }

    #[test]
    fn a_change_with_several_parts_stays_unless_all_are_reversed() {
        let mut both = diff("-a +b");
        both["mode"] = json!("0600");
        assert_eq!(of_file(&[both.clone()], &diff("-b +a")), Some(Stays::Unreversed));
        assert_eq!(of_file(&[both], &json!({"mode": "0644"})), Some(Stays::Unreversed));
        assert_eq!(of_file(&[json!({"mode": "0600"})], &json!({"mode": "0644"})), None);
        assert_eq!(of_file(&[json!({"diff": "New file", "mode": "0600"})], &diff("-a +b")), Some(Stays::Created));
    }

    #[test]
    fn what_was_created_or_installed_goes_only_with_a_state_that_removes_it() {
        let verdict = |done: Change, again: Change| {
            let done = done.split();
            let again = again.split();
            stays(&[&done[0]], &Vec::from_iter(again.iter().filter(|change| change.is_about(&done[0]))))
        };
        let absent = || change("file.absent", &json!({"removed": "/etc/app"}));
        assert_eq!(verdict(change("file.managed", &json!({"diff": "New file"})), absent()), None);
        assert_eq!(verdict(change("file.managed", &diff("-a +b")), absent()), Some(Stays::ChangesOtherwise));
        let package = |old: &str, new: &str| change("pkg.installed", &json!({"tree": {"old": old, "new": new}}));
        let removal = |comment: &str| Change { comment: comment.to_owned(), ..change("pkg.removed", &json!({})) };
        assert_eq!(verdict(package("", "2"), removal("The following packages will be removed: jq, tree.")), None);
        assert_eq!(verdict(package("", "2"), removal("will be removed: pstree.")), Some(Stays::Installed));
        assert_eq!(verdict(package("1", "2"), package("2", "1")), None);
        assert_eq!(verdict(package("1", "2"), package("2", "3")), Some(Stays::ChangesOtherwise));
        let ran = |pid: u32| change("cmd.run", &json!({"pid": pid}));
        assert_eq!(verdict(ran(1), ran(2)), Some(Stays::Ran));
    }
}
