//! Finds secrets by their place in a command line, a URL or a line of a configuration file.
//!
//! It reads every text of every event, so it is one pass that looks around only at a few marks, and never far back.

use std::cell::Cell;

use super::ordinary::{is_attribute, is_long_version, is_namesake, is_package_name, is_setting, looks_generated};
use super::spans::Span;
use super::words::{SecretWords, is_bare_key};
use super::{collections, diffs};

const FARTHEST_BACK: usize = 256;
const LONGEST_NAME: usize = 64;
/// In output, a bare `key` is mostly that of a map, so its value must look like a generated one.
const SHORTEST_BARE_KEY: usize = 16;

/// How a program takes a password after a one-letter option.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Takes {
    /// Only joined to it. `mysql -p name` prompts, and opens the database `name`.
    Joined(u8),
    Either(u8),
    /// As `user:password`, or Samba's `user%password`.
    WithUser(u8),
    /// Its `-p` means something else, such as a port.
    Nothing,
}

#[rustfmt::skip]
const PROGRAMS: &[(&[&str], Takes)] = &[
    (&["7z", "7za", "mariadb", "mariadb-admin", "mariadb-dump", "mysql", "mysqladmin", "mysqlcheck", "mysqldump",
        "mysqlimport", "mysqlpump", "mysqlshow", "rar", "unrar"], Takes::Joined(b'p')),
    // `login` is the subcommand of docker, podman, helm, oc and az.
    (&["cqlsh", "groupadd", "login", "mongo", "mongodump", "mongorestore", "mongosh", "rabbitmqadmin", "sshpass",
        "useradd", "usermod"], Takes::Either(b'p')),
    (&["ipmitool", "mosquitto_pub", "mosquitto_sub", "sqlcmd", "unzip", "zip"], Takes::Either(b'P')),
    (&["ldapadd", "ldapdelete", "ldapmodify", "ldappasswd", "ldapsearch", "ldapwhoami"], Takes::Either(b'w')),
    (&["redis-cli", "valkey-cli"], Takes::Either(b'a')),
    (&["curl"], Takes::WithUser(b'u')),
    (&["net", "rpcclient", "smbclient"], Takes::WithUser(b'U')),
    (&["cp", "docker", "find", "gcc", "install", "iptables", "journalctl", "mkdir", "mktemp", "nc", "netstat", "nmap",
        "patch", "podman", "ps", "psql", "rsync", "scp", "sftp", "ss", "ssh", "systemctl", "tar"], Takes::Nothing),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// Part of a call, where hiding too much costs little.
    Argument,
    /// What a minion said, which the operator has to be able to read.
    Output,
}

pub(super) fn find(text: &str, words: &SecretWords, origin: Origin, found: &mut Vec<Span>) {
    let scan = Scan { text, bytes: text.as_bytes(), words, origin, has_block: Cell::new(false) };
    let is_mark = |byte: &u8| matches!(byte, b'=' | b':' | b'-' | b'@' | b'\'' | b'|' | b'(');
    let mut at = 0;
    let mut end_of_list = 0;
    while let Some(mark) = scan.bytes[at..].iter().position(is_mark).map(|offset| at + offset) {
        let span = match scan.bytes[mark] {
            b':' if text[mark..].starts_with("://") => scan.url_login(mark + 3),
            b'=' | b':' => {
                let Some(name) = scan.secret_name_before(mark) else {
                    at = mark + 1;
                    continue;
                };
                if mark >= end_of_list
                    && let Some(start) = scan.collection_after(&name, mark)
                {
                    end_of_list = collections::find_inline(text, scan.get(name.clone()), start, found);
                }
                scan.assigned(name, mark)
            }
            b'-' if text[mark..].starts_with("-----BEGIN ") => scan.private_key(mark),
            b'-' => scan.option(mark),
            b'@' => scan.bare_login(mark),
            b'|' => scan.piped_to_chpasswd(mark),
            b'(' => scan.default_of_lookup(mark),
            _ => scan.sql_password(mark),
        };
        let span = span.filter(|span| !span.is_empty());
        at = span.as_ref().map_or(0, |span| span.end).max(mark + 1);
        found.extend(span);
    }
    if scan.has_block.get() {
        collections::find_in_blocks(text, words, diffs::is_diff(text), found);
    }
}

struct Scan<'a> {
    text: &'a str,
    bytes: &'a [u8],
    words: &'a SecretWords,
    origin: Origin,
    /// A secret-looking key has its value on the lines below.
    has_block: Cell<bool>,
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'')
}

