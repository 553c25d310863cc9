// SPDX-License-Identifier: MIT OR Apache-2.0
//! Finds the stretches of one function's counts that a steady rate does not explain.
//!
//! The counts are first cut into episodes: the likeliest way to give some stretches a higher rate,
//! if each such stretch has a price. An episode is then a burst if it stands out from the rest of
//! the run, which may well vary more than a Poisson count does, as when tasks take turns on a CPU.
//! Such turns can be long, so it is compared with stretches of up to its own length.

use super::usual::Usual;
use std::ops::Range;

/// A burst has at least this many times the function's mean rate.
const LEAST_RATIO: f64 = 2.5;
/// So many episodes are rare, and more are as long as they take this share of the run. The rest are
/// how the function usually behaves.
const RARE_EPISODES: usize = 8;
const RARE_SHARE: f64 = 0.05;

/// What a function has in one slice.
#[derive(Clone, Copy)]
pub(super) struct Count {
    pub slice: u32,
    pub samples: u64,
    pub interrupts: u64,
}

/// The slices in which a function has samples, in order.
pub(super) struct Series<'a> {
    pub counts: &'a [Count],
    /// How many slices there are in all. They are numbered from 0, with no gaps.
    pub slices: u64,
    /// The slices before which time has been left out. No episode reaches across one.
    pub seams: &'a [u32],
}

#[derive(Clone, Debug)]
pub(super) struct Episode {
    pub slices: Range<u64>,
    pub samples: u64,
    /// What those slices would have at the rate of the rest of the run.
    pub expected: f64,
    /// The logarithm of how much likelier its own rate makes it than the function's mean does.
    pub evidence: f64,
}

impl Episode {
    /// `counts` is not empty, and the function has `mean` samples a slice.
    fn of(counts: &[Count], mean: f64) -> Self {
        let slices = counts[0].slice.into()..u64::from(counts[counts.len() - 1].slice) + 1;
        let samples = sum_of(counts);
        let (seen, expected) = (samples as f64, mean * width(&slices));
        Self {
            evidence: seen * (seen / expected).ln() - (seen - expected),
            slices,
            samples,
            expected,
        }
    }

    /// Whether it has `evidence` enough, where single slices vary by `dispersion`.
    fn stands_out(&self, dispersion: f64, evidence: f64) -> bool {
        self.samples as f64 >= LEAST_RATIO * self.expected && self.evidence / dispersion >= evidence
    }

    /// Itself, judged against the `usual` rate and the `swings` of stretches up to its own length.
    fn among_swings(&self, usual: f64, dispersion: f64, swings: &[f64]) -> Self {
        let scales = (self.slices.end - self.slices.start).ilog2() as usize;
        let dispersion = swings
            .iter()
            .take(scales)
            .fold(dispersion, |a, &b| a.max(b));
        Self {
            expected: usual * width(&self.slices),
            evidence: self.evidence / dispersion,
            ..self.clone()
        }
    }
}

/// The best way so far to cut the counts, of those that end in an episode at one rate.
#[derive(Clone, Copy)]
struct Open {
    /// What a sample adds to the score, and what a slice takes from it.
    gain: f64,
    cost: f64,
    score: f64,
    /// An index into the counts, and one into the episodes that have been closed.
    first: usize,
    before: Option<usize>,
}

fn width(slices: &Range<u64>) -> f64 {
    (slices.end - slices.start) as f64
}

