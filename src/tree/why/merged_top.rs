//! What a top file would give a minion once its branch has become another environment.

use super::sls::SlsReader;
use super::top::assignments;
use crate::salt::Value;
use crate::tree::files::TreeFiles;
use crate::tree::jinja::MinionFacts;
use crate::tree::roots::TreeKind;

/// The SLS names for the environment `name`, were its files those of `source`. None if any of them is in doubt.
pub fn states_once_merged(config: Value, facts: &MinionFacts, source: &str, name: &str) -> Option<Vec<String>> {
    let open = |environment: &str| {
        let mut files =
            TreeFiles::open(config, TreeKind::States, if environment == name { source } else { environment })?;
        files.environment = environment.to_owned();
        Ok(files)
    };
    let facts = MinionFacts { saltenv: Some(name.to_owned()), ..facts.clone() };
    let mut reader = SlsReader::with_opener(config, &facts, Box::new(open));
    let found = assignments(&mut reader, TreeKind::States, &[], Some(name));
    reader.doubts.is_empty().then(|| found.into_iter().filter(|it| it.environment == name).map(|it| it.sls).collect())
}
