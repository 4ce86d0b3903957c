//! Getting one call to the service and its answer back: the address, the token and the leader.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Method, Request, RequestBuilder, StatusCode};
use url::Url;

use super::answer::{Answer, header_text};
use super::error::{Error, Result};
use crate::support::net::is_loopback;

const TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// One redirect is usual, and a failover under way may add another.
const REDIRECTS: usize = 4;

#[derive(Clone)]
pub struct Client {
    /// The instances of one service. There is at least one.
    instances: Arc<[Instance]>,
    /// The index of the instance to try first, modulo their number.
    preferred: Arc<AtomicUsize>,
    /// These are sent with every call.
    headers: HeaderMap,
    loopback_only: bool,
}

struct Instance {
    base: Url,
    http: reqwest::Client,
}

impl Instance {
    fn at(address: &str) -> Result<Self> {
        let base = base_url(address.trim()).ok_or(Error::Address)?;
        Ok(Self { http: http_for(&base)?, base })
    }

    /// What the URL of every call to it begins with.
    fn prefix(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }
}

impl Client {
    /// `address` is a URL, or a bare `host:port`; or several with commas, one for each instance.
    pub fn new(address: &str, token: Option<&str>) -> Result<Self> {
        let instances = address.split(',').map(Instance::at).collect::<Result<_>>()?;
        let mut headers = HeaderMap::new();
        if let Some(token) = token {
            let mut bearer =
                HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| Error::Token)?;
            bearer.set_sensitive(true);
            headers.insert(header::AUTHORIZATION, bearer);
        }
        Ok(Self { instances, preferred: Arc::default(), headers, loopback_only: false })
    }

    /// Keeps a client that has no token to loopback addresses, even when it is redirected.
    pub fn loopback_only(mut self) -> Result<Self> {
        self.loopback_only = !self.headers.contains_key(header::AUTHORIZATION);
        self.instances.iter().try_for_each(|instance| self.check_may_call(&instance.base))?;
        Ok(self)
    }

    fn check_may_call(&self, url: &Url) -> Result<()> {
        if self.loopback_only && !url.host_str().is_some_and(is_loopback) {
            return Err(Error::NotLoopback(url.origin().ascii_serialization()));
        }
        Ok(())
    }

    /// The URL of the first instance.
    pub fn address(&self) -> &str {
        self.instances[0].prefix()
    }

    /// A call of the API.
    pub(super) fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        self.request_from_root(method, &[&["v1"], path].concat())
    }

    /// Each part of `path` stays one segment, whatever characters it holds.
    pub(super) fn request_from_root(
        &self,
        method: Method,
        path: &[&str],
    ) -> Result<RequestBuilder> {
        // A URL drops these, which would turn the call into another.
        if let Some(dots) = path.iter().find(|part| matches!(**part, "." | "..")) {
            return Err(Error::Id(dots.to_string()));
        }
        let Instance { base, http } = &self.instances[0];
        let mut url = base.clone();
        url.path_segments_mut().expect("HTTP URLs have paths").pop_if_empty().extend(path);
        Ok(http.request(method, url).headers(self.headers.clone()))
    }

    /// Tries each instance once, beginning with the one that answered last.
    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Answer> {
        let request = request.build()?;
        let count = self.instances.len();
        let call = &request.url().as_str()[self.address().len()..];
        let mut turn = self.preferred.load(Ordering::Relaxed) % count;
        let last = turn + count - 1;
        loop {
            let instance = &self.instances[turn % count];
            let mut attempt = request.try_clone().expect("no body is a stream");
            *attempt.url_mut() =
                format!("{}{call}", instance.prefix()).parse().map_err(|_| Error::Address)?;
            // The preference moves on before the attempt, since the caller may give up on an
            // instance that hangs.
            self.preferred.store(turn + 1, Ordering::Relaxed);
            match self.follow(instance.http.clone(), attempt).await {
                Err(error) if error.is_transient() && turn < last => turn += 1,
                answer => {
                    self.preferred.store(turn, Ordering::Relaxed);
                    return answer;
                }
            }
        }
    }

    /// Follows a standby's redirect here, since the HTTP library would drop the token on the way.
    async fn follow(&self, mut http: reqwest::Client, mut request: Request) -> Result<Answer> {
        let call = format!("{} {}", request.method(), request.url().path());
        for _ in 0..=REDIRECTS {
            let attempt = request.try_clone().expect("no body is a stream");
            let reply = http.execute(attempt).await;
            let reply = reply.map_err(|error| Error::unreachable(request.url(), error))?;
            if reply.status() != StatusCode::TEMPORARY_REDIRECT {
                return Answer::of(call, reply).await;
            }
            let leader = redirected(request.url(), header_text(reply.headers(), header::LOCATION))
                .map_err(|why| Error::Redirected { call: call.clone(), why })?;
            self.check_may_call(&leader)?;
            http = http_for(&leader)?;
            *request.url_mut() = leader;
        }
        Err(Error::Redirected { call, why: "again and again, and never reached the leader" })
    }
}

