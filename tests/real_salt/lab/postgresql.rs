//! A PostgreSQL server on loopback, with the tables that Salt's `pgjsonb` job cache needs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use super::{Account, Daemons, free_ports, python};
use crate::support::wait_until;

const TABLES: &str = "
    CREATE TABLE jids (jid varchar(255) PRIMARY KEY, load jsonb NOT NULL);
    CREATE TABLE salt_returns (
        fun varchar(50) NOT NULL, jid varchar(255) NOT NULL, return jsonb NOT NULL, id varchar(255) NOT NULL,
        success varchar(10) NOT NULL, full_ret jsonb NOT NULL, alter_time timestamptz DEFAULT now());
    CREATE TABLE salt_events (tag varchar(255), data jsonb, alter_time timestamptz, master_id varchar(255));";

pub struct Postgresql {
    port: String,
    daemons: Daemons,
}

impl Postgresql {
    pub fn start() -> Self {
        python("import pip._internal.cli.main as pip; exit(pip.main(['install', '--quiet', 'psycopg2-binary']))", b"");
        let dir = tempfile::Builder::new().prefix("saltlab-postgresql-").tempdir_in("/tmp").unwrap().keep();
        let mut daemons = Daemons::new(&dir);
        // The server refuses to run as root.
        let account = Account::named("nobody");
        if let Some(account) = &account {
            account.give(&dir);
        }
        let command =
            |name| account.as_ref().map_or_else(|| Command::new(program(name)), |it| it.command(program(name)));
        let data = dir.join("data");
        let mut initdb = command("initdb");
        initdb.args(["--username=salt", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]).arg(&data);
        let made = initdb.output().unwrap();
        assert!(made.status.success(), "{made:?}");

        let port = free_ports()[0].to_string();
        let mut server = command("postgres");
        server.args(["-F", "-h", "127.0.0.1", "-k", "", "-p", &port, "-D"]).arg(data);
        daemons.start("postgres", &mut server, &dir.join("log"));
        let server = Self { port, daemons };
        wait_until("PostgreSQL answers", || server.psql("SELECT 1").status.success());
        server.execute(TABLES);
        server
    }

    /// What a master's config needs, to keep its jobs here.
    pub fn settings(&self) -> String {
        let prefix = "returner.pgjsonb";
        format!(
            "master_job_cache: pgjsonb\n{prefix}.host: 127.0.0.1\n{prefix}.port: {}\n{prefix}.db: postgres",
            self.port
        )
    }

    /// Gives the rows that `sql` selects, as text.
    pub fn execute(&self, sql: &str) -> String {
        let output = self.psql(sql);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    pub fn stop(&mut self) {
        self.daemons.stop("postgres");
    }

    fn psql(&self, sql: &str) -> Output {
        let mut psql = Command::new(program("psql"));
        psql.args(["-XAt", "-h", "127.0.0.1", "-p", &self.port, "-U", "salt", "postgres", "-c", sql]).output().unwrap()
    }
}

/// Debian keeps the server's programs off the path, in a folder for each version.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = versions.map(|version| version.path().join("bin").join(name)).filter(|path| path.exists()).max();
    newest.unwrap_or_else(|| Path::new(name).to_owned())
}
