//! Connecting to Postgres, and living through its faults.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::external::postgres::{PASSWORD, Postgres};
use crate::support::external::proxy::{Fault, Proxy};
use crate::support::fixtures::clusters::{self, report};
use crate::support::{
    Api, Reply, Service, assert_says, evenhand, eventually, failure, output, pluck, serve_failure,
    text,
};

fn serve(database: String, flags: &[&str]) -> Service {
    Service::on(tempfile::tempdir().unwrap(), database, flags)
}

fn register(api: &Api, app: &str) -> Reply {
    api.call(&format!("PUT /v1/apps/{app}"), &json!({"queue": "root.default"}))
}

#[test]
#[ignore = "needs Postgres"]
fn a_crash_of_postgres_under_load_loses_nothing_that_was_acknowledged() {
    let postgres = Postgres::private();
    let mut service = serve(postgres.database(), &[]);
    let (acknowledged, done) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    let write = |api: Api, writer| {
        for number in (0..3_000).take_while(|_| !done.load(Ordering::Relaxed)) {
            let app = format!("{writer}-{number}");
            match register(&api, &app).status {
                200 | 201 => acknowledged.lock().unwrap().push(app),
                503 => std::thread::sleep(Duration::from_millis(20)),
                status => panic!("{status}"),
            }
        }
    };
    let await_writes = || {
        let goal = acknowledged.lock().unwrap().len() + 50;
        eventually("writes", || (acknowledged.lock().unwrap().len() >= goal).then_some(()));
    };
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let api = Api::at(&service.url);
            scope.spawn(move || write(api, writer));
        }
        for _ in 0..2 {
            await_writes();
            postgres.crash();
            postgres.start("");
        }
        await_writes();
        done.store(true, Ordering::Relaxed);
    });

    let apps = |api: &Api| -> Vec<String> {
        api.items("/v1/apps?limit=1000").iter().map(|app| text(&app["id"]).into()).collect()
    };
    let in_memory = apps(&service);
    assert!(acknowledged.lock().unwrap().iter().all(|app| in_memory.contains(app)));
    service.restart();
    assert_eq!(apps(&service), in_memory);
    assert!(!service.log().contains(PASSWORD));
}

#[test]
#[ignore = "needs Postgres"]
fn a_write_whose_outcome_is_unknown_is_settled_from_the_log() {
    let postgres = Postgres::shared();
    let proxy = Proxy::to(&postgres.database());
    let service = serve(proxy.url.clone(), &["--manual"]);
    register(&service, "first").ok();

    // These are the server's words for a statement that it has carried out.
    for (app, lost, status) in [("committed", "COMMIT", 200), ("undone", "INSERT 0 1", 404)] {
        proxy.set(Fault::CutAt(lost));
        let problem = register(&service, app).problem(503);
        assert!(text(&problem["detail"]).contains("may or may not"), "{problem}");
        eventually("a write", || (register(&service, "first").status == 200).then_some(()));
        assert_eq!(service.call(&format!("GET /v1/apps/{app}"), &Value::Null).status, status);
        register(&service, app).ok();
    }
    // The first event records the defaults.
    assert_eq!(
        pluck(&service.events(), "/data/app"),
        json!([null, "first", "committed", "undone"])
    );
}

#[test]
#[ignore = "needs Postgres"]
fn an_outage_longer_than_node_timeout_expires_no_node() {
    let postgres = Postgres::private();
    let service = serve(postgres.database(), &["--cycle", "50ms"]);
    service.put("/v1/config", json!({"node_timeout": "4s"}));
    service.heartbeat("n1", &[]);

    postgres.crash();
    eventually("the loss of the lead", || (!service.leads()).then_some(()));
    service.call("POST /v1/nodes/n1/heartbeat", &report(&[])).problem(503);
    service.get("/v1/nodes/n1");
    std::thread::sleep(Duration::from_secs(5));
    postgres.start("");

    service.await_lead();
    service.plan();
    service.get("/v1/nodes/n1");
    eventually("a node that stays silent to expire", || {
        service.items("/v1/nodes").is_empty().then_some(())
    });
}

#[test]
#[ignore = "needs Postgres"]
fn a_log_that_is_rewound_under_a_running_service_stops_it() {
    let postgres = Postgres::shared();
    let proxy = Proxy::to(&postgres.database());
    let mut service = serve(proxy.url.clone(), &["--manual"]);
    register(&service, "etl").ok();
    postgres.sql(&proxy.url, "DELETE FROM events");
    proxy.set(Fault::CutAt("SELECT 1"));
    assert_eq!(service.process.exit().code(), Some(1));
    assert!(
        service.log().contains("event 2: the database no longer holds it"),
        "{}",
        service.log()
    );
}

/// Makes `NAME.crt` and `NAME.key` in the server's folder.
fn certify(postgres: &Postgres, name: &str, host: &str) -> String {
    let request = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
         -addext subjectAltName={host} -addext basicConstraints=CA:FALSE \
         -keyout data/{name}.key -out data/{name}.crt"
    );
    postgres.run("openssl", &request);
    postgres.folder.join(format!("data/{name}.crt")).display().to_string()
}

