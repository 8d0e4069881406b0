//! `update` as tables: keys and messages in, commands and words out.

use saltdeck::history::MuteChange;
use saltdeck::session::{Command, FileChange, News};
use serde_json::json;

use super::harness::Harness;

/// The names of the commands' variants, without those that only fetch names to complete from.
fn names(commands: &[Command]) -> String {
    let name = |command: &Command| match command {
        Command::Terminal(request) => format!("{request:?}"),
        Command::Save(change) => format!("Save{change:?}"),
        other => format!("{other:?}"),
    };
    let names = commands.iter().map(name).filter(|name| !name.contains("completions::"));
    names.map(|text| text.split(['(', ' ']).next().unwrap().to_owned()).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_key_asks_for_just_its_own_commands() {
    for (keys, commands, shown) in [
        ("jjk /web*<enter>s", "", "1 marked"),
        ("<ctrl-r>", "Ping", "Pinging *"),
        ("<ctrl-r><ctrl-r>", "Ping Ping CancelPing", "Pinging *"),
        ("5", "ListJobs", "[5 Jobs]"),
        ("414", "Ask", "[4 Events]"),
        ("amotd<enter>", "Ping", "Pinging first"),
        ("amotd<enter>y<enter>y", "Ping", "Pinging first"),
        ("amotd<enter><esc>", "Ping CancelPing", "Cancelled"),
        ("a<esc>", "", "every minion"),
        ("2r", "", "There is no run on screen"),
        (":keys<enter>", "Ask", "asking"),
        (":job 20260310085900000000<enter>", "OpenJob", "[1 Fleet]"),
        (":job 12<enter>", "", "A job id is 20 digits"),
        (":mute 2h new disk<enter>", "SaveMutes", "[1 Fleet]"),
        (":save-target all<enter>", "SaveTarget", "[1 Fleet]"),
        (":theme light<enter>", "LoadTheme", "[1 Fleet]"),
        (":docter<enter>", "", "Did you mean :doctor?"),
        ("q", "Leave", "[1 Fleet]"),
        ("a<ctrl-c>", "Leave", "States"),
    ] {
        let mut console = Harness::new(3);
        assert_eq!(names(&console.press(keys).sees(shown).take_commands()), commands, "{keys}");
    }
}

#[test]
fn news_shows_until_the_next_key() {
    let failed_save = News::Saved(
        FileChange::Mutes(MuteChange::UnmuteMinions(Vec::new())),
        Err(std::io::Error::other("the disk is full").into()),
    );
    for (news, shown) in [
        (News::Failed("the master said no".to_owned()), "the master said no"),
        (failed_save, "the disk is full"),
        (News::Recording("night.rec".into()), "Recording to night.rec"),
    ] {
        Harness::new(3).news(news).sees(shown).press("j").sees_no(shown).sees("q quit");
    }
}

#[test]
fn a_yes_after_the_ping_sends_once() {
    let mut console = Harness::new(3);
    console.press("amotd<enter>").answer_ping().sees("yes, on 3 minions").take_commands();
    assert_eq!(names(&console.press("y").sees_no("yes, on").take_commands()), "Send");
}

#[test]
fn a_run_with_a_secret_is_not_saved() {
    for states in
        ["ok password=hunter2", "ok api_token=hunter2", "ok pillar='{a: hunter2}'", "ok<down><down><down>{a: hunter2}"]
    {
        let mut console = Harness::new(3);
        console.press(&format!("a{states}<enter><esc>")).take_commands();
        console.press(":save-run nightly<enter>").sees("Not saved").sees_no("hunter2");
        assert_eq!(names(&console.take_commands()), "", "{states}");
    }
}

#[test]
fn saving_over_a_run_keeps_its_waves() {
    let mut console =
        Harness::with_config(3, "runs:\n  nightly: {target: 'db*', states: old, waves: '1, 50%, rest'}\n");
    let commands = console.press("amotd<enter><esc>:save-run nightly<enter>").take_commands();
    let Some(Command::Save(FileChange::Run { run, .. })) = commands.last() else { panic!("{commands:?}") };
    assert_eq!((&*run.target, &*run.states, run.waves.as_deref()), ("*", "motd", Some("1, 50%, rest")));
}

#[test]
fn messages_name_the_keys_as_they_are_bound() {
    let config = "keys:\n  jobs: J\n  mark: f2\n  preview: v\n  back: backspace\n  help: f1\n  command: ';'\n  retry: f5\n  fleet: F\n\
        runs:\n  nightly: {target: '*', states: motd}\n";
    for (keys, shown) in [
        ("2", "v in Fleet (F) previews states, and Jobs (J) opens"),
        ("2r<enter>", "Jobs (J)"),
        (";compare<enter>", "Mark exactly two minions with f2"),
        (";zzzzzz<enter>", "f1 lists them"),
        (";docter<enter>", "Did you mean ;doctor?"),
        (";load nightly<enter>", "v previews it"),
        ("/G@a:b and web9*<enter>", "backspace clears"),
    ] {
        Harness::with_config(3, config).resize(110, 24).press(keys).sees(shown);
    }
    let mut console = Harness::with_config(1, config);
    console.job("20260310085900000000", "ann", "state.apply", json!(["motd"]));
    console
        .returns("20260310085900000000", "web001", 1, json!(["No matching sls found"]))
        .press("2a")
        .sees("f5 retries");
}

#[test]
fn a_click_opens_the_tab_that_was_drawn_there_at_any_width() {
    for columns in [40, 71, 72, 80, 160] {
        let mut console = Harness::new(3);
        console.resize(columns, 24).press("4").click_on("[4 Events]").sees("[4 Events]");
        console.click_on("salt1").sees("[4 Events]");
        if columns >= 72 {
            console.click_on("Triage").sees("[3 Triage]").click_on("Jobs").sees("[5 Jobs]");
        }
    }
}
