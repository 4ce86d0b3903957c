//! The commands that call a running service: `queues`, `why`, `preemptions`, `plan` and `config`.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use axum::http::Uri;
use axum::response::Redirect;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::runtime::Runtime;

use crate::support::fixtures::clusters::{self, container, contended, greedy};
use crate::support::tokens::TokenFile;
use crate::support::{
    Api, JSON, Process, Service, assert_has, assert_says, client_command, evenhand, eventually,
    failure, json_output, list, output, pluck, text,
};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/gpu-cluster.toml");

fn file(content: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    file
}

/// Takes the one warned victim to its death, and gives its record.
fn kill(service: &Service) -> Value {
    service.advance("15s");
    service.plan();
    let victim = service.items("/v1/preemptions")[0]["victim"]["container"].clone();
    let left: Vec<_> = greedy().into_iter().filter(|it| it["id"] != victim).collect();
    service.heartbeat("n1", &left);
    service.plan();
    service.items("/v1/preemptions").remove(0)
}

#[test]
fn queues_draws_usage_against_share_now_and_in_the_past() {
    let service = Service::manual();
    assert_says(
        &output(&mut client_command(&service.url, "queues")),
        &["No node has", "└─ root.default"],
    );
    let mut config = clusters::config();
    config["queues"]["root.a"]["preemptable"] = json!(false);
    service.contend(config);
    service.plan();

    let hog = format!("├─ root.a {}{} 4 GPUs 2 GPUs - protected", "█".repeat(12), "▒".repeat(12));
    let starved = format!("└─ root.b {} - 2 GPUs 2 GPUs starved", "·".repeat(12));
    let bare = service.url.trim_start_matches("http://");
    assert_says(&output(&mut client_command(bare, "queues")), &[&hog, &starved]);
    let past = json_output(&mut client_command(&service.url, "queues --at 0"));
    assert_eq!(pluck(list(&past), "/name"), json!(["root", "root.default"]));
}

#[test]
fn queues_reads_every_page_and_a_closed_pipe_ends_it_quietly() {
    let service = Service::manual();
    let queues: serde_json::Map<_, _> =
        (0..1_100).map(|n| (format!("root.{n}"), json!({}))).collect();
    service.put("/v1/config", json!({"queues": queues}));
    assert_eq!(list(&json_output(&mut client_command(&service.url, "queues"))).len(), 1_101);

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ended = client_command(&service.url, "queues --json").stdout(writer).output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
}

#[test]
fn why_answers_for_an_app_a_container_and_a_preemption() {
    let service = contended();
    let why = |id: &str| output(client_command(&service.url, "why").arg(id));
    let waits = service.get("/v1/apps/starving/explain");
    assert_says(&why("starving"), &["App starving in root.b", text(&waits["requests"][0]["text"])]);

    service.plan();
    let record = kill(&service);
    let (id, victim) = (text(&record["id"]), text(&record["victim"]["container"]));
    let alternatives = service.get(&format!("/v1/preemptions/{id}/alternatives"));
    let (because, why_this) = (text(&record["reason"]["text"]), text(&alternatives["text"]));
    for asked in [id, victim] {
        let told = [id, because, why_this, "It was killed.", "killing (event", "got the room"];
        assert_says(&why(asked), &told);
        let answer = json_output(client_command(&service.url, "why").arg(asked));
        assert_has(&answer, json!({"preemption": record, "alternatives": alternatives}));
    }
    assert_says(&why("greedy"), &[&format!("killed {id}"), "on n1: it was preempted"]);
    assert_says(&why("starving"), &[id]);
    assert_says(
        &failure(&mut client_command(&service.url, "why nobody")),
        &["no container, app or preemption"],
    );
}

#[test]
fn why_takes_any_id_and_tells_of_all_that_have_it() {
    let (service, id) = (clusters::idle(), "a/b ?#%41é");
    service.post("/v1/apps", json!({"id": id, "app": {"queue": "root.a"}}));
    service.heartbeat("n1", &[container(id, "etl", 1)]);
    service.exited("n1", id, 3);
    let said = output(client_command(&service.url, "why").arg(id));
    assert_says(&said, &["it exited (exit code 3)", &format!("App {id} in root.a idle")]);
}

