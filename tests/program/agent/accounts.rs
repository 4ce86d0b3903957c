//! `agent --run-as-submitter`, with real accounts that last as long as their test.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::fixtures::agents::{Agent, AgentFixture, ONE_GPU};
use crate::support::tokens::{TokenFile, get};
use crate::support::{Service, assert_says, eventually, failure, output};

/// `useradd` and `userdel` fail if another has the lock on the files.
static ACCOUNT_FILES: Mutex<()> = Mutex::new(());

/// It is also in the group `users`.
struct Account(String);

impl Account {
    fn new() -> Self {
        let name = format!("ehtest{:08x}", fastrand::u32(..));
        let _lock = ACCOUNT_FILES.lock();
        output(Command::new("/usr/sbin/useradd").args(["-M", "-U", "-G", "users", &name]));
        Self(name)
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        let _lock = ACCOUNT_FILES.lock();
        _ = Command::new("/usr/sbin/userdel").args(["--force", &self.0]).output();
    }
}

/// A service with tokens, and a node. Its folder is open to all, as `/tmp` is.
struct Lab {
    _agent: Agent,
    fixture: AgentFixture,
    tokens: TokenFile,
    node_token: String,
}

/// How `submit --wait` ended, with the job's standard output and all that was said besides.
struct Run {
    code: i32,
    stdout: String,
    said: String,
}

impl Lab {
    fn new() -> Self {
        let tokens = TokenFile::new();
        let node_token = tokens.run("--name n1 --role node");
        let flags = ["--cycle", "20ms", "--tokens", &tokens.path().display().to_string()];
        let fixture = AgentFixture::with_service(Service::with(&flags));
        fs::set_permissions(fixture.path(""), Permissions::from_mode(0o1777)).unwrap();
        // Root's umask is often this strict.
        let script = r#"umask 077; exec "$0" agent --node n1 --work-dir n1 --capacity gpu=2 --run-as-submitter"#;
        let mut agent = std::process::Command::new("sh");
        agent.args(["-c", script, env!("CARGO_BIN_EXE_evenhand")]).current_dir(fixture.path(""));
        agent
            .env("EVENHAND_URL", &fixture.service.url)
            .env("EVENHAND_TOKEN", &node_token)
            .env("OF_AGENT", "1");
        Self { _agent: fixture.start("n1", &mut agent), fixture, tokens, node_token }
    }

    fn token(&self, flags: &str) -> String {
        let token = self.tokens.run(&format!("--name t{} {flags}", fastrand::u64(..)));
        let is_known = || get(&self.fixture.service, &token, "/v1/apps").status == 200;
        eventually("the token to be read", || is_known().then_some(()));
        token
    }

    fn token_of(&self, user: &str) -> String {
        self.token(&format!("--role client --queue root --user {user}"))
    }

