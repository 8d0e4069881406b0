//! Tells the values that are no secret, even where a secret-looking key stands above them.

use super::words::{describes, last_word, names_password};

/// What configuration files and Salt's own changes say in the place of a secret.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "absent", "argument", "auto", "compat", "default", "disabled", "enabled", "false", "files", "no", "none", "null",
    "off", "on", "option", "optional", "present", "required", "requires", "true", "yes", "*", ".*", ".+",
];
/// What Salt's changes say of a package or a file, in the place of a version or a diff.
const OUTCOMES: &[&str] =
    &["", "installed", "latest", "new", "New file", "purged", "removed", "Replace binary file", "upgraded"];
#[rustfmt::skip]
const PLACES: &[&str] = &[
    "/data/", "/dev/", "/etc/", "/home/", "/mnt/", "/opt/", "/root/", "/run/", "/srv/", "/tmp/", "/usr/", "/var/",
    "./", "~/", "file://", "salt://", "sdb://", "${", "$(", "{{",
];
const LONGEST_NAME: usize = 32;
const LONGEST_COUNT: usize = 5;
const LONGEST_VERSION: usize = 64;

/// Whether a value switches something on or off, or says where a secret is kept.
pub(super) fn is_setting(value: &str) -> bool {
    SETTINGS.iter().any(|setting| value.eq_ignore_ascii_case(setting))
        || PLACES.iter().any(|place| value.starts_with(place))
}

pub(super) fn is_outcome(value: &str) -> bool {
    OUTCOMES.iter().any(|outcome| value.eq_ignore_ascii_case(outcome))
}

/// Whether the key's name and the value's shape agree that this is a mode, an owner, a version or a file's path.
pub(super) fn is_attribute(key: &str, value: &str) -> bool {
    match last_word(key).as_str() {
        "mode" | "perms" | "permissions" | "umask" => is_mode(value),
        "owner" | "user" | "group" | "runas" => is_plain_word(value) || is_number(value),
        "uid" | "gid" => is_number(value),
        "version" | "release" => is_version(value) || is_outcome(value),
        _ => describes(key) && is_setting(value),
    }
}

/// Whether the key can be the name of a package, as `base-passwd` and `libsecret-1-0` are.
pub(super) fn is_package_name(key: &str) -> bool {
    let is_field = key.rsplit(['-', '.']).next().is_some_and(|last| last.eq_ignore_ascii_case("password"));
    !is_field && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-+.:=".contains(&byte))
}

/// As dpkg, rpm and pip write them: `3.6.1`, `1:4.13+dfsg1-1`, `v2.0`, `37-2` or `20230311`.
pub(super) fn is_version(value: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".+~:_-,".contains(&byte);
    let mixes_cases = value.contains(char::is_lowercase) && value.contains(char::is_uppercase);
    if value.len() > LONGEST_VERSION || mixes_cases || !value.bytes().all(is_allowed) {
        return false;
    }
    let version = match value.split_once(':') {
        Some((epoch, version)) if epoch.len() <= 2 && is_number(epoch) => version,
        _ => value.strip_prefix('v').unwrap_or(value),
    };
    let digits = version.bytes().take_while(u8::is_ascii_digit).count();
    match version.as_bytes()[digits..] {
        [b'.', b'0'..=b'9', ..] => (1..=8).contains(&digits),
        [b'-', b'0'..=b'9', ..] if (1..=3).contains(&digits) => true,
        [] if (1..=3).contains(&digits) => true,
        [] | [b'-' | b'+' | b'~' | b'u', ..] => digits == 8 && version.starts_with("20"),
        _ => false,
    }
}

/// A short number alone is too little to tell a package's version from a PIN.
pub(super) fn is_long_version(value: &str) -> bool {
    is_version(value) && (value.len() > 3 || value.contains('.'))
}

fn is_mode(value: &str) -> bool {
    (3..=5).contains(&value.len()) && value.bytes().all(|byte| matches!(byte, b'0'..=b'7'))
}

fn is_number(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether it reads like the name of a package, a user or a file: `nginx`, `Debian`, `www-data` or `php8.2-fpm`.
pub fn is_plain_word(value: &str) -> bool {
    let [first, rest @ ..] = value.as_bytes() else { return false };
    let is_allowed = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_.".contains(byte);
    let numbers = value.split(|letter: char| !letter.is_ascii_digit()).filter(|run| !run.is_empty()).count();
    let may_open = first.is_ascii_lowercase() || *first == b'_' || first.is_ascii_uppercase() && numbers == 0;
    may_open && rest.iter().all(is_allowed) && value.len() <= LONGEST_NAME && numbers <= 2
}

/// `S3cret` does; `2222`, `80:80/tcp`, `print` and `/path` do not.
pub(super) fn looks_generated(word: &str) -> bool {
    let bare = word.trim_end_matches("/tcp").trim_end_matches("/udp");
    let has = |kind: fn(&u8) -> bool| bare.as_bytes().iter().any(kind);
    let lower = has(u8::is_ascii_lowercase);
    let upper = has(u8::is_ascii_uppercase);
    let digit = has(u8::is_ascii_digit);
    bare.len() >= 6 && !bare.starts_with(['/', '=']) && (lower && upper || (lower || upper) && digit)
}

/// The shell's working directory, nginx's upstreams, a count of keys and the address of a repository's public key
/// have the names of secrets, and only their values tell.
pub(super) fn is_namesake(key: &str, value: &str) -> bool {
    match key {
        "PWD" | "OLDPWD" | "pwd" => value == "/" || value == "/root" || value == "/tmp" || is_setting(value),
        "proxy_pass" | "fastcgi_pass" | "uwsgi_pass" | "scgi_pass" | "grpc_pass" | "ProxyPass" => {
            let has_port = value.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            has_port || value.contains("://") || value.starts_with("unix:")
        }
        _ if value.starts_with("https://") || value.starts_with("http://") => {
            key.to_ascii_lowercase().contains("key") && !names_password(key) && !value.contains(['@', '?'])
        }
        _ => is_number(value) && value.len() <= LONGEST_COUNT && (key.ends_with("keys") || key.ends_with("tokens")),
    }
}
