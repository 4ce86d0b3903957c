//! Logging which requests are blocked, and why.
//!
//! One write can change the reason of a whole backlog, and the log is never shortened. So the
//! requests that get the same reason are logged as a class: those of a leaf together, or else those
//! of each app. Only what is left over gets an event of its own.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use crate::cluster::event::RequestRef;
use crate::cluster::{
    Among, Blocked, BlockingChanged, Cluster, Event, Name, Seq, Transaction, WaitReason,
};

/// Fewer requests than this are logged one by one, which keeps their names in the log.
const SMALLEST_CLASS: usize = 4;
/// A class is logged only if its members are found by looking at this many requests for each. That
/// keeps the cost in proportion to the changes, on replay too.
const LOOKS_PER_MEMBER: usize = 64;

/// The requests whose logged reason no longer holds, by app and request id, each with its new one.
/// A request with none is no longer blocked.
pub type Changes = BTreeMap<(Name, Name), Option<WaitReason>>;

struct Change {
    id: (Name, Name),
    was: Option<WaitReason>,
    /// The events that registered the app and made the request, if the request is pending.
    seqs: Option<(Seq, Seq)>,
}

pub fn log_blocked(tx: &mut Transaction, changes: Changes) {
    let mut singles = Changes::new();
    for ((reason, leaf), group) in grouped(tx, changes) {
        if leaf.is_some_and(|leaf| log_leaf(tx, leaf, &group, reason)) {
            continue;
        }
        for of_app in group.chunk_by(|one, other| one.id.0 == other.id.0) {
            if !log_app(tx, of_app, reason) {
                singles.extend(of_app.iter().map(|it| (it.id.clone(), reason)));
            }
        }
    }
    for ((app, request), reason) in singles {
        tx.record(match reason {
            Some(reason) => Event::RequestBlocked(Blocked { app, request, reason }),
            None => Event::RequestUnblocked(RequestRef { app, request }),
        });
    }
}

/// The changes by their new reason and their leaf. Requests that are not pending have no leaf.
type Groups = BTreeMap<(Option<WaitReason>, Option<Name>), Vec<Change>>;

fn grouped(cluster: &Cluster, changes: Changes) -> Groups {
    let mut groups = Groups::new();
    for (id, reason) in changes {
        let request = cluster.request_key(&id.0, &id.1).map(|key| &cluster.requests[key]);
        let pending = request.filter(|request| request.pending() > 0);
        let leaf = pending.map(|request| cluster.leaf(request.app).name.clone());
        let seqs = pending.map(|request| (cluster.apps[request.app].seq, request.seq));
        let was = cluster.blocked.get(&id).map(|&(_, was)| was);
        groups.entry((reason, leaf)).or_default().push(Change { id, was, seqs });
    }
    groups
}

/// A class within one app is left to `log_app`, so that its event is filed under the app.
fn log_leaf(
    tx: &mut Transaction,
    queue: Name,
    members: &[Change],
    reason: Option<WaitReason>,
) -> bool {
    let apps = span(members.iter().filter_map(|it| Some(it.seqs?.0)));
    apps.is_some_and(|(first, last)| {
        first < last && log_class(tx, Among::Leaf { queue, first, last }, members, reason)
    })
}

fn log_app(tx: &mut Transaction, members: &[Change], reason: Option<WaitReason>) -> bool {
    let app = members[0].id.0.clone();
    let among = match span(members.iter().filter_map(|it| Some(it.seqs?.1))) {
        Some((first, last)) => Among::App { app, first, last },
        None => Among::Blocked { app },
    };
    log_class(tx, among, members, reason)
}

fn span(seqs: impl Iterator<Item = Seq> + Clone) -> Option<(Seq, Seq)> {
    seqs.clone().min().zip(seqs.max())
}

/// Returns whether the members were worth logging as a class.
fn log_class(
    tx: &mut Transaction,
    among: Among,
    members: &[Change],
    reason: Option<WaitReason>,
) -> bool {
    if members.len() < SMALLEST_CLASS {
        return false;
    }
    let was: BTreeSet<_> = members.iter().map(|it| it.was).collect();
    let Some(candidates) = tx.candidates(&among, &was, members.len() * LOOKS_PER_MEMBER) else {
        return false;
    };
    let ids: HashSet<_> = members.iter().map(|it| &it.id).collect();
    let is_member: Vec<_> = candidates.iter().map(|it| ids.contains(&it.id)).collect();
    let event = BlockingChanged::new(among, was, reason, &is_member);
    assert_eq!(event.count as usize, members.len(), "a member is not among the candidates");
    tx.record(Event::BlockingChanged(Box::new(event)));
    true
}
