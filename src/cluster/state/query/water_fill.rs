//! Water-filling: divides one resource among a queue's children by weight, within their bounds.

pub struct Child {
    pub weight: f64,
    pub min: f64,
    pub max: f64,
}

impl Child {
    fn at(&self, rate: f64) -> f64 {
        (self.weight * rate).clamp(self.min, self.max)
    }

    /// The rates at which it leaves its min and reaches its max.
    fn corners(&self) -> (f64, f64) {
        (self.min / self.weight, self.max / self.weight)
    }
}

/// Gives each taker `clamp(weight * rate, min, max)` at the largest rate that `total` allows.
///
/// The sum is linear in the rate between two corners, so the rate is found by a search among the
/// corners and one division, with none of the error of a bisection.
pub fn water_fill(total: f64, takers: &[Child]) -> Vec<f64> {
    let sum_at = |rate| takers.iter().map(|taker| taker.at(rate)).sum::<f64>();
    let mins = sum_at(0.0);
    if mins > total {
        return takers.iter().map(|taker| taker.min * total / mins).collect();
    }
    let weighted = takers.iter().filter(|taker| taker.weight > 0.0);
    let mut corners: Vec<_> =
        weighted.flat_map(|taker| <[f64; 2]>::from(taker.corners())).collect();
    corners.retain(|corner| corner.is_finite() && *corner > 0.0);
    corners.sort_by(f64::total_cmp);
    let affordable = corners.partition_point(|&corner| sum_at(corner) <= total);
    let corner = affordable.checked_sub(1).map_or(0.0, |last| corners[last]);

    let grows = |taker: &Child| {
        taker.weight > 0.0 && (taker.corners().0..taker.corners().1).contains(&corner)
    };
    let weight: f64 = takers.iter().filter(|taker| grows(taker)).map(|taker| taker.weight).sum();
    let fixed: f64 =
        takers.iter().filter(|taker| !grows(taker)).map(|taker| taker.at(corner)).sum();
    let rate = |taker| if grows(taker) { (total - fixed) / weight } else { corner };
    takers.iter().map(|taker| taker.at(rate(taker))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(total: f64, takers: &[(f64, f64, f64)]) -> Vec<f64> {
        let taker = |&(weight, min, max): &(f64, f64, f64)| Child { weight, min, max };
        water_fill(total, &takers.iter().map(taker).collect::<Vec<_>>())
    }

    const ANY: f64 = f64::INFINITY;

    #[test]
    fn a_min_is_a_floor_and_not_an_addition() {
        assert_eq!(parts(100.0, &[(1.0, 20.0, ANY), (1.0, 0.0, ANY)]), [50.0, 50.0]);
        assert_eq!(parts(100.0, &[(1.0, 70.0, ANY), (1.0, 0.0, ANY)]), [70.0, 30.0]);
    }

    #[test]
    fn what_nobody_may_take_is_left_over() {
        assert_eq!(parts(100.0, &[(1.0, 0.0, 10.0), (0.0, 5.0, ANY)]), [10.0, 5.0]);
    }

    #[test]
    fn mins_beyond_the_total_are_scaled_down() {
        assert_eq!(
            parts(10.0, &[(1.0, 30.0, ANY), (9.0, 10.0, ANY), (1.0, 0.0, ANY)]),
            [7.5, 2.5, 0.0]
        );
    }
}
