// SPDX-License-Identifier: MIT OR Apache-2.0
//! How the lengths of some intervals are spread.

use crate::model::{Bucket, Metric, Values};
use std::collections::BTreeMap;

/// A range of lengths, and how many intervals it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Bar {
    pub from_ns: u64,
    /// The first length that is not in it.
    pub to_ns: u64,
    pub count: u64,
}

#[derive(Clone, Default)]
pub(super) struct Spread(BTreeMap<Bucket, Values>);

impl Spread {
    pub fn add(&mut self, bucket: Bucket, values: Values) {
        *self.0.entry(bucket).or_default() += values;
    }

    /// The least length that `percent` of the intervals do not exceed, true within 10 %.
    ///
    /// It is the mean of its bucket, which is exact where the lengths are alike, unless that is too
    /// near one edge to stand for a length at the other.
    pub fn percentile(&self, percent: u64) -> Option<u64> {
        let count = |values: &Values| u128::from(values[Metric::Intervals]);
        let rank = (self.0.values().map(count).sum::<u128>() * u128::from(percent)).div_ceil(100);
        let mut below = 0;
        let (bucket, values) = self.0.iter().find(|(_, values)| {
            below += count(values);
            below >= rank.max(1)
        })?;
        let (least, most) = (bucket.range_ns().start, values[Metric::MaxNs]);
        let mean = values[Metric::TotalNs] / values[Metric::Intervals];
        Some(if below == rank {
            most
        } else {
            mean.min(least.saturating_add(least / 11))
                .max(most - most / 11)
        })
    }

    /// The buckets that have any, shortest first.
    pub fn bars(&self) -> Vec<Bar> {
        let bar = |(bucket, values): (&Bucket, &Values)| Bar {
            from_ns: bucket.range_ns().start,
            to_ns: bucket.range_ns().end,
            count: values[Metric::Intervals],
        };
        self.0.iter().map(bar).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_percentile_is_within_a_tenth() {
        // Most lengths at one edge of a bucket pull its mean away from those at the other.
        let lopsided = |few, many| [vec![few; 3], vec![many; 97]].concat();
        let growing = (0..500).map(|n| 1 + n * n * n).collect();
        for mut lengths in [lopsided(1024, 1151), lopsided(1151, 1024), growing, vec![5]] {
            let mut spread = Spread::default();
            for &ns in &lengths {
                let values = [
                    (Metric::Intervals, 1),
                    (Metric::TotalNs, ns),
                    (Metric::MaxNs, ns),
                ];
                spread.add(Bucket::of(ns), values.into());
            }
            lengths.sort_unstable();
            for percent in 1..=100 {
                let truth = lengths[(lengths.len() * percent).div_ceil(100) - 1];
                let given = spread.percentile(percent as u64).unwrap();
                assert!(
                    given.abs_diff(truth) * 10 <= truth,
                    "{percent} %: {given} for {truth}"
                );
            }
        }
    }
}
