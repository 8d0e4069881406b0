//! Which failures of different states are joined or related, and what is shown as evidence.

use saltdeck::engine::results::{Cause, Results};
use serde_json::{Value, json};

use super::{answer, recorded};

/// A command, what it printed on stderr, and its exit code.
type Command<'a> = (&'a str, &'a str, i32);

fn run_of(commands: &[Command]) -> Value {
    let state = |(number, (name, stderr, retcode)): (usize, &Command)| {
        let result = json!({
            "__id__": format!("step{number}"), "name": name, "__run_num__": number, "result": *retcode == 0,
            "comment": "Command run", "changes": {"retcode": retcode, "stdout": "", "stderr": stderr},
        });
        (format!("cmd_|-step{number}_|-{name}_|-run"), result)
    };
    commands.iter().enumerate().map(state).collect()
}

fn failing(commands: &[(&str, &str)]) -> Results {
    let commands: Vec<Command> = commands.iter().map(|&(name, stderr)| (name, stderr, 1)).collect();
    recorded([answer("web01", &run_of(&commands))])
}

fn summaries(results: &Results) -> Vec<&str> {
    results.causes().iter().map(|cause| cause.summary.as_str()).collect()
}

#[test]
fn one_reason_under_other_prefixes_and_in_other_words_is_one_cause() {
    for commands in [
        [
            ("mysql -h db1 shop", "ERROR 1045 (28000): Access denied for user 'shop'@'web' (using password: YES)"),
            (
                "dump -h db1 shop",
                "dump: Got error: 1045: \"Access denied for user 'shop'@'web' (using password: YES)\"",
            ),
        ],
        [
            ("psql -f a.sql", "psql: error: FATAL:  sorry, too many clients already"),
            (
                "java -jar b.jar",
                "Exception in thread \"main\" Failed\nCaused by: a.PSQLException: sorry, too many clients already",
            ),
        ],
        [
            (
                "agent check",
                r#"{"level":"error","msg":"cannot start","error":"open /etc/agent.key: permission denied"}"#,
            ),
            ("cat /etc/agent.key", "cat: /etc/agent.key: Permission denied"),
        ],
        [("make -C /srv/shop", "make: *** /srv/shop: No such file or directory.  Stop."), ("test -d /srv/shop", "")],
        [
            ("sudo -u shop true", "sudo: unknown user shop\nsudo: error initializing audit plugin sudoers_audit"),
            ("crontab -u shop -l", "crontab:  user `shop' unknown"),
        ],
        [("chown shop .", "chown: invalid user: 'shop'"), ("serve", "serve: 'shop' is not the name of a known user")],
        [
            ("cp a /data/www/a", "cp: error writing '/data/www/a': No space left on device"),
            ("get -o /data/www/b", "get: failure writing output"),
        ],
        [
            ("cat /etc/a.key", "cat: /etc/a.key: Permission denied"),
            (
                "load",
                "Warning: open(/etc/a.key): Permission denied in /srv/a.php on line 1\nFatal error: failed opening '/etc/a.key'",
            ),
        ],
        [
            ("ssh deploy@build1 true", "deploy@build1: Permission denied (publickey)."),
            (
                "scp /srv/a.tgz deploy@build1:/srv",
                "deploy@build1: Permission denied (publickey).\nscp: Connection closed",
            ),
        ],
        [
            ("probe -h 192.0.2.7 -p 6379", "probe: Connection refused"),
            ("fetch http://192.0.2.7:6379/", "fetch: cannot connect to 192.0.2.7:6379: Connection refused"),
        ],
    ] {
        assert_eq!(failing(&commands).cause_count(), 1, "{:?}", summaries(&failing(&commands)));
    }
}

