//! Our matcher against Salt's own, on generated expressions.

use fastrand::Rng;
use saltdeck::data;
use saltdeck::salt::target::{Glob, Nodegroups, Subject, Target, Verdict};
use saltdeck::salt::{Data, Grains, MAX_DEPTH, Value, json, yaml};

use crate::lab::python;

/// Sends each target through Salt's client, then to each minion's matchers.
const MATCH: &str = r#"
import importlib, json, logging, sys, warnings
import salt.client, salt.utils.yaml
logging.disable()
warnings.simplefilter("ignore")
given = json.load(sys.stdin)
fleet, groups = (salt.utils.yaml.safe_load(given[name]) for name in ("fleet", "groups"))
matchers = {}
for kind in "glob list pcre grain grain_pcre pillar pillar_pcre ipcidr compound".split():
    module = importlib.import_module(f"salt.matchers.{kind}_match")
    module.__context__ = {"matchers": matchers}
    matchers[f"{kind}_match.match"] = module.match
client = salt.client.LocalClient.__new__(salt.client.LocalClient)
client.opts, client.key, client.salt_user = {"nodegroups": groups, "order_masters": False}, "", ""

def matches(load, name):
    try:
        return bool(matchers[load["tgt_type"] + "_match.match"](load["tgt"], opts={"id": name, **fleet[name]}))
    except Exception:
        return False

loads = [client._prep_pub(target, "test.ping", [], kind, "", "", 5) for kind, target in given["targets"]]
print(json.dumps([[load["tgt"], [name for name in fleet if matches(load, name)]] for load in loads]))
"#;

const FLEET: &str = "
web01:
  grains: {os: Ubuntu, role: [web, Cache], cpus: 4, virtual: true, ipv4: [10.0.1.5, 127.0.0.1], ipv6: ['fe80::1'],
    net: {eth0: [10.0.1.5], mac: 'aa:bb'}, disks: [{name: sda, ssd: true}, {name: sdb}], ports: {80: http}}
  pillar: {env: prod, app: {version: 1.5, users: {ann: {shell: bash}}}}
web02:
  grains: {os: Red Hat, role: web, cpus: 16, virtual: false, ipv4: [10.0.2.5], ipv6: [], net: {}, ports: {'80': www},
    disks: [[sda], sdc, {0: first}], 'a:b': c}
  pillar: {env: QA, app: {version: '2', users: [ann, bob]}}
Db-03.example.com:
  grains: {os: DEBIAN, Role: db, cpus: null, ipv4: [192.168.0.9], net: {eth0: {ip: 10.0.1.5, mac: 'aa:bb'}}, city: Åre}
  pillar: {env: [prod, eu], app: 'version:2'}
bare: {grains: {id: bare}, pillar: {other: 1}}
";

const GROUPS: &str = "
either: web01 or G@os:debian
names: [web02, bare]
pattern: 'web0[12]'
spaced: web01 bare
words: [G@role:web, and, not, web01]
nested: N@either or N@names
deeper: [not, N@nested, or, N@words, and, N@pattern]
";

const GLOBS: &str = "* web* web0? *.com db* Db* web0[!1] [a-w]* bare nobody *0[1-2]";
const LISTS: &str = "web01 web01,bare web0 web02,Db-03.example.com, web*";
const REGEXES: &str =
    r"web web\d+$ eb0 .*\.com (?i)db (web01|bare) ^b|w (?!web) \w+\Z [[b]are [^w] web0{,1}2 *x (a [a \<web";
const SUBNETS: &str =
    "10.0.0.0/8 10.0.1.0/24 10.0.1.5 10.0.2.0/255.255.255.0 10.0.2.0/0.0.0.255 fe80::/10 FE80:0::1 0.0.0.0/0";
const GRAIN_KEYS: &str = "os role Role cpus virtual net net:eth0 net:eth0:0 net:eth0:-1 net:mac net:* disks disks:name disks:0 \
    disks:1:name ports ports:80 a:b * *:* city ipv4 missing";
const PILLAR_KEYS: &str = "env app app:version app:users app:users:ann app:users:* app:* *";
const VALUES: &str = "* ubuntu Ubu* red?hat debian web cache db 4 1* true False none 10.0.* aa:bb eth0 ETH? sda *sda* http www \
    80 first åre prod qa 1.5 2 ann bash shell:bash name:sdb [a-d]* version:2 c";
const VALUE_REGEXES: &str =
    r".* ubuntu|debian Red\sH (web|db)$ \d+ \D+ 1 10\.0 (aa:bb) eth\d .*sda tru ^PROD ann [a-d] \S+\s";

