//! The line of the tree that a failure points to.

use super::failure::{Failure, LoggedPillarError};
use super::highstate::highstate;
use super::pillar::explain_pillar;
use super::place::{Doubt, TreePlace};
use super::related::related_paths;
use super::sls::{RenderedSls, SlsReader, all_names};
use super::state::environments_of;
use super::yaml_fault::YamlFault;
use crate::salt::Value;
use crate::salt::fault::QuotedLines;
use crate::tree::declaration::{Likeness, declaration, likeness};
use crate::tree::environments::served_environments;
use crate::tree::error::TreeError;
use crate::tree::files::{TreeFile, TreeFiles};
use crate::tree::jinja::MinionFacts;
use crate::tree::paths::{included_name, salt_paths};
use crate::tree::reads::ParsedFile;
use crate::tree::roots::{TreeKind, named_environments, roots};
use crate::tree::structure::{includes, listed_name, states};
use crate::tree::text::{UNKNOWN, fits, shown_unknowns, without_jinja};

/// All that could be learnt about where a failure comes from.
#[derive(Debug, Clone)]
pub struct FaultTrace {
    /// `None` where the tree holds nothing that fits.
    pub place: Option<TreePlace>,
    /// Whether the file still holds what the error quotes or names. If not, it has changed since the run.
    pub is_exact: bool,
    /// The text of that file. Like `quoted` and `rendered`, it is not masked.
    pub source: String,
    pub quoted: Option<QuotedLines>,
    /// The number that the error gives to the marked line.
    pub line: Option<usize>,
    /// For a YAML error, the whole SLS as far as we can render it.
    pub rendered: Option<String>,
    pub logged: Option<LoggedPillarError>,
    pub tree: TreeKind,
    /// The same place in other environments, where nothing shows which of them the minion ran.
    pub other_copies: Vec<TreePlace>,
    /// Why the tree could not be searched.
    pub gap: Option<TreeError>,
}

pub fn trace_fault(
    config: Value,
    facts: &MinionFacts,
    failure: &Failure,
    logged: Option<LoggedPillarError>,
) -> FaultTrace {
    let is_of_pillar = failure.fault.is_of_pillar;
    let of_log = logged.as_ref().map(|logged| Failure::of_run(None, logged.fault.clone()));
    let failure = of_log.as_ref().unwrap_or(failure);
    let quoted = failure.fault.quoted();
    let kind = if is_of_pillar { TreeKind::Pillar } else { TreeKind::States };
    let gap = roots(config, kind, "base").err();
    let mut trace = FaultTrace {
        place: None,
        is_exact: false,
        source: String::new(),
        quoted: quoted.clone(),
        line: failure.fault.line,
        rendered: None,
        logged,
        tree: kind,
        other_copies: Vec::new(),
        gap,
    };
    let mut facts = facts.clone();
    if is_of_pillar {
        facts.pillar = None;
    }
    let mut reader = SlsReader::new(config, kind, &facts);
    let (environments, equally_likely) = match &failure.saltenv {
        Some(only) => (vec![only.clone()], 1),
        None if is_of_pillar => (named_environments(config, kind), 1),
        None => likely_environments(&mut reader, failure),
    };
    let in_each = environments.iter().filter_map(|name| quoted_line(&mut reader, name, failure));
    trace.place = in_each.rev().max_by_key(|(alike, _)| *alike).map(|(_, place)| place);
    let is_yaml = failure.fault.is_of_sls() && !failure.fault.is_jinja;
    let yaml = match &trace.place {
        Some(import) if failure.fault.says("error loading yaml") => YamlFault::in_import(&mut reader, import, failure),
        None if is_yaml => environments.iter().find_map(|name| YamlFault::in_sls(&mut reader, name, failure)),
        _ => None,
    };
    if let Some(yaml) = yaml {
        trace.place = Some(yaml.sls.place(yaml.line));
        trace.line = Some(yaml.line);
        trace.quoted = Some(yaml.quoted());
        trace.rendered = Some(yaml.text());
    }
    // A render error that we find in no file is no longer there, or is in a part that we cannot render.
    trace.is_exact = trace.place.is_some() || quoted.is_none() && !failure.fault.is_of_sls();
    trace.place = trace.place.or_else(|| environments.iter().find_map(|name| named_line(&mut reader, name, failure)));
    if let Some(missing) = &failure.fault.missing_sls
        && trace.place.is_none()
    {
        let doubts = if is_of_pillar {
            explain_pillar(config, &facts, "").map(|explanation| explanation.doubts).unwrap_or_default()
        } else {
            highstate(&mut reader);
            reader.doubts.drain(..).collect()
        };
        trace.place = doubts.into_iter().find_map(|doubt| match doubt {
            Doubt::MissingSls { name, listed } if name == *missing => Some(listed),
            _ => None,
        });
        trace.place =
            trace.place.or_else(|| environments.iter().find_map(|name| including_line(&*reader.files(name)?, missing)));
    }
    if let Some(place) = &trace.place {
        for name in environments.iter().take(equally_likely).filter(|name| **name != place.environment) {
            let quoted = quoted_line(&mut reader, name, failure).map(|(_, place)| place);
            trace.other_copies.extend(quoted.or_else(|| named_line(&mut reader, name, failure)));
        }
        let file = reader.files(&place.environment).and_then(|files| files.read(&place.path));
        trace.source = file.map(|file| file.text).unwrap_or_default();
        if trace.rendered.is_none() && quoted.is_some_and(|quoted| quoted.is_rendered) {
            let rendered = failure.sls.as_ref().and_then(|name| reader.sls(&place.environment, name));
            trace.rendered = rendered.map(|sls| shown_unknowns(&sls.rendering.text));
        }
    }
    trace
}

