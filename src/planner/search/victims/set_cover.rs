//! The cheapest set of items that meets several needs at once, by branch and bound.

use std::cmp::Reverse;

use smallvec::SmallVec;

use crate::planner::policy::cost::Cost;
use crate::planner::quantize::quantize;

pub struct Item {
    /// How much of each need the item meets.
    pub gives: SmallVec<[u64; 4]>,
    pub cost: Cost,
    /// Items of one class differ in work alone, so a dearer one is never taken without the cheaper.
    pub class: usize,
}

/// Which set is wanted.
#[derive(Clone, Copy)]
pub enum Aim {
    Any,
    Cheapest,
    /// The cheapest set is wanted only if it costs no more than this.
    Within(Cost),
}

/// How many items of at most `largest` it takes to reach `amount`.
pub fn fewest(amount: u64, largest: u64) -> u32 {
    u32::try_from(amount.div_ceil(largest.max(1))).unwrap_or(u32::MAX / 2)
}

/// The cheapest `allowed` set that meets every need, with its cost, and whether the search got to
/// its end within `steps`. `allowed` is asked as each item is added, and must hold of every subset
/// of a set that it holds of.
///
/// With no steps left, the search still makes one greedy pass. No item of the set is ever
/// superfluous.
pub fn cheapest(
    needs: &[u64],
    items: &[Item],
    allowed: impl Fn(&[usize]) -> bool,
    aim: Aim,
    steps: &mut u64,
) -> (Option<(Cost, Vec<usize>)>, bool) {
    let mut walk = Walk::new(needs, items);
    let mut best = None;
    let mut to_beat = match aim {
        Aim::Within(limit) => Some(Cost { victims: limit.victims + 1, ..limit }),
        Aim::Any | Aim::Cheapest => None,
    };
    let proven = loop {
        if let Some(rank) = walk.next_candidate().filter(|&rank| walk.could_beat(rank, to_beat)) {
            *steps = steps.saturating_sub(1);
            walk.take(rank);
            if allowed(&walk.chosen) {
                if !walk.is_complete() {
                    continue;
                }
                if to_beat.is_none_or(|cost| walk.cost() < cost) {
                    (best, to_beat) = (Some(walk.chosen.clone()), Some(walk.cost()));
                }
                if let Aim::Any = aim {
                    break true;
                }
            } else if to_beat.is_none() {
                walk.put_back();
                continue;
            }
        }
        if walk.chosen.is_empty() || *steps == 0 {
            break walk.chosen.is_empty();
        }
        walk.put_back();
    };
    (best.map(|chosen| without_superfluous(needs, items, chosen)), proven)
}

/// Drops the items that the set can do without. Only a search that was cut short leaves any.
fn without_superfluous(
    needs: &[u64],
    items: &[Item],
    mut chosen: Vec<usize>,
) -> (Cost, Vec<usize>) {
    let total = |need: usize| chosen.iter().map(|&index| items[index].gives[need]).sum::<u64>();
    let mut surplus: Vec<_> =
        needs.iter().enumerate().map(|(need, amount)| total(need) - amount).collect();
    chosen.sort_by_key(|&index| Reverse(items[index].cost));
    chosen.retain(|&index| {
        let gives = &items[index].gives;
        let needed = gives.iter().zip(&surplus).any(|(given, spare)| given > spare);
        if !needed {
            surplus.iter_mut().zip(gives).for_each(|(spare, given)| *spare -= given);
        }
        needed
    });
    (chosen.iter().map(|&index| items[index].cost).sum(), chosen)
}

/// What the items from some rank on can do for one need.
#[derive(Clone, Copy, Default)]
struct Tail {
    total: u64,
    without_masters: u64,
    without_outranking: u64,
    largest: u64,
}

/// One taken item, and how to go back to before it.
struct Frame {
    rank: usize,
    cost: Cost,
    closed_before: usize,
}

/// A depth-first walk over the sets of items, best value first. It keeps its own stack, because
/// a set can be thousands deep.
struct Walk<'a> {
    items: &'a [Item],
    /// The indexes of the items, best value first. A position in this list is a rank.
    ranked: Vec<usize>,
    /// For each need, the ranks in order of the work that one unit of the need costs.
    by_rate: Vec<Vec<usize>>,
    /// For each need and rank, what the items from that rank on can give.
    tails: Vec<Vec<Tail>>,
    least_work_from: Vec<f64>,

    /// What is left of each need. A negative amount is a surplus.
    left: Vec<i64>,
    chosen: Vec<usize>,
    frames: Vec<Frame>,
    next_rank: usize,
    /// A class is closed once one of its items has been left out on the way here.
    is_closed: Vec<bool>,
    closed: Vec<usize>,
}

