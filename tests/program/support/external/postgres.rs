//! A private PostgreSQL server on loopback.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

/// Names the folder that holds `initdb`. With it, every test runs on Postgres.
const VARIABLE: &str = "EVENHAND_TEST_POSTGRES";
pub const PASSWORD: &str = "open-sesame";
/// Postgres does not run as root.
const NOBODY: u32 = 65_534;

static PROGRAMS: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os(VARIABLE).map(PathBuf::from));
/// For the tests that do the server no harm.
pub static SHARED: LazyLock<Option<Postgres>> =
    LazyLock::new(|| PROGRAMS.as_deref().map(Postgres::create));

pub struct Postgres {
    programs: &'static Path,
    pub folder: PathBuf,
    pub port: u16,
    databases: AtomicU32,
    /// Stops the server and deletes its files when its input closes, as it does even if the tests
    /// are killed.
    janitor: Child,
}

/// Says that the calling test is skipped, past the capture of its output.
fn or_skip<T>(server: Option<T>) -> Option<T> {
    if server.is_none() {
        let thread = std::thread::current();
        let line = format!("skipped {}: {VARIABLE} is not set\n", thread.name().unwrap());
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    server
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
    pub fn shared() -> Option<&'static Self> {
        or_skip(SHARED.as_ref())
    }

    pub fn private() -> Option<Self> {
        or_skip(PROGRAMS.as_deref().map(Self::create))
    }

    fn create(programs: &'static Path) -> Self {
        let folder = tempfile::tempdir().unwrap().keep();
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut janitor = unprivileged("/bin/sh", &folder);
        janitor.args(["-c", r#"read _; "$0" stop -D data -m immediate; rm -r "$1""#]);
        janitor.arg(programs.join("pg_ctl")).arg(&folder).process_group(0);
        janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let janitor = janitor.spawn().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { programs, folder, port, databases: AtomicU32::new(0), janitor };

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

    /// With no checkpoint and no goodbye, so that the next start has to recover.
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
        self.janitor.wait().unwrap();
    }
}