impl Scan<'_> {
    /// A space before the start and after the end.
    fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(b' ')
    }

    fn before(&self, at: usize) -> u8 {
        self.byte(at.wrapping_sub(1))
    }

    fn get(&self, span: Span) -> &str {
        self.text.get(span).unwrap_or_default()
    }

    fn back(&self, end: usize, most: usize, goes_on: impl Fn(u8) -> bool) -> usize {
        end - self.bytes[..end].iter().rev().take(most).take_while(|&&byte| goes_on(byte)).count()
    }

    fn ahead(&self, start: usize, most: usize, goes_on: impl Fn(u8) -> bool) -> usize {
        let start = start.min(self.bytes.len());
        start + self.bytes[start..].iter().take(most).take_while(|&&byte| goes_on(byte)).count()
    }

    fn past_spaces(&self, start: usize) -> usize {
        self.ahead(start, LONGEST_NAME, |byte| byte == b' ' || byte == b'\t')
    }

    /// Whether only an indent and the sign of a diff or a comment stand before `at` on its line.
    fn opens_line(&self, at: usize) -> bool {
        let start = self.back(at, FARTHEST_BACK, |byte| b" \t+-#".contains(&byte));
        start == 0 || self.before(start) == b'\n'
    }

    /// A shell's word, without its own quotes or the one that closes the whole command.
    fn word(&self, start: usize) -> Span {
        let first = self.byte(start);
        if is_quote(first) {
            let mut end = start + 1;
            while end < self.bytes.len() && self.bytes[end] != first && self.bytes[end] != b'\n' {
                end += 1 + usize::from(self.bytes[end] == b'\\' && first == b'"');
            }
            // A shell joins quoted parts, which is how a quote gets into a password.
            if !is_quote(self.byte(end + 1)) && self.byte(end + 1) != b'\\' || self.byte(end + 2) == b' ' {
                return start + 1..end.min(self.bytes.len());
            }
        }
        let end = self.ahead(start, usize::MAX, |byte| !byte.is_ascii_whitespace());
        start.min(end)..self.back(end, end.saturating_sub(start), |byte| b"\"',;".contains(&byte))
    }

    /// What is ruled out by its start costs nothing more, however long it is.
    fn is_no_secret(&self, name: &str, start: usize) -> bool {
        let start = start + usize::from(is_quote(self.byte(start)));
        let end = self.ahead(start, FARTHEST_BACK, |byte| !byte.is_ascii_whitespace() && !b"\"',;}".contains(&byte));
        let value = self.get(start.min(end)..end);
        let is_variable = value
            .strip_prefix('$')
            .is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_'));
        if is_namesake(name, value) || is_setting(value) || is_variable {
            return true;
        }
        let is_map_key = is_bare_key(name) && value.len() < SHORTEST_BARE_KEY;
        let is_version = is_package_name(name) && is_long_version(value);
        self.origin == Origin::Output && (is_map_key || is_version || is_attribute(name, value))
    }

    /// The secret-looking name that this `=` or `:` assigns to.
    fn secret_name_before(&self, mark: usize) -> Option<Span> {
        let spaced = self.back(mark, LONGEST_NAME, |byte| byte == b' ' || byte == b'\t');
        let end = spaced - usize::from(is_quote(self.before(spaced)));
        let name = self.back(end, LONGEST_NAME, is_name)..end;
        let is_assignment = self.byte(mark + 1) != self.bytes[mark];
        (is_assignment && self.words.looks_secret(self.get(name.clone()))).then_some(name)
    }

    /// Where a list or a map opens on the line of `name`, as its value. One on the lines below is noted for later.
    fn collection_after(&self, name: &Span, mark: usize) -> Option<usize> {
        let value = self.past_spaces(mark + 1);
        if b"\r\n|>[{".contains(&self.byte(value)) {
            self.has_block.set(true);
        }
        let is_jinja = b"{%".contains(&self.byte(value + 1)) && self.byte(value) == b'{';
        let is_collection = b"[{".contains(&self.byte(value)) && !is_jinja;
        let is_path = self.before(name.start) == b'/';
        (is_collection && !is_path && self.words.names_secret(self.get(name.clone()))).then_some(value)
    }

    /// `name=value`, `name = value`, `name: value` and `"name": "value"`.
    fn assigned(&self, name: Span, mark: usize) -> Option<Span> {
        let Span { start, end } = name;
        let name = self.get(name);
        let is_name_quoted = is_quote(self.byte(end));
        let after = mark + 1 + usize::from(self.get(mark..mark + 2) == "=>");
        let value = self.past_spaces(after);
        let is_tight = self.bytes[mark] == b'=' && end == mark && value == after;
        let is_named = is_tight && self.origin == Origin::Argument || self.words.names_secret(name);
        if !is_named || self.is_no_secret(name, value) {
            return None;
        }
        if is_tight && b"?&".contains(&self.before(start)) {
            let word = self.word(value);
            return Some(word.start..self.ahead(word.start, word.len(), |byte| byte != b'&'));
        }
        if is_tight {
            return Some(self.word(value));
        }
        if self.bytes[mark] == b':' && value == after && !is_name_quoted {
            // `pass:word` is how openssl takes one, and `I@key:value` is a target.
            return (name == "pass" || self.before(start) == b'@').then(|| self.word(value));
        }
        let opens_line = self.opens_line(start);
        let outer = self.before(start);
        if is_quote(self.byte(value)) {
            return (opens_line || is_name_quoted || self.bytes[mark] == b'=').then(|| self.word(value));
        }
        if is_name_quoted {
            return Some(value..self.ahead(value, usize::MAX, |byte| byte.is_ascii_digit()));
        }
        // A quote before the name makes it a header, as in `curl -H 'X-Token: …'`.
        if !opens_line && !is_quote(outer) || b"|>{[".contains(&self.byte(value)) {
            return None;
        }
        let scheme =
            ["Bearer ", "Basic ", "Token "].into_iter().find(|it| self.bytes[value..].starts_with(it.as_bytes()));
        let value = value + scheme.map_or(0, str::len);
        let end = self.ahead(value, usize::MAX, |byte| byte != b'\n' && (opens_line || byte != outer));
        let end = self.back(end, end - value, |byte| byte.is_ascii_whitespace());
        // `passwd: password updated successfully` is a program's message, and only a diff is known to show a file.
        let line = self.back(end.min(mark), FARTHEST_BACK, |byte| byte != b'\n');
        let is_in_diff = opens_line && b"+-".contains(&self.byte(line));
        (is_in_diff || self.bytes[mark] == b'=' || !self.get(value..end).contains(' ')).then_some(value..end)
    }

    /// `scheme://user:password@host`, or a token in the place of the user.
    fn url_login(&self, start: usize) -> Option<Span> {
        let end = self.ahead(start, usize::MAX, |byte| !byte.is_ascii_whitespace() && byte != b'/' && byte != b'"');
        let (login, _) = self.get(start..end).rsplit_once('@')?;
        match login.find(':') {
            Some(colon) => Some(start + colon + 1..start + login.len()),
            None => (login.len() >= 20 && !login.contains('.')).then_some(start..start + login.len()),
        }
    }

    /// `user:password@host`, but no image's digest, mail address or systemd unit.
    fn bare_login(&self, mark: usize) -> Option<Span> {
        let host = self.get(mark + 1..self.ahead(mark + 1, FARTHEST_BACK, is_name));
        let start = self.back(mark, FARTHEST_BACK, |byte| !byte.is_ascii_whitespace() && !b"\"'=(/".contains(&byte));
        let (user, password) = self.get(start..mark).split_once(':')?;
        let is_login = !user.is_empty()
            && user.bytes().all(is_name)
            && !user.bytes().all(|byte| byte.is_ascii_digit())
            && !["mailto", "npm", "sip", "xmpp"].contains(&user)
            && !host.is_empty()
            && !host.starts_with("sha256")
            && !host.ends_with(".service");
        is_login.then_some(mark - password.len()..mark)
    }

    /// `--password word`, and the one-letter options of the programs that we know.
    fn option(&self, mark: usize) -> Option<Span> {
        let is_diff_sign = || self.origin == Origin::Output && self.opens_line(mark);
        if self.before(mark) != b' ' && !is_quote(self.before(mark)) || is_diff_sign() {
            return None;
        }
        let end = self.ahead(mark, LONGEST_NAME, is_name);
        let name = self.get(mark..end).trim_start_matches('-');
        let detached = |end: usize| {
            let value = self.past_spaces(end);
            (value > end && !b"-|&;<>\n".contains(&self.byte(value))).then_some(value)
        };
        if name == "user" || name == "proxy-user" {
            return self.after_user(detached(end).unwrap_or(end + 1));
        }
        let is_long = self.byte(mark + 1) == b'-' || name.bytes().all(|byte| byte.is_ascii_lowercase());
        let letter = self.byte(mark + 1);
        let takes = if b"pPwauU".contains(&letter) { self.program_before(mark) } else { None };
        if is_long && takes != Some(Takes::Joined(letter)) && self.words.names_secret(name) {
            let value = self.word(detached(end).filter(|&value| !self.is_no_secret(name, value))?);
            // A message such as "use --password to set one" names the option too.
            return (self.origin == Origin::Argument || value.len() > 3).then_some(value);
        }
        let joined = Some(mark + 2).filter(|&at| !self.byte(at).is_ascii_whitespace());
        match takes {
            Some(Takes::Joined(wanted)) if wanted == letter => joined,
            Some(Takes::Either(wanted)) if wanted == letter => joined.or_else(|| detached(mark + 2)),
            Some(Takes::WithUser(wanted)) if wanted == letter => {
                return self.after_user(joined.or(detached(mark + 2))?);
            }
            None if letter == b'p' => joined.filter(|&at| looks_generated(self.get(self.word(at)))),
            _ => None,
        }
        .filter(|&value| !self.is_no_secret("password", value))
        .map(|value| self.word(value))
    }

    fn after_user(&self, start: usize) -> Option<Span> {
        let word = self.word(start);
        let (user, password) = self.get(word.clone()).split_once([':', '%'])?;
        // A container's `--user 1000:1000` or `www:www` names a group.
        let is_group = password == user || password.len() <= 5 && password.parse::<u16>().is_ok();
        (!is_group).then_some(word.end - password.len()..word.end)
    }

    /// The nearest program that we know in this command, which may follow `sudo`, `ssh host` or `docker exec`.
    fn program_before(&self, at: usize) -> Option<Takes> {
        let start = self.back(at, FARTHEST_BACK, |byte| !b"\n;|&".contains(&byte));
        let words = self.bytes[start..at].rsplit(|&byte| byte == b' ' || is_quote(byte));
        let names = words.filter_map(|word| word.rsplit(|byte| b"/(`".contains(byte)).next());
        let takes = |name: &[u8]| PROGRAMS.iter().find(|(known, _)| known.iter().any(|it| it.as_bytes() == name));
        names.filter_map(takes).map(|(_, takes)| *takes).next()
    }

    /// `IDENTIFIED BY 'word'` and `PASSWORD 'word'`.
    fn sql_password(&self, quote: usize) -> Option<Span> {
        let end = self.back(quote, 2, |byte| byte == b' ' || byte == b'(');
        let follows = |words: &str| {
            end.checked_sub(words.len()).is_some_and(|start| self.get(start..end).eq_ignore_ascii_case(words))
        };
        let is_statement = follows("identified by")
            || follows("with password")
            || follows("encrypted password")
            || self.bytes[..end].ends_with(b"PASSWORD");
        (end < quote && is_statement).then(|| self.word(quote))
    }

    /// The default in `pillar.get('db:password', 'word')`. A render error quotes the template's lines around its own.
    fn default_of_lookup(&self, bracket: usize) -> Option<Span> {
        let function_end = self.back(bracket, 2, |byte| byte == b']' || is_quote(byte));
        if !self.bytes[..function_end].ends_with(b"get") {
            return None;
        }
        let key = self.quoted(self.past_spaces(bracket + 1))?;
        let comma = self.past_spaces(key.end + 1);
        let start = self.past_spaces(comma + 1);
        let is_named = self.bytes.get(start..).is_some_and(|rest| rest.starts_with(b"default="));
        let default = self.quoted(if is_named { start + "default=".len() } else { start })?;
        let name = self.get(key).rsplit(':').next()?;
        let is_secret = self.words.names_secret(name) && !is_bare_key(name) && !is_setting(self.get(default.clone()));
        (self.byte(comma) == b',' && is_secret).then_some(default)
    }

    /// What stands between the quote at `start` and its twin on the same line.
    fn quoted(&self, start: usize) -> Option<Span> {
        let quote = self.byte(start);
        let end = self.ahead(start + 1, FARTHEST_BACK, |byte| byte != quote && byte != b'\n');
        (is_quote(quote) && self.byte(end) == quote).then_some(start + 1..end)
    }

    /// `echo user:password | chpasswd`.
    fn piped_to_chpasswd(&self, pipe: usize) -> Option<Span> {
        let next = self.get(pipe..self.ahead(pipe + 1, 32, |byte| byte.is_ascii_lowercase() || b" /".contains(&byte)));
        if !next.contains("chpasswd") {
            return None;
        }
        let end = self.back(pipe, 4, |byte| byte == b' ' || is_quote(byte));
        let start = self.back(end, FARTHEST_BACK, |byte| byte != b'\n');
        let (_, password) = self.get(start..end).rsplit_once("echo ")?.1.split_once(':')?;
        Some(end - password.len()..end)
    }

    /// All between the armour lines, or to the end of a text that was cut.
    fn private_key(&self, mark: usize) -> Option<Span> {
        let label = mark + "-----BEGIN ".len();
        let end = self.ahead(label, LONGEST_NAME, |byte| byte != b'-');
        if !self.get(label..end).contains("PRIVATE KEY") {
            return None;
        }
        let start = self.ahead(end, 8, |byte| byte == b'-');
        let start = start + usize::from(self.bytes.get(start) == Some(&b'\n'));
        let body = self.text.get(start..)?;
        let body = body.split_once("-----END ").map_or(body, |(body, _)| body);
        // The last line break stays, and so does the sign that a diff puts after it.
        let last_break = body.rfind('\n').filter(|at| body.len() - at <= 2);
        Some(start..start + last_break.unwrap_or(body.len()))
    }
}
