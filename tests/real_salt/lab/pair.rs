//! Two masters with every kind of minion that two masters can have.
//!
//! | Minion | Has |
//! | --- | --- |
//! | `both1`, `both2` | Both masters at once |
//! | `roam1`, `roam2` | East, and west once east is gone |
//! | `west1` | West alone |
//! | `web01` | Each master has a machine of this id, with a key of its own |

use std::fs;
use std::path::PathBuf;

use super::builder::PKI;
use super::{Api, Lab, Turn};

const ACTIVE: &str = "master: [127.0.0.1, 127.0.0.2]";
const FAILOVER: &str = "master: [127.0.0.1, 127.0.0.2]
master_type: failover
master_alive_interval: 2
retry_dns: 0
auth_timeout: 3
auth_tries: 1";

pub struct Pair {
    /// It holds the folders and processes of the minions that have both masters.
    pub east: Turn,
    /// It has salt-api.
    pub west: Turn,
}

impl Pair {
    /// Returns once every minion answers each master that it is connected to.
    pub fn start() -> Self {
        let west = Lab::builder().minions(1).named_minion("west1", "").address("127.0.0.2").api(Api::CherryPy).start();
        let mut east = Lab::builder().minions(1).ports_of(&west).keys_of(&west);
        for (id, config) in [("both1", ACTIVE), ("both2", ACTIVE), ("roam1", FAILOVER), ("roam2", FAILOVER)] {
            east = east.named_minion(id, config);
        }
        // A failover minion would give up on a master that is still starting.
        let east = east.master_first().start();
        // The masters of a failover pair are given the same minions' keys.
        for id in ["roam1", "roam2"] {
            let key = |lab: &Lab| lab.dir().join(PKI).join("minions").join(id);
            fs::copy(key(&east), key(&west)).unwrap();
        }
        west.wait_for_ping(&["both1", "both2"]);
        Self { east, west }
    }

    /// Writes the same SLS on both masters.
    pub fn write_state(&self, name: &str, text: &str) {
        self.east.write_state(name, text);
        self.west.write_state(name, text);
    }

    /// The `workdir` grain of a machine, by its name in a fleet of the members `east` and `west`.
    pub fn workdir(&self, name: &str) -> PathBuf {
        match name {
            "west1" | "web01@west" => self.west.workdir(name.trim_end_matches("@west")),
            _ => self.east.workdir(name.trim_end_matches("@east")),
        }
    }
}