impl Series<'_> {
    /// Those with at least this `evidence`.
    pub fn bursts(&self, evidence: f64) -> Vec<Episode> {
        let least_dispersion = grain(self.counts);
        let episodes = self.episodes(evidence / 2.0 * least_dispersion);
        if episodes.is_empty() {
            return Vec::new();
        }
        let rare = self.count_rare(episodes.iter().map(|(episode, _)| &episode.slices));
        let rest = self.without(episodes[..rare].iter().map(|one| &one.0.slices));
        let dispersion = rest.dispersion().max(least_dispersion);
        let (mut unusual, mut found) = (Vec::new(), Vec::new());
        for (rank, (episode, counts)) in episodes.iter().enumerate() {
            // While the period is stretched, a few interrupts stand for many samples.
            let dispersion = dispersion.max(grain(counts));
            let stands_out = episode.stands_out(dispersion, evidence);
            unusual.extend((stands_out || rank < rare).then_some(&episode.slices));
            found.extend(stands_out.then_some((episode, dispersion)));
        }
        if found.is_empty() {
            return Vec::new();
        }
        let (usual, swings) = (rest.mean(), self.without(unusual.into_iter()).swings());
        let judged = (found.into_iter())
            .map(|(episode, dispersion)| episode.among_swings(usual, dispersion, &swings));
        judged.filter(|one| one.evidence >= evidence).collect()
    }

    /// The episodes and their counts, strongest first, if each has this `price`.
    fn episodes(&self, price: f64) -> Vec<(Episode, &[Count])> {
        let mean = sum_of(self.counts) as f64 / self.slices as f64;
        let parts = self
            .cut(mean, price)
            .into_iter()
            .map(|part| &self.counts[part]);
        let mut episodes = Vec::from_iter(parts.map(|counts| (Episode::of(counts, mean), counts)));
        episodes.sort_by(|a, b| b.0.evidence.total_cmp(&a.0.evidence));
        episodes
    }

    fn without<'e>(&self, episodes: impl Iterator<Item = &'e Range<u64>>) -> Usual {
        let counts = self.counts.iter().map(|c| (c.slice.into(), c.samples));
        Usual::without(counts, self.slices, episodes)
    }

    /// How many of the `episodes`, strongest first, are rare.
    fn count_rare<'e>(&self, episodes: impl Iterator<Item = &'e Range<u64>>) -> usize {
        let (all, mut taken) = (self.slices as f64, 0.0);
        let is_rare = |&(rank, slices): &(usize, &Range<u64>)| {
            taken += width(slices);
            taken < all && (rank < RARE_EPISODES || taken <= all * RARE_SHARE)
        };
        episodes.enumerate().take_while(is_rare).count()
    }

    /// The parts of the counts that are episodes, if each has this `price`.
    fn cut(&self, mean: f64, price: f64) -> Vec<Range<usize>> {
        let most = self.counts.iter().map(|count| count.samples).max();
        let most = most.unwrap_or(0) as f64 / mean;
        let ratios = std::iter::successors(Some(LEAST_RATIO), |ratio| Some(2.0 * ratio));
        let mut rates =
            Vec::from_iter(ratios.take_while(|&ratio| ratio <= most).map(|ratio| Open {
                gain: ratio.ln(),
                cost: (ratio - 1.0) * mean,
                score: f64::NEG_INFINITY,
                first: 0,
                before: None,
            }));
        let mut closed = Vec::<(Range<usize>, Option<usize>)>::new();
        let (mut best, mut last, mut previous) = (0.0, None, 0);
        for (
            index,
            &Count {
                slice,
                samples: count,
                ..
            },
        ) in self.counts.iter().enumerate()
        {
            if self
                .seams
                .iter()
                .any(|&seam| previous < seam && seam <= slice)
            {
                rates
                    .iter_mut()
                    .for_each(|open| open.score = f64::NEG_INFINITY);
            }
            let gap = f64::from(slice - std::mem::replace(&mut previous, slice));
            for open in &mut rates {
                let anew = best - price - open.cost;
                open.score -= gap * open.cost;
                if anew > open.score {
                    (open.score, open.first, open.before) = (anew, index, last);
                }
                open.score += count as f64 * open.gain;
            }
            let leader = rates.iter().max_by(|a, b| a.score.total_cmp(&b.score));
            if let Some(leader) = leader.filter(|leader| leader.score > best) {
                (best, last) = (leader.score, Some(closed.len()));
                closed.push((leader.first..index + 1, leader.before));
            }
        }
        let chain = std::iter::successors(last, |&at| closed[at].1);
        let mut parts = Vec::from_iter(chain.map(|at| closed[at].0.clone()));
        // A burst whose rate changes is still one.
        parts.dedup_by(|earlier, later| {
            let next = self.counts[later.start].slice;
            let touches =
                self.counts[earlier.end - 1].slice + 1 == next && !self.seams.contains(&next);
            later.start = if touches { earlier.start } else { later.start };
            touches
        });
        parts
    }
}

