//! Removing old output, and keeping all else.

use std::fs;

use serde_json::{Value, json};

use crate::support::fixtures::agents::{AgentFixture, ONE_GPU};
use crate::support::{eventually, failure, text};

#[test]
fn old_output_goes_and_that_of_a_running_job_and_all_working_files_stay() {
    for limit in ["--keep-output=0s", "--keep-output-size=1MiB"] {
        let fixture = AgentFixture::new();
        let mut agent = fixture.agent("n1");
        let chatter = "head -c 2000000 /dev/zero";
        fixture
            .submit(&format!("{ONE_GPU} --id running"), &format!("{chatter}; echo > up; hold end"));
        let command = ["sh", "-c", &format!("{chatter}; echo saved > stdout")];
        let request = json!({"resources": {"gpu": 1}, "count": 1, "payload": command});
        let app = json!({"id": "ended", "app": {"queue": "default"}, "requests": {"r": request}});
        fixture.service.post("/v1/apps", app);
        fixture.await_line("up");
        fixture.ended("ended", 1);
        let live = || fs::read_dir(fixture.path("n1/live")).unwrap().count();
        eventually("the agent to forget it", || (live() == 1).then_some(()));
        agent.0.kill();

        let _agent = fixture.start("n1", fixture.agent_command("n1").arg(limit));
        eventually("a removal", || (!fixture.path("n1/output/ended").exists()).then_some(()));
        assert!(failure(&mut fixture.command("logs ended")).contains("has removed it"));
        assert_eq!(fixture.run(&mut fixture.command("logs running")).len(), 2_000_000);
        assert_eq!(fixture.read("n1/apps/ended/stdout"), "saved\n");
    }
}

#[test]
fn a_job_that_an_earlier_release_started_keeps_its_output() {
    let fixture = AgentFixture::new();
    let mut agent = fixture.agent("n1");
    fixture.submit(&format!("{ONE_GPU} --id job"), "echo before; echo > up; hold go; echo after");
    fixture.await_line("up");
    agent.0.kill();

    let app = fixture.service.get("/v1/apps/job");
    let id = text(&app["containers"][0]["id"]);
    let old_place = fixture.path("n1").canonicalize().unwrap().join("apps/job").join(id);
    let file = format!("n1/live/{id}/record.json");
    let record: Value = serde_json::from_str(&fixture.read(&file)).unwrap();
    fs::create_dir_all(&old_place).unwrap();
    fs::rename(text(&record["output"]), &old_place).unwrap();
    let record = json!({"order": record["order"], "gpus": record["gpus"], "output": old_place});
    fs::write(fixture.path(&file), record.to_string()).unwrap();

    let _agent = fixture.agent("n1");
    fixture.touch("go");
    assert_eq!(fixture.ended("job", 1)[0]["exit_code"], 0);
    assert_eq!(fixture.run(&mut fixture.command("logs job")), "before\nafter");
}
