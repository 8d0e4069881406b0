//! Masks what a state reports as its changes: by the name of what it changed, and with an old and a new value.

use std::collections::BTreeMap;

use super::{Secrecy, Walk, is_scalar, rebuild};
use crate::salt::Value;
use crate::salt::json::pack::Packer;
use crate::salt::secrets::diffs;
use crate::salt::secrets::embedded::Origin;
use crate::salt::secrets::ordinary::{
    is_attribute, is_long_version, is_outcome, is_package_name, is_setting, is_version,
};

use crate::salt::secrets::spans::{Span, cover, merged};

impl Walk<'_> {
    /// States file their changes under the name of a folder or a package, which can look secret by chance. What is
    /// said of it there is shown if it is plainly a mode, an owner or a version.
    pub(super) fn write_below_secret_key(&self, key: &str, value: Value, out: &mut Packer) {
        let is_of_package = |text: &str| is_package_name(key) && (is_version(text) || is_outcome(text));
        let is_package =
            is_package_name(key) && ["old", "new"].iter().any(|side| is_long_version(&value.get(side).text()));
        let is_ordinary = |name: &str, text: &str| match name {
            "old" | "new" | "version" if is_package || is_of_package(text) => true,
            "user" | "group" | "owner" if key.contains(['/', '\\']) => true,
            "diff" | "directory" if is_outcome(text) => true,
            _ => is_attribute(name, text) || key.contains('/') && is_setting(text),
        };
        if value.is_map() {
            rebuild(value, out, |name, inner, out| {
                if is_scalar(inner) && is_ordinary(&name.text(), &inner.text()) {
                    self.write(inner, out);
                } else {
                    self.write_hidden(inner, Secrecy::Values, out);
                }
            });
            return;
        }
        let text = value.text();
        let is_version_of_package = is_package_name(key) && (is_long_version(&text) || is_outcome(&text));
        if is_scalar(value) && (is_ordinary(key, &text) || is_version_of_package) {
            self.write(value, out);
        } else {
            self.write_hidden(value, Secrecy::Values, out);
        }
    }

    /// Where a state's new value holds a secret, the old one does too.
    pub(super) fn write_replaced(&self, old: Value, new: Value, out: &mut Packer) {
        if old.is_map() && new.is_map() {
            let successors: BTreeMap<&[u8], Value> = new.entries().map(|(key, inner)| (key.bytes(), inner)).collect();
            let masked = self.value(old);
            let mut keys = old.entries().map(|(key, _)| key.bytes());
            rebuild(masked.value(), out, |_, inner, out| match keys.next().and_then(|key| successors.get(key)) {
                Some(&successor) => self.write_replaced(inner, successor, out),
                None => out.raw(inner.bytes()),
            });
        } else if old.is_list() && new.is_list() {
            let all = |list: Value| list.items().map(Value::text).collect::<Vec<_>>().join("\n");
            let old_text = all(old);
            let new_text = all(new);
            let replaced = merged(&old_text, self.replaced(&old_text, &new_text));
            let mut start = 0;
            rebuild(old, out, |_, item, out| {
                let end = start + item.text().len();
                let next = replaced.partition_point(|span| span.end <= start);
                if replaced.get(next).is_some_and(|span| span.start < end) {
                    self.write_hidden(item, Secrecy::Values, out);
                } else {
                    self.write(item, out);
                }
                start = end + 1;
            });
        } else if is_scalar(old) && is_scalar(new) && old.is_truthy() && old.as_bool().is_none() {
            let text = old.text();
            let replaced = self.replaced(&text, &new.text());
            if replaced.is_empty() {
                self.write(old, out);
            } else {
                out.text(cover(&text, self.spans(&text, Origin::Output, replaced)).as_bytes());
            }
        } else {
            self.write(old, out);
        }
    }

    fn replaced(&self, old: &str, new: &str) -> Vec<Span> {
        let secrets = Walk { taken: None, known: self.known.clone(), ..*self }.spans(new, Origin::Output, Vec::new());
        diffs::replaced_in_value(old, new, &secrets).into_iter().map(|replaced| replaced.span).collect()
    }
}
