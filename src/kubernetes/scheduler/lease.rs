//! The Lease by which one of several adapters schedules, and the others stand by.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{self as api, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, ResourceExt};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use uuid::Uuid;

use crate::cluster::Name;
use crate::kubernetes::view::Connection;

const RENEW_EVERY: Duration = Duration::from_secs(2);
/// The holder stops after so long without a renewal, well before another may take over.
const HOLD_FOR: Duration = Duration::from_secs(10);
const TAKE_AFTER: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct Lease {
    api: Api<api::Lease>,
    name: String,
    holder: String,
}

/// One unbroken holding of the lease.
pub struct Term {
    lease: api::Lease,
    began: Instant,
}

impl Term {
    /// The `boot` of every term's heartbeats.
    pub fn boot(&self) -> Option<Name> {
        self.lease.uid()?.parse().ok()
    }

    /// Its heartbeats count on from this `seq`, which is above all of an earlier term's.
    pub fn first_seq(&self) -> u64 {
        (transitions(&self.lease) as u64) << 32
    }

    pub fn has_predecessor(&self) -> bool {
        transitions(&self.lease) > 0
    }
}

impl Lease {
    pub fn new(connection: &Connection, name: &str) -> Self {
        let holder = format!("{}_{}", whoami::hostname().unwrap_or_default(), Uuid::new_v4());
        Self { api: Api::default_namespaced(connection.client.clone()), name: name.into(), holder }
    }

    pub async fn acquire(&self) -> Term {
        let (mut seen, mut last_error) = (None, String::new());
        loop {
            let began = Instant::now();
            match timeout(HOLD_FOR, self.try_acquire(&mut seen)).await {
                Ok(Ok(Some(lease))) => return Term { lease, began },
                Ok(Err(error)) if last_error != error.to_string() => {
                    tracing::warn!("cannot take the lease {}: {error}", self.name);
                    last_error = error.to_string();
                }
                _ => {}
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// A lease has run out when we have `seen` one version of it for long enough, so the clocks of two
    /// machines are never compared.
    async fn try_acquire(
        &self,
        seen: &mut Option<(Option<String>, Instant)>,
    ) -> kube::Result<Option<api::Lease>> {
        let Some(lease) = self.api.get_opt(&self.name).await? else {
            let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
            return self
                .api
                .create(&PostParams::default(), &self.held(metadata, 0))
                .await
                .map(Some);
        };
        if seen.is_none() && holder(&lease).is_some_and(|it| *it != self.holder) {
            tracing::info!("standing by while another adapter holds the lease");
        }
        seen.take_if(|(version, _)| *version != lease.resource_version());
        let (_, since) = seen.get_or_insert((lease.resource_version(), Instant::now()));
        if holder(&lease).is_some_and(|it| *it != self.holder) && since.elapsed() < TAKE_AFTER {
            return Ok(None);
        }
        let next = transitions(&lease) + 1;
        self.write(&self.held(lease.metadata, next)).await.map(Some)
    }

    /// Renews the lease, and returns once that has failed for too long.
    pub async fn keep(&self, term: &Term) {
        let (mut lease, mut renewed) = (term.lease.clone(), term.began);
        loop {
            let renew = async {
                sleep(RENEW_EVERY).await;
                (
                    Instant::now(),
                    self.write(&self.held(lease.metadata.clone(), transitions(&lease))).await,
                )
            };
            match timeout_at(renewed + HOLD_FOR, renew).await {
                Ok((at, Ok(written))) => (lease, renewed) = (written, at),
                Ok((_, Err(kube::Error::Api(status)))) if matches!(status.code, 404 | 409) => {
                    return;
                }
                Ok(_) => {}
                Err(_) => return,
            }
        }
    }

    /// Lets a standby take over at once.
    pub async fn release(&self) {
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            if holder(&lease) == Some(&self.holder) {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.write(&lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        _ = timeout(RENEW_EVERY, release).await;
    }

    fn held(&self, metadata: ObjectMeta, transitions: i32) -> api::Lease {
        let spec = LeaseSpec {
            holder_identity: Some(self.holder.clone()),
            lease_duration_seconds: Some(TAKE_AFTER.as_secs() as i32),
            lease_transitions: Some(transitions),
            renew_time: Some(MicroTime(k8s_openapi::jiff::Timestamp::now())),
            ..LeaseSpec::default()
        };
        api::Lease { metadata, spec: Some(spec) }
    }

    async fn write(&self, lease: &api::Lease) -> kube::Result<api::Lease> {
        self.api.replace(&self.name, &PostParams::default(), lease).await
    }
}

fn holder(lease: &api::Lease) -> Option<&String> {
    lease.spec.as_ref()?.holder_identity.as_ref()
}

fn transitions(lease: &api::Lease) -> i32 {
    lease.spec.as_ref().and_then(|it| it.lease_transitions).unwrap_or(0)
}
