//! Recognises trouble with another machine, and finds which machine it was.

use std::sync::LazyLock;

use regex::Regex;

/// For each trouble, its usual name and the ways in which clients word it, in lower case.
const TROUBLES: &[(&str, &str)] = &[
    (
        UNRESOLVED,
        "name or service not known|failure in name resolution|could not resolve|couldn't resolve|failure resolving|\
         unable to resolve host address|no such host|enotfound|eai_again|could not translate host name|\
         no address associated with hostname|nodename nor servname",
    ),
    (
        UNTRUSTED,
        "certificate verify failed|certificate_verify_failed|ssl certificate problem|certificate verification failed|\
         self-signed certificate|self signed certificate|x509: certificate|is not trusted|cannot verify",
    ),
    ("No route to host", "no route to host|ehostunreach"),
    ("Network is unreachable", "network is unreachable|enetunreach"),
    ("Connection timed out", "timed out|etimedout|i/o timeout|timeout while connecting|timeout during request"),
    ("Connection refused", "connection refused|econnrefused|couldn't connect to server|could not connect to server"),
    ("Connection reset", "connection reset|econnreset|empty reply from server"),
];
const UNRESOLVED: &str = "Name does not resolve";
const UNTRUSTED: &str = "Certificate not trusted";

/// These troubles have several reasons, which only the client's own words give.
pub(super) fn needs_own_words(trouble: &str) -> bool {
    [UNRESOLVED, UNTRUSTED].contains(&trouble)
}

fn compiled(pattern: &str) -> Option<Regex> {
    Regex::new(pattern).ok()
}

static STATUS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compiled(concat!(
        r"(?:http(?:/[0-9.]+| error| status)?|returned error|status code|response\.\.\.|npm err(?:or|!)|^error):? ([45][0-9]{2})(?:[^0-9]|$)",
        r"|(?:^| )([45][0-9]{2}):? +(?:not found|file not found|unauthorized|forbidden|service unavailable|bad gateway|",
        r"internal server|gateway time|too many requests|client error|server error)",
    ))
});
static URL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compiled(r#"([a-z][a-z0-9+]*)://(?:[^/ '"]*@)?(\[[0-9a-f:]+\]|[A-Za-z0-9_.<>-]+)(?::([0-9]+))?(/[^ '"?)]*)?"#)
});
static HOST_AND_PORT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compiled(concat!(
        r#"([A-Za-z0-9_.<>-]+)['"]?(?: \([0-9a-f.:]+\))?,? port[ =]([0-9]+)"#,
        r"|(?:^|[ '(])((?:[0-9]+\.){3}[0-9]+|[A-Za-z<][A-Za-z0-9_.<>-]*):([0-9]{2,5})(?:[ '),.]|: |$)",
    ))
});
static UNRESOLVED_HOST: LazyLock<Option<Regex>> = LazyLock::new(|| {
    compiled(
        r#"(?:resolve(?: host(?:name| address)?| proxy)?:?|resolving|host name|lookup|ENOTFOUND|EAI_AGAIN) ['"‘]?([A-Za-z0-9_.<>-]+)"#,
    )
});

pub(super) struct RemoteTrouble {
    pub name: String,
    /// Whether it concerns one resource, as a 404 does, and not the whole server.
    is_of_resource: bool,
}

pub(super) fn trouble_in(lower_case: &str) -> Option<RemoteTrouble> {
    let named = TROUBLES.iter().find(|(_, wordings)| wordings.split('|').any(|wording| lower_case.contains(wording)));
    if let Some((name, _)) = named {
        return Some(RemoteTrouble { name: (*name).to_owned(), is_of_resource: false });
    }
    let is_status = |word: &str| word.len() == 3 && word.starts_with(['4', '5']);
    lower_case.split(|letter: char| !letter.is_ascii_digit()).find(|word| is_status(word))?;
    let found = STATUS.as_ref()?.captures(lower_case)?;
    let status = found.get(1).or(found.get(2))?.as_str();
    let is_of_server = status.starts_with('5') || ["401", "403", "407", "429"].contains(&status);
    Some(RemoteTrouble { name: format!("HTTP {status}"), is_of_resource: !is_of_server })
}

impl RemoteTrouble {
    /// The remote end, from the first of `texts` that names one. A text that names several leaves it open.
    pub fn remote_end<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> Option<String> {
        let mut ends = texts.into_iter().map(|text| self.ends_in(text)).find(|ends| !ends.is_empty())?;
        ends.dedup();
        if ends.len() == 1 { ends.pop() } else { None }
    }

    /// Salt's own downloads give only the path in some states, such as `archive.extracted`.
    pub fn is_of_unnamed_server(&self, line: &str) -> bool {
        !self.is_of_resource && line.contains("Error: ") && line.contains(" reading /")
    }

    fn ends_in(&self, text: &str) -> Vec<String> {
        let all = |pattern: &'static LazyLock<Option<Regex>>| pattern.iter().flat_map(|it| it.captures_iter(text));
        let end = |host: &str, port: &str| {
            let host = host.trim_end_matches('.');
            if self.name == UNRESOLVED || port.is_empty() { host.to_owned() } else { format!("{host}:{port}") }
        };
        let mut ends: Vec<String> = Vec::new();
        if self.name == UNRESOLVED {
            ends.extend(all(&UNRESOLVED_HOST).map(|found| end(&found[1], "")).take(1));
        }
        // What a client says that it connected to outranks the URL, which it may have asked a proxy for.
        if ends.is_empty() && !self.is_of_resource {
            let pairs = all(&HOST_AND_PORT).filter_map(|found| {
                Some(end(found.get(1).or(found.get(3))?.as_str(), found.get(2).or(found.get(4))?.as_str()))
            });
            ends.extend(pairs.take(1));
        }
        if ends.is_empty() {
            // A link to a manual is not where the client went.
            let is_manual = |found: &regex::Captures| ["/docs/", "/help/"].iter().any(|part| found[0].contains(part));
            let urls = all(&URL).filter(|found| &found[1] != "salt" && (self.is_of_resource || !is_manual(found)));
            ends.extend(urls.map(|found| {
                let usual_port = match &found[1] {
                    "http" => "80",
                    "https" => "443",
                    "ssh" => "22",
                    _ => "",
                };
                let server = end(&found[2], found.get(3).map_or(usual_port, |port| port.as_str()));
                let path = if self.is_of_resource { found.get(4).map_or("", |path| path.as_str()) } else { "" };
                server + path.trim_end_matches([':', ',', '.'])
            }));
        }
        ends
    }
}
