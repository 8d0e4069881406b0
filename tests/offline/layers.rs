//! The layers import only downward, as `docs/architecture.md` has them.

use std::path::{Path, PathBuf};

const MAY_USE: [(&str, &[&str]); 10] = [
    ("salt", &[]),
    ("master", &["salt"]),
    ("engine", &["salt"]),
    ("saved", &["salt", "engine"]),
    ("export", &["salt", "engine"]),
    ("store", &["salt", "engine"]),
    ("session", &["salt", "master", "saved", "engine", "store"]),
    ("demo", &["salt", "master"]),
    ("tui", &["salt", "engine", "export", "store", "session"]),
    ("cli", &["salt", "engine", "export", "store", "session", "demo", "tui"]),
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
