//! Asks a minion whether its highstate has a state. Only digests and names travel, and no argument of any state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::salt::input_templates::LISTING;
use crate::salt::{Call, Value};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Listing {
    /// The states with that id or name. One with that id comes first.
    pub states: Vec<ListedState>,
    /// They are declared, and an `exclude` takes them out again.
    pub is_excluded: bool,
    /// Every SLS from which the highstate has a state.
    pub sls: Vec<String>,
    /// By environment, what the top files give. It is empty where no state was found.
    pub top: BTreeMap<String, Vec<String>>,
    /// The minion's own setting.
    pub saltenv: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ListedState {
    /// The minion leaves it empty if it is the one that was asked for.
    pub id: String,
    pub sls: String,
    pub saltenv: Option<String>,
    /// The SLS that includes its own, then the one that includes that. Salt tells this from 3007 on.
    pub included_from: Vec<String>,
}

impl Listing {
    /// The name of a state may be a command with a password in it, so the minion is sent its digest.
    pub fn digest(id_or_name: &str) -> String {
        hex::encode(Sha256::digest(id_or_name))
    }

    pub fn call(wanted: &str) -> Call {
        Call::of_template(&LISTING).kwarg("wanted", &Self::digest(wanted))
    }

    pub fn is_asked_by(call: &Call) -> bool {
        call.get("wanted").is_some() && call.digested_rendering().is_some()
    }

    /// It is `None` where the minion's states do not render.
    pub fn parse(answer: Value, wanted: &str) -> serde_json::Result<Option<Self>> {
        let mut listing: Option<Self> = serde_json::from_str(&answer.as_str().unwrap_or_default())?;
        for state in listing.iter_mut().flat_map(|listing| &mut listing.states).filter(|state| state.id.is_empty()) {
            wanted.clone_into(&mut state.id);
        }
        Ok(listing)
    }
}
