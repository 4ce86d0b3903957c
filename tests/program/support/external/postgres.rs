//! A private PostgreSQL server on loopback.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

/// Names the folder that holds `initdb`. With it, every test runs on Postgres.
pub const VARIABLE: &str = "EVENHAND_TEST_POSTGRES";
pub const PASSWORD: &str = "open-sesame";
/// Postgres does not run as root.
const NOBODY: u32 = 65_534;

static PROGRAMS: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os(VARIABLE).map(PathBuf::from));
static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::private);

pub struct Postgres {
    programs: &'static Path,
    pub folder: PathBuf,
    pub port: u16,
    databases: AtomicU32,
    /// A shell that stops the server and deletes its files when its input closes, which happens
    /// even if the tests are killed.
    cleanup: Child,
}

fn unprivileged(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().env("PATH", "/usr/bin:/bin").current_dir(folder);
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

impl Postgres {
    pub fn is_configured() -> bool {
        PROGRAMS.is_some()
    }

    /// Fails the test unless its services will run on Postgres.
    #[track_caller]
    pub fn require() -> &'static Path {
        let example = "/usr/lib/postgresql/15/bin";
        let Some(programs) = PROGRAMS.as_deref() else {
            panic!("this test needs Postgres: set {VARIABLE} to its programs, such as {example}");
        };
        programs
    }

    /// The one server of all the tests that do not stop or reconfigure it.
    #[track_caller]
    pub fn shared() -> &'static Self {
        Self::require();
        &SHARED
    }

    /// A server for one test alone.
    #[track_caller]
    pub fn private() -> Self {
        let programs = Self::require();
        let folder = tempfile::tempdir().unwrap().keep();
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut cleanup = unprivileged("/bin/sh", &folder);
        cleanup.args(["-c", r#"read _; "$0" stop -D data -m immediate; rm -r "$1""#]);
        cleanup.arg(programs.join("pg_ctl")).arg(&folder).process_group(0);
        cleanup.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let cleanup = cleanup.spawn().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { programs, folder, port, databases: AtomicU32::new(0), cleanup };

        std::fs::write(server.folder.join("password"), PASSWORD).unwrap();
        server.run("initdb", "-D data -U evenhand -E UTF8 -A password --pwfile password --no-sync");
        server.start("");
        server
    }

    /// Runs one of Postgres's programs, or any other, in the server's folder and as its user.
    #[track_caller]
    pub fn run(&self, program: &str, arguments: &str) {
        let mut command = unprivileged(program, &self.folder);
        command.env("PATH", format!("{}:/usr/bin:/bin", self.programs.display()));
        output(command.args(arguments.split(' ')));
    }

    /// `settings` are further options of the server, as in `-c ssl=on`.
    pub fn start(&self, settings: &str) {
        let options = format!("-h 127.0.0.1 -p {} -k '' -F -N 300 {settings}", self.port);
        let mut pg_ctl = unprivileged(self.programs.join("pg_ctl"), &self.folder);
        output(pg_ctl.args(["start", "-D", "data", "-l", "log", "-o", &options]));
    }

    /// Stops the server with no checkpoint, so that the next start has to recover.
    pub fn crash(&self) {
        self.run("pg_ctl", "stop -D data -m immediate");
    }

    /// The URL of a new, empty database.
    pub fn database(&self) -> String {
        let name = format!("log{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql(&self.url("postgres"), &format!("CREATE DATABASE {name}"));
        self.url(&name)
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://evenhand:{PASSWORD}@127.0.0.1:{}/{database}", self.port)
    }

    #[track_caller]
    pub fn sql(&self, url: &str, statement: &str) -> String {
        let mut psql = unprivileged(self.programs.join("psql"), &self.folder);
        output(psql.args([url, "-XAtc", statement]))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.cleanup.wait().unwrap();
    }
}
