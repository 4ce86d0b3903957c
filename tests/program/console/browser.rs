//! The console in a real browser.

use serde_json::{Value, json};

use crate::support::external::chromium::Browser;
use crate::support::external::tls_proxy::TlsProxy;
use crate::support::fixtures::clusters::{container, idle};
use crate::support::fixtures::console::{HOSTILE, hostile, preempted};
use crate::support::fixtures::tenants::two_tenants;
use crate::support::tokens::{TokenFile, get};
use crate::support::{eventually, list, text};

fn session_cookie(browser: &mut Browser) -> Option<Value> {
    let reply = browser.call("Network.getCookies", json!({}));
    list(&reply["cookies"]).iter().find(|it| it["name"] == "evenhand_session").cloned()
}

#[test]
#[ignore = "needs Chromium"]
fn every_page_loads_cleanly_in_light_and_dark_and_fits_a_phone() {
    let (service, preemption) = preempted();
    let mut browser = Browser::at(&service.url);
    let phone = json!({"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": false});
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    let claim = format!("/claims/{}", text(&service.get(&format!("/v1{preemption}"))["claim"]));
    for path in [
        "/",
        "/queues/root.a",
        "/nodes",
        "/nodes/n1",
        "/jobs",
        "/apps/greedy",
        "/preemptions",
        "/usage",
        "/search?q=g",
        &preemption,
        &claim,
    ] {
        browser.open(path);
        let is_dark = ["light", "dark"].map(|scheme| {
            let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
            browser.call("Emulation.setEmulatedMedia", json!({"features": features}));
            browser.eval(r"getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128")
        });
        assert_eq!(is_dark, [false, true], "{path}");
        assert_eq!(browser.eval("document.documentElement.scrollWidth <= 375"), true, "{path}");
        let is_unstyled = "[...document.querySelectorAll('.bar rect, .legend rect')]\
                           .some(it => getComputedStyle(it).fill == 'rgb(0, 0, 0)')";
        assert_eq!(browser.eval(is_unstyled), false, "{path}");
        assert_eq!(browser.errors, [""; 0], "{path}");
    }

    browser.eval("document.body.setAttribute('style', 'color: red')");
    browser.open("/");
    assert!(browser.errors.concat().contains("Content Security Policy"));
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_skips_to_the_content_and_searches() {
    let (service, _) = preempted();
    let mut browser = Browser::at(&service.url);
    browser.open("/preemptions");
    browser.tab();
    assert_eq!(browser.text_of(":focus"), "Skip to the content");
    let is_seen = "getComputedStyle(document.activeElement).outlineStyle == 'solid' \
                   && document.activeElement.getBoundingClientRect().top >= 0";
    assert_eq!(browser.eval(is_seen), true);
    browser.enter();
    browser.tab();
    assert_eq!(browser.eval("document.activeElement.name"), "app");

    browser.submit("[name=app]", "greedy");
    browser.click("tbody a");
    assert_eq!(browser.text_of("h1"), "greedy gave up 2 GPUs for starving");
    browser.submit("[name=q]", " starv ");
    assert_eq!(browser.text_of("h1 bdi"), "starving");
    assert_eq!(browser.errors, [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn the_link_to_an_app_leads_to_it_whatever_its_name() {
    let service = hostile();
    let mut browser = Browser::at(&service.url);
    browser.open("/queues/root");
    let links =
        browser.eval("[...document.querySelectorAll('[aria-label=Apps] a')].map(a => a.href)");
    let names = links.as_array().unwrap().iter().map(|link| {
        browser.open(text(link).strip_prefix(&service.url).unwrap());
        browser.text_of("h1 bdi")
    });
    let mut names: Vec<_> = names.collect();
    names.sort();
    assert_eq!(names, [".", "..", HOSTILE, "a/../b?c#d%2F é+"]);
    assert_eq!(browser.errors, [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn long_text_is_wrapped_and_not_cut() {
    let (service, long) = (idle(), "w".repeat(250));
    service.register(&long, "root.a");
    service.heartbeat(&long, &[container(&long, &long, 1)]);
    service.put(&format!("/v1/nodes/{long}/cordon"), json!({"reason": long}));
    let mut browser = Browser::at(&service.url);
    for path in ["/", "/nodes", "/jobs", &format!("/nodes/{long}"), &format!("/apps/{long}")] {
        browser.open(path);
        let is_cut = "[document.body, ...document.querySelectorAll('td')]\
                      .some(it => it.scrollWidth > it.clientWidth + 1)";
        assert_eq!(browser.eval(is_cut), false, "{path}");
        let widest =
            "Math.max(...[...document.querySelectorAll('td bdi')].map(it => it.offsetWidth))";
        assert_eq!(browser.eval(widest), 320, "{path}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn an_export_has_what_was_typed_though_search_was_not_pressed() {
    let tenants = two_tenants();
    let folder = tempfile::tempdir().unwrap();
    let mut browser = Browser::at(&tenants.service.url);
    browser.call(
        "Page.setDownloadBehavior",
        json!({"behavior": "allow", "downloadPath": folder.path()}),
    );
    browser.open("/preemptions");
    browser.submit("[name=token]", &tenants.admin);
    browser.eval("document.querySelector('[name=container]').value = 'alice-4'");
    browser.eval("document.querySelector('[value=csv]').click()");
    let file = folder.path().join("preemptions.csv");
    let csv =
        eventually("the file", || std::fs::read_to_string(&file).ok().filter(|it| !it.is_empty()));
    assert!(csv.contains("alice-4") && !csv.contains("alice-3"), "{csv}");
}

#[test]
#[ignore = "needs Chromium"]
fn signing_in_leads_to_the_page_that_was_asked_for_also_behind_a_proxy_that_ends_tls() {
    let tenants = two_tenants();
    let proxy = TlsProxy::to(&tenants.service.url);
    for (url, is_secure) in [(&tenants.service.url, false), (&proxy.url, true)] {
        let mut browser = Browser::at(url);
        browser.call("Security.setIgnoreCertificateErrors", json!({"ignore": true}));
        browser.open("/apps/alice-app");
        browser.submit("[name=token]", &tenants.alice);
        assert_eq!(browser.text_of("h1 bdi"), "alice-app");
        assert_eq!(browser.eval("document.cookie"), "");
        assert_eq!(session_cookie(&mut browser).unwrap()["secure"], is_secure);

        browser.click("[action='/sign-out'] button");
        assert_eq!(browser.text_of("h1"), "Sign in");
        assert_eq!(session_cookie(&mut browser), None);
        browser.errors.retain(|error| !error.contains("status of 401"));
        assert_eq!(browser.errors, [""; 0]);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn back_shows_nothing_that_was_read_with_a_token_since_revoked() {
    let file = TokenFile::new();
    let token = file.run("--name leaver --role auditor");
    file.run("--name ops --role admin");
    let service = file.serve();
    let mut browser = Browser::at(&service.url);
    browser.open("/jobs");
    browser.submit("[name=token]", &token);
    browser.open("/v1/caller");
    assert!(browser.text_of("body").contains("leaver"));
    browser.open("/nodes");
    file.run("--revoke leaver");
    eventually("the reload", || (get(&service, &token, "/v1/caller").status == 401).then_some(()));

    for path in ["/v1/caller", "/jobs"] {
        browser.back();
        assert_eq!(browser.eval("location.pathname"), path);
        let shown = browser.text_of("body");
        assert!(shown.contains("session has ended") && !shown.contains("leaver"), "{shown}");
    }
}
