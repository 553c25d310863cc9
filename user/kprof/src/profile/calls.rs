// SPDX-License-Identifier: MIT OR Apache-2.0
//! Counted calls, by function.

use super::{Edge, Profile};
use std::collections::BTreeMap;

impl Profile<'_> {
    /// The calls that each frame received, by [`super::Frame::index`].
    pub fn calls(&self) -> Vec<u64> {
        let mut calls = vec![0; self.frames().len()];
        for arc in &self.capture.arcs {
            calls[super::Frame::from(self.function_at(arc.callee)).index()] += arc.calls;
        }
        calls
    }

    /// The calls from each function to each other, in order. A caller that was not kept is the
    /// unknown image's `[unknown]`.
    pub fn call_edges(&self) -> Vec<(Edge, u64)> {
        let mut edges = BTreeMap::new();
        for arc in &self.capture.arcs {
            let edge = Edge {
                caller: self.function_at(arc.caller).into(),
                callee: self.function_at(arc.callee).into(),
            };
            *edges.entry(edge).or_default() += arc.calls;
        }
        edges.into_iter().collect()
    }
}
