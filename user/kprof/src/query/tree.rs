// SPDX-License-Identifier: MIT OR Apache-2.0
//! The call tree. Its nodes are made as they are opened, so that a view pays for what it shows.

use super::frame::Frame;
use super::measure::Measure;
use super::stacks::Stacks;
use crate::model::Values;
use std::cmp::Reverse;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the roots to what they call.
    TopDown,
    /// From the sampled functions to their callers.
    BottomUp,
}

/// The chains that begin alike, up to and including `frame`.
#[derive(Clone, Debug)]
pub struct Node {
    pub frame: Frame,
    /// 0 for a root.
    pub depth: usize,
    /// The part of `total` whose leaf is this node.
    pub own: Values,
    pub total: Values,
    /// In [`Tree::order`].
    members: Range<usize>,
}

pub struct Tree<'p> {
    stacks: Stacks<'p>,
    direction: Direction,
    measure: Measure,
    /// The chains' indexes. Each opened node's members are sorted by their next frame.
    order: Vec<(Option<Frame>, u32)>,
}

impl<'p> Tree<'p> {
    pub fn new(stacks: Stacks<'p>, direction: Direction, measure: Measure) -> Self {
        let indexes = 0..stacks.chains().len() as u32;
        Self {
            stacks,
            direction,
            measure,
            order: indexes.map(|index| (None, index)).collect(),
        }
    }

    /// The nodes below `parent`, or the roots, largest first. Opening a node again leaves the
    /// nodes below it valid.
    fn children(&mut self, parent: Option<&Node>) -> Vec<Node> {
        let (members, depth) = match parent {
            Some(node) => (node.members.clone(), node.depth + 1),
            None => (0..self.order.len(), 0),
        };
        let (stacks, mut start) = (&self.stacks, members.start);
        let members = &mut self.order[members];
        for (next, index) in members.iter_mut() {
            let chain = &stacks.chains()[*index as usize];
            *next = match self.direction {
                Direction::TopDown => stacks
                    .height(chain)
                    .checked_sub(depth)
                    .and_then(|steps| stacks.above(chain, steps)),
                Direction::BottomUp => stacks.above(chain, depth),
            };
        }
        members.sort_by_key(|&(next, _)| next);

        let mut children = Vec::new();
        for group in members.chunk_by(|a, b| a.0 == b.0) {
            let members = start..start + group.len();
            start = members.end;
            let Some(frame) = group[0].0 else { continue };
            let (mut own, mut total) = (Values::default(), Values::default());
            for &(_, index) in group {
                let chain = &stacks.chains()[index as usize];
                let leaf_depth = match self.direction {
                    Direction::TopDown => stacks.height(chain),
                    Direction::BottomUp => 0,
                };
                if depth == leaf_depth {
                    own += chain.values;
                }
                total += chain.values;
            }
            children.push(Node {
                frame,
                depth,
                own,
                total,
                members,
            });
        }
        children.sort_by_key(|node| Reverse(self.measure.of(node.total)));
        children
    }

    /// Each node that measures `least` or more, before the nodes below it.
    pub fn walk(mut self, least: u64) -> impl Iterator<Item = Node> {
        let mut open = move |parent: Option<&Node>| {
            let mut children = self.children(parent);
            children.retain(|node| self.measure.of(node.total) >= least);
            children.into_iter().rev()
        };
        let mut pending = Vec::from_iter(open(None));
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(open(Some(&node)));
            Some(node)
        })
    }
}
