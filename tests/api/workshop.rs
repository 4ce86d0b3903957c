//! A service with real agents, and a folder in which their jobs leave their marks.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Process, Service, evenhand, eventually, text};

/// `hold FILE` waits for that file, or for the end of the test.
const PRELUDE: &str = r#"hold() { while [ -d "$PWD" ] && [ ! -e "$1" ]; do sleep 0.05; done; }"#;

pub struct Workshop {
    pub service: Service,
    folder: TempDir,
}

/// Stopped in good order, so that its jobs end with the test.
pub struct Agent(pub Process);

impl Drop for Agent {
    fn drop(&mut self) {
        if let Ok(None) = self.0.0.try_wait() {
            self.0.signal(Signal::TERM);
            // A test that fails may have left it stopped.
            self.0.signal(Signal::CONT);
            _ = self.0.0.wait();
        }
    }
}

impl Workshop {
    pub fn new() -> Self {
        Self::around(Service::with(&["--cycle", "20ms"]))
    }

    pub fn around(service: Service) -> Self {
        Self { service, folder: tempfile::tempdir().unwrap() }
    }

    /// The program, in the folder and at home there. `args` are split at spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut command = evenhand();
        command.args(args.split(' ')).current_dir(&self.folder).env("HOME", self.folder.path());
        command.env("EVENHAND_URL", &self.service.url).env("PATH", env!("PATH"));
        command
    }

    /// What it printed.
    #[track_caller]
    pub fn run(&self, command: &mut Command) -> String {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    }

    /// Its standard output and error go to the files `NAME.out` and `NAME.err`.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Process {
        let file = |kind| File::create(self.path(&format!("{name}.{kind}"))).unwrap();
        Process(command.stdout(file("out")).stderr(file("err")).spawn().unwrap())
    }

    /// With two GPUs, and its name as its work directory.
    pub fn agent_command(&self, node: &str) -> Command {
        self.command(&format!("agent --node {node} --work-dir {node} --capacity gpu=2"))
    }

    pub fn agent(&self, node: &str) -> Agent {
        self.start(node, &mut self.agent_command(node))
    }

    pub fn start(&self, node: &str, command: &mut Command) -> Agent {
        let agent = Agent(self.spawn(node, command));
        self.await_text(&format!("{node}.err"), "the service has answered");
        agent
    }

    pub fn submission(&self, flags: &str, script: &str) -> Command {
        let mut command = self.command(&format!("submit {flags} -- sh -c"));
        command.arg(format!("{PRELUDE}\n{script}"));
        command
    }

    /// Returns the app's id.
    #[track_caller]
    pub fn submit(&self, flags: &str, script: &str) -> String {
        self.run(&mut self.submission(flags, script))
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub fn touch(&self, file: &str) {
        fs::write(self.path(file), "").unwrap();
    }

    /// A job runs it as `sh FILE`.
    pub fn script(&self, file: &str, script: &str) {
        fs::write(self.path(file), format!("{PRELUDE}\n{script}")).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_default()
    }

    /// The file's content, once it has `wanted` in it.
    #[track_caller]
    pub fn await_text(&self, file: &str, wanted: &str) -> String {
        let look = || Some(self.read(file)).filter(|content| content.contains(wanted));
        eventually(&format!("{wanted:?} in {file}"), look)
    }

    #[track_caller]
    pub fn await_line(&self, file: &str) -> String {
        self.await_text(file, "\n").trim_end().into()
    }

    /// The app's ended containers, once there are `count`.
    #[track_caller]
    pub fn ended(&self, app: &str, count: usize) -> Vec<Value> {
        let ended = || self.service.items(&format!("/v1/apps/{app}/ended-containers"));
        eventually("containers to end", || Some(ended()).filter(|ended| ended.len() >= count))
    }

    /// The path of a container's `stdout` or `stderr`.
    pub fn output(&self, container: &Value, stream: &str) -> String {
        let [node, app, id] = ["node", "app", "id"].map(|field| text(&container[field]));
        format!("{node}/apps/{app}/{id}/{stream}")
    }
}

/// A zombie is not.
pub fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}
