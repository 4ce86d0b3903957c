//! Running the built program as a child process.

use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::wait::eventually;

/// The program, with none of the caller's `EVENHAND_*` variables.
pub fn evenhand() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_evenhand"));
    command.env_clear().stdin(Stdio::null());
    command
}

/// Runs a command that must fail without a panic, and returns its message.
#[track_caller]
pub fn failure(command: &mut Command) -> String {
    let mut process =
        Process(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let status = process.exit();
    let message = std::io::read_to_string(process.0.stderr.take().unwrap()).unwrap();
    assert!(matches!(status.code(), Some(1 | 2)), "{status}: {message}");
    message
}

/// Why the service does not start on a database.
#[track_caller]
pub fn serve_failure(database: &str) -> String {
    failure(evenhand().args(["serve", "--listen", "127.0.0.1:0", "--database", database]))
}

/// A child that does not outlive its test.
pub struct Process(pub Child);

impl Process {
    /// Kills the process with SIGKILL.
    pub fn kill(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }

    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.exit()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn exit(&mut self) -> ExitStatus {
        eventually("the program to exit", || self.0.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A command that calls the service at `url`. `args` are split at spaces.
pub fn client_command(url: &str, args: &str) -> Command {
    let mut command = evenhand();
    command.env("EVENHAND_URL", url).args(args.split(' '));
    command
}

#[track_caller]
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn json_output(command: &mut Command) -> Value {
    serde_json::from_str(&output(command.arg("--json"))).unwrap()
}

/// Fails unless the output has each phrase, however it is spaced.
#[track_caller]
pub fn assert_says(said: &str, phrases: &[&str]) {
    let flat = said.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in phrases {
        assert!(flat.contains(phrase), "no {phrase:?} in:\n{said}");
    }
    assert!(!said.contains('\x1b'), "colour in a pipe: {said}");
}