#[test]
fn one_wording_about_two_things_is_two_causes() {
    let stale = |host| {
        format!("psql: error: connection to server at \"{host}\", port 5432 failed: FATAL: bad password for \"shop\"")
    };
    let lacks =
        |file| format!("Traceback (most recent call last):\n  File \"{file}\", line 3, in main\nKeyError: 'port'");
    for commands in [
        [("psql shop", &*stale("192.0.2.1")), ("psql  shop", &*stale("192.0.2.2"))],
        [("probe 192.0.2.7 6379", "probe: Connection refused"), ("probe 192.0.2.7 5432", "probe: Connection refused")],
        [("python3 a.py", &*lacks("a.py")), ("python3 b.py", &*lacks("b.py"))],
        [("ssh git@one", "Host key verification failed."), ("ssh git@two", "Host key verification failed.")],
        [
            ("make -C /srv/a", "Makefile:2: *** missing separator."),
            ("make -C /srv/b", "Makefile:2: *** missing separator."),
        ],
        [("lint a.json", "stray comma in line 1, column 9"), ("lint b.json", "stray comma in line 1, column 9")],
        [
            ("get -i http://one:81", "No matching distribution found for shop"),
            ("get -i http://two:81", "No matching distribution found for shop"),
        ],
        [
            ("pack -o /srv/a.tgz", "pack: the licence of shopd has expired"),
            ("cat /srv/a.tgz", "cat: /srv/a.tgz: No such file or directory"),
        ],
        [("curl http://m:81/a", "curl: (22) returned error: 401"), ("get http://m:81/b", "get: checksum mismatch")],
        [
            ("psql -h db -p 5432 -f a.sql", "ERROR: statement timed out"),
            ("psql -h db -p 5432 -f b.sql", "ERROR: division by zero"),
        ],
        [
            ("touch /srv/app/x", "touch: cannot touch '/srv/app/x': Permission denied"),
            ("make -C /srv/app", "make: No rule to make target 'a.css'"),
        ],
        [("serve 8080", "listen tcp :8080: bind: address already in use"), ("client --port 8080", "login failed")],
        [("alpha --force", "alpha: unknown option '--force'"), ("beta --force", "beta: unknown option '--force'")],
        [("cd /srv/a && up", "ENOENT, open 'package.json'"), ("cd /srv/b && up", "ENOENT, open 'package.json'")],
        [
            ("java A", "java.lang.ArithmeticException: / by zero remainder\n\tat a.Main.main(Main.java:3)"),
            ("java B", "java.lang.ArithmeticException: / by zero remainder\n\tat b.Cron.run(Cron.java:9)"),
        ],
        [
            ("dump -U shop", "ERROR: permission denied for table stock"),
            ("dump -U audit", "ERROR: permission denied for table stock"),
        ],
        [
            ("load http://one:81/", "Licensed to http://www.example.org/\nrecv: Connection refused"),
            ("load http://two:81/", "Licensed to http://www.example.org/\nrecv: Connection refused"),
        ],
        [
            ("cc /a.x", "/usr/bin/cc: No such file or directory: '/a.x'"),
            ("cc /b.x", "/usr/bin/cc: No such file or directory: '/b.x'"),
        ],
        [
            ("add", "error: shop was not found in the package locations"),
            ("sync", "error: mail was not found in the package locations"),
        ],
        [
            ("cp a /data/www/a", "cp: error writing '/data/www/a': No space left on device"),
            ("get -o /opt/www/b", "get: failure writing output"),
        ],
        [("chown shop .", "chown: invalid user: 'shop'"), ("psql", "password authentication failed for user shop")],
        [
            ("serve a", "serve: cannot open /var/log/serve.log: Permission denied\nserve: unknown option lisen"),
            (
                "serve b",
                "serve: cannot open /var/log/serve.log: Permission denied\nserve: the licence of shopd has expired",
            ),
        ],
        [("probe shop", "shop: the replica lags badly"), ("probe mail", "mail: the replica lags badly")],
        [("sudo -u shop true", "sudo: unknown user shop"), ("psql shop", "FATAL:  database \"shop\" does not exist")],
    ] {
        assert_eq!(failing(&commands).cause_count(), 2, "{commands:?}");
    }
}

