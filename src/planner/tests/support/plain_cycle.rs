//! A cycle that visits every waiting app and request, with no index and no budget. It defines what
//! the planner must log.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use uuid::Uuid;

use crate::cluster::{Cluster, IdGenerator, Name, RequestKey, Time, Transaction};
use crate::planner::backlog::Backlog;
use crate::planner::policy::order::rank;
use crate::planner::policy::reservation::{choose, may_reserve};
use crate::planner::policy::starvation::StarvationTimers;
use crate::planner::round::Budget;
use crate::planner::search::allocator::{Allocator, Decision};
use crate::planner::steps::{
    allocate, blocked, expire, finish, grant, kill, observe, reserve, review,
};

pub fn cycle(tx: &mut Transaction, silent: &[Name], ids: &mut IdGenerator) {
    let (id, start) = (ids.next(tx.now), tx.position());
    expire::expire(tx, silent);
    let timers = StarvationTimers::read_all(tx, tx.now);
    grant::grant(tx, ids);
    review::review(tx);
    reserve::review(tx);
    let changes = allocate(tx, Allocator::new(&timers, start.seq), id, ids);
    blocked::log_blocked(tx, changes);

    let mut backlog = Backlog::default();
    if tx.config.preemption.observe_only {
        backlog.catch_up(tx, tx.now);
    }
    observe::observe(tx, &timers, start.seq, &backlog, Budget::UNLIMITED, ids);
    reserve::release(tx);
    reserve(tx);
    kill::kill(tx);
    finish::finish(tx, id, start, &timers);
}

fn allocate(
    tx: &mut Transaction,
    mut allocator: Allocator,
    plan: Uuid,
    ids: &mut IdGenerator,
) -> blocked::Changes {
    let mut reasons: blocked::Changes = tx.blocked.keys().map(|key| (key.clone(), None)).collect();
    let mut passed = BTreeSet::new();
    'units: loop {
        for key in in_fair_order(tx, &passed, tx.now) {
            let request = &tx.requests[key];
            match allocator.decide(tx, request) {
                Decision::Wait { reason, starved } => {
                    let name = (tx.apps[request.app].id.clone(), request.id.clone());
                    let reason = starved.then_some(reason);
                    if reason == tx.blocked_as(request) {
                        reasons.remove(&name);
                    } else {
                        reasons.insert(name, reason);
                    }
                    passed.insert(key);
                }
                decision => {
                    allocate::serve(tx, &mut allocator, key, decision, plan, ids);
                    continue 'units;
                }
            }
        }
        return reasons;
    }
}

fn in_fair_order(cluster: &Cluster, passed: &BTreeSet<RequestKey>, now: Time) -> Vec<RequestKey> {
    let open = cluster.requests.iter().filter(|(key, it)| it.is_open() && !passed.contains(key));
    let mut open: Vec<_> = open.map(|(key, _)| key).collect();
    open.sort_by_cached_key(|&key| {
        let request = &cluster.requests[key];
        let path: Vec<_> =
            cluster.branch(request.app, 0).map(|it| rank(cluster, it, now)).collect();
        (path, Reverse((request.spec.master, request.spec.priority)), request.seq)
    });
    open
}

fn reserve(tx: &mut Transaction) {
    let now = tx.now;
    let node_for = |cluster: &Cluster, key| {
        let request = &cluster.requests[key];
        let has_one = cluster.reservations.contains_key(&cluster.apps[request.app].seq);
        choose(cluster, key, now).filter(|_| !has_one)
    };
    let due = tx.requests.iter().filter_map(|(key, request)| {
        let since =
            request.waited.since.filter(|_| tx.blocked_as(request).is_some_and(may_reserve))?;
        let is_due = tx.config.reserve_after.has_passed(since, tx.now);
        (is_due && node_for(tx, key).is_some()).then_some((since, request.seq, key))
    });
    for (.., key) in due.collect::<BTreeSet<_>>() {
        if let Some(holds) = node_for(tx, key) {
            reserve::make_reservation(tx, key, &holds);
        }
    }
}
