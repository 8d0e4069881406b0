//! Jobs that the demo would not run, written into its job cache as Salt's master writes them.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use jiff::Timestamp;
use saltdeck::data;
use saltdeck::salt::{Data, Jid};
use sha2::{Digest, Sha256};

use crate::demo::Demo;

/// The key and the result of a state that manages `/etc/ID`. With an `error` it has failed.
pub fn state(sls: &str, id: &str, changes: &Data, error: Option<&str>) -> (String, Data) {
    let name = format!("/etc/{id}");
    let result = data!({
        "name": name, "changes": changes, "result": error.is_none(), "comment": error.unwrap_or("File is in place"),
        "__sls__": sls, "__id__": id, "__run_num__": 0, "start_time": "03:14:02.118934", "duration": 412.5,
    });
    (format!("file_|-{id}_|-{name}_|-managed"), result)
}

pub fn states(states: &[(String, Data)]) -> Data {
    Data::map(states.iter().map(|(key, result)| (key, result.value())))
}

impl Demo {
    /// `call` is the function and then its arguments.
    pub fn cache_job(&self, time: Timestamp, call: &[&str], returns: &[(&str, &Data)]) -> Jid {
        let jid = Jid::at(time);
        let hash = hex::encode(Sha256::digest(&*jid));
        let folder = self.dir().join("cache/jobs").join(&hash[..2]).join(&hash[2..]);
        let write = |name: &str, bytes: &[u8]| {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, bytes).unwrap();
            set_time(&path, time);
        };
        let minions: Vec<&str> = returns.iter().map(|(minion, _)| *minion).collect();
        let load =
            data!({"jid": jid, "fun": call[0], "arg": call[1..], "tgt": minions, "tgt_type": "list", "user": "ops"});
        write("jid", jid.as_bytes());
        write(".load.p", load.bytes());
        write(".minions.p", Data::of(&minions).bytes());
        for (minion, value) in returns {
            write(&format!("{minion}/return.p"), Data::map([("return", value.value())]).bytes());
        }
        set_time(&folder, time);
        jid
    }
}

fn set_time(path: &Path, time: Timestamp) {
    let date = UNIX_EPOCH + Duration::from_micros(time.as_microsecond().unsigned_abs());
    File::open(path).unwrap().set_modified(date).unwrap();
}