impl<'a> Walk<'a> {
    fn new(needs: &[u64], items: &'a [Item]) -> Self {
        let mut ranked: Vec<_> = (0..items.len()).collect();
        ranked.sort_by_cached_key(|&index| {
            let Item { gives, cost, .. } = &items[index];
            let value: f64 =
                gives.iter().zip(needs).map(|(&given, &need)| given as f64 / need as f64).sum();
            (cost.masters, cost.outranking, quantize(cost.work / value), Reverse(quantize(value)))
        });
        let by_rate = |need: usize| {
            let item = |rank: usize| &items[ranked[rank]];
            let mut ranks: Vec<_> =
                (0..items.len()).filter(|&rank| item(rank).gives[need] > 0).collect();
            ranks.sort_by_cached_key(|&rank| {
                (item(rank).cost.work / item(rank).gives[need] as f64).to_bits()
            });
            ranks
        };
        let tails = |need: usize| {
            from_the_end(&ranked, Tail::default(), |tail, index| {
                let (given, cost) = (items[index].gives[need], items[index].cost);
                let unless = |count: u32| if count == 0 { given } else { 0 };
                Tail {
                    total: tail.total + given,
                    without_masters: tail.without_masters + unless(cost.masters),
                    without_outranking: tail.without_outranking + unless(cost.outranking),
                    largest: tail.largest.max(given),
                }
            })
        };
        Self {
            items,
            by_rate: (0..needs.len()).map(by_rate).collect(),
            tails: (0..needs.len()).map(tails).collect(),
            least_work_from: from_the_end(&ranked, f64::INFINITY, |least, index| {
                least.min(items[index].cost.work)
            }),
            ranked,
            left: needs.iter().map(|&need| need as i64).collect(),
            chosen: Vec::new(),
            frames: Vec::new(),
            next_rank: 0,
            is_closed: vec![false; items.len()],
            closed: Vec::new(),
        }
    }

    fn item(&self, rank: usize) -> &'a Item {
        &self.items[self.ranked[rank]]
    }

    fn cost(&self) -> Cost {
        self.frames.last().map_or(Cost::default(), |frame| frame.cost)
    }

    fn is_complete(&self) -> bool {
        self.left.iter().all(|&left| left <= 0)
    }

    fn next_candidate(&self) -> Option<usize> {
        (self.next_rank..self.ranked.len()).find(|&rank| {
            let item = self.item(rank);
            !self.is_closed[item.class]
                && item.gives.iter().zip(&self.left).any(|(&given, &left)| given > 0 && left > 0)
        })
    }

    fn take(&mut self, rank: usize) {
        let item = self.item(rank);
        self.left.iter_mut().zip(&item.gives).for_each(|(left, &given)| *left -= given as i64);
        self.frames.push(Frame {
            rank,
            cost: self.cost() + item.cost,
            closed_before: self.closed.len(),
        });
        self.chosen.push(self.ranked[rank]);
        self.next_rank = rank + 1;
    }

    /// Leaves out the item taken last, and with it the rest of its class.
    fn put_back(&mut self) {
        let Some(Frame { rank, closed_before, .. }) = self.frames.pop() else { return };
        let item = self.item(rank);
        self.left.iter_mut().zip(&item.gives).for_each(|(left, &given)| *left += given as i64);
        self.chosen.pop();
        for class in self.closed.drain(closed_before..) {
            self.is_closed[class] = false;
        }
        self.is_closed[item.class] = true;
        self.closed.push(item.class);
        self.next_rank = rank + 1;
    }

    /// Whether the items from `rank` on could complete the set for less than `best`.
    fn could_beat(&self, rank: usize, best: Option<Cost>) -> bool {
        let mut more = Cost::default();
        for (need, &left) in self.left.iter().enumerate().filter(|(_, left)| **left > 0) {
            let (tail, left) = (self.tails[need][rank], left as u64);
            if tail.total < left {
                return false;
            }
            let beyond = |covered: u64| fewest(left.saturating_sub(covered), tail.largest);
            more.masters = more.masters.max(beyond(tail.without_masters));
            more.outranking = more.outranking.max(beyond(tail.without_outranking));
            more.victims = more.victims.max(fewest(left, tail.largest));
            if best.is_some() {
                let Some(work) = self.least_work(need, left, rank) else { return false };
                more.work = more.work.max(work);
            }
        }
        more.work = more.work.max(f64::from(more.victims) * self.least_work_from[rank]);
        best.is_none_or(|best| self.cost() + more < best)
    }

    /// The work of meeting what is `left` of one need if items could be taken in part.
    fn least_work(&self, need: usize, mut left: u64, from_rank: usize) -> Option<f64> {
        let open = self.by_rate[need]
            .iter()
            .filter(|&&rank| rank >= from_rank)
            .map(|&rank| self.item(rank));
        let mut work = 0.0;
        for item in open.filter(|item| !self.is_closed[item.class]) {
            let given = item.gives[need];
            if given >= left {
                return Some(work + item.cost.work * left as f64 / given as f64);
            }
            work += item.cost.work;
            left -= given;
        }
        None
    }
}

/// For each rank, the fold of the items from there to the end.
fn from_the_end<T: Copy>(ranked: &[usize], last: T, fold: impl Fn(T, usize) -> T) -> Vec<T> {
    let mut folds = vec![last; ranked.len() + 1];
    for (rank, &index) in ranked.iter().enumerate().rev() {
        folds[rank] = fold(folds[rank + 1], index);
    }
    folds
}

#[cfg(test)]
mod tests {
    use super::*;

    fn items(sizes_and_work: &[(u64, f64)]) -> Vec<Item> {
        let item = |(class, &(size, work))| Item {
            gives: [size].into_iter().collect(),
            cost: Cost { work, victims: 1, ..Cost::default() },
            class,
        };
        sizes_and_work.iter().enumerate().map(item).collect()
    }

    #[test]
    fn a_search_cut_short_says_so_and_takes_nothing_superfluous() {
        let items = items(&[(1, 1.0), (4, 8.0), (3, 6.5)]);
        assert_eq!(
            cheapest(&[4], &items, |_| true, Aim::Cheapest, &mut 100).0.unwrap().0.work,
            7.5
        );

        let (set, proven) = cheapest(&[4], &items, |_| true, Aim::Cheapest, &mut 0);
        assert_eq!((set.unwrap().1, proven), (vec![1], false));
    }
}
