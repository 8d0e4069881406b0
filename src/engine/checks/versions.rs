//! Reads and compares version numbers.

use crate::salt::Value;

/// The leading numbers of a version: `3007.1+12.gabc` is 3007.1, and `3008.0rc1` is 3008.0.
pub fn version_order(version: &str) -> Vec<u32> {
    let numbers = version.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next().unwrap_or_default();
    numbers.split('.').map_while(|number| number.parse().ok()).collect()
}

pub fn is_newer(minion: &str, master: &str) -> bool {
    let master = version_order(master);
    !master.is_empty() && version_order(minion) > master
}

/// Turns the `pythonversion` grain into text such as `3.10.19`.
pub fn python_version(grain: Value) -> String {
    grain.items().take(3).map(Value::text).collect::<Vec<_>>().join(".")
}