fn base_url(address: &str) -> Option<Url> {
    let scheme = if address.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{address}")).ok()?;
    let is_plain = url.as_str() == format!("{}{}", url.origin().ascii_serialization(), url.path());
    (is_plain && matches!(url.scheme(), "http" | "https")).then_some(url)
}

/// Call this before any TLS client is built.
pub fn install_crypto() {
    static PROVIDER: Once = Once::new();
    // It fails only if a provider is there already, which serves as well.
    #[allow(deprecated, reason = "sqlx brings ring, and one provider is enough")]
    PROVIDER.call_once(|| drop(rustls::crypto::ring::default_provider().install_default()));
}

/// An HTTP client for `url` that uses no proxy and follows no redirect.
pub fn http_for(url: &Url) -> Result<reqwest::Client> {
    install_crypto();
    let http = reqwest::Client::builder().timeout(TIMEOUT).connect_timeout(CONNECT_TIMEOUT);
    let http = http.no_proxy().redirect(reqwest::redirect::Policy::none());
    // Loading the system's certificates is slow, and fails where there are none.
    Ok(if url.scheme() == "http" { http.tls_certs_only([]) } else { http }.build()?)
}

fn redirected(from: &Url, location: &str) -> std::result::Result<Url, &'static str> {
    let to = from.join(location).ok().filter(|_| !location.is_empty()).ok_or("to no address")?;
    match (from.scheme(), to.scheme()) {
        (_, "https") | ("http", "http") => Ok(to),
        (_, "http") => Err("from https to http, where the token could be overheard"),
        _ => Err("to an address that is not HTTP"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(base: &str, app: &str) -> Result<String> {
        let request = Client::new(base, None)?.request(Method::GET, &["apps", app])?;
        Ok(request.build()?.url().to_string())
    }

    #[test]
    fn an_id_stays_one_segment_of_the_path() {
        let url = url("http://127.0.0.1:1/behind/", "a/b?c#d %41").unwrap();
        assert_eq!(url, "http://127.0.0.1:1/behind/v1/apps/a%2Fb%3Fc%23d%20%2541");
    }

    #[test]
    fn a_bare_host_and_port_is_http() {
        assert_eq!(url("localhost:8080", "etl").unwrap(), "http://localhost:8080/v1/apps/etl");
    }

    #[test]
    fn what_cannot_be_a_url_is_refused() {
        assert!(matches!(url("http://127.0.0.1:1", ".."), Err(Error::Id(_))));
        for address in ["ftp://localhost", "me:secret@localhost", "localhost:x", "localhost?a"] {
            assert!(matches!(url(address, "etl"), Err(Error::Address)), "{address}");
        }
    }

    #[test]
    fn a_loopback_only_client_leaves_loopback_only_with_a_token() {
        let is_allowed =
            |address, token| Client::new(address, token).unwrap().loopback_only().is_ok();
        assert!(is_allowed("localhost:1,127.0.0.2:1,[::1]:1", None));
        for address in ["head.example", "localhost:1,head.example", "localhost.example", "0.0.0.0"]
        {
            assert!(!is_allowed(address, None) && is_allowed(address, Some("secret")), "{address}");
        }
    }

    #[test]
    fn a_redirect_never_leaves_https() {
        let follows = |from: &str, to| redirected(&from.parse().unwrap(), to).is_ok();
        assert!(follows("http://a", "http://b") && follows("http://a", "https://b"));
        assert!(follows("https://a", "https://b") && follows("https://a", "/elsewhere"));
        assert!(!follows("https://a", "http://b") && !follows("https://a", "http://a"));
        assert!(!follows("http://a", "ftp://b") && !follows("http://a", ""));
    }
}