#[test]
fn preemptions_are_filtered_and_limited() {
    let service = contended();
    service.heartbeat("n2", &[container("g3", "greedy", 2), container("g4", "greedy", 2)]);
    service.ask("starving", 2, 2);
    service.plan();
    let all = service.items("/v1/preemptions");
    let listed = |flags: &str| {
        json_output(&mut client_command(&service.url, &format!("preemptions {flags}")))
    };
    let matching = "--app greedy --queue root.a --claimant-app starving --claimant-queue root.b \
                    --kind fair_share --outcome warned --from 2020-01-01 --to 2999-01-01";
    assert_eq!((all.len(), listed(matching), listed("--since 2h")), (2, json!(all), json!(all)));
    assert_eq!(listed("--limit 1"), json!([all[1]]));
    for flags in ["--user u", "--node n", "--container c", "--to 2020-01-01", "--from 2999-01-01"] {
        assert_eq!(listed(flags), json!([]), "{flags}");
    }
    let line = format!("warned {} 2 GPUs of greedy in root.a", text(&all[0]["id"]));
    assert_says(&output(&mut client_command(&service.url, "preemptions")), &[&line]);
}

struct Follower {
    _process: Process,
    out: NamedTempFile,
    remarks: NamedTempFile,
}

impl Follower {
    fn of(command: &mut Command) -> Self {
        let (out, remarks) = (file(""), file(""));
        command.stdout(File::create(&out).unwrap()).stderr(File::create(&remarks).unwrap());
        Self { _process: Process(command.spawn().unwrap()), out, remarks }
    }

    #[track_caller]
    fn await_outcomes(&self, outcomes: &[&str]) {
        let records = eventually("more lines", || {
            let out = fs::read_to_string(&self.out).unwrap();
            let records: Vec<Value> = out.lines().flat_map(serde_json::from_str).collect();
            (records.len() >= outcomes.len()).then_some(records)
        });
        assert_eq!(pluck(&records, "/outcome"), json!(outcomes));
    }
}

#[test]
fn a_client_follows_new_preemptions_and_their_outcomes_through_a_restart() {
    let tokens = TokenFile::new();
    let client = tokens.run("--name b --role client --queue root.b");
    let mut service = contended();
    service.plan();
    let address = service.url.trim_start_matches("http://").to_string();
    let mut follow = client_command(&address, "preemptions --follow --json");
    let follower = Follower::of(follow.env("EVENHAND_TOKEN", &client));
    follower.await_outcomes(&["warned"]);

    service.process.kill();
    eventually("a remark", || {
        fs::read_to_string(&follower.remarks).unwrap().contains("waiting for it").then_some(())
    });
    let admin = tokens.run("--name ops --role admin");
    let mut serve = evenhand();
    serve.args(["serve", "--manual", "--listen", &address, "--database", &service.database]);
    serve.arg("--tokens").arg(tokens.path()).stderr(Stdio::null()).stdout(Stdio::piped());
    service.process = Process(serve.spawn().unwrap());
    eventually("the service to be back", || {
        fs::read_to_string(&follower.remarks).unwrap().contains("is back").then_some(())
    });
    let api = Api::at(&service.url);
    api.await_lead();
    let headers = [JSON, ("authorization", &format!("Bearer {admin}"))];

    let ask = |count: u32| {
        let request = json!({"resources": {"gpu": 2}, "count": count});
        api.send("PUT /v1/apps/starving/requests/main", &headers, request.to_string()).ok();
        api.send("POST /v1/plans", &headers, "{}").ok();
    };
    ask(0);
    follower.await_outcomes(&["warned", "spared"]);
    ask(1);
    follower.await_outcomes(&["warned", "spared", "warned"]);
    assert!(fs::read_to_string(&follower.out).unwrap().contains("(withheld)"));
}

