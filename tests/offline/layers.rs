//! The layers import only downward, as `docs/architecture.md` has them, and no circle forms inside one.

mod imports;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const MAY_USE: [(&str, &[&str]); 16] = [
    ("salt", &[]),
    ("master", &["salt"]),
    ("engine", &["salt"]),
    ("tree", &["salt"]),
    ("saved", &["salt"]),
    ("lookup", &["salt", "master", "engine", "tree"]),
    ("document", &["salt", "engine", "session", "tree"]),
    ("questions", &["salt", "master", "engine", "history", "store", "session", "tree", "document", "export", "lookup"]),
    ("export", &["salt", "document", "engine", "history", "tree"]),
    ("store", &["salt", "engine"]),
    ("history", &["salt", "master", "engine", "store", "tree", "lookup"]),
    ("session", &["salt", "master", "saved", "engine", "history", "store", "tree", "lookup"]),
    ("alerts", &["salt", "master", "engine", "history", "store", "document", "export", "questions"]),
    ("demo", &["salt", "master"]),
    (
        "tui",
        &[
            "salt",
            "alerts",
            "document",
            "questions",
            "engine",
            "history",
            "export",
            "store",
            "session",
            "tree",
            "lookup",
        ],
    ),
    (
        "cli",
        &[
            "salt",
            "document",
            "questions",
            "engine",
            "history",
            "export",
            "store",
            "session",
            "demo",
            "alerts",
            "tui",
            "tree",
            "lookup",
        ],
    ),
];

fn sources(dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|end| end == "rs")).collect()
}

/// Each file of a layer, without its unit tests.
fn code_of(layer: &str) -> Vec<(PathBuf, String)> {
    let read = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        (path, text.split("#[cfg(test)]").next().unwrap().to_owned())
    };
    let files: Vec<_> =
        sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer)).into_iter().map(read).collect();
    assert!(!files.is_empty(), "{layer} has no source");
    files
}

#[test]
fn no_layer_imports_one_above_it() {
    // The second form is a group, as in `use crate::{data, tui::App}`.
    let import = regex::Regex::new(r"crate::(\w+|\{[^;]*)").unwrap();
    for (layer, allowed) in MAY_USE {
        for (path, code) in code_of(layer) {
            let named: Vec<_> = import.captures_iter(&code).map(|found| found[1].to_owned()).collect();
            for (other, _) in MAY_USE.iter().filter(|(other, _)| *other != layer && !allowed.contains(other)) {
                let uses = named.iter().any(|name| name == other || name.contains(&format!("{other}::")));
                assert!(!uses, "{} uses {other}", path.display());
            }
        }
    }
}

#[test]
fn salt_and_the_engine_do_no_io_and_read_no_clock() {
    for (path, code) in ["salt", "engine"].into_iter().flat_map(code_of) {
        for banned in [
            "std::fs",
            "TcpStream",
            "std::env",
            "tokio::",
            "ratatui",
            "Timestamp::now",
            "Instant::now",
            "SystemTime::now",
        ] {
            assert!(!code.contains(banned), "{} uses {banned}", path.display());
        }
    }
}

fn modules() -> BTreeMap<imports::Module, String> {
    let module = |path: PathBuf| {
        let inside = path.strip_prefix(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap().with_extension("");
        inside.iter().map(|name| name.to_str().unwrap().to_owned()).filter(|name| name != "mod").collect()
    };
    MAY_USE.iter().flat_map(|(layer, _)| code_of(layer)).map(|(path, code)| (module(path), code)).collect()
}

#[test]
fn no_files_or_folders_import_each_other_in_a_circle() {
    let circles = imports::circles(&imports::edges(&modules()));
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_circle_is_found_also_through_a_reexport_or_between_folders() {
    let circles = |files: &[(&str, &str)]| {
        let files = files.iter().map(|(path, code)| (path.split('/').map(String::from).collect(), code.to_string()));
        Vec::from_iter(imports::circles(&imports::edges(&files.collect())))
    };
    let root = ("x", "pub use a::A;\npub use self::b::{B, C as D};");
    assert_eq!(circles(&[root, ("x/a", "use super::D;"), ("x/b", "fn f() { crate::x::A::new(); }")]), ["x/a x/b"]);
    assert_eq!(circles(&[root, ("x/a", "use super::B;"), ("x/b", "use std::fs;")]), [""; 0]);
    let folders =
        [("x", ""), ("x/a", ""), ("x/a/one", "use crate::x::b::B;"), ("x/a/two", ""), ("x/b", "use super::a::two;")];
    assert_eq!(circles(&folders), ["x/a x/b"]);
}

/// A method call needs no import, so the test for circles would not see one between two `impl Engine` blocks.
#[test]
fn only_the_router_has_the_whole_engine_and_only_a_proposal_clears_a_change() {
    for (module, code) in modules() {
        let file = module.join("/");
        assert!(
            !code.contains("impl Engine {") || file == "engine/router" || file.starts_with("engine/ingest/"),
            "{file}"
        );
        assert!(!code.contains("impl Session {") || file.starts_with("session/routing/"), "{file}");
        assert!(!code.contains(".engine_for_tests("), "{file}");
        assert!(!code.contains("::of_proposal") || file == "engine/send/proposal", "{file}");
    }
}
