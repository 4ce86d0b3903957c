//! A container, live or ended.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::cluster::{
    Cluster, Container, EndCause, EndedContainer, KillCause, Name, NodeKey, Phase, Resources, Time,
    words,
};

words! {
    ContainerState {
        Starting = "starting",
        Running = "running",
        Warned = "warned",
        Killing = "killing",
        Stuck = "stuck",
        Ended = "ended",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Container)]
pub struct ContainerView {
    pub id: Name,
    pub state: ContainerState,
    pub node: Name,
    pub app: Option<Name>,
    /// Null while its app is not registered.
    pub queue: Option<Name>,
    /// Null if it was adopted.
    pub request: Option<Name>,
    pub index: Option<u32>,
    /// Its rank in its gang, while it is live.
    pub rank: Option<u32>,
    pub resources: Resources,
    pub master: bool,
    /// Whether its node protects it from preemption. It is left out unless it is true.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub protected: bool,
    pub started_at: Time,
    /// When it last saved its work, if its node has said so.
    pub checkpointed_at: Option<Time>,
    /// When it reaches its time limit, while it is live.
    pub limit_at: Option<Time>,
    /// When its grace ends, while it is warned.
    pub kill_at: Option<Time>,
    /// The preemption of which it is or was the victim.
    pub preemption: Option<Uuid>,
    /// Why it is being killed or has ended, or is warned if that is no preemption.
    pub cause: Option<EndCause>,
    pub ended_at: Option<Time>,
    pub exit_code: Option<i64>,
    /// Whether its unit became pending again when it ended.
    pub requeued: bool,
    /// The most memory that it used, once it has ended, if its node has said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(format = "uint64")]
    pub peak_memory_mb: Option<u64>,
}

impl ContainerView {
    pub fn live(cluster: &Cluster, node: NodeKey, container: &Container) -> Self {
        let (state, kill_at, cause): (_, _, Option<KillCause>) = match &container.phase {
            Phase::Running if container.reported => (ContainerState::Running, None, None),
            Phase::Running => (ContainerState::Starting, None, None),
            Phase::Warned(id) => {
                (ContainerState::Warned, Some(cluster.preemptions[id].kill_at), None)
            }
            Phase::Stopping { cause, kill_at, .. } => {
                (ContainerState::Warned, Some(*kill_at), Some(*cause))
            }
            Phase::Killing(kill) if kill.stuck => (ContainerState::Stuck, None, Some(kill.cause)),
            Phase::Killing(kill) => (ContainerState::Killing, None, Some(kill.cause)),
        };
        Self {
            id: container.id.clone(),
            state,
            node: cluster.nodes[node].id.clone(),
            app: cluster.app_id(container).cloned(),
            queue: container.app().map(|app| cluster.apps[app].spec.queue.clone()),
            request: container.unit().map(|unit| cluster.requests[unit.request].id.clone()),
            index: container.unit().map(|unit| unit.index),
            rank: cluster.rank_of(container),
            resources: container.size.named.clone(),
            master: container.master,
            protected: container.protected,
            started_at: container.started_at,
            checkpointed_at: container.checkpointed_at(),
            limit_at: cluster.limit_of(container),
            kill_at,
            preemption: container.preemption(),
            cause: cause.map(EndCause::from),
            ended_at: None,
            exit_code: None,
            requeued: false,
            peak_memory_mb: None,
        }
    }
}

impl From<EndedContainer> for ContainerView {
    fn from(ended: EndedContainer) -> Self {
        Self {
            id: ended.id,
            state: ContainerState::Ended,
            node: ended.node,
            app: ended.app,
            queue: ended.queue,
            request: ended.request,
            index: ended.index,
            rank: None,
            resources: ended.resources,
            master: ended.master,
            protected: false,
            started_at: ended.started_at,
            checkpointed_at: ended.checkpointed_at,
            limit_at: None,
            kill_at: None,
            preemption: ended.preemption,
            cause: Some(ended.cause),
            ended_at: Some(ended.ended_at),
            exit_code: ended.exit_code,
            requeued: ended.requeued,
            peak_memory_mb: ended.peak_memory_mb,
        }
    }
}
