//! Every link of the console leads to a page, on a leader and on a standby.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::external::postgres::Postgres;
use crate::support::fixtures::clusters::{config, container, report};
use crate::support::fixtures::console::preempted;
use crate::support::tokens::{TokenFile, call, get};
use crate::support::{Reply, Service, eventually, list};

/// After a preemption, its victim's app, queue and node have all gone, and `root.new` has come.
fn with_things_gone() -> Service {
    let (service, _) = preempted();
    service.delete("/v1/apps/greedy");
    service.delete("/v1/nodes/n1");
    let mut config = config();
    config["queues"].as_object_mut().unwrap().remove("root.a");
    config["queues"]["root.new"] = json!({});
    service.put("/v1/config", config);
    service.advance("1m");
    service
}

/// Opens every page within three links of the front page, and returns their paths.
fn crawl(open: impl Fn(&str) -> Reply) -> BTreeSet<String> {
    let (mut seen, mut next) = (BTreeSet::new(), vec![String::from("/")]);
    for _ in 0..=3 {
        for path in std::mem::take(&mut next).into_iter().filter(|it| seen.insert(it.clone())) {
            let page = open(&path).text;
            let links = page.split("href=\"").skip(1).filter_map(|rest| rest.split('"').next());
            let is_page = |link: &&str| {
                link.starts_with('/')
                    && !["/v1/", "/docs", "/console/"].iter().any(|it| link.starts_with(it))
                    && !link.ends_with("/export")
            };
            next.extend(links.filter(is_page).map(|link| link.replace("&amp;", "&")));
        }
    }
    seen
}

#[test]
fn no_link_ends_in_an_error_when_what_it_names_has_gone() {
    let service = with_things_gone();
    let pages = crawl(|path| service.page(path));
    assert!(pages.contains("/queues/root.a") && pages.contains("/nodes/n1"), "{pages:?}");
    let removed = service.page("/queues/root.a");
    removed.says(&["root.a removed", "Preemptions suffered 1", "highest sample 4 GPUs"]);
    let earlier = service.page("/queues/root.new?period=5m").link("← Earlier");
    service.page(&earlier).says(&["root.new not there then"]);
}

#[test]
fn no_link_leads_a_client_to_the_name_of_another_tenants_own_queue() {
    let file = TokenFile::new();
    let admin = file.run("--name ops --role admin");
    let tokens =
        ["a", "b"].map(|it| file.run(&format!("--name {it} --role client --queue root.{it}")));
    let service = file.serve();
    let write = |line, body| call(&service, &admin, line, body).ok();
    let mut config = config();
    (config["queues"]["root.a"], config["queues"]["root.b"]) =
        (json!({"parent": true}), json!({"parent": true}));
    config["placement"] =
        json!([{"rule": "user", "create": true, "parent": {"rule": "specified"}}]);
    config["queues"]["root.a"]["preemptable"] = json!(false);
    write("PUT /v1/config", config.clone());
    write("PUT /v1/apps/hog", json!({"queue": "root.a", "user": "alice"}));
    write("PUT /v1/apps/new", json!({"queue": "root.b", "user": "boris"}));
    write(
        "POST /v1/nodes/n1/heartbeat",
        report(&[container("h1", "hog", 2), container("h2", "hog", 2)]),
    );
    write("PUT /v1/apps/new/requests/main", json!({"resources": {"gpu": 2}, "count": 1}));
    write("POST /v1/plans", json!({}));
    get(&service, &tokens[0], "/").says(&["Starved queues 2", "of other tenants (1 starved)."]);
    config["queues"]["root.a"]["preemptable"] = json!(true);
    write("PUT /v1/config", config);
    assert_eq!(list(&write("POST /v1/plans", json!({}))["preemptions"]).len(), 1);

    for (token, other, queue) in
        [(&tokens[0], "boris", "root.b.boris"), (&tokens[1], "alice", "root.a.alice")]
    {
        let open = |path: &str| {
            let page = get(&service, token, path).html(200);
            page.lacks(&[other]);
            page
        };
        assert!(crawl(open).iter().any(|path| path.starts_with("/claims/")));
        open("/").says(&["Not shown: 1 queue of other tenants"]);
        open("/search?q=root.");
        get(&service, &admin, &format!("/queues/{queue}")).html(200);
        get(&service, token, &format!("/queues/{queue}")).html(404);
        get(&service, token, &format!("/preemptions?queue={queue}")).says(&["No queue"]);
    }
}

#[test]
#[ignore = "needs Postgres"]
fn a_standby_shows_every_page_as_the_leader_does() {
    Postgres::require();
    let leader = with_things_gone();
    let standby = leader.beside(&["--manual"]);
    eventually("the standby to catch up", || {
        (standby.page("/").text == leader.page("/").text).then_some(())
    });
    for path in crawl(|path| standby.page(path)).into_iter().chain(["/search?q=g".into()]) {
        assert_eq!(standby.page(&path).text, leader.page(&path).text, "{path}");
    }
    assert!(!standby.leads());
}

#[test]
fn a_rewound_page_links_to_apps_and_nodes_as_they_were() {
    let (service, _) = preempted();
    service.heartbeat("shut", &[]);
    service.put("/v1/nodes/shut/cordon", json!({}));
    let at = format!("?at={}", service.events().len());
    assert_eq!(service.page(&format!("/{at}")).link("<bdi>shut</bdi>"), format!("/nodes/shut{at}"));
    for path in ["/", "/queues/root.a", "/apps/greedy", "/nodes/n1"] {
        let page = service.page(&format!("{path}{at}"));
        assert_eq!(page.link("<bdi>starving</bdi>"), format!("/apps/starving{at}"), "{path}");
    }
}

#[test]
fn a_preemptions_page_offers_itself_as_a_file() {
    let (service, path) = preempted();
    let link = service.page(&path).link("Download this page");
    let file = service.send(&format!("GET {link}"), &[], "");
    assert!(file.header("content-disposition").starts_with("attachment"));
    file.says(&["greedy gave up 2 GPUs for starving"]);
}