#[test]
fn a_setting_that_one_state_gives_each_minion_does_not_split_its_cause() {
    let joining = |name: &str| run_of(&[(&format!("join --token {name}"), "fatal: the cluster has no leader", 1)]);
    let results = recorded([answer("web01", &joining("otter")), answer("web02", &joining("heron"))]);
    assert_eq!(summaries(&results), ["fatal: the cluster has no leader (exit 1)"]);
}

#[test]
fn a_missing_name_is_one_whatever_word_it_is() {
    let names = ["k", "l", "m", "s", "no", "not", "to", "on", "port", "root", "error", "backup"];
    let lacks = |name: &str| super::states(&[super::failed("a", &format!("The group {name} is not available"))]);
    let results =
        recorded(names.iter().enumerate().map(|(number, name)| answer(&format!("web{number}"), &lacks(name))));
    let mut subjects: Vec<&str> = results.causes().iter().flat_map(|cause| cause.subjects()).collect();
    subjects.sort_by_key(|subject| names.iter().position(|name| name == subject));
    assert_eq!(subjects, names);
}

#[test]
fn a_failure_that_fits_two_causes_joins_neither_and_is_related_to_both() {
    let results = failing(&[
        ("cat /etc/a/key", "cat: /etc/a/key: No such file or directory"),
        ("report", "the ledger is out of balance"),
        ("cat /srv/b/cert", "cat: /srv/b/cert: No such file or directory"),
        ("sign /etc/a/key /srv/b/cert", "signing failed"),
    ]);
    let related: Vec<usize> = results.causes().iter().map(|cause| cause.related.len()).collect();
    assert_eq!(related, [1, 2, 1, 0], "{:?}", summaries(&results));
}

#[test]
fn a_client_that_names_no_server_is_only_related_to_one_that_does() {
    let results = failing(&[
        ("fetch", "connect to 192.0.2.7:8080: Connection refused"),
        ("java Rates", "java.net.ConnectException: Connection refused"),
    ]);
    let [one, other] = results.causes()[..] else { panic!("{:?}", summaries(&results)) };
    assert_eq!((one.related[0].key, other.related[0].key), (other.key, one.key));
}

#[test]
fn evidence_is_up_to_three_lines_and_shows_what_was_joined() {
    let errors = "a.c:1: error: 'w' undeclared\nnote: see above\na.c:2: error: 'x' is bad\na.c:3: error: 'y' is bad\n\
                  a.c:4: error: 'z' is bad\na.c:5: error: 'q' is bad\nmake: *** [all] Error 1";
    let results = failing(&[("make", errors)]);
    let Cause { summary, evidence, .. } = results.causes()[0];
    assert_eq!(summary, "a.c:1: error: 'w' undeclared (exit 1)");
    assert_eq!(evidence, &["a.c:2: error: 'x' is bad", "a.c:3: error: 'y' is bad", "a.c:4: error: 'z' is bad"]);

    let results =
        failing(&[("cat /etc/a.xml", "cat: /etc/a.xml: Permission denied"), ("lint", "failed to load /etc/a.xml")]);
    assert_eq!(results.causes()[0].evidence, ["failed to load /etc/a.xml (exit 1)"]);
}

#[test]
fn a_line_that_the_state_prints_where_it_passes_is_not_the_reason() {
    let noise = |pid: u32| format!("notify[{pid}]: connect to 192.0.2.9:25: Connection refused");
    let deploy = |minion: &str, stderr: String, exit| answer(minion, &run_of(&[("deploy", &stderr, exit)]));
    let mut answers = [
        deploy("web01", format!("the schema does not match\n{}", noise(4100)), 1),
        deploy("web02", format!("the licence has expired\n{}", noise(977)), 1),
        deploy("web03", noise(31), 0),
    ];
    for _ in 0..answers.len() {
        answers.rotate_left(1);
        let mut results = recorded(answers.clone());
        assert_eq!(summaries(&results), ["the licence has expired (exit 1)", "the schema does not match (exit 1)"]);
        results.forget("web03");
        assert_eq!(results.causes(), recorded(answers.iter().filter(|it| &*it.minion != "web03").cloned()).causes());
    }
}

