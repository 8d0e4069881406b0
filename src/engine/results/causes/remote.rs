//! Finds the server, the URL or the port that a text names.

use std::sync::LazyLock;

use regex::Regex;

use super::troubles::Scope;
use super::words::{is_english, is_script};

const OF_MANUALS: [&str; 6] = ["/docs/", "/help/", "/wiki/", "/faq", "/issues", "//docs."];

fn compiled(pattern: &str) -> Option<Regex> {
    Regex::new(pattern).ok()
}

static URL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compiled(r#"([a-z][a-z0-9+]*)://(?:[^/ '"]*@)?(\[[0-9a-f:]+\]|[A-Za-z0-9_.<>-]+)(?::([0-9]+))?(/[^ '"?)]*)?"#)
});
static HOST_AND_PORT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compiled(concat!(
        r#"([A-Za-z0-9_.<>-]+)['"]?(?: \([0-9a-f.:]+\))?,? port[ =]([0-9]+)"#,
        r#"|(?:^|[ '"(=@]|[A-Z]:)((?:[0-9]+\.){3}[0-9]+|[A-Za-z<][A-Za-z0-9_.<>-]*):([0-9]{2,5})(?:[ '"),./\]\\]|: |:?$)"#,
        r"|(?:-h|--host)[ =]([A-Za-z0-9_.<>-]+) (?:[^|;&\n]* )?(?:-[pP]|--port)[ =]?([0-9]+)",
        r"|([A-Za-z0-9_.<>-]+)\)?[|(\[][0-9a-f.:]+[|)\]]:([0-9]+)|\('([A-Za-z0-9_.<>-]+)', ([0-9]{2,5})\)",
    ))
});
static HOST: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compiled(concat!(
        r#"(?:[Rr]esolv(?:e|ing)(?: host(?:name| address)?| proxy| server| address| name)?:?|"#,
        r"resolution for|host name|server host|[Uu]nknown host:?|",
        r#"HostException:|lookup|ENOTFOUND|EAI_AGAIN|getaddrinfo for) ['"‘]?([A-Za-z0-9_<][A-Za-z0-9_.<>-]*)"#,
    ))
});
/// A host that a command is given with no port.
static HOST_ALONE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compiled(r"(?: -h | --host[ =]|(?:^| )[a-z][a-z0-9_-]*@)([A-Za-z0-9<][A-Za-z0-9_.<>-]+)(?:[ :]|$)")
});
/// A host and a port that a command is given as two arguments.
static HOST_APART: LazyLock<Option<Regex>> = LazyLock::new(|| {
    const HOST: &str = r"[ @]((?:[0-9]+\.){3}[0-9]+|localhost|(?:[a-z<][a-z0-9<>-]*\.)+[a-z]{2,})";
    const OPTION: &str = r" (?:-[pP]|--port)[ =]?([0-9]{2,5})";
    compiled(&format!(
        r"{HOST} ([0-9]{{2,5}})$|{HOST}(?: [^|;&\n]*)?{OPTION}(?: |$)|{OPTION}(?: [^|;&\n]*?)??{HOST}(?: |$)"
    ))
});
static PORT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compiled(r"(?:(?:[0-9]\.[0-9]+|localhost|[\]* :]):|[Pp]ort:?[ =]|', )([0-9]{2,5})(?:[^0-9.:]|[.:](?:[^0-9]|$)|$)")
});

fn all<'a>(pattern: &'static LazyLock<Option<Regex>>, text: &'a str) -> impl Iterator<Item = regex::Captures<'a>> {
    pattern.iter().flat_map(move |pattern| pattern.captures_iter(text))
}

/// Far cheaper than the patterns.
fn may_name_port(text: &str) -> bool {
    text.as_bytes().windows(2).any(|pair| b" :=pP".contains(&pair[0]) && pair[1].is_ascii_digit())
}

/// The remote ends that a text names, as exactly as `scope` asks: a host, a host and port, or those and a path.
pub(super) fn ends_in(text: &str, scope: Scope) -> Vec<String> {
    let end = |host: &str, port: &str| {
        let host = host.trim_end_matches('.');
        if scope == Scope::Host || port.is_empty() { host.to_owned() } else { format!("{host}:{port}") }
    };
    if scope == Scope::Host
        && let Some(found) = all(&HOST, text).find(|found| !is_english(&found[1]))
    {
        return vec![end(&found[1], "")];
    }
    // What a client says that it connected to outranks the URL, which it may have asked a proxy for.
    if scope != Scope::Resource && may_name_port(text) {
        for found in all(&HOST_AND_PORT, text) {
            let parts: Vec<&str> = found.iter().skip(1).flatten().map(|part| part.as_str()).collect();
            if !is_script(parts[0]) && !["on", "to", "at", "the"].contains(&parts[0]) {
                return vec![end(parts[0], parts[1])];
            }
        }
    }
    let mut ends = Vec::new();
    if !text.contains("://") {
        if scope != Scope::Resource && (text.contains("-h") || text.contains('@')) {
            ends.extend(all(&HOST_ALONE, text).take(1).map(|found| end(&found[1], "")));
        }
        return ends;
    }
    for found in all(&URL, text) {
        let path = found.get(4).map_or("", |path| path.as_str()).trim_end_matches([':', ',', '.']);
        // A link to a manual is not where the client went.
        let is_manual = scope != Scope::Resource
            && (OF_MANUALS.iter().any(|part| found[0].contains(part)) || path.ends_with(".html"));
        let usual_port = match &found[1] {
            "salt" => continue,
            _ if is_manual => continue,
            "http" => "80",
            "https" => "443",
            "ssh" => "22",
            _ => "",
        };
        let server = end(&found[2], found.get(3).map_or(usual_port, |port| port.as_str()));
        ends.push(if scope == Scope::Resource { server + path } else { server });
    }
    ends.dedup();
    ends
}

/// As [`ends_in`], for a command line.
pub(super) fn ends_in_command(command: &str, scope: Scope) -> Vec<String> {
    let ends = ends_in(command, scope);
    if ends.iter().any(|end| end.contains(':')) || scope == Scope::Resource || !may_name_port(command) {
        return ends;
    }
    let Some(found) = all(&HOST_APART, command).next() else { return ends };
    let (ports, hosts): (Vec<&str>, Vec<&str>) =
        found.iter().skip(1).flatten().map(|part| part.as_str()).partition(|part| part.parse::<u32>().is_ok());
    match (&hosts[..], &ports[..]) {
        _ if ends.first().is_some_and(|end| !hosts.contains(&end.as_str())) => ends,
        ([host], _) if scope == Scope::Host => vec![(*host).to_owned()],
        ([host], [port]) => vec![format!("{host}:{port}")],
        _ => ends,
    }
}

/// The port of an address such as `0.0.0.0:80`, or that follows the word.
pub(super) fn port_in(text: &str) -> Option<String> {
    if !may_name_port(text) {
        return None;
    }
    Some(all(&PORT, text).next()?[1].to_owned())
}

/// Salt's own downloads give only the path in some states, such as `archive.extracted`.
pub(super) fn is_download_by_salt(line: &str) -> bool {
    line.contains("Error: ") && line.contains(" reading /")
}
