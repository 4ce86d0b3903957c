//! The server with lanes that a test holds full.

use std::net::Ipv4Addr;

use tokio::sync::oneshot;

use super::{Access, Mode, Options, Server};
use crate::client::http_for;
use crate::service::Reader;

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_whose_costly_reads_are_stuck_still_gets_metrics_health_and_the_console() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(Options {
        listen: (Ipv4Addr::LOCALHOST, 0).into(),
        access: Access::Loopback,
        database: format!("sqlite://{}", folder.path().join("log.db").display()),
        advertise: None,
        config: None,
        mode: Mode::Manual,
        snapshot_every: None,
    });
    let server = server.await.unwrap();
    let (lanes, reader) = (&server.service.lanes, Reader::Peer(Ipv4Addr::LOCALHOST.into()));
    let mut stuck = Vec::new();
    for lane in [&lanes.state, &lanes.search, &lanes.history] {
        while let Ok(place) = lane.admit(&reader) {
            let (release, released) = oneshot::channel::<()>();
            tokio::spawn(place.run(async || released.await));
            stuck.push(release);
        }
    }

    let http = http_for(&server.url().parse().unwrap()).unwrap();
    let get = async |path| http.get(format!("{}{path}", server.url())).send().await.unwrap();
    for path in ["/v1/queues", "/v1/events", "/v1/queues?at=0"] {
        let problem = get(path).await.text().await.unwrap();
        assert!(problem.contains("503") && problem.contains("its limit of"), "{path}: {problem}");
    }
    for path in ["/metrics", "/healthz", "/", "/?at=0", "/queues/root", "/preemptions"] {
        assert_eq!(get(path).await.status(), 200, "{path}");
    }
}
