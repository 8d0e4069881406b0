//! An explanation as lines of the trees, each with what it has to do with the answer.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;
use crate::tree::{Route, TreeError, TreePlace};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OriginRole {
    Top,
    Include,
    Wins,
    MayWin,
    Merged,
    Overridden,
    Removes,
    Declares,
    AlsoDeclares,
    Extends,
    Excludes,
    Requisite,
    NamedBy,
}

#[derive(Debug, Clone)]
pub struct OriginLine {
    pub place: TreePlace,
    pub role: OriginRole,
    /// Such as `'role:db' matches by grain`, or `wins`.
    pub remark: String,
    pub is_certain: bool,
}

impl OriginLine {
    pub(super) fn new(place: &TreePlace, role: OriginRole, remark: impl Into<String>, is_certain: bool) -> Self {
        Self { place: place.clone(), role, remark: remark.into(), is_certain }
    }

    /// The top file's entry, and each include.
    pub(super) fn of_route(route: &Route) -> Vec<Self> {
        let Route { top, includes, is_certain } = route;
        let by = if top.matcher == "compound" { String::new() } else { format!(" by {}", top.matcher) };
        let verb = if top.is_certain { "matches" } else { "may match" };
        let first = Self::new(&top.place, OriginRole::Top, format!("'{}' {verb}{by}", top.target), top.is_certain);
        let included = includes.iter().map(|place| Self::new(place, OriginRole::Include, "includes", *is_certain));
        [first].into_iter().chain(included).collect()
    }

    /// Such as `web/init.sls:3`, with the environment in front unless that is `base`.
    pub fn label(&self) -> String {
        let TreePlace { environment, path, line, .. } = &self.place;
        if environment == "base" { format!("{path}:{line}") } else { format!("{environment}:{path}:{line}") }
    }
}

#[derive(Debug, Clone, Default)]
pub struct OriginReport {
    pub minion: String,
    /// `key` or `state`, and what was asked for.
    pub subject: (&'static str, String),
    /// One word for scripts.
    pub verdict: &'static str,
    pub answer: String,
    /// Whether the minion has the value or the state, as far as we can tell.
    pub is_found: bool,
    /// In reading order.
    pub lines: Vec<OriginLine>,
    /// `same`, `differs` or `unknown`, where the minion was asked.
    pub minion_copy: Option<&'static str>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
struct OriginEntry<'a> {
    file: String,
    line: usize,
    role: OriginRole,
    certain: bool,
    environment: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<&'a Path>,
    text: &'a str,
    remark: &'a str,
}

impl OriginReport {
    pub(super) fn unanswered(self, error: &TreeError) -> Self {
        Self { verdict: "unknown", answer: format!("Unknown: {error}."), ..self }
    }

    /// A line of a state file may hold a password, and a target may match on one.
    pub(super) fn masked(mut self, masker: &Masker) -> Self {
        for line in &mut self.lines {
            line.place.text = masker.text(&line.place.text).into_owned();
            line.remark = masker.text(&line.remark).into_owned();
        }
        self
    }

    pub fn json(&self) -> serde_json::Value {
        use OriginRole::*;
        let entries = |roles: &[OriginRole]| {
            let lines = self.lines.iter().filter(|line| roles.contains(&line.role));
            let entries = lines.map(|OriginLine { place, role, remark, is_certain }| OriginEntry {
                file: place.file(),
                line: place.line,
                role: *role,
                certain: *is_certain,
                environment: &place.environment,
                path: place.on_disk.as_deref().filter(|path| path.to_str().is_some()),
                text: &place.text,
                remark,
            });
            serde_json::json!(entries.collect::<Vec<_>>())
        };
        let (kind, subject) = &self.subject;
        let mut all =
            serde_json::json!({"minion": self.minion, *kind: subject, "verdict": self.verdict, "answer": self.answer});
        let lists: &[(&str, &[OriginRole])] = if *kind == "key" {
            &[("sources", &[Wins, MayWin, Merged, Overridden, Removes]), ("top", &[Top]), ("includes", &[Include])]
        } else {
            &[
                ("sources", &[Top, Include, Declares]),
                ("extends", &[Extends]),
                ("excludes", &[Excludes]),
                ("requisites", &[Requisite]),
                ("named_by", &[NamedBy]),
                ("also_declared", &[AlsoDeclares]),
            ]
        };
        lists.iter().for_each(|(name, roles)| all[*name] = entries(roles));
        self.minion_copy.inspect(|copy| all["minion_copy"] = (*copy).into());
        all["notes"] = self.notes.clone().into();
        all
    }

    /// Each line in three aligned columns: its place, its text and the remark.
    pub fn rows(&self) -> Vec<String> {
        let cells =
            |line: &OriginLine| [line.label(), line.place.text.clone()].map(|cell| clean_line(&cell).into_owned());
        let cells: Vec<[String; 2]> = self.lines.iter().map(cells).collect();
        // One long line does not push all the others out.
        let widths = [0, 1].map(|column| {
            cells.iter().map(|row| row[column].width()).filter(|it| column == 0 || *it <= 32).max().unwrap_or(0)
        });
        let padded = |cell: &str, width: usize| format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width()) + 2));
        let row = |(line, [label, text]): (&OriginLine, &[String; 2])| {
            format!("{}{}{}", padded(label, widths[0]), padded(text, widths[1]), clean_line(&line.remark))
        };
        self.lines.iter().zip(&cells).map(row).collect()
    }

    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{}", clean_line(&self.answer))?;
        self.rows().iter().try_for_each(|row| writeln!(out, "  {row}"))?;
        self.notes.iter().try_for_each(|note| writeln!(out, "{}", clean_line(note)))
    }
}
