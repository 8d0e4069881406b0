//! The commits that led to the demo's state tree, written as a git repository beside its files.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use gix_hash::ObjectId;
use gix_object::tree::{Entry, EntryKind};
use gix_object::{Kind, Tree, Write};
use jiff::Timestamp;

use super::states::{FileServer, pillar_files};

/// One commit, which made `now` of `before` in a file. The past highstates ran 2, 4, 6 and 8 hours ago.
struct DemoCommit {
    minutes_ago: i64,
    author: &'static str,
    subject: &'static str,
    file: &'static str,
    before: &'static str,
    now: &'static str,
}

/// Newest first. The newest is innocent, so that the ranking shows.
const COMMITS: [DemoCommit; 5] = [
    DemoCommit {
        minutes_ago: 25,
        author: "ops",
        subject: "Sync custom modules when a minion starts",
        file: "reactor/sync.sls",
        before: "saltutil.sync_grains",
        now: "saltutil.sync_all",
    },
    DemoCommit {
        minutes_ago: 50,
        author: "shop-team",
        subject: "Migrate whenever the schema is behind",
        file: "app/init.sls",
        before: "test -e /var/lib/shop/migrated",
        now: "shop migrate --check",
    },
    DemoCommit {
        minutes_ago: 85,
        author: "web-team",
        subject: "Tune nginx for each kernel",
        file: "nginx/init.sls",
        before: "tuning/6.1.0-26-amd64.conf",
        now: "tuning/{{ grains['kernelrelease'] }}.conf",
    },
    DemoCommit {
        minutes_ago: 8 * 60 + 40,
        author: "ops",
        subject: "Read the memory limit of redis from pillar",
        file: "redis/init.sls",
        before: "2gb",
        now: "{{ pillar['redis']['maxmemory'] }}",
    },
    DemoCommit { minutes_ago: 30 * 24 * 60, author: "ops", subject: "Import the tree", file: "", before: "", now: "" },
];

/// Every tree gets a repository, or each of its files would be an edit of a moment ago.
pub fn write_repositories(srv: &Path, files: &FileServer, now: Timestamp) -> io::Result<()> {
    write_repository(&srv.join("base"), files, now)?;
    let import = &COMMITS[COMMITS.len() - 1..];
    write_commits(&srv.join("staging"), files.files("staging").collect(), import, now)?;
    let read = |(path, _): (&'static str, String)| Ok((path, fs::read_to_string(srv.join("pillar").join(path))?));
    let pillar = pillar_files(&[]).into_iter().map(read).collect::<io::Result<Vec<(&str, String)>>>()?;
    write_commits(&srv.join("pillar"), pillar.iter().map(|(path, text)| (*path, &**text)).collect(), import, now)
}

pub fn write_repository(root: &Path, files: &FileServer, now: Timestamp) -> io::Result<()> {
    write_commits(root, files.files("base").collect(), &COMMITS, now)
}

fn write_commits(root: &Path, files: BTreeMap<&str, &str>, commits: &[DemoCommit], now: Timestamp) -> io::Result<()> {
    let git = root.join(".git");
    for folder in ["objects", "refs/heads"] {
        fs::create_dir_all(git.join(folder))?;
    }
    let objects = gix_odb::at(git.join("objects"), gix_hash::Kind::Sha1).map_err(io::Error::other)?;
    let blob = |text: &str| objects.write_buf(Kind::Blob, text.as_bytes()).map_err(io::Error::other);
    let mut blobs =
        files.iter().map(|(path, text)| Ok((*path, blob(text)?))).collect::<io::Result<BTreeMap<_, _>>>()?;
    let mut trees = Vec::new();
    for commit in commits {
        trees.push(write_tree(&objects, &Vec::from_iter(blobs.iter().map(|(path, id)| (*path, *id))))?);
        if let Some(text) = files.get(commit.file) {
            blobs.insert(commit.file, blob(&text.replace(commit.now, commit.before))?);
        }
    }
    let mut head: Option<ObjectId> = None;
    for (DemoCommit { minutes_ago, author, subject, .. }, tree) in commits.iter().zip(trees).rev() {
        let parent = head.map(|parent| format!("parent {parent}\n")).unwrap_or_default();
        let signature = format!("{author} <{author}@example.com> {} +0000", now.as_second() - minutes_ago * 60);
        let text = format!("tree {tree}\n{parent}author {signature}\ncommitter {signature}\n\n{subject}\n");
        head = Some(objects.write_buf(Kind::Commit, text.as_bytes()).map_err(io::Error::other)?);
    }
    fs::write(git.join("HEAD"), "ref: refs/heads/main\n")?;
    fs::write(git.join("refs/heads/main"), head.map(|head| format!("{head}\n")).unwrap_or_default())
}

/// `files` are sorted by path.
fn write_tree(objects: &impl Write, files: &[(&str, ObjectId)]) -> io::Result<ObjectId> {
    let mut entries = Vec::new();
    for group in files.chunk_by(|a, b| a.0.split('/').next() == b.0.split('/').next()) {
        let inner: Vec<_> = group.iter().filter_map(|(path, id)| Some((path.split_once('/')?.1, *id))).collect();
        let (name, kind, oid) = match group[0] {
            (path, id) if inner.is_empty() => (path, EntryKind::Blob, id),
            (path, _) => (path.split('/').next().unwrap_or(path), EntryKind::Tree, write_tree(objects, &inner)?),
        };
        entries.push(Entry { mode: kind.into(), filename: name.into(), oid });
    }
    entries.sort();
    objects.write(&Tree { entries }).map_err(io::Error::other)
}
