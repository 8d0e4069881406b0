//! What is masked in calls, values, events and text.

use crate::data;
use crate::salt::secrets::{MASK, Masker};
use crate::salt::{Call, Data, Event, args};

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
    let masker = Masker::default()
        .for_call(&call(r#"state.apply pillar='{a: hunter2, b: [hunter22, "line one\nline two"], c: x}'"#));
    assert_eq!(masker.text("+x=hunter22\n+line one\n+line two"), format!("+x={MASK}\n+{MASK}\n+{MASK}"));
}

#[test]
fn short_words_count_only_where_they_name_a_password() {
    let released = ["password", "passwd", "token", "key", "secret", "pin"].map(String::from);
    for masker in [Masker::default(), Masker::new(&released)] {
        for key in ["pass", "pw", "pwd", "passphrase", "connection_pass", "bindpw", "SSHPASS", "dbPass", "pass2"] {
            assert!(masker.looks_secret(key), "{key}");
        }
        for key in ["bypass", "passed", "passes", "compass", "passive", "pass_max_days", "pw_uid", "upward"] {
            assert!(!masker.looks_secret(key), "{key}");
        }
    }
    assert!(Masker::new(&["pin".into()]).looks_secret("pw"), "a list of one's own adds to the defaults");
}

#[test]
fn passwords_in_command_lines_and_files_are_masked() {
    for template in [
        "tool --password=# -v",
        "tool --db-pass '#' -v",
        "Command \"mysql -uroot -p#\" run",
        "sudo /usr/bin/mysqldump -p'#' db",
        "tool -p# x",
        "sshpass -p # ssh -p22 host",
        "docker login -u ann -p # registry",
        "redis-cli -a # ping",
        "ldapsearch -x -w # -b dc=a",
        "curl -u ann:# https://host/",
        "curl --user ann:# https://host/",
        "curl -H 'Authorization: Bearer #' host",
        "smbclient -U ann%# //host/share",
        "git clone https://ann:#@host/a.git",
        "ftp ann:#@host",
        "https://host/?a=1&token=#&b=2",
        "PGPASSWORD=# psql",
        "openssl rsa -passin pass:#",
        "echo 'ann:#' | chpasswd",
        "{% set login = pillar.get('db_password', '#') %}    <======================",
        "{{ salt['pillar.get'](\"db:token\", default=\"#\") }}",
        "CREATE USER a IDENTIFIED BY '#';",
        "@@ -1 +1 @@\n-db_password = #\n+  pw: #\n port: 1",
        "Returned {\"api_key\":\"#\",\"a\":1}",
        "-----BEGIN RSA PRIVATE KEY-----\n#\n-----END RSA PRIVATE KEY-----",
    ] {
        assert_eq!(Masker::default().text(&template.replace('#', "S3cr3t!x")), template.replace('#', MASK));
    }
    assert_eq!(Masker::default().text("mysql -px db"), format!("mysql -p{MASK} db"));
}

#[test]
fn ordinary_text_is_left_alone() {
    for text in [
        "mkdir -p /srv/app && cp -pr a b && ssh -p22 host && ssh -p 2222 ann@host",
        "find . -perm 644 -print -prune; tar -pxzf a.tar; gcc -pthread; patch -p1; docker run -p8080:80/tcp app",
        "mysql -u root -p shop",
        "{{ pillar.get('password_file', '/etc/a') }} {{ pillar.get('token', '') }} {{ pillar.get('db:port', '5432') }}",
        "bypass=1 passed=12 passes: 3 compass=north",
        "12 tests passed: 0 failed",
        "+PasswordAuthentication no\n-password required pam_unix.so\n+passwd: files systemd\n+PASS_MAX_DAYS=90",
        "+    proxy_pass http://app:8080;\n+ssl_key = /etc/ssl/a.key\n+password_encryption = scram-sha-256",
        "passwd: password updated successfully",
        "KeyError: 'name'; duplicate key: id; key=value",
        "PWD=/root tool --password-file /etc/a --ask-pass host --token=$TOKEN",
        "git@host:a/b.git nginx:1.25@sha256:abc mailto:ann@host https://ann@host:8080/ 12:30:01",
        "docker run --user 1000:1000 app",
        "Permission denied (publickey,password).",
    ] {
        assert_eq!(Masker::default().text(text), text);
    }
}

#[test]
fn inline_pillar_shows_numbers_and_booleans_unless_their_key_looks_secret() {
    let typed = call("state.apply a pillar='{port: 9999, tls: true, name: shop, pw: 4711, tokens: {a: [8080, true]}}'");
    let masker = Masker::default();
    let expected = data!({"port": 9999, "tls": true, "name": MASK, "pw": MASK, "tokens": {"a": [MASK, MASK]}});
    assert_eq!(masker.call(&typed).get("pillar").unwrap(), expected.value());
    let masked = masker.for_call(&typed).text("+port 9999 shop 4711, workshop 147110").into_owned();
    assert_eq!(masked, format!("+port 9999 {MASK} {MASK}, workshop 147110"));
}

#[test]
fn a_secret_keyword_is_masked_where_an_argument_or_the_answer_repeats_it() {
    let typed = call("cmd.run 'echo S3cret' password=S3cret");
    assert_eq!(args::words(&Masker::default().call(&typed))[0], format!("echo {MASK}"));
    let masked = masked_event(data!({"fun": "cmd.run", "fun_args": typed.to_wire(), "return": "S3cret"}));
    assert!(!masked.contains("S3cret"), "{masked}");
    let several =
        data!({"fun": ["test.ping", "cmd.run"], "arg": [[], typed.to_wire()], "return": {"cmd.run": "S3cret"}});
    assert!(!masked_event(several).contains("S3cret"));
}

#[test]
fn a_known_value_is_masked_when_quoted_cut_or_very_long() {
    let long: String = (0..20_000).map(|number| format!("{number:x}")).collect();
    let masker = Masker::default().knowing([long.clone(), "a\"b\\c  d/é".to_owned(), "correct-horse".to_owned()]);
    for text in [&long, &format!("{}...", &long[..1000]), "a\\\"b\\\\c  d/\\u00e9", "a\"b\\c d/é", "correct-ho…"] {
        let masked = masker.text(text);
        assert_eq!(masked.trim_end_matches(['.', '…']), MASK, "{text:.50}");
    }
}

#[test]
fn pillar_gives_its_secrets_and_not_what_describes_them() {
    let pillar = data!({
        "db": {"host": "db01", "pass": "first", "password_file": "other", "pin_token": 123456},
        "credentials": [{"user": "deploy", "value": "second"}],
        "passwords": {"database": "third"},
        "ssl": {"key": "/etc/ssl/a.key", "public_key": "AAAAB3"},
        "sshd": {"PasswordAuthentication": "prohibit", "use_token": "true"},
        "nginx": {"proxy_pass": "http://app"},
    });
    let masker = Masker::default();
    let found: Vec<String> = masker.secrets_in_pillar(pillar.value()).into_iter().map(|secret| secret.text).collect();
    assert_eq!(found, ["first", "123456", "second", "third"]);
    masker.clone().learn(masker.secrets_in_pillar(pillar.value()));
    assert_eq!(masker.text("deploy second"), format!("deploy {MASK}"));
}

#[test]
fn a_target_loses_the_value_of_a_secret_key_only() {
    let masker = Masker::default();
    for template in ["db_password:#", "db:pw:#", "web* and I@db:pass:# and G@os:Debian", "J|@a|token|# or db*"] {
        let typed = template.replace('#', "S3:cret");
        assert_eq!(masker.target(&typed), template.replace('#', MASK));
        assert!(masker.holds_secret(&typed), "{typed}");
        let event = data!({"fun": "match.compound", "arg": [typed], "tgt": typed});
        assert!(!masked_event(event).contains("cret"), "{typed}");
    }
    for plain in ["role:web", "password_policy:strict", "I@db_password:*", "key-server*", "L@pass,pw and G@os:Debian"] {
        assert!(masker.target(plain) == plain && !masker.holds_secret(plain), "{plain}");
    }
}

#[test]
fn masking_an_event_keeps_its_job_and_every_state() {
    let state = |word: &str| (format!("cmd_|-x_|-say {word}_|-run"), data!({"result": true, "name": word}));
    let states = std::collections::BTreeMap::from([state("web01"), state("result")]);
    let arguments = call("state.apply site pillar='{a: web01, b: result, c: state, d: site}'").to_wire();
    let event = data!({"id": "web01", "fun": "state.apply", "fun_args": arguments, "return": states});
    let masked: serde_json::Value = serde_json::from_str(&masked_event(event)).unwrap();
    assert_eq!([&masked["id"], &masked["fun"], &masked["fun_args"][0]], ["web01", "state.apply", "site"]);
    let states = masked["return"].as_object().unwrap();
    assert!(states.len() == 2 && states.values().all(|state| state["result"] == true && state["name"] == MASK));
}

#[test]
fn arguments_fit_a_journal_whichever_release_masked_it() {
    let stored = call("cmd.run 'a --password=******** b' pillar='{port: \"********\", n: 1}'");
    let fits = |line| crate::salt::secrets::could_mask_to(&call(line), &stored);
    assert!(fits("cmd.run 'a --password=x b' pillar='{n: 1, port: 80}'"));
    assert!(!fits("cmd.run 'a --password=x c' pillar='{n: 1, port: 80}'"));
    assert!(!fits("cmd.run 'a --password=x b' pillar='{n: 2, port: 80}'"));
    assert!(!fits("cmd.run 'a --password=******** b' pillar='{n: 1, port: 80}'"));
}

proptest::proptest! {
    #[test]
    fn no_text_makes_the_masker_panic(
        parts in proptest::collection::vec(
            "pass|--user|-p|mysql |curl -u|://|[=:@'\" \n|\\\\é,&>-]|I@|echo | chpasswd|PASSWORD |get\\('pw', '|-----BEGIN PRIVATE KEY|_\\|-|éééé", 0..12)
    ) {
        let text = parts.concat();
        let masker = Masker::default().knowing(["ééééè".to_owned()]);
        masker.holds_secret(&text);
        masker.value(data!({&text: text, "tgt": text, "arg": [text]}).value());
    }
}

#[test]
fn the_call_that_digests_a_runs_inputs_is_shown_short_and_without_its_inline_pillar() {
    use crate::salt::inputs::{self, Comparison};
    let digesting = inputs::call(&call("state.apply app pillar='{motd: hunter2}'"), Comparison::OtherBranch);
    let line = Masker::default().call(&digesting).typed_line();
    assert!(line.len() < 300 && line.contains(MASK) && !line.contains("hunter2"), "{line}");
    assert_eq!(Masker::default().secrets_of(&digesting), ["hunter2"]);
}