/// A state's result does not name its environment. These are the ones that have its SLS, the likeliest first, and how
/// many of them fit the failure as well as that one.
fn likely_environments(reader: &mut SlsReader, failure: &Failure) -> (Vec<String>, usize) {
    let mut all = failure.sls.as_ref().map(|sls| environments_of(reader, sls)).unwrap_or_default();
    let (Some(sls), false) = (&failure.sls, all.is_empty()) else { return (served_environments(reader.config), 1) };
    if failure.is_by_name {
        all.sort_by_key(|name| name != "base");
    }
    let said = Vec::from_iter(failure.fault.said()).join("\n");
    let mut evidence = |name: &String| {
        let is_named = [format!("saltenv '{name}'"), format!("/files/{name}/")].iter().any(|it| said.contains(it))
            || failure.fault.path.as_ref().is_some_and(|path| path.contains(&format!("/files/{name}/")));
        let rendered = reader.sls(name, sls).zip(failure.state_id.as_ref());
        (is_named, rendered.is_some_and(|(sls, id)| !sls.is_exact || declaration(&sls.root, id).is_some()))
    };
    let mut ranked = Vec::from_iter(all.into_iter().map(|name| (std::cmp::Reverse(evidence(&name)), name)));
    ranked.sort_by_key(|(evidence, _)| *evidence);
    let equally_likely = ranked.iter().filter(|(evidence, _)| *evidence == ranked[0].0).count();
    (ranked.into_iter().map(|(_, name)| name).collect(), equally_likely)
}

/// The first line of any SLS that includes this one, for a run of something other than the highstate.
fn including_line(files: &TreeFiles, name: &str) -> Option<TreePlace> {
    let last = name.rsplit('.').next()?;
    all_names(files).iter().filter_map(|sls| files.sls(sls)).filter(|file| file.text.contains(last)).find_map(|file| {
        let parsed = ParsedFile::of(&file);
        let item = includes(parsed.root()).find(|item| included_name(&file.path, listed_name(item)) == name)?;
        Some(TreePlace::new(files, &file, item.line))
    })
}

/// The line, of those given, that best fits the marked line of the excerpt with its neighbours.
fn best_fit(lines: &[&str], failure: &Failure) -> Option<(usize, usize)> {
    let QuotedLines { lines: excerpt, marked, .. } = failure.fault.quoted()?;
    let is_alike = |at: usize, quoted: usize| {
        let line = (at + quoted).checked_sub(marked).and_then(|at| lines.get(at));
        line.is_some_and(|line| fits(line.trim(), excerpt[quoted].trim()))
    };
    let is_telling = |at: &usize| lines[*at].trim() != UNKNOWN.to_string() || failure.fault.line == Some(at + 1);
    let fitting = (0..lines.len()).filter(|at| is_alike(*at, marked)).filter(is_telling);
    let scored = fitting.map(|at| ((0..excerpt.len()).filter(|quoted| is_alike(at, *quoted)).count(), at + 1));
    scored.max_by_key(|(alike, line)| (*alike, std::cmp::Reverse(line.abs_diff(failure.fault.line.unwrap_or(0)))))
}

/// The error gives a path in the minion's cache or on the master, and some end of that is the path in the tree.
fn named_file(files: &TreeFiles, failure: &Failure) -> Option<TreeFile> {
    let path = failure.fault.path.as_ref()?;
    path.match_indices('/').find_map(|(at, _)| files.read(&path[at..]))
}

