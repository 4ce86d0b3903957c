//! Quantities of resources, and the thresholds that they are compared with.

/// A list that is short in most clusters. There are several for each app, made for every cycle.
pub type ShortVec<T> = smallvec::SmallVec<[T; 4]>;

/// One amount for each resource, in the order of `Model::resources`.
pub type Quantities = ShortVec<i64>;

pub fn zeros(resources: usize) -> Quantities {
    Quantities::from_elem(0, resources)
}

pub fn add(sum: &mut [i64], size: &[i64], times: i64) {
    for (sum, amount) in sum.iter_mut().zip(size) {
        *sum += times * amount;
    }
}

pub fn plus(held: &[i64], size: &[i64]) -> Quantities {
    held.iter().zip(size).map(|(held, amount)| held + amount).collect()
}

/// Whether `ask` can be added to `held`, in every resource of which it wants some.
pub fn fits_within(held: &[i64], ask: &[i64], limit: &[i64]) -> bool {
    (0..ask.len())
        .all(|resource| ask[resource] == 0 || held[resource] + ask[resource] <= limit[resource])
}

/// How many times `ask` fits in `room`.
pub fn times_within(ask: &[i64], room: &[i64]) -> i64 {
    let wanted = ask.iter().zip(room).filter(|(ask, _)| **ask > 0);
    wanted.map(|(ask, room)| room / ask).min().unwrap_or(0).max(0)
}

/// A fair share or a min target, with `None` in the resources that do not count.
#[derive(Clone, Debug, Default)]
pub struct Threshold(pub ShortVec<Option<f64>>);

impl Threshold {
    pub fn counted(&self) -> impl Iterator<Item = (usize, f64)> {
        self.0
            .iter()
            .enumerate()
            .filter_map(|(resource, threshold)| Some((resource, (*threshold)?)))
    }

    fn counted_in(&self, size: &[i64]) -> impl Iterator<Item = (usize, f64)> {
        self.counted().filter(move |&(resource, _)| size[resource] > 0)
    }

    pub fn is_unmet(&self, held: &[i64]) -> bool {
        is_unmet(self.counted(), held)
    }

    pub fn is_exceeded(&self, held: &[i64]) -> bool {
        self.is_exceeded_in(held, held)
    }

    /// Only the resources of which `size` has some are compared, and any one of them is enough.
    pub fn is_exceeded_in(&self, held: &[i64], size: &[i64]) -> bool {
        self.counted_in(size).any(|(resource, threshold)| held[resource] as f64 > threshold)
    }

    /// Only the resources of which `size` has some are compared, and any one of them is enough.
    pub fn is_met_in(&self, held: &[i64], size: &[i64]) -> bool {
        self.counted_in(size).any(|(resource, threshold)| held[resource] as f64 >= threshold)
    }

    /// The largest ratio of `held` to the threshold.
    pub fn fullness(&self, held: &[i64]) -> f64 {
        self.counted_in(held)
            .map(|(resource, threshold)| held[resource] as f64 / threshold)
            .fold(0.0, f64::max)
    }

    pub fn counts_some_of(&self, size: &[i64]) -> bool {
        self.counted_in(size).next().is_some()
    }
}

/// Whether `held` is under the threshold wherever that is positive, and is zero wherever it is not.
/// It is false if the threshold is positive nowhere.
pub fn is_unmet(mut threshold: impl Iterator<Item = (usize, f64)>, held: &[i64]) -> bool {
    let mut is_positive = false;
    let everywhere = threshold.all(|(resource, threshold)| {
        is_positive |= threshold > 0.0;
        held[resource] == 0 || threshold > held[resource] as f64
    });
    everywhere && is_positive
}

/// Whether two results of floating-point arithmetic stand for the same number.
pub fn approx_eq(one: f64, other: f64) -> bool {
    one == other || (one - other).abs() <= 1e-9 * one.abs().min(other.abs())
}

/// Whether `one` is the larger by more than rounding.
pub fn exceeds(one: f64, other: f64) -> bool {
    one > other && !approx_eq(one, other)
}
