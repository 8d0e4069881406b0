//! Runs git in a lab's state tree.

use crate::lab::Lab;

pub fn git(lab: &Lab, words: &[&str]) -> String {
    crate::support::git(&lab.dir().join("states"), words)
}