#[test]
fn following_an_outcome_finds_the_records_that_come_to_have_it() {
    let service = contended();
    for count in [1, 0, 1] {
        service.ask("starving", count, 2);
        service.plan();
    }
    let follower =
        Follower::of(&mut client_command(&service.url, "preemptions -f --json --outcome spared"));
    follower.await_outcomes(&["spared"]);
    service.ask("starving", 0, 2);
    service.plan();
    follower.await_outcomes(&["spared", "spared"]);
}

#[test]
#[cfg(target_os = "linux")]
fn following_ends_with_its_reader_though_nothing_happens() {
    let service = Service::manual();
    let follow =
        client_command(&service.url, "preemptions --follow").stdout(Stdio::piped()).spawn();
    let mut follower = Process(follow.unwrap());
    drop(follower.0.stdout.take());
    assert!(follower.exit().success());
}

#[test]
fn plan_waits_out_the_timeouts_of_another_configuration_and_changes_nothing() {
    let service = Service::manual();
    service.contend(json!({"queues": {"root.a": {}, "root.b": {"weight": 0}}}));
    let config = file(
        "[queues.'root.a']\nfair_share_timeout = 'never'\n\
         [queues.'root.b']\nfair_share_timeout = '5m'\n",
    );
    let plan = |flags: &str| {
        output(client_command(&service.url, flags).arg("--config").arg(config.path()))
    };
    service.unlogged(|| {
        let told = [
            "by 5m, the longest starvation timeout",
            "root.a 4 GPUs → 2 GPUs",
            "1 container would be preempted",
            "root.b had been short of its fair share of 2 GPUs for 5 min",
        ];
        assert_says(&plan("plan"), &told);
        assert_says(&plan("plan --advance 1m"), &["by 1m.", "No container would be preempted"]);
        assert_has(
            &json_output(&mut client_command(&service.url, "plan")),
            json!({"preemptions": []}),
        );
    });
}

#[test]
fn config_check_needs_no_service_and_asks_one_that_is_named() {
    let said = output(evenhand().args(["config", "check", EXAMPLE]));
    assert_says(
        &said,
        &["is valid", "├─ root.serving 1 8 GPUs 25% of gpu", "No service was asked"],
    );
    for (content, cause) in [
        ("[queues.root]\nweight = -1", "weight: must be"),
        ("[queues.root]\nweight = '2'", "expected a number at line 2"),
        ("[queues.root]\nweight\u{a0}= 2", "that line has U+00A0"),
        ("[queues.root]\ngrace = “5s”", "that line has U+201C"),
        ("\u{feff}\n", "it is empty"),
    ] {
        let bad = file(content);
        assert_says(&failure(evenhand().args(["config", "check"]).arg(bad.path())), &[cause]);
    }

    let service = clusters::idle();
    let refused =
        service.unlogged(|| failure(client_command(&service.url, "config check").arg(EXAMPLE)));
    assert_says(&refused, &["etl (in root.a, which would be removed)"]);
}

#[test]
fn config_apply_says_what_changed_or_that_nothing_did() {
    let service = Service::manual();
    service.put("/v1/config", json!({"queues": {"root.a": {"weight": 1}, "root.b": {}}}));
    let config = file("[queues.'root.a']\nweight = 2\n[queues.'root.c']\n");
    let apply = || output(client_command(&service.url, "config apply").arg(config.path()));
    let told = [
        r#"changed queues."root.a".weight from 1.0 to 2.0"#,
        r#"removed queues."root.b""#,
        r#"added queues."root.c""#,
    ];
    assert_says(&apply(), &told);
    assert_has(&service.get("/v1/config"), json!({"queues": {"root.a": {"weight": 2}}}));
    assert_says(&service.unlogged(apply), &["Nothing changed"]);
}

/// Redirects each call to the service that `to` gives for its method. An empty URL is its own.
fn redirector(to: impl Fn(&str) -> String + Clone + Send + Sync + 'static) -> (Runtime, String) {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let redirect = move |method: axum::http::Method, uri: Uri, _body: String| {
        std::future::ready(Redirect::temporary(&format!("{}{uri}", to(method.as_str()))))
    };
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(redirect)).into_future());
    (runtime, address)
}

