//! An SLS as written and as one minion renders it, and the top file entries that lead to it.

use std::collections::{BTreeSet, HashMap};

use super::{Handle, Known, ask, files, heading, muted, opens, section};
use crate::engine::checks::{Gathered, PageRequest};
use crate::engine::page::{Node, Page, Tone};
use crate::salt::target::{Glob, Target, Verdict};
use crate::salt::{Call, Data, MAX_DEPTH, MinionId, Value, yaml};

const MINIONS_OFFERED: usize = 50;
const DEEPEST_REQUISITE: usize = 12;
const REQUISITES: [&str; 7] = ["require", "watch", "onchanges", "onfail", "prereq", "listen", "use"];

pub fn render_links(known: &Known, name: &str, saltenv: &str) -> Node {
    let mut minions = known.liveliest();
    minions.truncate(MINIONS_OFFERED);
    minions.sort();
    let link = |id: &MinionId| {
        opens(&**id, PageRequest::Sls { name: name.to_owned(), saltenv: saltenv.to_owned(), minion: Some(id.clone()) })
    };
    let others = muted("For another minion, open its top file entries from Fleet.");
    heading("Render for a minion").folded(minions.into_iter().map(link).chain([others]))
}

/// `state.show_*` answer with a list of texts where they cannot render, and `ask` would keep only a line of it.
async fn render(handle: &Handle, minion: &MinionId, call: Call) -> Gathered<Data> {
    let answer = handle.ask(std::slice::from_ref(minion), &call).await?.returns.remove(minion);
    let answer = answer.ok_or_else(|| format!("{minion} did not answer; check that salt-minion runs there"))?;
    let value = answer.value.value();
    let errors: Vec<_> = value.as_str().into_iter().chain(value.strings()).collect();
    if errors.is_empty() { Ok(answer.value.clone()) } else { Err(errors.join("\n")) }
}

pub async fn sls(
    handle: &Handle,
    known: &Known,
    name: &str,
    saltenv: &str,
    minion: Option<&MinionId>,
) -> Gathered<Page> {
    let stem = name.replace('.', "/");
    let paths = [format!("{stem}.sls"), format!("{stem}/init.sls")];
    let rendering = async {
        let call = Call::new("state.show_low_sls").kwarg("mods", name).kwarg("saltenv", saltenv);
        Some(render(handle, minion?, call).await)
    };
    let (source, rendered) = tokio::join!(files::source(handle, known, &paths, saltenv), rendering);
    let title = source.as_ref().map_or_else(|_| "Source".to_owned(), |(path, _)| format!("Source: salt://{path}"));
    let mut nodes = vec![section(&title, source.map(|(_, text)| files::numbered(&text)), "The file is empty.")];
    match rendered {
        Some(Ok(rendered)) => {
            let states: Vec<Value> = rendered.value().items().collect();
            let lines =
                states.iter().map(|state| Node::plain(label(*state)).folded(known.lines(arguments(*state).value())));
            nodes.insert(0, section("Rendered", Ok(lines.collect()), "It has no states for this minion."));
            nodes.insert(1, section("Requisites", Ok(requisite_tree(&states)), "No state waits for another."));
        }
        Some(Err(why)) => nodes.insert(0, section("It does not render", Err(why), "")),
        None => nodes.insert(0, render_links(known, name, saltenv)),
    }
    let summary = minion.map_or_else(|| format!("In {saltenv}"), |minion| format!("In {saltenv}, for {minion}"));
    Ok(Page { title: format!("SLS {name}"), summary, nodes })
}

fn label(state: Value) -> String {
    let [id, module, function] = state.pick(["__id__", "state", "fun"]).map(Value::text);
    format!("{id}  {module}.{function}")
}

fn arguments(state: Value) -> Data {
    let is_own = |key: &str| !key.starts_with("__") && !["state", "fun", "order"].contains(&key);
    Data::map(state.entries().map(|(key, value)| (key.text(), value)).filter(|(key, _)| is_own(key)))
}

/// For each state, the states that it needs: the kind of requisite, and their place or else what was asked for.
type Needs = Vec<Vec<(String, Result<usize, String>)>>;

fn needs(states: &[Value]) -> Needs {
    let mut by_name: HashMap<(bool, String), Vec<usize>> = HashMap::new();
    for (place, state) in states.iter().enumerate() {
        let [id, name, sls] = state.pick(["__id__", "name", "__sls__"]).map(|part| part.text().into_owned());
        for key in BTreeSet::from([(false, id), (false, name), (true, sls)]) {
            by_name.entry(key).or_default().push(place);
        }
    }
    let resolve = |module: &str, name: &str| -> BTreeSet<usize> {
        let is_sls = module == "sls";
        let mut places: Vec<usize> = by_name.get(&(is_sls, name.to_owned())).cloned().unwrap_or_default();
        if name.contains(['*', '?', '[']) {
            let glob = Glob::new(name);
            places
                .extend(by_name.iter().filter(|(key, _)| key.0 == is_sls && glob.matches(&key.1)).flat_map(|it| it.1));
        }
        places.into_iter().filter(|&at| is_sls || module == "id" || states[at].get("state").text() == module).collect()
    };
    let mut needs: Needs = vec![Vec::new(); states.len()];
    for (place, state) in states.iter().enumerate() {
        for (key, targets) in state.entries() {
            let key = key.text();
            let (stem, suffix) = key.split_once('_').unwrap_or((&key, ""));
            if !REQUISITES.contains(&stem) || !["", "in", "any", "all"].contains(&suffix) {
                continue;
            }
            for target in targets.items() {
                let (module, name) =
                    target.entries().next().map_or(("id".into(), target), |(key, name)| (key.text(), name));
                let found = resolve(&module, &name.text());
                if found.is_empty() {
                    needs[place].push((key.to_string(), Err(format!("{module}: {}", name.text()))));
                }
                for other in found {
                    match suffix {
                        "in" => needs[other].push((stem.to_owned(), Ok(place))),
                        _ => needs[place].push((key.to_string(), Ok(other))),
                    }
                }
            }
        }
    }
    needs
}

