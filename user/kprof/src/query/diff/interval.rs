// SPDX-License-Identifier: MIT OR Apache-2.0
//! What sampling noise leaves open about the ratio of two counts.
//!
//! Interrupts are taken to be Poisson counts. Given their sum, those of one side are then binomial,
//! and limits for its proportion are limits for the ratio. They come from the signed root of the
//! deviance at one count less, which never understates a binomial tail, even for a few samples.

/// An estimate from weighted interrupts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub amount: f64,
    pub interrupts: u64,
    variance: f64,
}

impl Tally {
    /// Adds `interrupts` that together stand for `amount`.
    pub fn add(&mut self, amount: f64, interrupts: u64) {
        self.amount += amount;
        self.interrupts += interrupts;
        self.variance += amount * amount / interrupts.max(1) as f64;
    }

    /// What one interrupt stands for. The heavier ones count for more, as they do in the noise.
    pub fn grain(&self) -> Option<f64> {
        (self.amount > 0.0).then(|| self.variance / self.amount)
    }
}

/// The point in `low..high` at which `is_below` stops holding.
fn bisect(mut low: f64, mut high: f64, is_below: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..60 {
        let middle = (low + high) / 2.0;
        *(if is_below(middle) {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    low
}

/// How many standard deviations a normal value strays beyond, either way, with this chance.
pub fn deviations(chance: f64) -> f64 {
    bisect(0.0, 40.0, |z| {
        libm::erfc(z / std::f64::consts::SQRT_2) > chance
    })
}

/// The least ratio of two Poisson means that the counts `top` and `bottom` allow.
fn least_ratio(top: f64, bottom: f64, deviations: f64) -> f64 {
    let (top, bottom) = (top - 1.0, bottom + 1.0);
    if top <= 0.0 {
        return 0.0;
    }
    let sum = top + bottom;
    let is_ruled_out = |log_ratio: f64| {
        let expected_bottom = sum / (1.0 + log_ratio.exp());
        let expected_top = sum / (1.0 + (-log_ratio).exp());
        let deviance = top * (top / expected_top).ln() + bottom * (bottom / expected_bottom).ln();
        2.0 * deviance > deviations * deviations
    };
    let seen = (top / bottom).ln();
    bisect(seen - 50.0, seen, is_ruled_out).exp()
}

/// Limits of after / before, either of which can be open. A side that has no interrupts takes its
/// grain from `usual_grains`.
pub fn ratio_limits(sides: [Tally; 2], usual_grains: [f64; 2], deviations: f64) -> (f64, f64) {
    let grains = [0, 1].map(|side| sides[side].grain().unwrap_or(usual_grains[side]));
    let [before, after] = [0, 1].map(|side| sides[side].amount / grains[side]);
    let scale = grains[1] / grains[0];
    (
        scale * least_ratio(after, before, deviations),
        scale / least_ratio(before, after, deviations),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deviations_are_the_normal_quantiles() {
        assert!((deviations(0.01) - 2.5758).abs() < 1e-4);
        assert!((deviations(1e-5) - 4.4172).abs() < 1e-4);
    }

    /// Adds up the exact chance of every outcome that would wrongly be called a rise.
    #[test]
    fn false_rises_stay_within_their_chance() {
        for (sum, share) in [(3, 0.01), (12, 0.5), (40, 0.02), (40, 0.98), (400, 0.3f64)] {
            let ln_factorial = |n: i32| libm::lgamma(f64::from(n + 1));
            let chance = |top: i32| {
                (ln_factorial(sum) - ln_factorial(top) - ln_factorial(sum - top)).exp()
                    * share.powi(top)
                    * (1.0 - share).powi(sum - top)
            };
            let is_rise = |&top: &i32| {
                least_ratio(top.into(), (sum - top).into(), deviations(0.01))
                    > share / (1.0 - share)
            };
            let wrong: f64 = (0..=sum).filter(is_rise).map(chance).sum();
            assert!(wrong <= 0.005, "{sum} at {share}: {wrong}");
            assert!(sum < 400 || wrong > 0.002, "needlessly wide: {wrong}");
        }
    }
}
