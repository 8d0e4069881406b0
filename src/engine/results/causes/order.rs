//! Reads what a state was told to do.

use super::words::{Word, file_name, is_absolute, is_program, words};

/// A state's name, which for `cmd.run` is the command.
pub(super) struct Order<'a> {
    pub text: &'a str,
    pub words: Vec<Word<'a>>,
    /// Without its folder. Empty unless the state runs a command.
    pub program: &'a str,
    /// The files that it names, other than programs and scripts.
    pub files: Vec<&'a str>,
}

impl<'a> Order<'a> {
    pub fn new(name: &'a str, is_command: bool) -> Self {
        const LONGEST_READ: usize = 4000;
        let text = &name[..name.floor_char_boundary(LONGEST_READ)];
        let mut all = words(text);
        // A script that is given in quotes names things too.
        let scripts: Vec<&str> =
            all.iter().filter(|it| it.is_quoted && it.text.contains([' ', '('])).map(|it| it.text).collect();
        all.extend(scripts.into_iter().flat_map(words));
        let first = text.split_whitespace().find(|word| !word.contains('=')).filter(|_| is_command).unwrap_or_default();
        let is_called = |name: &str| text.contains(&format!("{name}("));
        let is_data =
            |path: &&str| *path != first && !is_program(path) && !path.starts_with("/dev/") && !is_called(path);
        let mut files: Vec<&str> =
            all.iter().filter(|word| word.is_path()).map(|word| word.text).filter(is_data).collect();
        files.extend(all.iter().filter_map(|word| word.text.strip_prefix("file://")));
        files.sort_unstable();
        files.dedup();
        Self { text, words: all, program: file_name(first), files }
    }

    /// It runs one program, so whatever failed had all its inputs.
    pub fn is_one_step(&self) -> bool {
        !self.text.trim().contains([';', '\n']) && !self.text.contains("&&")
    }

    /// Of steps that are joined by `&&`, the last one that ran is the one that failed.
    pub fn last_step(&self) -> &'a str {
        self.text.rsplit("&&").next().unwrap_or_default().trim()
    }

    pub fn has_argument(&self, text: &str) -> bool {
        let opens_step = |step: &str| step.split_whitespace().next() == Some(text);
        text != self.program
            && self.words.iter().skip(1).any(|word| word.text == text)
            && !self.text.split(['&', ';', '|', '\n']).any(opens_step)
    }

    /// The names, numbers and scripts that a command is given, in their order.
    pub fn arguments(&self) -> Vec<&'a str> {
        let given = self.words.iter().skip(1).filter(|_| !self.program.is_empty());
        let names =
            given.filter(|it| it.class.is_none() && !self.files.contains(&it.text) && !it.text.starts_with('-'));
        names.map(|it| it.text).collect()
    }

    pub fn only_file(&self) -> Option<&'a str> {
        let mut files = self.files.clone();
        files.retain(|file| file_name(file).contains('.'));
        if files.len() > 1 {
            files.retain(|file| is_absolute(file));
        }
        if let [file] = files[..] { Some(file) } else { None }
    }
}
