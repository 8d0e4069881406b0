//! The command line's definition, from which the help, the man page and the completions are made.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Parser, Subcommand};

use super::ask::TableCommand;
use crate::engine::pace::{BadPace, Shape, Size, parse_duration};
use crate::questions::TargetFlags;
use crate::questions::status::Only;
use crate::salt::Jid;
use crate::salt::restarts::WaitFor;

const EXIT_CODES: &str = "Exit codes:
  0  every targeted minion answered and nothing failed (doctor: no finding)
  1  a failure, a missing reply or a finding
  2  usage, connection, permission or unreadable input, or a target that matches no minion
  3  with --detailed-exit-code: nothing failed, and something changed or would
  A signal ends with 128 plus its number.";

/// A terminal fleet console for SaltStack. With no command, it opens the console.
#[derive(Debug, Parser)]
#[command(name = "saltdeck", version, after_help = EXIT_CODES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<CliCommand>,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Master and session")]
pub struct Global {
    /// The master's config folder [default: the one that `salt` uses]
    #[arg(short = 'c', long, global = true, value_name = "DIR")]
    pub config_dir: Option<PathBuf>,
    /// Connect through salt-api; credentials come from SALTAPI_*, ~/.pepperrc or a prompt
    #[arg(long, global = true, value_name = "URL")]
    pub api: Option<String>,
    /// A profile from the config file
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// Keep only the minions of these members of the profile
    #[arg(long, global = true, value_name = "NAME,…", value_delimiter = ',')]
    pub member: Vec<String>,
    /// Use the built-in simulated fleet
    #[arg(long, global = true)]
    pub demo: bool,
    /// The size of the demo fleet, up to 10000 [default: 200]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    pub minions: Option<u16>,
    /// Give the demo 2 to 8 masters, each with a fleet of that size
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u8).range(2..=8))]
    pub regions: Option<u8>,
    /// Send nothing that could change a minion or the master
    #[arg(long, global = true)]
    pub read_only: bool,
    /// How long a minion may be quiet before it is asked after [default: the master's timeout]
    #[arg(short = 't', long, global = true, value_name = "SECONDS", value_parser = parse_timeout)]
    pub timeout: Option<Duration>,
    /// The colour theme
    #[arg(long, global = true, value_name = "NAME")]
    pub theme: Option<String>,
    /// Record the console's events, with secrets masked, to a new file
    #[arg(long, global = true, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Append a debug log of connections, requests and decisions, with no secret, to this file
    #[arg(long, global = true, value_name = "FILE")]
    pub log_file: Option<PathBuf>,
    /// Log in with this external authentication backend, such as pam
    #[arg(long, global = true, value_name = "NAME", help_heading = "Login and TLS")]
    pub eauth: Option<String>,
    /// The user to log in as
    #[arg(long, global = true, value_name = "NAME", help_heading = "Login and TLS")]
    pub user: Option<String>,
    /// Use the token that `salt -T` left in ~/.salt_token
    #[arg(long, global = true, help_heading = "Login and TLS")]
    pub token: bool,
    /// Trust this certificate authority for salt-api
    #[arg(long, global = true, value_name = "FILE", help_heading = "Login and TLS")]
    pub ca: Option<PathBuf>,
    /// A client certificate for salt-api
    #[arg(long, global = true, value_name = "FILE", help_heading = "Login and TLS")]
    pub client_cert: Option<PathBuf>,
    /// Its key, where that is in a file of its own
    #[arg(long, global = true, value_name = "FILE", help_heading = "Login and TLS")]
    pub client_key: Option<PathBuf>,
    /// Do not verify salt-api's certificate
    #[arg(long, global = true, help_heading = "Login and TLS")]
    pub skip_verify: bool,
    /// Allow plain HTTP to other hosts than this one
    #[arg(long, global = true, help_heading = "Login and TLS")]
    pub allow_http: bool,
}

