//! The reactor map with its files looked up, and the master's log.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Handle, files, is_on_master, master_setting, section};
use crate::engine::checks::{self, Gathered, PageRequest, Reactor, ReactorFile, ReactorWatch, Standing, salt_url};
use crate::engine::page::{Link, Node, Page, Tone};
use crate::salt::secrets::Masker;
use crate::salt::target::Glob;
use crate::salt::{Call, MAX_DEPTH, yaml};

const LOG_BYTES: u64 = 1 << 20;
const ERRORS_SHOWN: usize = 40;

/// Whatever of the two this user cannot read is empty.
pub async fn reactor_watch(handle: &Handle) -> ReactorWatch {
    let (reactors, log_errors) = tokio::join!(resolved(handle), logged(handle));
    ReactorWatch { reactors: reactors.unwrap_or_default(), log_errors: log_errors.unwrap_or_default() }
}

pub async fn logged(handle: &Handle) -> Gathered<Vec<(Option<Timestamp>, String)>> {
    let log = handle.gate.log_tail(LOG_BYTES).await.map_err(|error| error.to_string())?;
    // A gitfs remote's URL may hold a password, which the masker finds in an argument.
    let masker = Masker::default();
    let masked = |(time, message): (_, String)| {
        let call = masker.call(&Call::new("test.echo").arg(&message));
        (time, call.args.iter().map(|message| message.value().text()).collect())
    };
    Ok(checks::log_errors(&log, &TimeZone::system()).into_iter().map(masked).collect())
}

pub async fn resolved(handle: &Handle) -> Gathered<Vec<Reactor>> {
    let mut setting = master_setting(handle, "reactor").await?;
    if let Some(path) = setting.value().as_str().filter(|path| !path.is_empty()).map(String::from) {
        if !is_on_master(handle) {
            return Err(format!("the reactor map is in {path}, which can only be read on the master"));
        }
        let text = files::read_local(path.clone().into()).await?;
        setting = yaml::parse(&text, MAX_DEPTH)
            .map_err(|error| format!("the reactor map {path} is not valid YAML: {error}"))?;
    }
    let mut reactors = Reactor::read_map(setting.value());
    let mut listings = BTreeMap::new();
    for file in reactors.iter_mut().flat_map(|reactor| &mut reactor.files).collect::<Vec<_>>() {
        let Some((path, saltenv)) = salt_url(&file.name, "base") else {
            file.standing = on_disk(handle, &file.name);
            continue;
        };
        if !listings.contains_key(saltenv) {
            listings.insert(saltenv.to_owned(), files::list(handle, saltenv, None).await);
        }
        file.standing = match &listings[saltenv] {
            Ok(paths) if paths.contains(path) => Standing::Found,
            Ok(_) => Standing::Missing,
            Err(why) => Standing::Unknown(why.clone()),
        };
    }
    Ok(reactors)
}

fn on_disk(handle: &Handle, name: &str) -> Standing {
    let (folder, pattern) = name.rsplit_once('/').unwrap_or_default();
    if !is_on_master(handle) {
        return Standing::Unknown(format!("{name} is a path, which can only be looked for on the master"));
    }
    if !name.starts_with('/') || folder.contains(['*', '?', '[']) {
        return Standing::Unknown(format!("{name} is relative or has a glob in a folder's name; look for it by hand"));
    }
    let glob = Glob::new(pattern);
    let matches =
        |entry: std::fs::DirEntry| glob.matches(&entry.file_name().to_string_lossy()) && entry.path().exists();
    match std::fs::read_dir(Path::new("/").join(folder)).map(|entries| entries.flatten().any(matches)) {
        Ok(true) => Standing::Found,
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Standing::Unknown(format!("cannot read {folder}: {error}"))
        }
        _ => Standing::Missing,
    }
}

pub async fn page(handle: &Handle) -> Gathered<Page> {
    let (reactors, errors) = tokio::join!(resolved(handle), logged(handle));
    let reactors = reactors?;
    let missing = reactors.iter().flat_map(|it| &it.files).filter(|file| file.standing == Standing::Missing).count();
    let map = reactors.iter().map(|reactor| Node::plain(&reactor.tag).unfolded(reactor.files.iter().map(file_node)));
    let error_node = |(time, message): (Option<Timestamp>, String)| {
        let time = time.map(|time| TimeZone::system().to_datetime(time).strftime("%b %d %H:%M:%S  ").to_string());
        Node::new(format!("{}{message}", time.unwrap_or_default()), Tone::Bad)
    };
    let errors = errors.map(|errors| errors.into_iter().rev().take(ERRORS_SHOWN).map(error_node).collect());
    let nodes = vec![
        section("Events and their files", Ok(map.collect()), "None. `reactor` in the master's config sets them up."),
        section("Reactor and file server errors, newest first", errors, "None in the end of the master's log."),
    ];
    let summary = format!("{}; {missing} missing", crate::session::counted(reactors.len(), "reactor"));
    Ok(Page { title: "Reactors".to_owned(), summary, nodes })
}

fn file_node(ReactorFile { name, standing }: &ReactorFile) -> Node {
    let (text, tone) = match standing {
        Standing::Found => (format!("found    {name}"), Tone::Good),
        Standing::Missing => (format!("missing  {name}"), Tone::Bad),
        Standing::Unknown(why) => (format!("unknown  {name}: {why}"), Tone::Warning),
    };
    let query = salt_url(name, "base").map(|(path, saltenv)| match standing {
        Standing::Missing => PageRequest::MissingSource { url: name.clone(), saltenv: saltenv.to_owned() },
        _ => PageRequest::File { path: path.to_owned(), saltenv: saltenv.to_owned() },
    });
    Node { link: query.map(Link::Page), ..Node::new(text, tone) }
}