fn sum_of(counts: &[Count]) -> u64 {
    counts.iter().map(|count| count.samples).sum()
}

/// How many samples the interrupt of a typical sample stands for.
fn grain(counts: &[Count]) -> f64 {
    let weighed = |count: &Count| (count.samples as f64).powi(2) / count.interrupts.max(1) as f64;
    (counts.iter().map(weighed).sum::<f64>() / sum_of(counts) as f64).max(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVIDENCE: f64 = 15.0;

    fn bursts(counts: impl Iterator<Item = u64>) -> Vec<Range<u64>> {
        weighed_bursts(counts.map(|count| (count, count)))
    }

    /// Each slice has its samples and its interrupts.
    fn weighed_bursts(counts: impl Iterator<Item = (u64, u64)>) -> Vec<Range<u64>> {
        let count = |(slice, (samples, interrupts))| Count {
            slice,
            samples,
            interrupts,
        };
        let all = Vec::from_iter((0..).zip(counts).map(count));
        let series = Series {
            counts: &Vec::from_iter(all.iter().copied().filter(|count| count.samples > 0)),
            slices: all.len() as u64,
            seams: &[],
        };
        let mut found = Vec::from_iter(series.bursts(EVIDENCE).into_iter().map(|one| one.slices));
        found.sort_by_key(|slices| slices.start);
        found
    }

    #[test]
    fn tells_close_stalls_apart_with_and_without_a_background() {
        for background in [0, 1] {
            let count = |slice| match slice {
                100..103 | 110..113 => 12,
                _ => background,
            };
            assert_eq!(bursts((0..300).map(count)), [100..103, 110..113]);
        }
    }

    #[test]
    fn a_stall_that_recurs_is_listed_each_time_unless_it_is_the_load() {
        let every = |period| bursts((0..6000).map(|slice| 10 * u64::from(slice % period < 3)));
        assert_eq!((every(100).len(), every(24).len()), (60, 0));
    }

    #[test]
    fn one_heavy_interrupt_is_none() {
        let with = |interrupts| {
            let count = |slice| {
                if slice == 100 {
                    (30, interrupts)
                } else {
                    (1, 1)
                }
            };
            weighed_bursts((0..300).map(count)).len()
        };
        assert_eq!([with(1), with(30)], [0, 1]);
    }

    #[test]
    fn a_load_that_takes_half_of_the_run_is_none() {
        assert_eq!(bursts((0..300).map(|slice| 500 * (slice / 150))), []);
    }

    #[test]
    fn a_long_turn_on_a_cpu_is_none_among_other_long_turns() {
        let with = |usual: [u64; 4], peak| {
            let count = |slice| match slice {
                96..108 => peak,
                _ => usual[slice / 12 % 4],
            };
            bursts((0..300).map(count)).len()
        };
        let (even, in_turns) = ([4; 4], [2, 3, 6, 5]);
        assert_eq!(
            [with(even, 12), with(in_turns, 12), with(in_turns, 40)],
            [1, 0, 1]
        );
    }

    #[test]
    fn long_stalls_do_not_hide_each_other() {
        let count = |slice| 10 * u64::from(slice < 800 && slice % 80 < 16);
        assert_eq!(bursts((0..1000).map(count)).len(), 10);
    }

    #[test]
    fn a_step_in_the_load_hides_no_long_stall() {
        for (length, rate) in [(8, 40), (16, 40), (32, 40), (32, 60)] {
            let count = |slice| match slice {
                ..200 => 0,
                _ if (400..400 + length).contains(&slice) => rate,
                _ => 10,
            };
            let found = bursts((0..600).map(count));
            assert_eq!(found.first(), Some(&(400..400 + length)));
        }
    }

    #[test]
    fn chance_seldom_makes_one() {
        let mut state = 1_u64;
        let mut is_hit = |per_mille: u64| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            (state >> 33) % 1000 < per_mille
        };
        let runs = (0..2000).map(|run| {
            let share = [1, 5, 30, 200][run % 4];
            bursts((0..300).map(|_| (0..10).filter(|_| is_hit(share)).count() as u64)).len()
        });
        assert!(runs.sum::<usize>() <= 1);
    }
}
