//! The file server: its environments, backends and files.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use futures_util::future::join_all;

use super::requests::{ask, blocking, master_setting, runner};
use super::snapshot::SessionSnapshot;
use crate::engine::checks::{Gap, Gathered, salt_url};
use crate::salt::{Call, Data, decode};
use crate::session::context::{Context, sls_name};
use crate::session::page_content::{EnvironmentFiles, FileServerOverview, ServedFile, SourceSearch, SourceVerdict};

const LARGEST_SHOWN: u64 = 1 << 20;
/// With gitfs every branch is an environment, and listing one takes a runner.
const MOST_ENVIRONMENTS_SEARCHED: usize = 12;
const RUNNERS_AT_ONCE: usize = 4;
const NEAR_ENOUGH: f64 = 0.75;
const NEAR_NAMES_SHOWN: usize = 5;

fn for_backend(call: Call, backend: Option<&str>) -> Call {
    backend.into_iter().fold(call, |call, backend| call.kwarg("backend", backend))
}

fn names(list: &Data) -> impl Iterator<Item = String> {
    list.value().strings().map(String::from)
}

pub async fn list(context: &Context, saltenv: &str, backend: Option<&str>) -> Gathered<BTreeSet<String>> {
    let call = for_backend(Call::new("fileserver.file_list").kwarg("saltenv", saltenv), backend);
    Ok(names(&runner(context, call).await?).collect())
}

async fn environments(context: &Context, backend: Option<&str>) -> Gathered<Vec<String>> {
    Ok(names(&runner(context, for_backend(Call::new("fileserver.envs"), backend)).await?).collect())
}

/// In the order that the master tries them.
async fn backends(context: &Context) -> Gathered<Vec<String>> {
    Ok(names(&master_setting(context, "fileserver_backend").await?).collect())
}

pub async fn overview(context: &Context) -> Gathered<FileServerOverview> {
    let backends = backends(context).await?;
    let mut served: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for backend in &backends {
        for saltenv in environments(context, Some(backend)).await? {
            served.entry(saltenv).or_default().push(backend.clone());
        }
    }
    Ok(FileServerOverview { backends, environments: served })
}

pub async fn environment(context: &Context, saltenv: String) -> Gathered<EnvironmentFiles> {
    let backends = backends(context).await?;
    let mut files = BTreeMap::new();
    for backend in &backends {
        for path in list(context, &saltenv, Some(backend)).await? {
            files.entry(path).or_insert_with(|| backend.clone());
        }
    }
    Ok(EnvironmentFiles { saltenv, backends, files })
}

pub async fn read_local(path: PathBuf) -> Gathered<String> {
    let read = move || {
        let text = std::fs::File::open(&path).and_then(|file| decode::text(file.take(LARGEST_SHOWN + 1)));
        text.map_err(|error| Gap::Unreadable { path: path.display().to_string(), error: error.to_string() })
    };
    shown(blocking(read).await??)
}

fn shown(text: String) -> Gathered<String> {
    if text.contains('\0') {
        Err(Gap::NotText)
    } else if text.len() as u64 > LARGEST_SHOWN {
        Err(Gap::TooLarge)
    } else {
        Ok(text)
    }
}

/// The text of the first of `paths` that exists, with that path. No runner gives a file's text, so it comes from
/// `file_roots` where we are on the master, and otherwise through a minion.
pub async fn source(
    context: &Context,
    known: &SessionSnapshot,
    paths: &[String],
    saltenv: &str,
) -> Gathered<(String, String)> {
    let config = &context.gate.info().config;
    let stays_inside = |path: &String| Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    if !paths.iter().all(stays_inside) {
        return Err(Gap::NotAServedPath(paths.to_vec()));
    }
    let backends: Vec<_> = config.get("fileserver_backend").strings().collect();
    let mut roots: Vec<PathBuf> = Vec::new();
    if backends.first().is_some_and(|first| first == "roots") {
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
    let minion = *known.likely_up().first().ok_or(Gap::NoMinionUp)?;
    let call = Call::new("cp.get_file_str").arg(&format!("salt://{path}")).kwarg("saltenv", saltenv);
    let text = ask(context, minion, call).await?;
    Ok((path.clone(), shown(text.value().as_str().ok_or_else(not_found)?.into_owned())?))
}

pub async fn file(context: &Context, known: &SessionSnapshot, path: String, saltenv: String) -> Gathered<ServedFile> {
    let (path, text) = source(context, known, &[path], &saltenv).await?;
    Ok(ServedFile { sls: sls_name(&path), path, saltenv, text, renderers: known.renderers() })
}

/// Looks for a file in its own environment, in the others, and under similar names.
pub async fn search(context: &Context, url: &str, saltenv: &str) -> Gathered<SourceSearch> {
    let (path, saltenv) = salt_url(url, saltenv).ok_or_else(|| Gap::NotAServedPath(vec![url.to_owned()]))?;
    let (here, others) = tokio::join!(list(context, saltenv, None), environments(context, None));
    let (here, mut others) = (here?, others?);
    others.retain(|other| other != saltenv);
    let unsearched = others.split_off(others.len().min(MOST_ENVIRONMENTS_SEARCHED));
    let mut elsewhere = Vec::new();
    for group in others.chunks(RUNNERS_AT_ONCE) {
        let listings: Vec<_> = group.iter().map(|other| list(context, other, None)).collect();
        for (other, listed) in group.iter().zip(join_all(listings).await) {
            if listed?.contains(path) {
                elsewhere.push(other.clone());
            }
        }
    }
    let similar: Vec<String> = near_names(path, &here).into_iter().map(String::from).collect();
    let folder = format!("{}/", path.trim_end_matches('/'));
    let verdict = if here.contains(path) {
        SourceVerdict::FileExists
    } else if here.iter().any(|other| other.starts_with(&folder)) {
        SourceVerdict::FolderExists
    } else if !elsewhere.is_empty() {
        SourceVerdict::InAnotherEnvironment
    } else if !similar.is_empty() {
        SourceVerdict::SimilarNames
    } else {
        SourceVerdict::Nowhere
    };
    Ok(SourceSearch { path: path.to_owned(), saltenv: saltenv.to_owned(), verdict, elsewhere, unsearched, similar })
}

/// Finds slips of case or spelling, and the same file in another folder. The nearest comes first.
fn near_names<'a>(path: &str, paths: &'a BTreeSet<String>) -> Vec<&'a str> {
    let wanted = path.to_lowercase();
    let score = |other: &'a String| {
        let lower = other.to_lowercase();
        let is_comparable = lower.len().abs_diff(wanted.len()) * 4 <= lower.len().max(wanted.len());
        let likeness = if is_comparable { strsim::normalized_damerau_levenshtein(&wanted, &lower) } else { 0.0 };
        let same_name = lower.rsplit('/').next() == wanted.rsplit('/').next() && !wanted.ends_with("/init.sls");
        (if same_name { likeness.max(NEAR_ENOUGH) } else { likeness }, other.as_str())
    };
    let mut near: Vec<_> =
        paths.iter().filter(|other| *other != path).map(score).filter(|it| it.0 >= NEAR_ENOUGH).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.into_iter().take(NEAR_NAMES_SHOWN).map(|(_, name)| name).collect()
}
