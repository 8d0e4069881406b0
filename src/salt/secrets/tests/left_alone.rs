//! Masking must leave an ordinary report readable.

use crate::data;
use crate::salt::secrets::{MASK, Masker};
use crate::salt::{Data, args};

fn masker_of(pillar: &Data, open_names: &[&str]) -> Masker {
    let masker = Masker::default();
    masker.learn(masker.secrets_in_pillar(pillar.value()));
    masker.set_open_names(open_names.iter().map(|name| (*name).to_owned()).collect());
    masker
}

#[test]
fn a_plain_word_below_a_secret_looking_key_is_shown_if_the_tree_uses_it() {
    let pillar = data!({
        "apt": {"keys": ["nginx", "docker-ce"]},
        "secrets": {"env": "production", "mount": "salt", "db": "swordfish", "api": "Kestrel771"},
    });
    let masker = masker_of(&pillar, &["nginx", "docker-ce", "salt", "Kestrel771"]);
    for text in ["salt://nginx/production.conf not found", "/etc/app/production.d", "nginx needs docker-ce"] {
        assert_eq!(masker.text(text), text);
    }
    assert_eq!(masker.text("swordfish /srv/Kestrel771"), format!("{MASK} /srv/{MASK}"));
    assert_eq!(masker.text("https://host/hook/swordfish"), format!("https://host/hook/{MASK}"));
}

#[test]
fn the_value_of_a_passwords_own_key_is_masked_whatever_the_tree_uses() {
    let pillar = data!({"db": {"password": "nginx"}, "secrets": {"api_token": "docker"}, "passwords": ["redis"]});
    let masker = masker_of(&pillar, &["nginx", "docker", "redis"]);
    assert_eq!(masker.text("/etc/nginx docker redis"), format!("/etc/{MASK} {MASK} {MASK}"));
}

#[test]
fn modes_owners_and_versions_in_pillar_are_not_looked_for() {
    let pillar = data!({"secrets": {"mode": "0640", "owner": "deploy", "group": "www-data", "agent": "1.15.2"}});
    assert_eq!(masker_of(&pillar, &[]).text("0640 deploy:www-data 1.15.2"), "0640 deploy:www-data 1.15.2");
    let words = ["pillar={version: 1.15.2, dir_mode: '0750', owner: deploy, name: shop}".to_owned()];
    let masker = Masker::default().for_call(&args::parse("state.apply", &words));
    assert_eq!(masker.text("0750 deploy 1.15.2 shop"), format!("0750 deploy 1.15.2 {MASK}"));
}

#[test]
fn the_changes_of_a_folder_or_a_package_with_a_secret_looking_name_are_shown() {
    for changes in [
        data!({"/etc/ssh/host_keys": {"mode": "0777", "user": "nobody", "group": 65534, "directory": "new"}}),
        data!({"/srv/secrets/app.conf": {"diff": "@@ -1 +1 @@\n-port 80\n+port 81\n"}}),
        data!({"/srv/tls/server.key": {"diff": "New file", "mode": "0644"}}),
        data!({"base-passwd": {"old": "3.5.51", "new": "3.6.1"}, "passwd": {"old": "", "new": "1:4.13+dfsg1-1"}}),
        data!({"libsecret-1-0": {"old": "", "new": "installed"}, "rhn-org-keys": {"old": "7", "new": "20230311"}}),
        data!({"1password": {"old": "8.10.1", "new": "9.0.RELEASE"}, "SecretStorage==3.3.3": "Installed"}),
        data!({"/srv/keys": {"user": "Domain Admins"}, "kernel.keys.maxkeys": 2000}),
        data!({"diff": "@@ -1 +1 @@\n-gpgkey=https://a.example/old\n+gpgkey=https://b.example/new\n"}),
        data!({"base-passwd": "3.6.1", "key_mode": "0600", "token_file": "/etc/app/token"}),
    ] {
        assert_eq!(Masker::default().value(changes.value()), changes);
        let shown = crate::salt::yaml::lines(changes.value()).join("\n");
        assert_eq!(Masker::default().text(&shown), shown);
    }
    for text in ["apt-get install base-passwd=3.6.1", "{\"base-passwd\": \"3.6.1\"}", "+secrets_mode = 0600"] {
        assert_eq!(Masker::default().text(text), text);
    }
}

#[test]
fn a_secret_in_the_shape_of_such_changes_is_still_masked() {
    let changes = |secret: &str| {
        data!({
            "api-token": {"old": secret, "new": secret},
            "/etc/app/password": {"diff": secret, "mode": secret},
            "/etc/secrets/db": secret,
            "passwd": secret,
        })
    };
    for secret in ["123456", "9f8e7d6c", "1.2Kestrel"] {
        assert_eq!(Masker::default().value(changes(secret).value()), changes(MASK));
    }
    assert_eq!(Masker::default().value(data!({"password": "1.2.3"}).value()), data!({"password": MASK}));
}