/// The files that the failing SLS or state draws on, closest first.
fn candidates(files: &TreeFiles, rendered: Option<&RenderedSls>, failure: &Failure) -> Vec<TreeFile> {
    let mut paths = Vec::from_iter(named_file(files, failure).map(|file| file.path));
    if let Some((sls, id)) = rendered.zip(failure.state_id.as_ref()) {
        let own = states(&sls.root).filter(|state| likeness(state, id) == Some(Likeness::Same));
        paths.extend(own.flat_map(|state| state.descendants()).flat_map(|node| salt_paths(&node.value)));
    }
    let all = std::cell::LazyCell::new(|| files.paths());
    for related in failure.sls.iter().flat_map(|sls| related_paths(files, sls, failure.state_id.as_deref())) {
        // The source may be templated, or a whole folder.
        if !related.ends_with(".sls") && files.read(&related).is_none() {
            let folder = format!("{related}/");
            let fitting = all.iter().filter(|path| fits(&related, path) || path.starts_with(&folder));
            paths.extend(fitting.take(200).cloned());
        }
        paths.push(related);
    }
    // A formula may work out its sources in a macro, which leaves only its folder to go by.
    let formula = failure.sls.as_ref().and_then(|sls| sls.split('.').next()).map(|name| format!("{name}/"));
    paths.extend(
        formula.iter().flat_map(|folder| all.iter().filter(move |path| path.starts_with(folder)).take(200)).cloned(),
    );
    paths.iter().filter_map(|path| files.read(path)).collect()
}

/// The place that fits the quoted lines best, with how many of them it has.
fn quoted_line(reader: &mut SlsReader, environment: &str, failure: &Failure) -> Option<(usize, TreePlace)> {
    let is_rendered = failure.fault.quoted()?.is_rendered;
    let files = reader.files(environment)?;
    let rendered = failure.sls.as_ref().and_then(|name| reader.sls(environment, name));
    let output = if is_rendered { rendered.as_ref() } else { None };
    let in_output = output.and_then(|sls| {
        let (alike, line) = best_fit(&sls.rendering.text.lines().collect::<Vec<_>>(), failure)?;
        // YAML notices some mistakes only at a blank line or at the end.
        let line = (1..=line).rev().find(|line| sls.rendering.source_of(*line).is_some())?;
        Some((alike, sls.place(line)))
    });
    let in_file = |file: TreeFile| {
        let text = if is_rendered { without_jinja(&file.text) } else { file.text.clone() };
        let (alike, line) = best_fit(&text.lines().collect::<Vec<_>>(), failure)?;
        Some((alike, TreePlace::new(&files, &file, line)))
    };
    let in_files: Vec<_> = candidates(&files, rendered.as_deref(), failure).into_iter().filter_map(in_file).collect();
    in_output.into_iter().chain(in_files).rev().max_by_key(|(alike, _)| *alike)
}

/// With no excerpt to go by, or one that the files no longer hold: the named line, or the state's declaration.
fn named_line(reader: &mut SlsReader, environment: &str, failure: &Failure) -> Option<TreePlace> {
    let files = reader.files(environment)?;
    if let Some(file) = named_file(&files, failure) {
        return Some(TreePlace::new(&files, &file, failure.fault.line.unwrap_or(1)));
    }
    let file = files.sls(failure.sls.as_ref()?)?;
    let rendered = reader.sls(environment, failure.sls.as_ref()?);
    let Some(id) = &failure.state_id else {
        if let Some((sls, line)) = rendered.zip(failure.fault.line)
            && failure.fault.quoted().is_some_and(|it| it.is_rendered)
        {
            return Some(sls.place(line));
        }
        let importing = || {
            let name = failure.fault.missing_template.as_ref()?.split_whitespace().next()?.rsplit('/').next()?;
            Some(file.text.lines().position(|line| line.contains(name))? + 1)
        };
        return Some(TreePlace::new(&files, &file, failure.fault.line.or_else(importing).unwrap_or(1)));
    };
    let named: Vec<String> = failure.fault.urls.iter().flat_map(|url| salt_paths(url)).collect();
    let is_named = |path: &str| named.iter().any(|name| fits(path, name));
    let declared = rendered.as_ref().and_then(|sls| {
        let state = declaration(&sls.root, id)?;
        let source = state.descendants().into_iter().find(|node| salt_paths(&node.value).any(|path| is_named(&path)));
        Some(sls.place(source.unwrap_or(state).line))
    });
    // Our rendering may have taken another branch than the minion did.
    declared.or_else(|| {
        let parsed = ParsedFile::of(&file);
        let state = declaration(parsed.root(), id)?;
        let source = parsed.sources().into_iter().find(|(line, path)| state.spans(*line) && is_named(path));
        Some(TreePlace::new(&files, &file, source.map_or(state.line, |(line, _)| line)))
    })
}
