//! The manual keeps up with the product.

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use saltdeck::cli::Cli;

use crate::support::{Operator, Outcome, Terminal};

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

fn pages() -> Vec<PathBuf> {
    let docs = std::fs::read_dir(project().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(|name| project().join(name))).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap().to_lowercase();
    let headings = text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !"-_".contains(letter);
    headings.map(|heading| heading.replace(' ', "-").replace(is_dropped, "")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    for page in pages() {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let file = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(file.exists(), "{} links to {}", page.display(), &found[1]);
            if let Some(anchor) = found.get(2) {
                let has_heading = anchors(&file).iter().any(|heading| heading == anchor.as_str());
                assert!(has_heading, "{} links to {}", page.display(), &found[0]);
            }
        }
    }
}

/// A line of the manual that runs saltdeck on the demo.
struct DemoCommand {
    arguments: Vec<String>,
    /// It is 0, unless the line ends with `# exits with N`.
    exit_code: i32,
}

impl DemoCommand {
    fn read(line: &str) -> Self {
        let (typed, comment) = line.split_once(" # ").unwrap_or((line, ""));
        let exit_code = comment.strip_prefix("exits with ").map_or(0, |code| code.parse().unwrap());
        let (typed, _redirection) = typed.split_once(" > ").unwrap_or((typed, ""));
        let typed = typed.trim().trim_start_matches("$ ");
        let arguments = typed.strip_prefix("saltdeck ").or(typed.strip_prefix("cargo run -- ")).expect(line);
        Self { arguments: saltdeck::salt::args::split(arguments).unwrap(), exit_code }
    }

    fn check(&self, operator: &Operator) {
        let arguments: Vec<&str> = self.arguments.iter().map(String::as_str).collect();
        let parsed = Cli::command().try_get_matches_from(["saltdeck"].iter().chain(&arguments)).unwrap();
        if parsed.subcommand().is_none() {
            let code = Terminal::start(operator, &arguments).sees("bus:live").press("q").exit_code();
            assert_eq!(i64::from(code), i64::from(self.exit_code));
            return;
        }
        let mut command = operator.command(&arguments);
        if self.exit_code == 0 {
            // No minion of such a command is dead, and a busy machine must not make one look so.
            command.env("SALTDECK_DEMO_TIMEOUT", "60");
        }
        let outcome = Outcome::from(command.output().unwrap());
        assert_eq!(outcome.code, Some(self.exit_code), "{arguments:?}\n{}\n{}", outcome.stdout, outcome.stderr);
    }
}

#[test]
fn each_demo_command_ends_as_the_manual_says() {
    let mut examples: Vec<Vec<DemoCommand>> = Vec::new();
    for page in pages() {
        for block in std::fs::read_to_string(page).unwrap().split("```").skip(1).step_by(2) {
            examples.push(block.lines().filter(|line| line.contains(" --demo")).map(DemoCommand::read).collect());
        }
    }
    examples.retain(|commands| !commands.is_empty());
    assert!(!examples.is_empty());
    // The commands of one example share a folder, as a later one may read the file of an earlier one.
    std::thread::scope(|scope| {
        for commands in &examples {
            scope.spawn(move || {
                let operator = Operator::new::<&str>([]).with_variable("SALTDECK_DEMO_SPEED", "instant");
                for command in commands {
                    command.check(&operator);
                }
            });
        }
    });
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
        let function_or_stage = format!(r"fn {name}\(\)|^    {name}: ");
        let mut search = std::process::Command::new("grep");
        search.args(["-rqE", &function_or_stage, "src", "tests"]).current_dir(project()).status().unwrap().success()
    };
    let statements: Vec<&str> = page.split("\n- ").skip(1).collect();
    assert!(!statements.is_empty());
    for statement in statements {
        let (names, _) = statement.split_once("<!-- ").and_then(|(_, rest)| rest.split_once(" -->")).expect(statement);
        for name in names.split_whitespace() {
            assert!(grep(name), "{name}");
        }
    }
}
