//! Reads the master's file server, for the questions that show its files.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::salt::{Call, decode};
use crate::session::{Context, Gap, Gathered};
use crate::worker::blocking;

const LARGEST_SHOWN: u64 = 1 << 20;

/// The path and environment of a `salt://` URL, which may name an environment of its own.
pub fn salt_url<'a>(url: &'a str, saltenv: &'a str) -> Option<(&'a str, &'a str)> {
    let rest = url.strip_prefix("salt://")?;
    let (path, saltenv) = rest.split_once("?saltenv=").unwrap_or((rest, saltenv));
    Some((path.trim_start_matches('/'), saltenv))
}

/// In the order that the master tries them.
pub async fn backends(context: &Context) -> Gathered<Vec<String>> {
    Ok(context.master_setting("fileserver_backend").await?.value().strings().map(String::from).collect())
}

pub async fn has_gitfs(context: &Context) -> Gathered<bool> {
    Ok(backends(context).await?.iter().any(|name| name.starts_with("git")))
}

pub async fn environments(context: &Context, backend: Option<&str>) -> Gathered<Vec<String>> {
    names(context, Call::new("fileserver.envs"), backend).await
}

pub async fn list(context: &Context, saltenv: &str, backend: Option<&str>) -> Gathered<BTreeSet<String>> {
    let call = Call::new("fileserver.file_list").kwarg("saltenv", saltenv);
    Ok(names(context, call, backend).await?.into_iter().collect())
}

async fn names(context: &Context, mut call: Call, backend: Option<&str>) -> Gathered<Vec<String>> {
    if let Some(backend) = backend {
        call = call.kwarg("backend", backend);
    }
    Ok(context.runner(call).await?.value().strings().map(String::from).collect())
}

/// The first of `paths` that exists, and its text. No runner gives a file's text, so it comes from `file_roots` where we
/// are on the master, and otherwise through a minion.
pub async fn source(context: &Context, paths: &[String], saltenv: &str) -> Gathered<(String, String)> {
    let stays_inside = |path: &String| Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    if !paths.iter().all(stays_inside) {
        return Err(Gap::NotAServedPath(paths.to_vec()));
    }
    let config = &context.gate.info().config;
    let mut roots: Vec<PathBuf> = Vec::new();
    if config.get("fileserver_backend").strings().next().is_some_and(|first| first == "roots") {
        roots.extend(config.get("file_roots").get(saltenv).strings().map(|root| PathBuf::from(&*root)));
    }
    for path in paths {
        if let Some(file) = roots.iter().map(|root| root.join(path)).find(|file| file.is_file()) {
            return Ok((path.clone(), read_local(file).await?));
        }
    }

    let not_found = || Gap::NotInEnvironment { paths: paths.to_vec(), saltenv: saltenv.to_owned() };
    let path = match list(context, saltenv, None).await {
        Ok(listed) => paths.iter().find(|path| listed.contains(*path)),
        Err(_) => paths.first(),
    };
    let path = path.ok_or_else(not_found)?;
    let minion = context.likely_up(&[], 1).await?.pop().ok_or(Gap::NoMinionUp)?;
    let call = Call::new("cp.get_file_str").arg(&format!("salt://{path}")).kwarg("saltenv", saltenv);
    let text = context.value_of(&minion, call).await?;
    Ok((path.clone(), fit_to_show(text.value().as_str().ok_or_else(not_found)?.into_owned())?))
}

pub async fn read_local(path: PathBuf) -> Gathered<String> {
    let read = move || {
        let text = std::fs::File::open(&path).and_then(|file| decode::text(file.take(LARGEST_SHOWN + 1)));
        text.map_err(|error| Gap::Unreadable { path: path.display().to_string(), error: error.to_string() })
    };
    fit_to_show(blocking(read).await?)
}

fn fit_to_show(text: String) -> Gathered<String> {
    if text.contains('\0') {
        Err(Gap::NotText)
    } else if text.len() as u64 > LARGEST_SHOWN {
        Err(Gap::TooLarge)
    } else {
        Ok(text)
    }
}
