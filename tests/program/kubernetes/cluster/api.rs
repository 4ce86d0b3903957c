//! Calls to the API server, as its administrator.

use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::Value;

pub const ADMIN_TOKEN: &str = "admin-token";

#[derive(Clone)]
pub struct ApiServer {
    pub url: String,
    http: reqwest::Client,
}

impl ApiServer {
    pub fn at(url: String) -> Self {
        // This fails if another test has already installed it.
        #[allow(deprecated, reason = "it is the provider that the program uses")]
        drop(rustls::crypto::ring::default_provider().install_default());
        // The server makes its own certificate, and is on loopback.
        let http = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
        Self { url, http: http.build().unwrap() }
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> reqwest::Result<reqwest::Response> {
        let kind = if method == Method::PATCH {
            "application/strategic-merge-patch+json"
        } else {
            "application/json"
        };
        let call =
            self.http.request(method, format!("{}{path}", self.url)).bearer_auth(ADMIN_TOKEN);
        let body = if body.is_null() { String::new() } else { body.to_string() };
        call.header("content-type", kind).body(body).send().await
    }

    pub async fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value, String> {
        let reply = self.send(method, path, body).await.map_err(|error| error.to_string())?;
        let (status, text) = (reply.status(), reply.text().await.unwrap_or_default());
        if status.is_success() {
            Ok(serde_json::from_str(&text).unwrap_or_default())
        } else {
            Err(format!("{path}: {text}"))
        }
    }

    /// An object's `status` is written after it, since most kinds drop it when they are made.
    pub async fn create_all(&self, objects: impl IntoIterator<Item = Value>) {
        let create = async |object: Value| {
            let group = object["apiVersion"].as_str().unwrap();
            let root = if group == "v1" { "api" } else { "apis" };
            let namespace =
                object["metadata"]["namespace"].as_str().map(|it| format!("namespaces/{it}/"));
            let kind = object["kind"].as_str().unwrap().to_lowercase().replace("class", "classe");
            let path = format!("/{root}/{group}/{}{kind}s", namespace.unwrap_or_default());
            self.call(Method::POST, &path, &object).await.unwrap();
            if kind != "node" && object["status"].is_object() {
                let path =
                    format!("{path}/{}/status", object["metadata"]["name"].as_str().unwrap());
                self.call(Method::PATCH, &path, &serde_json::json!({"status": object["status"]}))
                    .await
                    .unwrap();
            }
        };
        stream::iter(objects).for_each_concurrent(16, create).await;
    }
}
