//! Amounts, and the lines that they are measured against.

/// A list that is short in most clusters. There are several for each app, made for every cycle.
pub type Few<T> = smallvec::SmallVec<[T; 4]>;

/// By position in `World::kinds`.
pub type Amounts = Few<i64>;

pub fn zeros(kinds: usize) -> Amounts {
    Amounts::from_elem(0, kinds)
}

pub fn add(sum: &mut [i64], size: &[i64], times: i64) {
    for (sum, amount) in sum.iter_mut().zip(size) {
        *sum += times * amount;
    }
}

pub fn plus(held: &[i64], size: &[i64]) -> Amounts {
    held.iter().zip(size).map(|(held, amount)| held + amount).collect()
}

/// Whether `ask` can be added to `held`, in every resource of which it wants some.
pub fn within(held: &[i64], ask: &[i64], limit: &[i64]) -> bool {
    (0..ask.len()).all(|kind| ask[kind] == 0 || held[kind] + ask[kind] <= limit[kind])
}

/// A fair share or a min target, with `None` in the resources that do not count.
#[derive(Clone, Debug, Default)]
pub struct Line(pub Few<Option<f64>>);

impl Line {
    pub fn counted(&self) -> impl Iterator<Item = (usize, f64)> {
        self.0.iter().enumerate().filter_map(|(kind, line)| Some((kind, (*line)?)))
    }

    fn counted_in(&self, size: &[i64]) -> impl Iterator<Item = (usize, f64)> {
        self.counted().filter(move |&(kind, _)| size[kind] > 0)
    }

    pub fn is_over(&self, held: &[i64]) -> bool {
        is_over(self.counted(), held)
    }

    pub fn is_passed(&self, held: &[i64]) -> bool {
        self.is_passed_in(held, held)
    }

    /// In some resource that `size` holds.
    pub fn is_passed_in(&self, held: &[i64], size: &[i64]) -> bool {
        self.counted_in(size).any(|(kind, line)| held[kind] as f64 > line)
    }

    /// In some resource that `size` holds.
    pub fn is_met_in(&self, held: &[i64], size: &[i64]) -> bool {
        self.counted_in(size).any(|(kind, line)| held[kind] as f64 >= line)
    }

    /// The largest ratio of `held` to the line.
    pub fn fullness(&self, held: &[i64]) -> f64 {
        self.counted_in(held).map(|(kind, line)| held[kind] as f64 / line).fold(0.0, f64::max)
    }

    pub fn counts_some_of(&self, size: &[i64]) -> bool {
        self.counted_in(size).next().is_some()
    }
}

/// Whether a line is over `held` wherever it is positive, as it must be somewhere, while nothing is
/// held where it is zero.
pub fn is_over(mut line: impl Iterator<Item = (usize, f64)>, held: &[i64]) -> bool {
    let mut is_positive = false;
    let everywhere = line.all(|(kind, line)| {
        is_positive |= line > 0.0;
        held[kind] == 0 || line > held[kind] as f64
    });
    everywhere && is_positive
}

/// Whether two results of floating-point arithmetic stand for the same number.
pub fn agree(one: f64, other: f64) -> bool {
    one == other || (one - other).abs() <= 1e-9 * one.abs().min(other.abs())
}

/// Whether `one` is the larger by more than rounding.
pub fn exceeds(one: f64, other: f64) -> bool {
    one > other && !agree(one, other)
}
