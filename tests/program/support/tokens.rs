//! A file of tokens, and calls that are made with one of them.

use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::http::{JSON, Reply};
use crate::support::program::evenhand;
use crate::support::service::Service;

pub struct TokenFile(pub TempDir);

impl TokenFile {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("tokens.toml")
    }

    pub fn command(&self, args: &str) -> std::process::Command {
        let mut command = evenhand();
        command.args(["token", "--file"]).arg(self.path()).args(args.split(' '));
        command
    }

    /// Runs `evenhand token`, and returns what it printed.
    pub fn run(&self, args: &str) -> String {
        let output = self.command(args).output().unwrap();
        assert!(output.status.success(), "{args}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    pub fn serve(&self) -> Service {
        Service::with(&["--manual", "--tokens", self.path().to_str().unwrap()])
    }
}

pub fn call(service: &Service, token: &str, call: &str, body: Value) -> Reply {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    service.send(call, &[JSON, ("authorization", &format!("Bearer {token}"))], body)
}

pub fn get(service: &Service, token: &str, path: &str) -> Reply {
    call(service, token, &format!("GET {path}"), Value::Null)
}
