//! The Overview and History with no terminal: a real history answers, and the harness draws.

use std::sync::Arc;

use saltdeck::history::feed::FoundEntries;
use saltdeck::history::{EntryQuery, ReadingNotes, UnreadJob, UnreadReason};
use saltdeck::salt::{Data, MinionId};
use saltdeck::session::Command;
use saltdeck::tree::{Clearance, TreeSuspects};

use super::{Past, at, job, scheduled, states};
use crate::console::harness::Harness;

fn overview(past: &mut Past) -> Harness {
    let mut console = Harness::new(3);
    let status = past.status();
    let lately = past.database.entries(&EntryQuery { limit: 100, ..EntryQuery::default() }).unwrap();
    console.history.answers.status = Some(Arc::new(status));
    console.history.answers.lately = Arc::new(lately);
    console.press("0");
    console
}

#[test]
fn the_overview_has_a_row_for_each_reason_that_a_minion_is_not_good() {
    let mut past = Past::of(&[
        job(0, "web001", "state.apply w saltenv=qa", Some(states("w/a=F"))),
        job(1, "web001", "test.ping", None),
        scheduled(0, "web002", "w/a=."),
        job(1, "web002", "state.apply", None),
        job(2, "web002", "test.ping", Some(Data::of(&true))),
        scheduled(0, "web003", "w/a=C"),
    ]);
    let mut console = overview(&mut past);
    console.sees("1 good  1 failing  1 silent  1 stale").sees_no("Not current");
    console.sees("salt://a.conf").sees("saltenv=qa").sees("1  silent  web001").sees("1  stale  web002");
    console.sees("Changed lately").sees("file.managed /etc/a (a)");
    console.press("jjj<enter>").sees("its state run of 00:01 has not returned");
}

#[test]
fn four_causes_fit_on_24_rows_and_a_suspect_is_whole_under_the_cursor() {
    let mut past = Past::of(&[
        scheduled(0, "web001", "w/a=F"),
        scheduled(0, "web002", "w/b=D"),
        scheduled(0, "web003", "R"),
        scheduled(0, "web004", "db/schema=F"),
    ]);
    let mut console = overview(&mut past);
    let clearance = Some(Clearance::SameInputsPass("a long name ".repeat(10)));
    let tree = TreeSuspects { clearance, ..TreeSuspects::default() };
    let mut status = past.status();
    for onset in status.onsets.values_mut() {
        onset.tree = tree.clone();
    }
    console.history.answers.status = Some(Arc::new(status));
    console.history.answers.revision += 1;
    console.redraw().sees("4 causes").sees_no("same inputs");
    assert_eq!(console.screen().matches("no commit explains this").count(), 4, "{}", console.screen());
    console.press("jj").sees("inputs");
}

#[test]
fn the_overview_says_why_it_is_not_current() {
    let mut past = Past::of(&[scheduled(0, "web001", "w/a=.")]);
    let (minion, why) = (Some(MinionId::new("web001")), UnreadReason::NoReturn);
    let unread = vec![UnreadJob { job: "1".into(), minion, time: at(1), why }];
    past.database.note_reading(&ReadingNotes { unread, ..ReadingNotes::default() }).unwrap();
    overview(&mut past).sees("Not current: web001: a later return in the job cache is missing or damaged");
}

#[test]
fn a_cause_in_the_overview_leads_to_its_history() {
    let mut past =
        Past::of(&[job(0, "web002", "state.apply w", Some(states("w/a=F"))), scheduled(1, "web003", "w/a=F")]);
    let mut console = overview(&mut past);
    console.take_commands();
    console.press("T").sees("Reading the history");
    let asked = console.take_commands().into_iter().find_map(|command| match command {
        Command::FindEntries(query) => query,
        _ => None,
    });
    let query = asked.unwrap();
    assert_eq!((query.minions.as_ref().unwrap().len(), &query.names[..]), (2, &["a".to_owned()][..]));

    let list = past.database.entries(&query).unwrap();
    console.history.answers.found = Some(Arc::new(FoundEntries { query, list, gaps: vec![at(2)..at(5)] }));
    console.redraw().sees("web002").sees("ops").sees("web003").sees("schedule").sees_no("aaaaaaa");
    console
        .sees("jobs from 2026-12-25 00:02 to 2026-12-25 00:05 UTC")
        .press("/since:soon<enter>")
        .sees("minion:GLOB and since:2h");
}

#[test]
fn fleet_filters_by_status_and_sends_to_exactly_those_minions() {
    let mut past = Past::of(&[
        scheduled(0, "web001", "w/a=F"),
        scheduled(0, "web002", "w/a=."),
        job(1, "web002", "state.apply test=True", Some(states("w/a=W"))),
        scheduled(0, "web003", "w/a=F"),
    ]);
    let mut console = overview(&mut past);
    console.press("1");
    for (filter, wanted) in [
        ("is:failing", "13"),
        ("is:drifting", "2"),
        ("is:stale", ""),
        ("is:failing,drifting", "123"),
        ("is:Failing or is:drifting", "123"),
        ("!is:failing", "2"),
        ("not is:failing", "2"),
        ("*3 is:failing", "3"),
        ("is:failing not *3", "1"),
        ("!*3 is:failing", "1"),
        ("web001,web002 is:failing", "1"),
        ("web002 or web003 is:failing", "3"),
        ("web002 or web003 and is:failing", "23"),
    ] {
        let screen = console.press(&format!("/<ctrl-u>{filter}<enter>")).screen();
        let rows: String = screen.lines().skip(2).collect();
        let shown: String = ["1", "2", "3"].into_iter().filter(|id| rows.contains(&format!("web00{id}"))).collect();
        assert_eq!(shown, wanted, "{filter}\n{screen}");
    }
    console.press("/<ctrl-u>is:broken").sees("failing, silent, stale, drifting or muted");
    console.press("<ctrl-u>is:failing<enter>aw<enter>").answer_ping().sees("2 minions: web001 web003");
}

#[test]
fn nothing_is_sent_by_status_while_a_minion_may_have_another() {
    let mut past =
        Past::of(&[scheduled(0, "web001", "w/a=F"), scheduled(0, "web002", "w/a=."), scheduled(0, "web003", "w/a=.")]);
    let (minion, why) = (Some(MinionId::new("web002")), UnreadReason::NoReturn);
    let unread = vec![UnreadJob { job: "1".into(), minion, time: at(1), why }];
    past.database.note_reading(&ReadingNotes { unread, ..ReadingNotes::default() }).unwrap();
    let mut console = overview(&mut past);
    console.press("1/is:failing<enter>").sees("1 of 3 match: 1 unknown here").press("a").sees("may or may not match");
    console.press("/<ctrl-u>is:failing not web002<enter>").sees("1 of 3 match").sees_no("unknown here");
    console.history.answers.is_waiting = true;
    console.redraw().sees("2 unknown here").press("a").sees("may or may not match");
}