/// Each state's requisites are spelt out once, so the tree is no larger than the SLS, cycles included.
fn requisite_tree(states: &[Value]) -> Vec<Node> {
    fn grow(text: String, place: usize, depth: usize, (states, needs): (&[Value], &Needs), shown: &mut [bool]) -> Node {
        if !needs[place].is_empty() && (depth == DEEPEST_REQUISITE || shown[place]) {
            return muted(format!("{text}  (see its own entry)"));
        }
        shown[place] = true;
        let child = |(kind, needed): &(String, Result<usize, String>)| match needed {
            Ok(other) => grow(format!("{kind}  {}", label(states[*other])), *other, depth + 1, (states, needs), shown),
            Err(wanted) => Node::new(format!("{kind}  {wanted}  (not in this SLS or its includes)"), Tone::Warning),
        };
        Node::plain(text).unfolded(needs[place].iter().map(child).collect::<Vec<_>>())
    }
    let needs = needs(states);
    let needed: BTreeSet<usize> =
        needs.iter().flatten().filter_map(|(_, other)| other.as_ref().ok().copied()).collect();
    let (mut shown, mut roots) = (vec![false; states.len()], Vec::new());
    for place in (0..states.len()).filter(|place| !needed.contains(place)).chain(needed.iter().rev().copied()) {
        if !shown[place] && !needs[place].is_empty() {
            roots.push(grow(label(states[place]), place, 0, (states, &needs), &mut shown));
        }
    }
    roots
}

pub async fn top(handle: &Handle, known: &Known, minion: &MinionId) -> Gathered<Page> {
    let given = ask(handle, minion, Call::new("state.show_top")).await?;
    let mut nodes = Vec::new();
    for (saltenv, names) in given.value().entries().collect::<Vec<_>>() {
        let saltenv = saltenv.text().into_owned();
        let (entries, top_env) = match top_entries(handle, known, &saltenv, &saltenv).await {
            Some(entries) => (entries, saltenv.as_str()),
            None => (top_entries(handle, known, "base", &saltenv).await.unwrap_or_default(), "base"),
        };
        let line = |name: std::borrow::Cow<str>| {
            let entries =
                entries.value().entries().filter(|(target, listed)| gives(known, minion, *target, *listed, &name));
            let targets: Vec<String> = entries.map(|(target, _)| format!("'{}'", target.text())).collect();
            let text =
                if targets.is_empty() { name.to_string() } else { format!("{name}  from {}", targets.join(", ")) };
            opens(
                text,
                PageRequest::Sls { name: name.into_owned(), saltenv: saltenv.clone(), minion: Some(minion.clone()) },
            )
        };
        let hint = if entries.value().is_map() {
            ""
        } else {
            " (we cannot tell the entries: it is a template, or unreadable)"
        };
        let top = opens(
            format!("Show top.sls{hint}"),
            PageRequest::File { path: "top.sls".to_owned(), saltenv: top_env.to_owned() },
        );
        nodes.push(heading(&saltenv).unfolded(names.strings().map(line).chain([top])));
    }
    if nodes.is_empty() {
        nodes.push(opens(
            "No entry matches it, so its highstate is empty. Look at top.sls in the file server.",
            PageRequest::Files,
        ));
    }
    let summary = "The SLS files of its highstate; open one to see it rendered".to_owned();
    Ok(Page { title: format!("Top file for {minion}"), summary, nodes })
}

/// The entries for `saltenv` in the top file of `top_env`, if that is plain YAML but for the environment's name.
async fn top_entries(handle: &Handle, known: &Known, top_env: &str, saltenv: &str) -> Option<Data> {
    let (_, text) = files::source(handle, known, &["top.sls".to_owned()], top_env).await.ok()?;
    let top = yaml::parse(&text.replace("{{ saltenv }}", top_env).replace("{{saltenv}}", top_env), MAX_DEPTH).ok()?;
    top.value().find(saltenv).map(Value::to_data)
}

/// Salt has said that the minion gets `name`, so an entry that lists it counts unless we know that it does not match.
fn gives(known: &Known, minion: &MinionId, target: Value, listed: Value, name: &str) -> bool {
    let kind = listed.items().find_map(|item| item.get("match").as_str()).unwrap_or("compound".into());
    let matcher = Target::from_wire(target, &kind).and_then(|target| target.compile(&Default::default()).ok());
    let verdict = matcher.zip(known.minion(minion)).map(|(matcher, minion)| matcher.matches(minion.subject()));
    listed.strings().any(|listed| listed == name) && verdict != Some(Verdict::No)
}
