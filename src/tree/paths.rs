//! How Salt names the files of a tree: SLS names, `salt://` URLs, includes and Jinja's imports.

use std::sync::LazyLock;

use regex::Regex;

/// The two files that an SLS name can stand for, in the order that Salt tries them.
pub fn sls_paths(name: &str) -> [String; 2] {
    let stem = name.replace('.', "/");
    [format!("{stem}.sls"), format!("{stem}/init.sls")]
}

/// The name of the SLS in this file, if it is one.
pub fn sls_name(path: &str) -> Option<String> {
    let stem = path.strip_suffix(".sls").filter(|stem| *stem != "top")?;
    Some(stem.strip_suffix("/init").unwrap_or(stem).replace('/', "."))
}

/// Without `.` and `..`. `None` for a path that climbs above its start.
pub fn normalized(path: &str) -> Option<String> {
    let mut steps = Vec::new();
    for step in path.split('/') {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()?),
            step => steps.push(step),
        }
    }
    Some(steps.join("/"))
}

/// The folder of a file, which Jinja knows as `tpldir`.
pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Each `salt://` path in a text.
pub fn salt_paths(text: &str) -> impl Iterator<Item = String> {
    static URL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"salt://([^\s'"?,\])]+)"#).expect("the pattern is valid"));
    URL.captures_iter(text).filter_map(|found| normalized(found[1].trim_end_matches(['.', ':'])))
}

/// Salt's loader takes a name that starts with a dot as relative to the importing file.
pub fn template_path(importer: &str, written: &str) -> Option<String> {
    let is_relative = written.starts_with("./") || written.starts_with("../");
    normalized(&if is_relative { format!("{}/{written}", folder_of(importer)) } else { written.to_owned() })
}

/// The full name of an included SLS. Each leading dot after the first climbs one folder.
pub fn included_name(includer: &str, written: &str) -> String {
    let name = written.trim_start_matches('.');
    let Some(climbs) = (written.len() - name.len()).checked_sub(1) else { return name.to_owned() };
    let mut steps: Vec<&str> = folder_of(includer).split('/').filter(|step| !step.is_empty()).collect();
    steps.truncate(steps.len().saturating_sub(climbs));
    if !name.is_empty() {
        steps.push(name);
    }
    steps.join(".")
}