#[test]
fn a_signal_is_the_reason_where_nothing_complains() {
    let killed = |minion: &str, progress: &str| answer(minion, &run_of(&[("make assets", progress, 137)]));
    let results = recorded([killed("web01", "packing the fonts"), killed("web02", "packing the images")]);
    assert_eq!(summaries(&results), ["Killed by SIGKILL: make assets (exit 137)"]);
}

#[test]
fn each_error_of_a_run_that_did_not_compile_is_judged() {
    let lacks_key = |sls: &str| {
        format!(
            "Rendering SLS 'base:{sls}' failed: Jinja variable 'dict object' has no attribute 'shop'; line 1\n\n\
             ---\n{{{{ pillar.shop }}}}    <======================\n---"
        )
    };
    let conflict = |id: &str, sls: &str| {
        format!(
            "Detected conflicting IDs, SLS IDs need to be globally unique.\n    \
             The conflicting ID is '{id}' and is found in SLS 'base:a' and SLS 'base:{sls}'"
        )
    };
    let errors = json!([lacks_key("web"), conflict("x", "b"), lacks_key("db"), conflict("y", "b"), conflict("z", "c")]);
    let results = recorded([answer("web01", &errors)]);
    assert_eq!(
        summaries(&results),
        [
            "base:db line 1: Jinja variable 'dict object' has no attribute 'shop'",
            "Conflicting IDs in SLS base:a and base:b: x, y",
            "Conflicting IDs in SLS base:a and base:c: z",
        ]
    );
    let pillar = |sls: &str| format!("Rendering SLS '{sls}' failed. Please see master log for details.");
    let errors = json!(["Pillar failed to render with the following messages:", pillar("db"), pillar("mail")]);
    let results = recorded([answer("web01", &errors)]);
    let withheld: Vec<_> =
        results.causes().iter().map(|cause| (cause.fault.is_of_pillar, cause.fault.sls.clone())).collect();
    assert_eq!(withheld, [(true, Some("db".to_owned())), (true, Some("mail".to_owned()))]);
}

#[test]
fn joined_causes_do_not_depend_on_the_order_of_the_returns() {
    let lines = [
        ("cat /srv/a/x", "cat: /srv/a/x: No such file or directory"),
        ("ls /srv/a", "ls: /srv/a: No such file or directory"),
        ("test -e /srv/a/x", ""),
        ("one", "error: the licence of shopd has expired"),
        ("two", "fatal: the licence of shopd has expired"),
    ];
    let mut random = fastrand::Rng::with_seed(5);
    let mut answers = Vec::new();
    for number in 0..30 {
        let commands: Vec<Command> = lines.iter().map(|&(name, said)| (name, said, random.i32(0..2))).collect();
        answers.push(answer(&format!("web{number}"), &run_of(&commands)));
    }
    let expected = recorded(answers.clone());
    for _ in 0..5 {
        random.shuffle(&mut answers);
        assert_eq!(recorded(answers.iter().chain(&answers).cloned()).causes(), expected.causes());
    }
}

proptest::proptest! {
    #[test]
    fn no_output_is_too_odd_to_diagnose(
        parts in proptest::collection::vec(
            proptest::sample::select(vec![
                "é", "‘", "’", "'", "\"", "`", ":", ": ", " ", "\n", "\n  ", "/", "a.b", "://", "=", "error", "not found", "no such ",
                "No such file or directory", "Connection refused", "user", "404", "File \"", "^", "\u{a0}", "unknown ", ",", "0", ":in",
            ]),
            0..24,
        )
    ) {
        let text = parts.concat();
        proptest::prop_assert!(failing(&[(&text, &text), ("a", &text)]).cause_count() > 0);
    }
}
