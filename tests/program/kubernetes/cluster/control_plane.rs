//! Starts etcd, the API server, the controllers and kube-scheduler from `EVENHAND_TEST_KUBERNETES`.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::api::{ADMIN_TOKEN, ApiServer};
use super::kubelet::{self, Seen};

const START_TIMEOUT: Duration = Duration::from_secs(180);
const SCHEDULER_TOKEN: &str = "scheduler-token";
/// The calls of the two schedulers are logged, so that they can be counted.
const AUDIT_POLICY: &str = r#"{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "users": ["system:kube-scheduler", "system:serviceaccount:evenhand:evenhand"]}]}"#;

/// A process that ends with its owner.
pub struct Server(pub Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

pub struct ControlPlane {
    runtime: Runtime,
    api: ApiServer,
    seen: Arc<Mutex<Seen>>,
    api_server: Option<Server>,
    api_server_flags: String,
    others: Vec<Server>,
    pub folder: TempDir,
}

impl ControlPlane {
    /// Starts it, and applies the project's manifests.
    pub fn start() -> Self {
        let ports = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [client, peer, secure] = ports.map(|it| it.local_addr().unwrap().port());
        let (client, peer) =
            (format!("http://127.0.0.1:{client}"), format!("http://127.0.0.1:{peer}"));
        let url = format!("https://127.0.0.1:{secure}");
        let mut cluster = Self {
            runtime: tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build()
                .unwrap(),
            api_server_flags: format!(
                "--etcd-servers={client} --bind-address=127.0.0.1 --secure-port={secure} --cert-dir=certs \
                 --advertise-address=127.0.0.1 --external-hostname=127.0.0.1 --endpoint-reconciler-type=none \
                 --service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer={url} \
                 --service-cluster-ip-range=10.0.0.0/24 --token-auth-file=tokens.csv --authorization-mode=RBAC \
                 --disable-admission-plugins=ServiceAccount,TaintNodesByCondition --feature-gates=WatchList=false \
                 --audit-policy-file=audit.json --audit-log-path=audit.log --audit-log-maxsize=10000"
            ),
            api: ApiServer::at(url),
            seen: Arc::default(),
            api_server: None,
            others: Vec::new(),
            folder: tempfile::tempdir().unwrap(),
        };
        let key =
            Command::new("openssl").args(["genrsa", "2048"]).output().expect("openssl is needed");
        cluster.write("key", key.stdout);
        cluster.write("audit.json", AUDIT_POLICY);
        cluster.write(
            "tokens.csv",
            format!(
                "{ADMIN_TOKEN},admin,1,system:masters\n{SCHEDULER_TOKEN},system:kube-scheduler,2\n"
            ),
        );
        let etcd = format!(
            "--data-dir etcd --listen-client-urls {client} --advertise-client-urls {client} --listen-peer-urls {peer} \
             --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        );
        cluster.others.push(cluster.spawn("etcd", &etcd));
        cluster.start_api_server();
        cluster.kubeconfig("admin", ADMIN_TOKEN);
        let controllers = "--kubeconfig=admin.conf --bind-address=127.0.0.1 --secure-port=0 --leader-elect=false \
             --flex-volume-plugin-dir=flex --controllers=job-controller,disruption-controller,garbage-collector-controller";
        cluster.others.push(cluster.spawn("kube-controller-manager", controllers));
        cluster.runtime.spawn(kubelet::run(cluster.api.clone(), cluster.seen.clone()));
        cluster.kubectl(&[
            "apply",
            "-f",
            concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/kubernetes"),
        ]);
        cluster
    }

    /// Kills the API server if it runs, and starts it on the same etcd.
    pub fn start_api_server(&mut self) {
        self.api_server = None;
        self.api_server = Some(self.spawn("kube-apiserver", &self.api_server_flags));
        let began = Instant::now();
        while self.call(Method::GET, "/readyz", &Value::Null).is_err() {
            let log = || fs::read_to_string(self.folder.path().join("kube-apiserver.log")).unwrap();
            assert!(began.elapsed() < START_TIMEOUT, "the API server did not start: {}", log());
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// kube-scheduler makes 50 calls a second, unless it is given a `rate`.
    pub fn kube_scheduler(&self, rate: Option<u32>) -> Server {
        let mut connection = json!({"kubeconfig": self.kubeconfig("scheduler", SCHEDULER_TOKEN)});
        rate.into_iter()
            .for_each(|rate| (connection["qps"], connection["burst"]) = (rate.into(), rate.into()));
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "clientConnection": connection, "leaderElection": {"leaderElect": false},
        });
        self.write("scheduler.json", config.to_string());
        self.spawn(
            "kube-scheduler",
            "--config=scheduler.json --bind-address=127.0.0.1 --secure-port=0",
        )
    }

    /// The credentials of one of the manifests' service accounts.
    pub fn kubeconfig_of(&self, account: &str) -> PathBuf {
        self.kubeconfig(
            account,
            self.kubectl(&["create", "token", account, "-n", "evenhand"]).trim(),
        )
    }

    fn kubeconfig(&self, name: &str, token: &str) -> PathBuf {
        let cluster = json!({"server": self.api.url, "certificate-authority": self.folder.path().join("certs/apiserver.crt")});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "evenhand"}}],
        });
        self.write(&format!("{name}.conf"), config.to_string())
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        let output = self
            .command("kubectl")
            .args(["--kubeconfig=admin.conf", "--cache-dir=cache"])
            .args(args)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value, String> {
        self.runtime.block_on(self.api.call(method, path, body))
    }

    pub fn create(&self, objects: impl IntoIterator<Item = Value>) {
        self.runtime.block_on(self.api.create_all(objects));
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }

    fn command(&self, program: &str) -> Command {
        let programs = std::env::var("EVENHAND_TEST_KUBERNETES")
            .expect("set EVENHAND_TEST_KUBERNETES to the folder of etcd, kube-apiserver, kubectl and the rest");
        let mut command =
            Command::new(std::path::absolute(Path::new(&programs).join(program)).unwrap());
        command.current_dir(self.folder.path()).env_clear().stdin(Stdio::null());
        command
    }

    fn spawn(&self, program: &str, flags: &str) -> Server {
        let log = File::create(self.folder.path().join(format!("{program}.log"))).unwrap();
        Server(
            self.command(program)
                .args(flags.split_whitespace())
                .stdout(Stdio::null())
                .stderr(log)
                .spawn()
                .unwrap(),
        )
    }
}
