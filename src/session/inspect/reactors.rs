//! The reactor map with its files looked up, and the master's log.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use jiff::tz::TimeZone;

use super::files;
use super::requests::{is_on_master, master_setting};
use crate::engine::checks::{self, Gap, Gathered, LoggedError, Reactor, ReactorFileStatus, ReactorWatch, salt_url};
use crate::salt::secrets::Masker;
use crate::salt::target::Glob;
use crate::salt::{Call, MAX_DEPTH, yaml};
use crate::session::context::Context;

const LOG_BYTES: u64 = 1 << 20;

/// The map or the log is left empty if this user cannot read it.
pub async fn reactor_watch(context: &Context) -> ReactorWatch {
    let (reactors, log_errors) = tokio::join!(resolved(context), logged(context));
    ReactorWatch { reactors: reactors.unwrap_or_default(), log_errors: log_errors.unwrap_or_default() }
}

pub async fn logged(context: &Context) -> Gathered<Vec<LoggedError>> {
    let log = context.gate.log_tail(LOG_BYTES).await.map_err(Gap::request)?;
    // A gitfs remote's URL may hold a password, which the masker finds in an argument.
    let masker = Masker::default();
    let masked = |LoggedError { time, message }| {
        let call = masker.call(&Call::new("test.echo").arg(&message));
        LoggedError { time, message: call.args.iter().map(|message| message.value().text()).collect() }
    };
    Ok(checks::log_errors(&log, &TimeZone::system()).into_iter().map(masked).collect())
}

pub async fn resolved(context: &Context) -> Gathered<Vec<Reactor>> {
    let mut setting = master_setting(context, "reactor").await?;
    if let Some(path) = setting.value().as_str().filter(|path| !path.is_empty()).map(String::from) {
        if !is_on_master(context) {
            return Err(Gap::ReactorMapOnMaster(path));
        }
        let text = files::read_local(path.clone().into()).await?;
        setting =
            yaml::parse(&text, MAX_DEPTH).map_err(|error| Gap::ReactorMapInvalid { path, error: error.to_string() })?;
    }
    let mut reactors = Reactor::read_map(setting.value());
    let mut listings = BTreeMap::new();
    for file in reactors.iter_mut().flat_map(|reactor| &mut reactor.files).collect::<Vec<_>>() {
        let Some((path, saltenv)) = salt_url(&file.name, "base") else {
            file.status = on_disk(context, &file.name);
            continue;
        };
        if !listings.contains_key(saltenv) {
            listings.insert(saltenv.to_owned(), files::list(context, saltenv, None).await);
        }
        file.status = match &listings[saltenv] {
            Ok(paths) if paths.contains(path) => ReactorFileStatus::Found,
            Ok(_) => ReactorFileStatus::Missing,
            Err(why) => ReactorFileStatus::Unknown(why.clone()),
        };
    }
    Ok(reactors)
}

fn on_disk(context: &Context, name: &str) -> ReactorFileStatus {
    let (folder, pattern) = name.rsplit_once('/').unwrap_or_default();
    if !is_on_master(context) {
        return ReactorFileStatus::Unknown(Gap::PathOnMaster(name.to_owned()));
    }
    if !name.starts_with('/') || folder.contains(['*', '?', '[']) {
        return ReactorFileStatus::Unknown(Gap::PathUnsearchable(name.to_owned()));
    }
    let glob = Glob::new(pattern);
    let matches =
        |entry: std::fs::DirEntry| glob.matches(&entry.file_name().to_string_lossy()) && entry.path().exists();
    match std::fs::read_dir(Path::new("/").join(folder)).map(|entries| entries.flatten().any(matches)) {
        Ok(true) => ReactorFileStatus::Found,
        Err(error) if error.kind() != ErrorKind::NotFound => {
            ReactorFileStatus::Unknown(Gap::Unreadable { path: folder.to_owned(), error: error.to_string() })
        }
        _ => ReactorFileStatus::Missing,
    }
}
