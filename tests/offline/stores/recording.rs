use std::fs;

use jiff::Timestamp;
use saltdeck::data;
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::{Event, Grains, MAX_DEPTH, MinionId};
use saltdeck::store::recording::{Recorder, is_recording, read};
use tempfile::tempdir;

use super::sample;

fn version_1() -> String {
    fs::read_to_string(sample("recording-v1.jsonl")).unwrap()
}

#[test]
fn version_1_opens_and_is_what_we_write() {
    let recording = read(version_1().as_bytes(), MAX_DEPTH).unwrap();
    assert_eq!((recording.fleet.len(), recording.events.len(), &recording.cut), (1, 2, &None));
    let dir = tempdir().unwrap();
    let path = dir.path().join("session");
    let create = || {
        Recorder::create(
            &path,
            &recording.master,
            recording.fleet.iter().map(|(id, grains)| (id, grains)),
            &Masker::default(),
        )
    };
    let mut recorder = create().unwrap();
    recording.events.iter().for_each(|(time, event)| recorder.write(*time, event).unwrap());
    recorder.flush().unwrap();
    assert!(create().is_err(), "an existing file is never overwritten");
    assert_eq!(fs::read_to_string(&path).unwrap(), version_1());
}

#[test]
fn a_cut_recording_gives_its_whole_events_and_says_so() {
    let text = format!("\u{feff}{}", version_1().replace('\n', "\r\n"));
    let text = saltdeck::salt::decode::text(&text.as_bytes()[..text.len() - 20]).unwrap();
    let recording = read(text.as_bytes(), MAX_DEPTH).unwrap();
    assert_eq!(recording.events.len(), 1);
    assert_eq!(recording.cut.unwrap(), "1 line of the recording could not be read (line 4: the JSON is cut short)");
}

#[test]
fn a_newer_recording_is_known_for_one_and_refused() {
    let text = version_1().replace("\"version\":1", "\"version\":2");
    assert!(is_recording(text.as_bytes()) && !is_recording(br#"{"web01": true}"#));
    assert!(read(text.as_bytes(), MAX_DEPTH).unwrap_err().to_string().contains("newer saltdeck"));
}

#[test]
fn no_secret_grain_or_inline_pillar_reaches_the_file() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("session");
    let grains = Grains::new(data!({"api_key": "hunter2"}).value());
    let mut recorder =
        Recorder::create(&path, "lab", [(&MinionId::new("web01"), &grains)], &Masker::default()).unwrap();
    let state = data!({"result": true, "name": "echo hunter2", "changes": {"stdout": "hunter2"}});
    for (tag, data) in [
        ("new", data!({"fun": "state.apply", "arg": [{"__kwarg__": true, "pillar": {"word": "hunter2"}}]})),
        ("prog/web01/0", data!({"data": {"ret": state, "len": 1}})),
        ("ret/web01", data!({"return": {"cmd_|-say_|-echo hunter2_|-run": state}})),
    ] {
        recorder
            .write(Timestamp::UNIX_EPOCH, &Event::new(format!("salt/job/20261225031402118934/{tag}"), data))
            .unwrap();
    }
    recorder.flush().unwrap();
    let text = fs::read_to_string(&path).unwrap();
    assert!(!text.contains("hunter2") && text.contains("cmd_|-say_|-echo"), "{text}");
}