#[test]
#[ignore = "needs Postgres"]
fn tls_is_required_and_verified_as_the_url_says() {
    let postgres = Postgres::private();
    let url = postgres.database();
    assert!(serve_failure(&format!("{url}?sslmode=require")).contains("TLS"));

    let root = certify(&postgres, "server", "IP:127.0.0.1");
    let wrong = certify(&postgres, "other", "IP:127.0.0.1");
    std::fs::write(postgres.folder.join("data/pg_hba.conf"), "hostssl all all all password")
        .unwrap();
    postgres.crash();
    postgres.start("-c ssl=on");

    let refused = "its certificate is refused";
    for (query, cause) in [
        ("sslmode=disable".into(), "no encryption"),
        ("sslmode=verify-full".into(), refused),
        (format!("sslmode=require&sslrootcert={wrong}"), refused),
        (format!("sslmode=verify-ca&sslrootcert={root}&host=localhost"), refused),
        ("sslmode=verify-ca".into(), "needs sslrootcert"),
        ("sslrootcert=system".into(), refused),
        ("sslmode=require&sslrootcert=system".into(), "needs sslmode=verify-full"),
        ("sslmode=require&sslrootcert=absent".into(), "cannot read the sslrootcert"),
    ] {
        assert_says(&serve_failure(&format!("{url}?{query}")), &[cause]);
    }
    let verifying =
        ["require", "verify-ca", "verify-full"].map(|it| format!("{it}&sslrootcert={root}"));
    for mode in verifying.into_iter().chain(["require".into()]) {
        serve(format!("{url}?sslmode={mode}"), &[]).put("/v1/config", clusters::config());
    }
    let verify = |query: &str| {
        let mut command = evenhand();
        command.args(["verify", "--database", &format!("{url}?{query}")]);
        command
    };
    let pinned = format!("sslmode=verify-full&sslrootcert={wrong}");
    assert_says(&failure(verify(&pinned).env("SSL_CERT_FILE", &root)), &[refused]);
    output(verify("sslrootcert=system").env("SSL_CERT_FILE", &root));
    assert_says(&failure(verify("sslmode=require").env("PGSSLROOTCERT", &wrong)), &[refused]);
}

#[test]
#[ignore = "needs Postgres"]
fn a_socket_serves_a_role_that_may_create_nothing() {
    let postgres = Postgres::private();
    let url = serve(postgres.database(), &[]).database.clone();
    let grants = "CREATE ROLE plain LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC; \
                  GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO plain";
    postgres.sql(&url, grants);
    std::fs::write(
        postgres.folder.join("data/pg_hba.conf"),
        "local all all trust\nhost all all all password",
    )
    .unwrap();
    postgres.crash();
    let folder = postgres.folder.display();
    postgres.start(&format!("-c unix_socket_directories={folder}"));

    let name = url.rsplit('/').next().unwrap();
    let socket = format!("postgres://plain@/{name}?host={folder}&port={}", postgres.port);
    serve(socket, &[]).put("/v1/config", clusters::config());
}

#[test]
#[ignore = "needs Postgres"]
fn nobody_leads_through_a_pooler_that_would_keep_a_frozen_leaders_lock() {
    let proxy = Proxy::to(&Postgres::shared().database());
    proxy.set(Fault::Ignoring("idle_session_timeout"));
    assert_says(&serve_failure(&proxy.url), &["idle_session_timeout of 0", "without a pooler"]);
}

#[test]
#[ignore = "needs Postgres"]
fn an_unfit_database_is_refused_with_the_cause_and_without_the_password() {
    let postgres = Postgres::shared();
    let newer = serve(postgres.database(), &[]).database.clone();
    postgres.sql(&newer, "INSERT INTO _sqlx_migrations VALUES (9999, '', now(), true, '', 0)");
    let latin = "CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0";
    postgres.sql(&postgres.url("postgres"), latin);
    let good = postgres.url("postgres");
    for (url, cause) in [
        (newer, "newer release"),
        (postgres.url("latin"), "must be UTF8"),
        (postgres.url("absent"), "does not exist"),
        (good.replace(PASSWORD, &PASSWORD.repeat(2)), "authentication failed"),
        (format!("{good}?password={PASSWORD}2"), "authentication failed"),
        (format!("{good}?Password={PASSWORD}"), "a parameter is not one of"),
        (good.replace(PASSWORD, &format!("1/{PASSWORD}")), "percent-encoded"),
        (good.replace(PASSWORD, &format!("{PASSWORD}#")), "percent-encoded"),
        (good.replace('@', "@127.0.0.1:1,"), "several hosts"),
        (format!("{good}?host=127.0.0.1,127.0.0.1"), "several hosts"),
        (good.replacen("postgres", "mysql", 1), "looks like"),
    ] {
        let message = serve_failure(&url);
        assert!(message.contains(cause) && !message.contains(PASSWORD), "{url}: {message}");
    }
}
