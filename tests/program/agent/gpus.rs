//! Finding GPUs with a stand-in for `nvidia-smi`, and naming them to jobs.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::failure;
use crate::support::fixtures::agents::AgentFixture;

const THREE_GPUS: &str = r#"[ "$*" = "--query-gpu=uuid --format=csv,noheader" ] || exit 2
    printf 'GPU-%s\n' aa11 bb22 cc33"#;

/// An agent whose `nvidia-smi` runs this script.
fn agent_with(fixture: &AgentFixture, script: &str) -> Command {
    let program = fixture.path("nvidia-smi");
    fs::write(&program, format!("#!/bin/sh\n{script}")).unwrap();
    fs::set_permissions(program, Permissions::from_mode(0o755)).unwrap();
    let mut agent = fixture.command("agent --node n1 --work-dir n1 --capacity mem=1G,gpu=auto");
    agent.env("PATH", format!("{}:{}", fixture.path("").display(), env!("PATH")));
    agent
}

#[test]
fn auto_offers_the_gpus_that_are_listed_and_visible() {
    let fixture = AgentFixture::new();
    for (visible, count) in [
        (None, json!(3)),
        (Some("2,GPU-aa"), json!(2)),
        (Some("1,-1,0"), json!(1)),
        (Some("-1"), Value::Null),
    ] {
        let mut agent = agent_with(&fixture, THREE_GPUS);
        let _agent =
            fixture.start("n1", agent.envs(visible.map(|it| ("CUDA_VISIBLE_DEVICES", it))));
        assert_eq!(fixture.service.get("/v1/nodes/n1")["capacity"]["gpu"], count, "{visible:?}");
    }
}

#[test]
fn a_job_numbers_its_gpus_as_nvidia_smi_does() {
    let fixture = AgentFixture::new();
    let _agent = fixture.start("n1", &mut agent_with(&fixture, THREE_GPUS));
    let flags = "--resources gpu=3 --env CUDA_DEVICE_ORDER=FASTEST_FIRST";
    fixture.submit(flags, "echo $CUDA_DEVICE_ORDER $CUDA_VISIBLE_DEVICES > seen");
    assert_eq!(fixture.await_line("seen"), "PCI_BUS_ID 0,1,2");
}

#[test]
fn an_agent_that_cannot_find_its_gpus_does_not_join() {
    let fixture = AgentFixture::new();
    let refuses = |agent: &mut Command, cause: &str| {
        let said = fixture.service.unlogged(|| failure(agent));
        assert!(said.contains(cause), "{said}");
    };
    refuses(&mut agent_with(&fixture, "echo No devices were found; exit 6"), "No devices were");
    refuses(&mut agent_with(&fixture, "echo GPU-aa11; echo '[Unknown Error]'"), "Unknown Error");
    refuses(agent_with(&fixture, "").env("PATH", "/nowhere"), "cannot run nvidia-smi");
    refuses(agent_with(&fixture, THREE_GPUS).env("CUDA_VISIBLE_DEVICES", "0,3"), "has \"3\"");
    let mut one = fixture.command("agent --capacity gpu=1");
    refuses(one.env("CUDA_VISIBLE_DEVICES", "-1"), "names fewer");
}