#[derive(Debug, Subcommand)]
pub enum CliCommand {
    /// Open the console on a job; with none, on the newest state run, following new ones
    Watch { jid: Option<Jid> },
    /// Open the console on saved Salt output, a saved plan or a recording
    Open {
        /// A file, or - for standard input; several files are read as one run
        #[arg(required = true)]
        file: Vec<PathBuf>,
    },
    /// Apply states; with no SLS, the highstate
    Apply(Applying),
    /// Preview states, and save that as a plan or compare it with another environment
    Plan(Planning),
    /// Run any function, with arguments typed as `salt` types them
    Run {
        #[command(flatten)]
        kind: TargetFlags,
        /// A glob, unless an option says otherwise
        target: String,
        #[arg(value_name = "FUN")]
        function: String,
        /// Put -- before an argument that begins with a dash
        #[arg(value_name = "ARG", allow_negative_numbers = true)]
        words: Vec<String>,
        #[command(flatten)]
        only: Only,
        #[command(flatten)]
        sending: Sending,
    },
    /// Go on with a rollout that was cut off, sending to nobody twice
    Resume(Resuming),
    /// Take a run back: apply its call again, on a reverted tree, to the minions that it changed
    Undo(Undoing),
    /// Print the triage report of a run
    Report {
        /// Saved Salt output, a saved plan, a recording, a job id, or - for standard input; several files are read as one run
        #[arg(value_name = "FILE|JID|-", required = true)]
        subject: Vec<PathBuf>,
        #[command(flatten)]
        format: ReportFormat,
    },
    /// Copy what the job cache holds into the history
    Collect {
        /// Go on from the bus until stopped, and send the config's alerts
        #[arg(long)]
        follow: bool,
        /// Serve metrics for Prometheus at /metrics, such as on 127.0.0.1:9469
        #[arg(long, value_name = "ADDRESS", requires = "follow")]
        metrics: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Hold the alerts of minions or of a cause for a time; with no arguments, list the mutes
    Mute(Muting),
    /// End the mute of minions or of a cause
    #[command(mut_group("muted", |group| group.required(true)))]
    Unmute(MuteSubject),
    /// Remove a secret from all that is stored for this master; it is read from standard input or a prompt
    Forget {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print one JSON line for each event on the bus
    Events {
        /// Only events whose tag matches
        glob: Option<String>,
        /// Stop after this many
        #[arg(long, value_name = "N")]
        count: Option<u64>,
    },
    #[command(flatten)]
    Question(TableCommand),
    /// Serve the demo fleet until stopped; prints `ready` once `-c DIR` works
    DemoMaster { dir: PathBuf },
    /// Print a shell's completions, the man page, a sample config file, or alert rules for Prometheus
    Generate {
        #[arg(value_parser = ["bash", "zsh", "fish", "man", "config", "prometheus-rules"])]
        what: String,
    },
}

#[derive(Debug, Args)]
#[command(mut_group("muted", |group| group.requires_all(["length", "reason"])))]
pub struct Muting {
    #[command(flatten)]
    pub subject: MuteSubject,
    /// How long, such as 30m, 8h or 2d
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration, requires = "muted")]
    pub length: Option<Duration>,
    /// Why, for whoever is on call next
    #[arg(long, value_name = "TEXT", requires = "muted", allow_hyphen_values = true)]
    pub reason: Option<String>,
}

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("muted").args(["target", "cause"])))]
pub struct MuteSubject {
    #[command(flatten)]
    pub kind: TargetFlags,
    /// A glob, unless an option says otherwise
    pub target: Option<String>,
    /// A cause, by its id in an alert or in `status`
    #[arg(long, value_name = "ID", conflicts_with = "TargetFlags")]
    pub cause: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct Applying {
    #[command(flatten)]
    pub kind: TargetFlags,
    /// A glob, unless an option says otherwise
    #[arg(required_unless_present = "plan")]
    pub target: Option<String>,
    /// SLS names, and keyword arguments such as saltenv=qa
    #[arg(value_name = "SLS|KEY=VALUE")]
    pub words: Vec<String>,
    #[command(flatten)]
    pub only: Only,
    /// Preview with test=True
    #[arg(long)]
    pub test: bool,
    /// Apply this saved plan, if its inputs and a new preview are still the same; give no target, and only its pillar= again
    #[arg(long, value_name = "FILE", conflicts_with_all = ["TargetFlags", "only"])]
    pub plan: Option<PathBuf>,
    /// Apply the plan although some of its inputs could not be compared
    #[arg(long, requires = "plan")]
    pub allow_unchecked: bool,
    /// Exit with 3 where nothing failed and something changed or would
    #[arg(long)]
    pub detailed_exit_code: bool,
    #[command(flatten)]
    pub sending: Sending,
}

#[derive(Debug, Args)]
pub struct Planning {
    #[command(flatten)]
    pub kind: TargetFlags,
    /// A glob, unless an option says otherwise
    pub target: String,
    /// SLS names, and keyword arguments such as saltenv=qa
    #[arg(value_name = "SLS|KEY=VALUE")]
    pub words: Vec<String>,
    #[command(flatten)]
    pub only: Only,
    /// Save the plan here, for `report`, `open` and `apply --plan`
    #[arg(long, value_name = "FILE", conflicts_with = "against")]
    pub out: Option<PathBuf>,
    /// Show what saltenv=BRANCH or pillarenv=BRANCH does beyond this environment
    #[arg(long, value_name = "ENV")]
    pub against: Option<String>,
    /// Compare only on one minion of each kind
    #[arg(long, requires = "against")]
    pub sample: bool,
    /// Exit with 3 where nothing failed and something would change
    #[arg(long)]
    pub detailed_exit_code: bool,
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub format: ReportFormat,
}

#[derive(Debug, Clone, Copy, Default, Args)]
#[group(multiple = false)]
pub struct ReportFormat {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Print Markdown, for a pull request or a ticket
    #[arg(long)]
    pub markdown: bool,
    /// Print CSV
    #[arg(long)]
    pub csv: bool,
}

#[derive(Debug, Args)]
pub struct Resuming {
    /// The rollout's arguments again, where it had inline pillar or other secrets
    #[arg(value_name = "ARG")]
    pub words: Vec<String>,
    /// The rollout's health check again, where that had a secret
    #[arg(long, value_name = "CALL")]
    pub health: Option<String>,
    /// Its call before the job again, likewise
    #[arg(long, value_name = "CALL")]
    pub before: Option<String>,
    /// Its call after the job again, likewise
    #[arg(long, value_name = "CALL")]
    pub after: Option<String>,
    /// Drop the rollout instead
    #[arg(long)]
    pub discard: bool,
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct Undoing {
    /// Any job of the run
    pub jid: Jid,
    /// Only show what would be reversed, and what would stay
    #[arg(long)]
    pub test: bool,
    /// Also remove the files that the run created, if no state manages them and they have not changed since
    #[arg(long)]
    pub remove_created: bool,
    #[command(flatten)]
    pub sending: Sending,
}

#[derive(Debug, Args)]
pub struct Sending {
    /// Keep N minions, or N%, at work at once; or send waves, such as 1,10%,rest
    #[arg(short, long, value_name = "N|N%|WAVES")]
    pub batch: Option<Shape>,
    /// Stop sending once this many have failed or fallen silent; 0 is never [default: the config's rollout.max_failures, or 1; 0 for an inventory]
    #[arg(long, value_name = "N|N%")]
    pub max_failures: Option<Size>,
    /// Wait this long after each batch [default: the config's rollout.wait]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, requires = "batch")]
    pub batch_wait: Option<Duration>,
    /// Never have two minions with the same value of this grain at work at once
    #[arg(long, value_name = "GRAIN")]
    pub spread: Option<String>,
    /// Finish one member's minions before the next one's, in the profile's order
    #[arg(long)]
    pub by_member: bool,
    /// A function that must succeed on each batch, such as 'service.status nginx'
    #[arg(long, value_name = "CALL", requires = "batch")]
    pub health: Option<String>,
    /// How long a restart is waited for, and the health check repeated [default: 15m with a restart, or else one try]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub health_timeout: Option<Duration>,
    /// Go on only once each minion's machine, or its salt-minion, has started anew [default: what the call brings]
    #[arg(long, value_name = "WHAT")]
    pub wait_for: Option<WaitFor>,
    /// A function to run on each batch before the job, such as one that takes it out of a load balancer
    #[arg(long, value_name = "CALL")]
    pub before: Option<String>,
    /// A function to run on each batch once it has passed the job and any health check
    #[arg(long, value_name = "CALL")]
    pub after: Option<String>,
    /// The minion that goes first; without --batch, the config's waves are used
    #[arg(long, value_name = "ID")]
    pub canary: Option<String>,
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub format: ReportFormat,
}

fn parse_timeout(text: &str) -> Result<Duration, BadPace> {
    let time = parse_duration(text)?;
    if time.is_zero() { Err(BadPace::NoTime) } else { Ok(time) }
}
