//! `evenhand copy`, between SQLite and whichever database the tests run on.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use serde_json::Value;

use crate::support::fixtures::clusters;
use crate::support::{Api, Service, database, evenhand, failure, sqlite};

fn copy(from: &str, to: &str) -> Command {
    let mut command = evenhand();
    command.args(["copy", "--from", from, "--to", to]);
    command
}

#[track_caller]
fn assert_copies(from: &str, to: &str, events: usize) {
    let output = copy(from, to).output().unwrap();
    assert!(output.stdout.starts_with(format!("copied {events} events").as_bytes()), "{output:?}");
}

fn history(api: &Api) -> [Vec<Value>; 4] {
    let lists = ["events", "plans", "preemptions?queue=root.a", "apps/greedy/ended-containers"];
    lists.map(|list| api.items(&format!("/v1/{list}")))
}

#[test]
fn a_log_goes_there_and_back_with_its_hashes_and_audit_rows() {
    let (there, back) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (there_url, back_url) = (sqlite(there.path()), database(back.path()));
    let source = clusters::contended();
    source.plan();
    let at_first = source.events().len();
    assert_copies(&source.database, &there_url, at_first);

    source.heartbeat("n1", &[]);
    source.plan();
    let in_all = source.events().len();
    assert_copies(&source.database, &there_url, in_all - at_first);
    assert_copies(&there_url, &back_url, in_all);

    let original = history(&source);
    assert!(original.iter().all(|list| !list.is_empty()));
    for (folder, url) in [(there, there_url), (back, back_url)] {
        assert_eq!(history(&Service::on(folder, url, &["--manual"])), original);
    }
}

#[test]
fn a_target_that_is_in_use_or_holds_another_log_is_left_alone() {
    let (long, mut short) = (clusters::contended(), clusters::idle());
    let before = short.events();
    let message = failure(&mut copy(&long.database, &short.database));
    assert!(message.contains("in use"), "{message}");

    short.process.terminate();
    let message = failure(&mut copy(&long.database, &short.database));
    assert!(message.contains("a different log"), "{message}");
    short.restart();
    assert_eq!(short.events(), before);
}

#[test]
fn a_source_with_no_log_is_an_error_and_nothing_is_created() {
    let folder = tempfile::tempdir().unwrap();
    let target = format!("sqlite://{}", folder.path().join("target.db").display());
    assert!(failure(&mut copy(&database(folder.path()), &target)).contains("cannot open --from"));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_backup_in_a_read_only_folder_is_verified_and_restored() {
    let (shelf, restored) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (source, backup) = (clusters::contended(), sqlite(shelf.path()));
    let (events, target) = (source.events().len(), database(restored.path()));
    assert_copies(&source.database, &backup, events);
    set_permissions(&shelf, Permissions::from_mode(0o555)).unwrap();
    // Root would write there all the same. The programs that this thread starts lose that right.
    _ = remove_capability_from_bounding_set(CapabilitySet::DAC_OVERRIDE);
    let verified = evenhand().args(["verify", "--database", &backup]).output().unwrap();
    assert!(verified.status.success(), "{verified:?}");
    assert_copies(&backup, &target, events);
    set_permissions(&shelf, Permissions::from_mode(0o755)).unwrap();
}
