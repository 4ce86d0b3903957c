//! The audit trail's page.

use crate::support::fixtures::console::preempted;
use crate::support::fixtures::gangs::gang_as_claimant;
use crate::support::fixtures::tenants::two_tenants;
use crate::support::tokens::get;

#[test]
fn it_counts_and_pages_both_ways() {
    let service = gang_as_claimant(serde_json::json!({}));
    service.plan();
    let first = service.page("/preemptions?app=sweep&node=&from=2020-01-01T00:00&limit=3");
    let second = service.page(&first.link("Older"));
    let third = service.page(&second.link("Older"));
    assert_eq!([&first, &second, &third].map(|page| page.rows().len()), [3, 3, 2]);
    third.says(&["8 preemptions match: 8 warned."]);
    first.lacks(&["Newer"]);
    third.lacks(&["Older"]);
    let back = service.page(&third.link("Newer"));
    assert_eq!(back.text, second.text);
    assert_eq!(service.page(&back.link("Newer")).text, first.text);
}

#[test]
fn it_trims_its_fields_and_names_what_it_does_not_know() {
    let (service, _) = preempted();
    for query in ["queue=root.a+", "queue=a", "app=+greedy%09", "node=n1+"] {
        service.page(&format!("/preemptions?{query}")).says(&["1 preemption matches: 1 killed."]);
    }
    service.page("/preemptions?queue=rot.a&claimant_app=x&node=n9").says(&[
        "No preemption matches. No queue “root.rot.a” is known. No app “x” is known. No node “n9” is known.",
    ]);
    let clean = service.page("/preemptions?queue=b&app=starving&node=n1");
    clean.says(&["No preemption matches."]);
    clean.lacks(&["is known"]);
}

#[test]
fn it_shows_users_and_exports_what_its_fields_say() {
    let tenants = two_tenants();
    let read = |token, path: &str| get(&tenants.service, token, path);
    read(&tenants.admin, "/preemptions").says(&["Victim User", "alice-app root.a.x alice 2 GPUs"]);
    for (query, lines) in [
        ("app=alice-app+&node=&from=2020-01-01T00:00&format=csv", 3),
        ("container=alice-4&format=ndjson", 1),
    ] {
        let export = read(&tenants.admin, &format!("/export/preemptions?{query}"));
        assert_eq!((export.status, export.text.lines().count()), (200, lines), "{}", export.text);
    }
    read(&tenants.bob, "/preemptions?app=alice-app").says(&["No app “alice-app” is known"]);
}
