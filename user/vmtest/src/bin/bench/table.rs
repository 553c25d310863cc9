// SPDX-License-Identifier: MIT OR Apache-2.0
//! The rows that set one figure beside a peer's, and judge their ratio.

use crate::{calls, captures, commands, histogram, hooks, large, memory, scaling, time};

/// A group's name, and what measures and prints its rows.
pub type Group = (&'static str, fn());

/// These only count in the guest, so the host's load cannot change them. The longest is first.
pub const COUNTED: [Group; 8] = [
    ("time", time::cost),
    ("calls", calls::run),
    ("latency", hooks::latency),
    ("switch", hooks::switch),
    ("tracepoint", hooks::tracepoint),
    ("lock", hooks::lock),
    ("work", hooks::work),
    ("commands", commands::run),
];

/// These go by the host's clock, and so run alone.
pub const TIMED: [Group; 7] = [
    ("memory", memory::run),
    ("capture-flat", captures::flat),
    ("capture-stacks", captures::with_stacks),
    ("capture-time", captures::with_times),
    ("kprof-read", histogram::run),
    ("scaling", scaling::run),
    ("capture-large", large::run),
];

/// What a figure must be, against its peer's.
#[derive(Clone, Copy)]
pub enum Target {
    /// The figure over the peer's is at most this.
    AtMost(f64),
    /// The figure over the peer's is at least this.
    AtLeast(f64),
    /// The peer's time over the figure is at least this.
    Faster(f64),
}

/// Prints a row: `own` and `theirs` are in `unit`, and `peer` says whose the latter is.
pub fn row(what: &str, unit: &str, own: f64, (peer, theirs): (&str, f64), target: Target) {
    let share = own / theirs;
    let (ratio, goal, met) = match target {
        Target::AtMost(most) => (format!("{share:.4}"), format!("<= {most}"), share <= most),
        Target::AtLeast(least) => (format!("{share:.4}"), format!(">= {least}"), share >= least),
        Target::Faster(least) => {
            let times = theirs / own;
            let ratio = format!("{times:.1} times as fast");
            (ratio, format!(">= {least}"), times >= least)
        }
    };
    let verdict = if met { "met" } else { "MISSED" };
    println!(
        "  {what:<26}{own:>10.1} {unit:<13}{peer:<18}{theirs:>10.1}  {ratio}, target {goal}: {verdict}"
    );
}
