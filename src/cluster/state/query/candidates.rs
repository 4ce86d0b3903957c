//! The requests from which a `blocking_changed` event picks its members.
//!
//! Stored events count them off by position, so neither who they are nor their order may change.

use std::collections::BTreeSet;

use crate::cluster::log::{Among, WaitReason};
use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::RequestKey;
use crate::cluster::types::Name;

pub struct Candidate {
    /// The ids of the app and the request.
    pub id: (Name, Name),
    /// This is `None` if the request has left the state with its app.
    pub request: Option<RequestKey>,
}

/// A request that is looked at, and why it is blocked.
type Seen<'a> = Box<dyn Iterator<Item = (Candidate, Option<WaitReason>)> + 'a>;

impl Cluster {
    /// Returns `None` if the place does not exist, or has more than `most` requests to look at.
    ///
    /// The candidates are sorted by their resources. Size is what most often gives two requests of
    /// a leaf different reasons, so this order makes for few runs.
    pub fn candidates(
        &self,
        among: &Among,
        was: &BTreeSet<Option<WaitReason>>,
        most: usize,
    ) -> Option<Vec<Candidate>> {
        let mut seen = self.look(among)?;
        let found = seen.by_ref().take(most).filter(|(_, reason)| was.contains(reason));
        let mut found: Vec<_> = found.map(|(candidate, _)| candidate).collect();
        if seen.next().is_some() {
            return None;
        }
        found.sort_by_cached_key(|it| it.request.map(|key| &self.requests[key].spec.resources));
        Some(found)
    }

    fn look<'a>(&'a self, among: &'a Among) -> Option<Seen<'a>> {
        let pending = |&key: &RequestKey| {
            let request = &self.requests[key];
            let id = (self.apps[request.app].id.clone(), request.id.clone());
            let reason = self.blocked.get(&id).map(|&(_, reason)| reason);
            (Candidate { id, request: Some(key) }, reason)
        };
        Some(match among {
            Among::Leaf { first, last, .. } | Among::App { first, last, .. } if first > last => {
                return None;
            }
            Among::Leaf { queue, first, last } => {
                let apps = self.queues[self.queue_key(queue)?].pending_apps.range(*first..=*last);
                let apps = apps.map(|seq| &self.apps[self.index.apps[seq]]);
                Box::new(apps.flat_map(|app| app.pending.values()).map(pending))
            }
            Among::App { app, first, last } => {
                let made = self.apps[self.app_key(app)?].pending.range(*first..=*last);
                Box::new(made.map(|(_, key)| key).map(pending))
            }
            Among::Blocked { app } => {
                // No name sorts before a space, since none is empty or has a control character.
                let onward = self.blocked.range((app.clone(), Name::known(" "))..);
                let own = onward.take_while(move |(id, _)| id.0 == *app);
                Box::new(own.map(|(id, &(_, reason))| {
                    let request = self.request_key(&id.0, &id.1);
                    (Candidate { id: id.clone(), request }, Some(reason))
                }))
            }
        })
    }
}
