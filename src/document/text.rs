//! A document as plain text.

use super::model::{Document, Form, Node};
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;

pub fn text(document: Document, masker: &Masker) -> String {
    let document = document.for_print().masked(masker);
    let begins_with_summary = !document.summary.is_empty() && !document.ends_with_summary;
    let mut out = String::new();
    if begins_with_summary {
        push_lines(&mut out, &document.summary, 0);
    }
    for node in &document.nodes {
        if node.is_section() {
            begin_section(&mut out);
            push_node(&mut out, node, 0);
        } else {
            push_node(&mut out, node, usize::from(begins_with_summary));
        }
    }
    if document.ends_with_summary {
        begin_section(&mut out);
        push_lines(&mut out, &document.summary, 0);
    }
    out
}

fn begin_section(out: &mut String) {
    if !out.is_empty() {
        out.push('\n');
    }
}

/// Further lines of a text are indented too, so that a minion cannot forge a heading of ours.
fn push_node(out: &mut String, node: &Node, depth: usize) {
    if depth == 0 && node.form != Form::Verbatim {
        push_lines(out, &clean_line(&node.text), 0);
    } else {
        push_lines(out, &node.text, depth + usize::from(node.form == Form::Verbatim));
    }
    for child in &node.children {
        push_node(out, child, depth + 1);
    }
}

fn push_lines(out: &mut String, text: &str, depth: usize) {
    let indent = "  ".repeat(depth);
    for line in text.split('\n') {
        out.extend([&indent, clean_line(line).trim_end(), "\n"]);
    }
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
