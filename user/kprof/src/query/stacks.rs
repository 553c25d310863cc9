// SPDX-License-Identifier: MIT OR Apache-2.0
//! Rows as chains of functions, and what each function and each call accounts for.

use super::frame::Frame;
use super::profile::Profile;
use crate::model::{Capture, Metric, Row, StackEnd, StackId, Values};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// How many samples or sleeps had a walk that ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct StackEnds {
    pub root: u64,
    pub too_deep: u64,
    pub broken: u64,
}

impl StackEnds {
    /// Each row counts for its `count`.
    pub fn of(capture: &Capture, rows: impl Iterator<Item = Row>, count: Metric) -> Self {
        let mut ends = Self::default();
        for row in rows {
            match capture.stack(row.stack).end {
                StackEnd::None => {}
                StackEnd::Root => ends.root += row.values[count],
                StackEnd::TooDeep => ends.too_deep += row.values[count],
                StackEnd::Broken => ends.broken += row.values[count],
            }
        }
        ends
    }
}

/// A function's part of a profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    /// Of the chains that end in it.
    pub own: Values,
    /// Of the chains that hold it, however often.
    pub total: Values,
}

/// A caller and its callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edge {
    pub caller: Frame,
    pub callee: Frame,
}

/// Chains of frames, each with its values. Chains that differ only in their call sites can repeat.
pub struct Stacks {
    frames: Vec<Frame>,
    chains: Vec<(Range<usize>, Values)>,
    frame_count: usize,
}

impl Stacks {
    /// A row of a table without stacks is a chain of one.
    pub fn new(profile: &Profile, rows: impl IntoIterator<Item = Row>) -> Self {
        let mut sums = FxHashMap::<(StackId, Frame), Values>::default();
        for row in rows {
            *sums
                .entry((row.stack, profile.leaf(&row).into()))
                .or_default() += row.values;
        }
        let mut leaves = Vec::from_iter(sums);
        leaves.sort_unstable_by_key(|&(leaf, _)| leaf);

        let mut frames = Vec::new();
        let mut chain = |((stack, leaf), values)| {
            let start = frames.len();
            frames.extend(profile.chain(leaf, stack));
            (start..frames.len(), values)
        };
        let chains = leaves.into_iter().map(&mut chain).collect();
        Self {
            frames,
            chains,
            frame_count: profile.frames().len(),
        }
    }

    /// Each chain, from its root to its leaf. None is empty.
    pub fn chains(&self) -> impl ExactSizeIterator<Item = (&[Frame], Values)> {
        (0..self.chains.len()).map(|index| self.chain(index))
    }

    pub(super) fn chain(&self, index: usize) -> (&[Frame], Values) {
        let (range, values) = &self.chains[index];
        (&self.frames[range.clone()], *values)
    }

    pub fn total(&self) -> Values {
        self.chains.iter().map(|&(_, values)| values).sum()
    }

    /// One frame's share.
    pub fn share(&self, frame: Frame) -> Share {
        let mut share = Share::default();
        for (chain, values) in self.chains().filter(|(chain, _)| chain.contains(&frame)) {
            share.total += values;
            if chain.last() == Some(&frame) {
                share.own += values;
            }
        }
        share
    }

    /// Every frame's share, by [`Frame::index`].
    pub fn shares(&self) -> Vec<Share> {
        let mut shares = vec![Share::default(); self.frame_count];
        let mut last_chain = vec![usize::MAX; self.frame_count];
        for (index, (chain, values)) in self.chains().enumerate() {
            shares[chain[chain.len() - 1].index()].own += values;
            for frame in chain {
                if std::mem::replace(&mut last_chain[frame.index()], index) != index {
                    shares[frame.index()].total += values;
                }
            }
        }
        shares
    }

    /// The calls that `keep` accepts, in order, each with the values of the chains that hold it,
    /// however often.
    pub fn edges(&self, keep: impl Fn(Edge) -> bool) -> Vec<(Edge, Values)> {
        let mut edges = FxHashMap::<Edge, (Values, usize)>::default();
        for (index, (chain, values)) in self.chains().enumerate() {
            let calls = chain.windows(2).map(|pair| Edge {
                caller: pair[0],
                callee: pair[1],
            });
            for edge in calls.filter(|&edge| keep(edge)) {
                let (sum, last_chain) =
                    edges.entry(edge).or_insert((Values::default(), usize::MAX));
                if std::mem::replace(last_chain, index) != index {
                    *sum += values;
                }
            }
        }
        let mut edges: Vec<_> = edges
            .into_iter()
            .map(|(e, (values, _))| (e, values))
            .collect();
        edges.sort_unstable_by_key(|&(edge, _)| edge);
        edges
    }
}

/// The counted calls from each function to each other, in order. A caller that was not kept is the
/// unknown image's `[unknown]`.
pub fn counted_calls(profile: &Profile, rows: impl Iterator<Item = Row>) -> Vec<(Edge, Values)> {
    let mut edges = BTreeMap::new();
    for row in rows {
        let edge = Edge {
            caller: profile.function_at(row.caller).into(),
            callee: profile.leaf(&row).into(),
        };
        *edges.entry(edge).or_default() += row.values;
    }
    edges.into_iter().collect()
}
