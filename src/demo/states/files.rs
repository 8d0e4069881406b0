//! The file server: SLS sources and the files that they name, in two environments.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::catalog::{Catalog, CatalogEntry};
use super::declaration::Behaviour;
use super::orchestration;
use super::tree::{BY_ROLE, FOR_ALL};
use crate::demo::fleet::DemoMinion;
use crate::demo::grains::KERNELS;
use crate::demo::pack::Map;
use crate::demo::scenario::{NEW_KERNEL, ORCHESTRATION_SLS};
use crate::salt::{Data, MAX_DEPTH, yaml};

pub struct FileServer {
    base: BTreeMap<String, String>,
    /// What `staging` has beyond `base`.
    staged: BTreeMap<String, String>,
}

impl FileServer {
    pub const ENVIRONMENTS: [&str; 2] = ["base", "staging"];

    pub fn new(catalog: &Catalog) -> Self {
        let tuning = |kernel: &str| (format!("nginx/tuning/{kernel}.conf"), "sendfile on;\naio threads;\n".to_owned());
        let sync = "sync:\n  local.saltutil.sync_all:\n    - tgt: {{ data['id'] }}\n";
        let mut base: BTreeMap<String, String> = KERNELS.as_flattened().iter().copied().map(tuning).collect();
        base.extend([("top.sls".into(), top_file()), ("reactor/sync.sls".into(), sync.into())]);
        base.insert(format!("{}.sls", ORCHESTRATION_SLS.replace('.', "/")), orchestration::source());
        for (sls, states) in &catalog.sls {
            let entries = &catalog.entries[states.clone()];
            let sources: Vec<String> = entries.iter().map(|entry| declaration(entry, catalog)).collect();
            base.insert(format!("{sls}/init.sls"), sources.join("\n"));
            base.extend(entries.iter().filter_map(managed_file));
        }
        Self { base, staged: [tuning(NEW_KERNEL)].into() }
    }

    /// The paths and texts of one environment.
    pub fn files(&self, saltenv: &str) -> impl Iterator<Item = (&str, &str)> + use<'_> {
        self.layers(saltenv).flatten().map(|(path, text)| (path.as_str(), text.as_str()))
    }

    fn layers(&self, saltenv: &str) -> impl Iterator<Item = &BTreeMap<String, String>> + use<'_> {
        let base = Self::ENVIRONMENTS.contains(&saltenv).then_some(&self.base);
        base.into_iter().chain((saltenv == "staging").then_some(&self.staged))
    }

    pub fn paths(&self, saltenv: &str) -> Vec<&str> {
        let mut paths: Vec<&str> = self.files(saltenv).map(|(path, _)| path).collect();
        paths.sort_unstable();
        paths
    }

    pub fn read(&self, saltenv: &str, path: &str) -> Option<&str> {
        self.layers(saltenv).find_map(|layer| layer.get(path)).map(String::as_str)
    }

    /// The names that `state.apply` takes, as `cp.list_states` lists them.
    pub fn states(&self, saltenv: &str) -> Vec<String> {
        let names = self.files(saltenv).filter_map(|(path, _)| path.strip_suffix(".sls"));
        names.map(|name| name.trim_end_matches("/init").replace('/', ".")).collect()
    }
}

fn top_file() -> String {
    let mut top = "{{ saltenv }}:\n  '*':\n".to_owned();
    top.extend(FOR_ALL.map(|sls| format!("    - {sls}\n")));
    top.extend(BY_ROLE.map(|(role, sls)| format!("  'role:{role}':\n    - match: grain\n    - {sls}\n")));
    top
}

fn jinja(template: &str) -> String {
    template.replace("{id}", "{{ grains['id'] }}").replace("{ip}", "{{ grains['fqdn_ip4'][0] }}")
}

fn declaration(CatalogEntry { state, .. }: &CatalogEntry, catalog: &Catalog) -> String {
    let mut text = format!("{}:\n  {}:\n    - name: {}\n", state.id, state.function, jinja(&state.name));
    text.extend(state.arguments.iter().map(|line| format!("    - {line}\n")));
    for (requisite, ids) in [("require", state.require), ("watch", state.watch)] {
        if !ids.is_empty() {
            let _ = writeln!(text, "    - {requisite}:");
        }
        for other in ids.iter().filter_map(|id| catalog.entries.iter().rfind(|entry| entry.state.id == *id)) {
            let (module, _) = other.state.function.split_once('.').unwrap_or_default();
            let _ = writeln!(text, "      - {module}: {}", other.state.id);
        }
    }
    text
}

/// One state as `state.show_low_sls` gives it: its declaration, with the templates filled in.
pub fn low_state(number: usize, minion: &DemoMinion, catalog: &Catalog, saltenv: &str) -> Data {
    let entry = &catalog.entries[number];
    let mut text = declaration(&catalog.entries[number], catalog);
    for (template, value) in [
        ("{{ grains['id'] }}", minion.grains.at("id")),
        ("{{ grains['fqdn_ip4'][0] }}", minion.grains.at("fqdn_ip4:0")),
        ("{{ grains['kernelrelease'] }}", minion.grains.at("kernelrelease")),
        ("{{ pillar['redis']['maxmemory'] }}", minion.pillar.at("redis:maxmemory")),
    ] {
        text = text.replace(template, &value.map(|value| value.text()).unwrap_or_default());
    }
    let state = &entry.state;
    let declared = yaml::parse(&text, MAX_DEPTH).unwrap_or_default();
    let (module, function) = state.function.split_once('.').unwrap_or_default();
    let mut low = Map::new();
    low.text("state", module).text("__sls__", entry.sls).text("__env__", saltenv).text("__id__", &state.id);
    for (name, value) in declared.get(&state.id).get(state.function).items().flat_map(|argument| argument.entries()) {
        low.value(&name.text(), value);
    }
    low.put("order", 10_000 + number).text("fun", function).data()
}

fn managed_file(CatalogEntry { state, .. }: &CatalogEntry) -> Option<(String, String)> {
    let text = match state.behaviour {
        Behaviour::KernelSource => return None,
        Behaviour::Sets(setting) => {
            let lookup = |path| format!("{{{{ salt['pillar.get']('{path}', '{}') }}}}", setting.new);
            jinja(&setting.hunk.replace("{}", &setting.pillar.map_or_else(|| setting.new.to_owned(), lookup)))
        }
        _ => "# Managed by Salt.".to_owned(),
    };
    Some((state.source()?.to_owned(), text + "\n"))
}
