use saltdeck::data;
use saltdeck::salt::secrets::{Literals, MASK, Masker};
use saltdeck::salt::{Call, Data, Event, args};

fn call(line: &str) -> Call {
    let words = args::split(line).unwrap();
    args::parse(&words[0], &words[1..])
}

fn masked_event(data: Data) -> String {
    Masker::default().event(&Event::new("tag", data)).data.value().text().into_owned()
}

#[test]
fn a_key_looks_secret_by_its_words() {
    let masker = Masker::default();
    for key in ["password", "PGPASSWORD", "api_key", "apiKeyId", "apikey", "ssh-keys", "token2", "client_secret_id"] {
        assert!(masker.looks_secret(key), "{key}");
    }
    for key in ["keyboard", "keycloak01", "monkey", "tokenizer", "file_|-ssh_key_|-/root/key_|-managed"] {
        assert!(!masker.looks_secret(key), "{key}");
    }
    assert!(Masker::new(&["Pin".into()]).looks_secret("card_pin"));
}

#[test]
fn state_results_survive_under_any_minion_id() {
    let returns = |secret| data!({"key-server": {"user_|-key_|-ann_|-present": {"result": false, "changes": {"passwd": secret}}}});
    assert_eq!(Masker::default().value(returns("hunter2").value()), returns(MASK));
}

#[test]
fn secret_arguments_are_masked_and_the_others_kept() {
    for line in [
        "state.apply kept pillar='{a: {b: [hunter2]}}'",
        "user.add kept password=hunter2",
        "cmd.run kept env='{DB_TOKEN: hunter2}'",
        "cmd.run 'kept --password=hunter2 -v'",
        "cmd.run 'kept https://ann:hunter2@host/'",
        "cmd.run 'kept --url=https://ann:hunter2@host/?a=1&token=hunter2'",
        "cmd.run 'kept --opt=token=hunter2'",
        "cmd.run 'TOKEN=hunter2 kept' cwd=kept",
        "shadow.set_password ann hunter2 root=kept",
        "grains.setval kept_key hunter2",
    ] {
        let words = args::words(&Masker::default().call(&call(line))).join(" ");
        assert!(!words.contains("hunter2") && words.contains("kept"), "{line} gave {words}");
    }
    let plain = call("state.apply ssh_keys,nginx saltenv=qa test=True");
    assert_eq!(Masker::default().call(&plain), plain);
}

#[test]
fn events_lose_their_secrets_in_every_shape_that_salt_sends() {
    for data in [
        data!({"fun": "state.apply", "arg": ["kept", "pillar={a: hunter2}", "token=hunter2", "env={key: hunter2}"]}),
        data!({"fun": "state.apply", "arg": ["kept", "pillar={a:\n hunter2}"]}),
        data!({"fun": "state.apply", "fun_args": [{"__kwarg__": true, "pillar": {"kept": "hunter2"}}]}),
        data!({"fun": "pillar.items", "fun_args": [], "return": {"kept": "hunter2"}}),
        data!({"fun": "config.get", "fun_args": ["kept:password"], "return": "hunter2"}),
        data!({"fun": "runner.pillar.show_pillar", "fun_args": ["kept"], "return": {"a": "hunter2"}}),
        data!({"fun": "runner.state.orch", "fun_args": ["kept", {"pillar": {"a": "hunter2"}}]}),
        data!({"fun": ["test.ping", "pillar.items"], "return": {"pillar.items": {"kept": "hunter2"}}}),
        data!({"fun": "saltutil.find_job", "return": {"fun": "shadow.set_password", "arg": ["ann", "hunter2"], "tgt": "kept"}}),
        data!({"fun": "runner.jobs.list_job", "return": {"Function": "pillar.items", "Result": {"kept": {"return": "hunter2"}}}}),
    ] {
        let masked = masked_event(data);
        assert!(!masked.contains("hunter2") && masked.contains("kept"), "{masked}");
    }
}

#[test]
fn masked_keywords_are_still_keywords() {
    let wire = call("state.apply test=True pillar='{a: 1}'").to_wire();
    let masked = Masker::default().value(data!({"fun": "state.apply", "arg": wire}).value());
    assert!(Call::from_wire("state.apply", masked.get("arg")).is_preview());
}

#[test]
fn inline_pillar_values_are_blanked_where_a_state_echoes_them() {
    let literals =
        Literals::of(&call(r#"state.apply pillar='{a: hunter2, b: [hunter22, "line one\nline two"], c: x}'"#));
    assert_eq!(literals.blank("+x=hunter22\n+line one\n+line two"), format!("+x={MASK}\n+{MASK}\n+{MASK}"));
}
