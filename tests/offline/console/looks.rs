//! Themes, keys, locales, window sizes and the mouse.

use ratatui::style::Color;
use saltdeck::tui::theme::{BUILT_IN, Role, Theme};

use super::{Stage, ask_to_apply};
use crate::support::{Operator, Terminal};

/// Relative luminance, as WCAG defines it, of a colour in xterm's 256-colour palette.
fn luminance(colour: Color) -> f64 {
    let Color::Indexed(index @ 16..) = colour else { panic!("{colour:?} depends on the terminal") };
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let rgb = match index {
        232.. => [8 + 10 * (index - 232); 3],
        _ => [(index - 16) / 36, (index - 16) / 6 % 6, (index - 16) % 6].map(level),
    };
    let linear = rgb
        .map(|value| f64::from(value) / 255.0)
        .map(|value| if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) });
    0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]
}

#[test]
fn every_role_of_every_coloured_theme_is_readable_also_under_the_cursor() {
    for (name, least) in [("dark", 4.5), ("light", 4.5), ("colorblind", 4.5), ("high-contrast", 7.0)] {
        let theme = Theme::built_in(name).unwrap();
        for (role, style) in Role::NAMES.iter().zip(theme.0).filter(|(role, _)| **role != "border") {
            for row in [Role::Text, Role::Cursor, Role::Header] {
                let shown = theme.style(Role::Text).patch(theme.style(row)).patch(style);
                let (front, back) = (luminance(shown.fg.unwrap()) + 0.05, luminance(shown.bg.unwrap()) + 0.05);
                let contrast = front.max(back) / front.min(back);
                assert!(contrast >= least, "{name}: {role} on {row:?} has {contrast:.1}");
            }
        }
    }
}

#[test]
fn the_plain_themes_keep_to_sixteen_colours_and_to_none() {
    let colours = |name| {
        Theme::built_in(name)
            .unwrap()
            .0
            .into_iter()
            .flat_map(|style| [style.fg, style.bg])
            .flatten()
            .collect::<Vec<_>>()
    };
    assert!(colours("ansi").iter().all(|colour| matches!(colour, Color::Indexed(..16))));
    assert_eq!(colours("mono"), []);
    for (name, text) in BUILT_IN {
        assert!(Role::NAMES.iter().all(|role| text.contains(&format!("\n{role}: "))), "{name} lacks a role");
    }
}

#[test]
fn a_users_theme_overrides_only_what_it_names_however_it_was_saved() {
    let dir = tempfile::TempDir::new().unwrap();
    std::fs::write(dir.path().join("mine.yaml"), "\u{feff}extends: light\r\nfailed: 'underline #ff0000'\r\n").unwrap();
    let (mine, light) = (Theme::load("mine", dir.path()).unwrap(), Theme::built_in("light").unwrap());
    assert_eq!(mine.style(Role::Failed).fg, Some(Color::Rgb(255, 0, 0)));
    assert_eq!(mine.style(Role::Good), light.style(Role::Good));

    std::fs::write(dir.path().join("mine.yaml"), "good: green\nfaild: red\n").unwrap();
    assert!(
        Theme::load("mine", dir.path())
            .unwrap_err()
            .to_string()
            .ends_with("mine.yaml:2: 'faild' is no role; did you mean 'failed'?")
    );
    assert!(Theme::load("drak", dir.path()).unwrap_err().to_string().contains("the themes are dark, light"));
}

#[test]
fn a_theme_of_the_first_version_still_opens() {
    let stored = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored");
    let theme = Theme::load("theme-v1", &stored).unwrap();
    assert_eq!(
        (theme.style(Role::Text).bg, theme.style(Role::Demo).fg),
        (Some(Color::Rgb(0, 0x2b, 0x36)), Some(Color::Indexed(13)))
    );
}

