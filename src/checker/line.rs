//! Amounts, and the lines that they are measured against.

/// By position in `World::kinds`.
pub type Amounts = Vec<i64>;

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
pub struct Line(pub Vec<Option<f64>>);

impl Line {
    pub fn counted(&self) -> impl Iterator<Item = (usize, f64)> {
        self.0.iter().enumerate().filter_map(|(kind, line)| Some((kind, (*line)?)))
    }

    fn counted_in(&self, size: &[i64]) -> impl Iterator<Item = (usize, f64)> {
        self.counted().filter(move |&(kind, _)| size[kind] > 0)
    }

    pub fn is_over(&self, held: &[i64]) -> bool {
        let over = |(kind, line): (usize, f64)| match line > 0.0 {
            true => line > held[kind] as f64,
            false => held[kind] == 0,
        };
        self.counted().any(|(_, line)| line > 0.0) && self.counted().all(over)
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

    pub fn counts_some_of(&self, size: &[i64]) -> bool {
        self.counted_in(size).next().is_some()
    }
}

/// Whether two results of floating-point arithmetic stand for the same number.
pub fn agree(one: f64, other: f64) -> bool {
    one == other || (one - other).abs() <= 1e-9 * one.abs().min(other.abs())
}
