//! The manual keeps up with the product.

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use saltdeck::cli::Cli;

use crate::support::Operator;

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn the_reference_names_every_command_and_option() {
    let reference = std::fs::read_to_string(project().join("docs/reference.md")).unwrap();
    let cli = Cli::command();
    for command in cli.get_subcommands() {
        assert!(reference.contains(&format!("`saltdeck {}", command.get_name())), "{}", command.get_name());
    }
    for option in
        cli.get_subcommands().chain([&cli]).flat_map(clap::Command::get_arguments).filter_map(clap::Arg::get_long)
    {
        assert!(reference.contains(&format!("--{option}")), "--{option}");
    }
}

#[test]
fn every_link_leads_to_a_file() {
    let link = regex::Regex::new(r"\]\(([^):#]+)[)#]").unwrap();
    let docs = std::fs::read_dir(project().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<PathBuf> = docs.chain(["README.md", "CONTRIBUTING.md"].map(|name| project().join(name))).collect();
    for page in pages {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            assert!(page.with_file_name(&found[1]).exists(), "{} links to {}", page.display(), &found[1]);
        }
    }
}

#[test]
fn completions_the_man_page_and_the_sample_config_are_generated() {
    let operator = Operator::new(["generate"]);
    for what in ["bash", "zsh", "fish", "man"] {
        let text = operator.run(&[what]).exits(0).stdout.replace("\\-", "-");
        assert!(text.contains("max-failures") && text.contains("demo-master"), "{what}");
    }
    assert_eq!(operator.run(&["config"]).exits(0).stdout, saltdeck::store::config::SAMPLE);
}

#[test]
fn each_guarantee_names_a_test_that_exists() {
    let page = std::fs::read_to_string(project().join("docs/guarantees.md")).unwrap();
    let grep = |name: &str| {
        let mut search = std::process::Command::new("grep");
        search.args(["-rq", &format!("fn {name}()"), "src", "tests"]).current_dir(project()).status().unwrap().success()
    };
    let statements: Vec<&str> = page.split("\n- ").skip(1).collect();
    assert!(!statements.is_empty());
    for statement in statements {
        let name = statement.split_once("<!-- ").and_then(|(_, rest)| rest.split_once(" -->"));
        assert!(name.is_some_and(|(name, _)| grep(name)), "{statement}");
    }
}
