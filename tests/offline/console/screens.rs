//! Each screen as text, on files so that nothing depends on the time, and the manual's tables.

use std::path::Path;

use crossterm::event::{Event, KeyCode};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use saltdeck::salt::secrets::Masker;
use saltdeck::session::Session;
use saltdeck::store::config::Config;
use saltdeck::store::{Paths, Setup};
use saltdeck::tui::{Console, Look, Start};
use unicode_width::UnicodeWidthStr;

use super::harness::text_of;

fn project(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn screen(file: &Path, keys: &str, (columns, rows): (u16, u16)) -> String {
    let home = tempfile::TempDir::new().unwrap();
    let paths = Paths {
        config_file: home.path().join("config.yaml"),
        themes_dir: home.path().join("themes"),
        state_dir: home.path().join("state"),
    };
    let config = Config::default();
    let setup = std::sync::Arc::new(Setup { masker: Masker::new(&config.secret_words), config, paths });
    let look = Look { ascii: false, ..Look::load("dark", &setup).unwrap() };
    let mut session = Session::open(file, setup).unwrap();
    let mut console = Console::new(&mut session, Start::File, look);
    let mut frame = Buffer::empty(Rect::new(0, 0, columns, rows));
    console.draw(&mut frame);
    for key in keys.chars() {
        console.on_input(Event::Key(if key == '\r' { KeyCode::Enter } else { KeyCode::Char(key) }.into()));
        console.catch_up();
        console.draw(&mut frame);
    }
    text_of(&frame)
}

#[test]
fn each_screen_reads_as_it_did() {
    let cases = [
        ("triage", "state-event.txt", "", (80, 14)),
        ("triage_wide", "state-event.txt", "", (120, 14)),
        ("run_wide", "state-event.txt", "2", (120, 20)),
        ("run_narrow", "list-job-silent.json", "2", (50, 14)),
        ("by_state", "state-event.txt", "2s", (80, 12)),
        ("matrix", "state-event.txt", "2xl", (80, 14)),
        ("slowest", "state-event.txt", "2t", (80, 12)),
        ("map", "state-event.txt", "2M", (80, 10)),
        ("search", "state-event.txt", "2/new file\r", (80, 10)),
        ("preview", "preview-null.json", "2E", (80, 20)),
        ("render_error", "jinja-error.json", "w", (80, 14)),
        ("fleet", "state-event.txt", "1", (80, 8)),
        ("fleet_empty", "state-event.txt", "1/web\r", (80, 8)),
        ("comparison", "state-event.txt", "1  :compare\r", (80, 14)),
        ("events", "state-event.txt", "4", (80, 10)),
        ("jobs", "state-event.txt", "5", (80, 6)),
        ("palette", "state-event.txt", ":", (80, 24)),
        ("palette_search", "state-event.txt", ":retr", (80, 24)),
        ("help", "state-event.txt", "?", (80, 24)),
    ];
    for (name, file, keys, size) in cases {
        insta::assert_snapshot!(name, screen(&project("tests/returns").join(file), keys, size));
    }
}

#[test]
fn wide_characters_keep_the_columns_in_line() {
    let dir = tempfile::TempDir::new().unwrap();
    let states = r#"{"file_|-設定ファイル_|-/etc/設定ファイル設定ファイル設定ファイル_|-managed": {"result": false, "comment": "見つかりません", "duration": 4}}"#;
    std::fs::write(dir.path().join("wide.json"), format!(r#"{{"東京01": {states}, "web01": {states}}}"#)).unwrap();
    for columns in 44..48 {
        let run = screen(&dir.path().join("wide.json"), "2", (columns, 12));
        assert!(
            run.lines()
                .any(|row| row.contains("設定") && row.ends_with("… 4ms │") && row.width() == usize::from(columns)),
            "{run}"
        );
    }
    let fleet = screen(&dir.path().join("wide.json"), "1", (80, 8));
    let columns: Vec<usize> = fleet.lines().filter_map(|row| Some(row[..row.find("1 failed")?].width())).collect();
    assert!(matches!(columns[..], [first, second] if first == second), "{fleet}");
}

#[test]
fn the_manual_has_the_consoles_own_keys_and_commands() {
    let tables = saltdeck::tui::manual();
    assert!(
        std::fs::read_to_string(project("docs/console.md")).unwrap().contains(&tables),
        "docs/console.md must hold:\n{tables}"
    );
}