#[test]
fn a_redirect_is_followed_with_the_token_but_not_for_ever() {
    let tokens = TokenFile::new();
    let admin = tokens.run("--name ops --role admin");
    let leader = tokens.serve();
    let url = leader.url.clone();
    let (_running, standby) = redirector(move |_| url.clone());
    let applied =
        output(client_command(&standby, "config apply").args([EXAMPLE, "--token", &admin]));
    assert_says(&applied, &["Applied"]);

    let (_running, circle) = redirector(|_| String::new());
    assert_says(&failure(&mut client_command(&circle, "queues")), &["never reached the leader"]);
}

#[test]
fn config_apply_does_not_write_over_a_version_that_it_has_not_read() {
    let (read, written) = (Service::manual(), clusters::idle());
    let urls = (read.url.clone(), written.url.clone());
    let (_running, front) =
        redirector(move |method| if method == "GET" { &urls.0 } else { &urls.1 }.clone());
    let config = file("[queues.'root.a']\n");
    let refused =
        written.unlogged(|| failure(client_command(&front, "config apply").arg(config.path())));
    assert_says(&refused, &["412", "somebody else has just changed it"]);
}

#[test]
fn errors_say_the_cause_and_the_fix_and_no_secret() {
    let tokens = TokenFile::new();
    let client = tokens.run("--name a --role client --queue root.a");
    let service = tokens.serve();
    let silent = tokio::net::TcpSocket::new_v4().unwrap();
    silent.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (silent, url) = (silent.local_addr().unwrap().to_string(), &service.url);
    let stray = "postgres://me:hunter2@localhost/log";
    for (url, args, token, told) in [
        (&silent, "queues", "hunter2", ["cannot reach the service", "evenhand serve"]),
        (url, "queues", "", ["needs a token", "--token or EVENHAND_TOKEN"]),
        (url, "queues", "hunter2", ["token is not known", "--token or EVENHAND_TOKEN"]),
        (url, "queues", "hunter2\nx", ["line break", "--token or EVENHAND_TOKEN"]),
        (url, "plan", &client, ["needs the role auditor", "use a token that may"]),
        (&format!("{url}/v1"), "why etl", &client, ["no route", "ends before /v1"]),
        (&stray.to_string(), "queues", "", ["must look like", "--url"]),
        (url, &format!("verify {stray}"), "", ["unexpected argument", "me:***@localhost"]),
        (url, &format!("config check {stray}"), "", ["No such file", "me:***@localhost"]),
    ] {
        let message = failure(client_command(url, args).env("EVENHAND_TOKEN", token));
        assert_says(&message, &told);
        assert!(!message.contains("hunter2") && !message.contains(&client), "{message}");
    }
    assert!(
        !output(client_command(stray, "why --help").env("EVENHAND_TOKEN", "hunter2"))
            .contains("hunter2")
    );
}

#[test]
fn a_url_that_is_refused_is_quoted_without_its_password() {
    for url in ["http://me:hunter2@localhost", "me:hunter2@localhost", "http://me:hunter2/@["] {
        let as_flag = failure(evenhand().args(["serve", "--advertise", url]));
        let as_variable = failure(evenhand().arg("serve").env("EVENHAND_ADVERTISE", url));
        for message in [as_flag, as_variable] {
            assert!(message.contains("me:***@") && !message.contains("hunter2"), "{message}");
        }
        let help = output(evenhand().args(["serve", "--help"]).env("EVENHAND_ADVERTISE", url));
        assert!(!help.contains("hunter2"), "{help}");
    }
}

#[test]
fn a_certificate_that_is_not_trusted_gets_a_hint_of_its_own() {
    let service = Service::manual();
    let proxy = crate::support::external::tls_proxy::TlsProxy::to(&service.url);
    let said = failure(&mut crate::support::client_command(&proxy.url, "queues"));
    assert!(said.contains("cannot trust the service") && said.contains("SSL_CERT_FILE"), "{said}");
}
