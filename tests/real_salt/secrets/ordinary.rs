//! Masking leaves an ordinary report readable.

use std::fs;

use super::{apply_unseen, assert_files_clean, printed_forms, run_clean};
use crate::lab::Lab;
use crate::support::Operator;

const PILLAR: &str = "
apt: {keys: [nginx, docker]}
secrets: {env: production, mount: salt, owner: root, mode: '0777', agent: 3.6.1, db: canary-word}
cache: {password: redis}
";
const NGINX: &str = "
nginx-site:
  file.managed:
    - name: {{ grains.workdir }}/site.conf
    - source: salt://nginx/{{ pillar.secrets.env }}.conf
docker:
  file.directory:
    - name: {{ grains.workdir }}/host_keys
    - mode: '0777'
redis:
  cmd.run:
    - name: echo login {{ pillar.cache.password }} {{ pillar.secrets.db }}
packages:
  packages.upgraded: []
";
/// A test must not change this machine's packages, so this state only reports an upgrade as `pkg.latest` does.
const PACKAGES: &str = "
def upgraded(name):
    changes = {'base-passwd': {'old': '3.5.51', 'new': '3.6.1'}}
    return {'name': name, 'result': True, 'comment': 'Upgraded', 'changes': changes}
";

#[test]
fn words_of_the_tree_modes_and_versions_stay_readable() {
    let lab = Lab::builder().minions(1).start();
    lab.write_pillar("common.sls", PILLAR);
    lab.write_state("nginx/init.sls", NGINX);
    lab.write_state("_states/packages.py", PACKAGES);
    lab.salt_run(&["fileserver.clear_file_list_cache"]);
    lab.salt(&["web01", "saltutil.sync_states"]);
    fs::create_dir_all(lab.workdir("web01").join("host_keys")).unwrap();

    let operator = Operator::on(lab.config_dir());
    let preview = run_clean(&operator, &["apply", "web01", "nginx", "--test"]).exits(1).stdout;
    let jid = apply_unseen(&lab, "web01", &["nginx"]);
    let [report, json, markdown, csv, history, _, status, _] = &printed_forms(&operator, &jid)[..] else { panic!() };
    for text in [&preview, report, json, markdown, csv, status] {
        assert!(text.contains("salt://nginx/production.conf"), "{text}");
        assert!(!text.contains("redis"), "the value of a password's own key is in {text}");
    }
    for text in [&preview, report, markdown, csv, history] {
        for shown in ["docker", "0777", "3.5.51", "3.6.1"] {
            assert!(text.contains(shown), "{shown} is not in {text}");
        }
    }
    assert_files_clean(operator.home());
}
