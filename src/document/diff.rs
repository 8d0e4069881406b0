//! Which lines of a text are added or removed.

use super::role::Role;

/// The role of a line that is known to be part of a unified diff, with its sign in the first column.
pub fn line_role(line: &str) -> Role {
    match line.as_bytes() {
        [b'+', ..] => Role::Added,
        [b'-', ..] => Role::Removed,
        [b' ', ..] | [] => Role::Text,
        _ => Role::Muted,
    }
}

/// Gives each line a role, where diffs may stand among other text, as they do in a state's changes.
///
/// A diff begins at its header, and its signs are in that header's column. So a YAML list item is not taken for a
/// removed line, whether it stands outside the diff or is an unchanged line in it. Salt's empty file names are left out.
pub fn coloured(lines: impl IntoIterator<Item = String>, otherwise: Role) -> Vec<(Role, String)> {
    let mut lines = lines.into_iter().peekable();
    let mut coloured = Vec::new();
    let mut sign_column = None;
    while let Some(line) = lines.next() {
        let text = line.trim_start_matches(' ');
        let indent = line.len() - text.len();
        if !text.is_empty() && sign_column.is_some_and(|column| indent < column) {
            sign_column = None;
        }
        let may_be_header = sign_column.is_none_or(|column| column == indent);
        if may_be_header
            && names_a_file(text, "---")
            && let Some(next) = lines.next_if(|next| next.get(indent..).is_some_and(|it| names_a_file(it, "+++")))
        {
            sign_column = Some(indent);
            if text.trim_end() != "---" {
                coloured.extend([(Role::Muted, line), (Role::Muted, next)]);
            }
            continue;
        }
        if may_be_header && text.starts_with("@@ ") {
            sign_column = Some(indent);
        }
        let in_diff = sign_column.and_then(|column| line.get(column..));
        coloured.push((in_diff.map_or(otherwise, line_role), line));
    }
    coloured
}

fn names_a_file(line: &str, mark: &str) -> bool {
    line.strip_prefix(mark).is_some_and(|name| name.is_empty() || name.starts_with(' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One letter for each line that is shown.
    fn roles(text: &str) -> String {
        let letter = |(role, _): (Role, String)| match role {
            Role::Added => '+',
            Role::Removed => '-',
            Role::Muted => '@',
            _ => '.',
        };
        coloured(text.lines().map(String::from), Role::Text).into_iter().map(letter).collect()
    }

    #[test]
    fn only_a_sign_in_the_column_of_a_diff_counts() {
        for (text, expected) in [
            ("--- \n+++ \n@@ -1,3 +1,3 @@\n hosts:\n - a\n-- b\n+- c", "@..-+"),
            ("diff: |\n  ---\n  +++\n  @@ -1 +1 @@\n   - kept\n  -old\n  +new\nusers:\n- ann", ".@.-+.."),
            ("added:\n  - nginx\n  - curl", "..."),
            ("---\n- a document of YAML\n- and no diff", "..."),
            ("--- a/top.sls\n+++ b/top.sls\n@@ -1,2 +1 @@\n----\n ---\n+++i", "@@@-.+"),
        ] {
            assert_eq!(roles(text), expected, "{text}");
        }
    }
}
