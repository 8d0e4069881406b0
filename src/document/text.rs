//! A document as plain text.

use std::io::{self, Write};

use super::model::{Document, Form, Node, for_print};
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;

pub fn text(mut document: Document, masker: &Masker) -> String {
    let nodes = std::mem::take(&mut document.nodes);
    written(|out| write_text(out, &document, nodes.into_iter(), masker))
}

/// What `write` writes, as a text.
pub fn written(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> String {
    let mut out = Vec::new();
    // Writing to memory does not fail.
    let _ = write(&mut out);
    String::from_utf8(out).unwrap_or_default()
}

/// Writes the document with `nodes` in the place of its own.
pub fn write_text(
    out: &mut impl Write,
    document: &Document,
    nodes: impl Iterator<Item = Node>,
    masker: &Masker,
) -> io::Result<()> {
    let summary = masker.text(&document.summary);
    let begins_with_summary = !summary.is_empty() && !document.ends_with_summary;
    if begins_with_summary {
        write_lines(out, &summary, 0)?;
    }
    let mut has_begun = begins_with_summary;
    for node in for_print(nodes, masker) {
        if node.is_section() && has_begun {
            writeln!(out)?;
        }
        write_node(out, &node, usize::from(begins_with_summary && !node.is_section()))?;
        has_begun = true;
    }
    if document.ends_with_summary {
        if has_begun {
            writeln!(out)?;
        }
        write_lines(out, &summary, 0)?;
    }
    Ok(())
}

/// Further lines of a text are indented too, so that a minion cannot forge a heading of ours.
fn write_node(out: &mut impl Write, node: &Node, depth: usize) -> io::Result<()> {
    if depth == 0 && node.form != Form::Verbatim {
        write_lines(out, &clean_line(&node.text), 0)?;
    } else {
        write_lines(out, &node.text, depth + usize::from(node.form == Form::Verbatim))?;
    }
    for child in &node.children {
        write_node(out, child, depth + 1)?;
    }
    Ok(())
}

fn write_lines(out: &mut impl Write, text: &str, depth: usize) -> io::Result<()> {
    let indent = "  ".repeat(depth);
    for line in text.split('\n') {
        writeln!(out, "{indent}{}", clean_line(line).trim_end())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Role;

    #[test]
    fn print_has_what_is_folded_and_lacks_what_only_a_key_can_use() {
        let finding = Node::heading("Disk full").folded([
            Node::verbatim("web01: 100%\n\x1b[31mweb02: 99%", Role::Muted),
            Node::plain("Open its page").page_only(),
            Node::plain("Next: clean up").printed_as("next: clean up".to_owned()),
        ]);
        let document = Document::new("Doctor", "1 finding", vec![Node::plain("2 minions"), finding]);
        let expected = "1 finding\n  2 minions\n\nDisk full\n    web01: 100%\n    web02: 99%\n  next: clean up\n";
        assert_eq!(text(document, &Masker::default()), expected);
    }

    #[test]
    fn every_text_is_masked_whoever_worded_it() {
        let masker = Masker::default().knowing(["hunter2-long".to_owned()]);
        let nodes = vec![
            Node::plain("ran ").quoting("login hunter2-long").then(" and ").quoting("ls"),
            Node::plain("safe").printed_as("hunter2-long".to_owned()),
            Node::heading("output").folded([Node::verbatim("a\nhunter2-long", Role::Text)]),
        ];
        let printed = text(Document::new("", "saw hunter2-long", nodes), &masker);
        assert!(!printed.contains("hunter2") && printed.contains(" and ls\n"), "{printed}");
    }
}