    fn run(&self, token: &str, flags: &str, script: &str) -> Run {
        let flags = format!("--wait {ONE_GPU} {flags}");
        let mut submit = self.fixture.submission(flags.trim(), script);
        let output = submit.env("EVENHAND_TOKEN", token).output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        Run {
            code: output.status.code().unwrap(),
            stdout: stdout.split_once('\n').unwrap_or_default().1.into(),
            said: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

#[test]
#[ignore = "needs root, and makes accounts"]
fn a_job_has_its_submitters_account_groups_and_a_clean_environment() {
    let (ada, lab) = (Account::new(), Lab::new());
    let (name, token) = (&ada.0, lab.token_of(&ada.0));
    let script = r#"id -run; id -Gn; echo $USER $HOME ${OF_AGENT-clean} $GIVEN
        echo reopened >> /dev/stdout; touch -d @5 "$EVENHAND_CHECKPOINT"; cat $EVENHAND_PEERS_FILE >&2"#;
    let run = lab.run(&token, "--id job --gang --env GIVEN=yes", script);
    let expected = format!("{name}\n{name} users\n{name} /home/{name} clean yes\nreopened\n");
    assert_eq!((run.code, run.stdout), (0, expected), "{}", run.said);

    let ended = |app: &str| -> Value {
        let path = format!("/v1/apps/{app}/ended-containers");
        get(&lab.fixture.service, &token, &path).ok()["items"][0].take()
    };
    assert!(ended("job")["checkpointed_at"].is_string());
    let run = lab.run(&token, "--id own --cwd . --output %u.out", "echo filed");
    assert_eq!((run.code, &ended("own")["checkpointed_at"]), (0, &json!(null)), "{}", run.said);
    let file = fs::metadata(lab.fixture.path(&format!("{name}.out"))).unwrap();
    assert!(file.uid() != 0 && file.mode() & 0o77 == 0);
}

#[test]
#[ignore = "needs root, and makes accounts"]
fn no_job_runs_for_a_user_that_is_claimed_unknown_or_a_system_account() {
    let (ada, lab) = (Account::new(), Lab::new());
    let claim = format!("--user {}", ada.0);
    for (token, flags, cause) in [
        (lab.token("--role client --queue root"), &*claim, "no token proves whose this one is"),
        (lab.token("--role admin"), &claim, "no token proves whose this one is"),
        (lab.token_of("ehtest-missing"), "", "has no account \"ehtest-missing\""),
        (lab.token_of("root"), "", "is a system account"),
        (lab.token_of("daemon"), "", "is a system account"),
        (lab.token_of("nobody"), "", "is a system account"),
    ] {
        let run = lab.run(&token, flags, "touch ran");
        assert!(run.code == 126 && run.said.contains(cause), "{cause}: {}", run.said);
    }
    assert!(!lab.fixture.path("ran").exists());
}

#[test]
#[ignore = "needs root, and makes accounts"]
fn a_job_reaches_neither_the_agents_files_nor_another_accounts() {
    let (ada, bob, lab) = (Account::new(), Account::new(), Lab::new());
    let [ada, bob] = [&ada, &bob].map(|account| lab.token_of(&account.0));
    let mut submit = lab.fixture.submission(ONE_GPU, "echo private; echo $$ > pid; hold end");
    let app = lab.fixture.run(submit.env("EVENHAND_TOKEN", &ada));
    let pid = lab.fixture.await_line("pid");

    let script = format!(
        r#"for attempt in 'ls n1/output' 'ls n1/live' 'ls n1/users' 'cat n1/lock' 'touch n1/new' \
            'cat /proc/{pid}/fd/1' 'kill -0 {pid}' "kill -0 $PPID" "cat /proc/$PPID/environ" \
            "rm $EVENHAND_CHECKPOINT"; do $attempt > /dev/null 2>&1 && echo "$attempt"; done; env"#
    );
    let run = lab.run(&bob, "", &format!("{script} >&2"));
    assert_eq!((run.code, &*run.stdout), (0, ""));
    assert!(!run.said.contains(&lab.node_token));
    let said = failure(lab.fixture.command("logs").arg(app).env("EVENHAND_TOKEN", &bob));
    assert_says(&said, &["is its owner's"]);
}

#[test]
#[ignore = "needs root, and makes accounts"]
fn the_payload_is_used_with_the_jobs_own_rights() {
    let (ada, lab) = (Account::new(), Lab::new());
    let (token, fixture) = (lab.token_of(&ada.0), &lab.fixture);
    fs::create_dir(fixture.path("closed")).unwrap();
    fs::set_permissions(fixture.path("closed"), Permissions::from_mode(0o700)).unwrap();
    fixture.touch("roots");
    symlink("roots", fixture.path("link")).unwrap();
    for flags in ["--output link", "--output closed/new", "--cwd closed"] {
        let run = lab.run(&token, flags, "echo written");
        assert!(run.code == 126 && run.said.contains("Permission denied"), "{flags}: {}", run.said);
    }
    assert_eq!(fixture.read("roots"), "");

    // The loader complains once for each program that is started with the variable.
    let run = lab.run(&token, "--env LD_PRELOAD=/no/such.so", "true");
    assert_eq!(run.said.matches("/no/such.so").count(), 1, "{}", run.said);
}

#[test]
#[ignore = "needs root"]
fn an_agent_refuses_a_work_directory_or_a_token_that_jobs_could_get_at() {
    let fixture = AgentFixture::new();
    fs::set_permissions(fixture.path(""), Permissions::from_mode(0o755)).unwrap();
    for (folder, mode, owner) in [("open", 0o777, 0), ("closed", 0o700, 0), ("lent", 0o755, 1)] {
        fs::create_dir(fixture.path(folder)).unwrap();
        fs::set_permissions(fixture.path(folder), Permissions::from_mode(mode)).unwrap();
        chown(fixture.path(folder), Some(owner), None).unwrap();
    }
    for (flags, cause) in [
        ("--work-dir open/n1", "others can write to"),
        ("--work-dir closed/n1", "jobs could not enter"),
        ("--work-dir lent", "belongs to another user than root"),
        ("--work-dir n1 --token=secret", "give it in EVENHAND_TOKEN"),
    ] {
        let said = failure(&mut fixture.command(&format!("agent --run-as-submitter {flags}")));
        assert!(said.contains(cause), "{flags}: {said}");
    }
}