fn pick(rng: &mut Rng, words: &'static str) -> &'static str {
    rng.choice(words.split_whitespace().collect::<Vec<_>>()).unwrap()
}

/// A `tgt_type`, its prefix in a compound target, and an expression.
fn simple(rng: &mut Rng) -> (&'static str, &'static str, String) {
    let lookup = |rng: &mut Rng, keys, values| format!("{}:{}", pick(rng, keys), pick(rng, values));
    match rng.u8(..14) {
        0 => ("glob", "", pick(rng, GLOBS).into()),
        1 => ("list", "L@", pick(rng, LISTS).into()),
        2 => ("pcre", "E@", pick(rng, REGEXES).into()),
        3 => ("ipcidr", "S@", pick(rng, SUBNETS).into()),
        4 => ("nodegroup", "N@", pick(rng, "either names pattern spaced words nested deeper").into()),
        5 | 6 => ("grain_pcre", "P@", lookup(rng, GRAIN_KEYS, VALUE_REGEXES)),
        7 | 8 => ("pillar", "I@", lookup(rng, PILLAR_KEYS, VALUES)),
        9 => ("pillar_pcre", "J@", lookup(rng, PILLAR_KEYS, VALUE_REGEXES)),
        _ => ("grain", "G@", lookup(rng, GRAIN_KEYS, VALUES)),
    }
}

fn compound(rng: &mut Rng, depth: u8) -> String {
    match rng.u8(..if depth == 0 { 2 } else { 8 }) {
        0 => format!("G|@{}|{}", pick(rng, GRAIN_KEYS).replace(':', "|"), pick(rng, VALUES)),
        1 | 2 => {
            let (_, prefix, expression) = simple(rng);
            format!("{prefix}{expression}")
        }
        3 => format!("not {}", compound(rng, depth - 1)),
        4 => format!("( {} )", compound(rng, depth - 1)),
        _ => format!("{} {} {}", compound(rng, depth - 1), pick(rng, "and or or or not"), compound(rng, depth - 1)),
    }
}

fn ask(script: &str, input: &Data) -> Data {
    json::parse(python(script, input.value().text().as_bytes()).as_bytes(), MAX_DEPTH).unwrap()
}

#[test]
fn generated_targets_match_the_minions_that_salt_matches() {
    let mut rng = Rng::with_seed(1);
    let mut targets: Vec<(&str, String)> =
        (0..3000).map(|_| simple(&mut rng)).map(|(kind, _, text)| (kind, text)).collect();
    targets.extend((0..1200).map(|_| ("compound", compound(&mut rng, 3))));
    let soup =
        |rng: &mut Rng| (0..rng.u8(1..7)).map(|_| pick(rng, "and or not ( ) web* bare")).collect::<Vec<_>>().join(" ");
    targets.extend((0..500).map(|_| ("compound", soup(&mut rng))));
    let answers = ask(MATCH, &data!({"fleet": FLEET, "groups": GROUPS, "targets": targets}));
    assert_eq!(answers.value().items().len(), targets.len());

    let (fleet, groups) = (yaml::parse(FLEET, MAX_DEPTH).unwrap(), yaml::parse(GROUPS, MAX_DEPTH).unwrap());
    let groups: Nodegroups =
        groups.value().entries().map(|(name, words)| (name.text().into(), words.to_data())).collect();
    let indexed =
        |(id, held): (Value, Value)| (id.text().into_owned(), held.pick(["grains", "pillar"]).map(Grains::new));
    let fleet: Vec<_> = fleet.value().entries().map(indexed).collect();
    let (mut wrong, mut agreed_matches, mut unknown) = (Vec::new(), 0, 0);
    for ((kind, expression), answer) in targets.iter().zip(answers.value().items()) {
        let target = Target::from_wire(Data::of(expression).value(), kind).unwrap();
        let (sent, theirs) = (answer.items().next().unwrap(), answer.items().nth(1).unwrap());
        let matcher = match target.compile(&groups) {
            Ok(matcher) => matcher,
            // Python never looks at what `or` skips, so it accepts some nonsense that we refuse.
            Err(_) if !theirs.is_truthy() || expression.contains('(') && expression.contains(" or ") => continue,
            Err(_) if expression.contains("( )") => continue,
            Err(error) => {
                wrong.push(format!("{expression}: we say {error}, Salt matches {theirs:?}"));
                continue;
            }
        };
        if *kind != "list" {
            assert_eq!(target.to_wire(&groups).unwrap().target, sent.to_data(), "{expression}");
        }
        for (id, [grains, pillar]) in &fleet {
            let expected = theirs.strings().any(|name| name == *id);
            match matcher.matches(Subject { id, grains: Some(grains), pillar: Some(pillar) }) {
                Verdict::Unknown => unknown += 1,
                ours if (ours == Verdict::Yes) == expected => agreed_matches += usize::from(expected),
                ours => wrong.push(format!("{kind} {expression} on {id}: we say {ours:?}")),
            }
        }
    }
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong[..wrong.len().min(30)].join("\n"));
    assert!(agreed_matches > 2000 && unknown < 50, "{agreed_matches} matches agreed, {unknown} unknown");
}

#[test]
fn generated_globs_match_as_pythons_fnmatch_does() {
    const FNMATCH: &str = "
import fnmatch, json, sys, warnings
warnings.simplefilter('ignore')
patterns, names = json.load(sys.stdin)
print(json.dumps([[name for name in names if fnmatch.fnmatchcase(name, pattern)] for pattern in patterns]))";
    let mut rng = Rng::with_seed(2);
    let mut words = |count, longest, letters: &str| -> Vec<String> {
        let letters: Vec<char> = letters.chars().collect();
        (0..count).map(|_| (0..rng.u8(..=longest)).map(|_| letters[rng.usize(..letters.len())]).collect()).collect()
    };
    let mut patterns = words(2000, 6, "abcé***??[]!-\\{");
    patterns.extend(words(2000, 6, "abc]![--^\\&").iter().map(|members| format!("[{members}]*")));
    let names = words(80, 4, "aabbcéA[]!-^\\&/\n");
    let answers = ask(FNMATCH, &data!([patterns, names]));
    assert_eq!(answers.value().items().len(), patterns.len());
    for (pattern, theirs) in patterns.iter().zip(answers.value().items()) {
        let glob = Glob::new(pattern);
        let ours: Vec<&String> = names.iter().filter(|name| glob.matches(name)).collect();
        assert_eq!(Data::of(&ours), theirs.to_data(), "{pattern}");
    }
}
