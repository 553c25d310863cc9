// SPDX-License-Identifier: MIT OR Apache-2.0
//! Folded stacks: a line `root;caller;leaf count` for each chain.

use super::{Error, one_line};
use crate::profile::{Frame, Measure, Profile, Stacks};
use std::io::Write;

/// A frame's name, with nothing that a reader of folded stacks takes for syntax.
pub(super) fn name(profile: &Profile, frame: Frame) -> String {
    escape(&profile.frame_label(frame))
}

pub(super) fn escape(name: &str) -> String {
    let mut name = one_line(name).replace(';', ":");
    // A number at the end would be read as a second count, and `#` at the start as a comment.
    let stem = name
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
        .len();
    if name[..stem].ends_with(' ') {
        name.replace_range(stem - 1..stem, "_");
    }
    if name.starts_with('#') {
        name.replace_range(..1, "\\x23");
    }
    name
}

/// Writes each distinct chain once, in the order of its names.
pub fn write(profile: &Profile, measure: Measure, mut out: impl Write) -> Result<(), Error> {
    profile.require_stacks("the folded format")?;
    let names: Vec<_> = profile.frames().map(|frame| name(profile, frame)).collect();
    let mut sorted: Vec<_> = names.iter().collect();
    sorted.sort_unstable();
    let ranks: Vec<_> = (names.iter())
        .map(|name| sorted.partition_point(|other| *other < name))
        .collect();
    let order = |a: &[Frame], b: &[Frame]| {
        let rank = |frame: &Frame| ranks[frame.index()];
        a.iter().map(rank).cmp(b.iter().map(rank))
    };

    let stacks = Stacks::new(profile);
    let mut chains: Vec<_> = (stacks.chains())
        .map(|(chain, cost)| (chain, measure.of(cost)))
        .collect();
    chains.retain(|&(_, weight)| weight > 0);
    chains.sort_unstable_by(|a, b| order(a.0, b.0));
    for same in chains.chunk_by(|a, b| order(a.0, b.0).is_eq()) {
        let mut separator = "";
        for frame in same[0].0 {
            out.write_all(separator.as_bytes())?;
            out.write_all(names[frame.index()].as_bytes())?;
            separator = ";";
        }
        writeln!(
            out,
            " {}",
            same.iter().map(|&(_, weight)| weight).sum::<u64>()
        )?;
    }
    Ok(())
}
