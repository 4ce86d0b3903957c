//! Water-filling: divides one resource among a queue's children by weight, within their bounds.

pub struct Child {
    /// How many equal children this one stands for.
    pub count: f64,
    pub weight: f64,
    pub min: f64,
    pub max: f64,
}

impl Child {
    fn share_at(&self, rate: f64) -> f64 {
        (self.weight * rate).clamp(self.min, self.max)
    }

    fn sum_at(&self, rate: f64) -> f64 {
        self.count * self.share_at(rate)
    }

    /// The rates at which the child's share rises above its min, and reaches its max.
    fn breakpoints(&self) -> (f64, f64) {
        (self.min / self.weight, self.max / self.weight)
    }
}

/// Gives each child `clamp(weight * rate, min, max)` at the largest rate that `total` allows.
///
/// The sum is linear in the rate between two breakpoints, so a search among the breakpoints and one
/// division find the rate, without the error of a bisection.
pub fn water_fill(total: f64, children: &[Child]) -> Vec<f64> {
    let sum_at = |rate| children.iter().map(|child| child.sum_at(rate)).sum::<f64>();
    let mins = sum_at(0.0);
    if mins > total {
        return children.iter().map(|child| child.min * total / mins).collect();
    }
    let weighted = children.iter().filter(|child| child.weight > 0.0);
    let mut breakpoints: Vec<_> =
        weighted.flat_map(|child| <[f64; 2]>::from(child.breakpoints())).collect();
    breakpoints.retain(|breakpoint| breakpoint.is_finite() && *breakpoint > 0.0);
    breakpoints.sort_by(f64::total_cmp);
    let affordable = breakpoints.partition_point(|&breakpoint| sum_at(breakpoint) <= total);
    let breakpoint = affordable.checked_sub(1).map_or(0.0, |last| breakpoints[last]);

    let grows = |child: &Child| {
        child.weight > 0.0 && (child.breakpoints().0..child.breakpoints().1).contains(&breakpoint)
    };
    let weight: f64 =
        children.iter().filter(|child| grows(child)).map(|child| child.count * child.weight).sum();
    let fixed: f64 =
        children.iter().filter(|child| !grows(child)).map(|child| child.sum_at(breakpoint)).sum();
    let rate = |child| if grows(child) { (total - fixed) / weight } else { breakpoint };
    children.iter().map(|child| child.share_at(rate(child))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(total: f64, children: &[(f64, f64, f64)]) -> Vec<f64> {
        let child = |&(weight, min, max): &(f64, f64, f64)| Child { count: 1.0, weight, min, max };
        water_fill(total, &children.iter().map(child).collect::<Vec<_>>())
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
