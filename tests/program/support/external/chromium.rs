//! Headless Chromium, driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Process, text};

const VARIABLE: &str = "EVENHAND_TEST_CHROMIUM";
const BROWSER_TIMEOUT: Duration = Duration::from_secs(120);
const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub struct Browser {
    process: Process,
    messages: Receiver<Value>,
    session: Option<String>,
    origin: String,
    /// Errors and warnings in its console, violations of the policy among them, and requests to
    /// anywhere but the origin.
    pub errors: Vec<String>,
    has_loaded: bool,
    _profile: TempDir,
}

impl Browser {
    /// Starts a browser for the pages at `origin`.
    #[track_caller]
    pub fn at(origin: &str) -> Self {
        let program = std::env::var(VARIABLE).unwrap_or("chromium".into());
        if let Err(error) = Command::new(&program).arg("--version").output() {
            panic!("this test needs chromium on the PATH, or in {VARIABLE}: {program}: {error}");
        }
        let mut browser = Self::start(&program, origin);
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        let attached = browser.call("Target.attachToTarget", attach);
        browser.session = Some(text(&attached["sessionId"]).into());
        for domain in ["Page", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        browser
    }

    fn start(program: &str, origin: &str) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        // The pipe is descriptors 3 and 4.
        command.args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh", program]);
        command.args(FLAGS).arg(format!("--user-data-dir={}", profile.path().display()));
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, messages)) = (child.stdout.take().unwrap(), channel());
        std::thread::spawn(move || {
            let mut messages = BufReader::new(output).split(0).map_while(Result::ok);
            messages.try_for_each(|it| sender.send(serde_json::from_slice(&it).ok()?).ok())
        });
        Self {
            process: Process(child),
            messages,
            session: None,
            origin: origin.into(),
            errors: Vec::new(),
            has_loaded: false,
            _profile: profile,
        }
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut call = json!({"id": 1, "method": method, "params": params});
        if let Some(session) = &self.session {
            call["sessionId"] = json!(session);
        }
        self.process.0.stdin.as_mut().unwrap().write_all(format!("{call}\0").as_bytes()).unwrap();
        loop {
            let message = self.receive();
            if message["id"] == 1 {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].clone();
            }
        }
    }

    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(BROWSER_TIMEOUT).expect("the browser answers");
        let params = &message["params"];
        match message["method"].as_str() {
            Some("Page.loadEventFired") => self.has_loaded = true,
            Some("Page.frameNavigated") if params["type"] == "BackForwardCacheRestore" => {
                self.has_loaded = true;
            }
            Some("Log.entryAdded") if params["entry"]["level"] != "verbose" => {
                self.errors.push(text(&params["entry"]["text"]).into());
            }
            Some("Network.requestWillBeSent") => {
                let url = text(&params["request"]["url"]);
                // The browser draws its own controls from `data:` images.
                if !url.starts_with(&format!("{}/", self.origin)) && !url.starts_with("data:") {
                    self.errors.push(format!("a request to {url}"));
                }
            }
            _ => {}
        }
        message
    }

    /// Does something that leads to another page, and waits for that page.
    pub fn navigate(&mut self, by: impl FnOnce(&mut Self)) {
        self.eval("0");
        self.has_loaded = false;
        by(self);
        while !self.has_loaded {
            self.receive();
        }
    }

    pub fn open(&mut self, path: &str) {
        let url = format!("{}{path}", self.origin);
        self.navigate(|browser| drop(browser.call("Page.navigate", json!({"url": url}))));
    }

    pub fn back(&mut self) {
        self.navigate(|browser| drop(browser.eval("history.back()")));
    }

    pub fn click(&mut self, selector: &str) {
        let click = format!("document.querySelector({}).click()", json!(selector));
        self.navigate(|browser| drop(browser.eval(&click)));
    }

    pub fn eval(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let answer = self.call("Runtime.evaluate", params);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].clone()
    }

    pub fn text_of(&mut self, selector: &str) -> String {
        text(&self.eval(&format!("document.querySelector({}).textContent", json!(selector)))).into()
    }

    pub fn tab(&mut self) {
        self.press(json!({"key": "Tab", "windowsVirtualKeyCode": 9}));
    }

    pub fn enter(&mut self) {
        self.press(json!({"key": "Enter", "windowsVirtualKeyCode": 13, "text": "\r"}));
    }

    fn press(&mut self, mut key: Value) {
        for motion in ["keyDown", "keyUp"] {
            key["type"] = json!(motion);
            self.call("Input.dispatchKeyEvent", key.clone());
        }
    }

    /// Types into a field, and sends its form.
    pub fn submit(&mut self, selector: &str, typed: &str) {
        self.eval(&format!("document.querySelector({}).focus()", json!(selector)));
        self.call("Input.insertText", json!({"text": typed}));
        self.navigate(Self::enter);
    }
}

impl Drop for Browser {
    /// Chromium and its helper processes exit when the pipe closes, and only then free the profile.
    fn drop(&mut self) {
        drop(self.process.0.stdin.take());
        while self.messages.recv_timeout(BROWSER_TIMEOUT).is_ok() {}
    }
}