#[test]
fn the_theme_switches_live_and_no_color_has_none() {
    let stage = Stage::quiet(3);
    let background = |terminal: &Terminal| terminal.with_screen(|screen| screen.cell(15, 40).unwrap().bgcolor());
    let mut terminal = stage.console(&[]);
    assert_eq!(background(terminal.sees("q quit")), vt100::Color::Idx(234));
    terminal.press(":theme light\r");
    crate::support::wait_until("it is light", || background(&terminal) == vt100::Color::Idx(231));

    let plain = Operator::on(stage.demo.dir()).with_variable("NO_COLOR", "1").with_variable("LANG", "C");
    let mut terminal = Terminal::start(&plain, &[]);
    ask_to_apply(terminal.sees("bus:live"), "motd")
        .sees("+- Apply motd")
        .press("y")
        .sees("3 changed")
        .press("4")
        .sees("dropped");
    let written = terminal.written();
    assert!(written.is_ascii() && !String::from_utf8_lossy(&written).contains("8;5;"));
}

#[test]
fn keys_can_be_rebound_and_a_clash_or_a_slip_names_its_line() {
    let stage = Stage::quiet(3);
    let with_keys = |keys: &str| Operator::on(stage.demo.dir()).with_config(&format!("mouse: true\nkeys:\n  {keys}\n"));
    for (keys, said) in [
        ("quit: p\n  preview: p", "config.yaml:3: 'p' is bound to both preview and quit"),
        ("qit: x", "config.yaml:3: 'qit' is no action; did you mean 'quit'?"),
        ("quit: meta-x", "'meta-x' is no key"),
    ] {
        let outcome = with_keys(keys).run(&[]).exits(2);
        assert!(outcome.stderr.contains(said), "{}", outcome.stderr);
    }
    let operator = with_keys("quit: [Q, ctrl-q]");
    let mut terminal = Terminal::start(&operator, &[]);
    assert_eq!(terminal.sees("Q quit").press("q5").sees("[5 Jobs]").press("\x11").exit_code(), 0);
}

#[test]
fn every_screen_survives_every_window_size() {
    let stage = Stage::new(saltdeck::demo::Options { failures: true, ..saltdeck::demo::Options::quiet(30) });
    stage.operator.run(&["apply", "*", "--yes"]).exits(1);
    let mut terminal = stage.console(&[]);
    terminal.sees("failing").resize(20, 4).sees("small").resize(2, 2).press("2j").resize(200, 60).sees(" UTC");
    for (columns, rows) in [(30, 6), (31, 9), (119, 7), (120, 6), (200, 60)] {
        terminal.resize(columns, rows);
        for (keys, tab) in [
            ("1", "[1"),
            ("2", "[2"),
            ("bE", "[2"),
            ("3", "[3"),
            ("4", "[4"),
            ("5", "[5"),
            ("2bb", "[2"),
            ("1a", "enter go"),
            ("\r", "y yes"),
            ("n3", "[3"),
        ] {
            terminal.press(keys).sees(tab);
        }
    }
    assert_eq!(terminal.press("q").exit_code(), 0);
}

#[test]
fn the_mouse_switches_screens_folds_and_can_be_turned_off() {
    let stage = Stage::quiet(8);
    stage.operator.run(&["apply", "*", "motd", "--yes"]).exits(0);
    let mut terminal = stage.console(&[]);
    let click = |column: u16, row: u16| format!("\x1b[<0;{column};{row}M\x1b[<0;{column};{row}m");
    terminal
        .sees("1 changed")
        .press(&click(13, 1))
        .sees("▸ ~ 8 minions alike")
        .press(&click(5, 5))
        .sees("▾ ~ 8 minions alike");
    terminal.press(":mouse off\r");
    crate::support::wait_until("it is off", || {
        terminal.with_screen(|screen| screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None)
    });
}

#[test]
fn the_bell_rings_when_the_watched_run_ends_if_asked_to() {
    let stage = Stage::quiet(3);
    let operator = Operator::on(stage.demo.dir()).with_config("notify: bell\n");
    let mut terminal = Terminal::start(&operator, &[]);
    stage.command("stall *");
    ask_to_apply(terminal.sees("bus:live"), "motd").press("y").sees("3 running");
    assert!(!terminal.written().contains(&7));
    stage.command("resume *");
    crate::support::wait_until("it rings", || terminal.written().contains(&7));
}
