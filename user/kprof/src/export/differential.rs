// SPDX-License-Identifier: MIT OR Apache-2.0
//! A flame graph of the later of two profiles, coloured by how each function changed.

use super::{Error, folded};
use crate::diff::{Diff, lasting_name};
use crate::profile::{Frame, Stacks, has_stacks};
use inferno::flamegraph::color::{BackgroundColor, Color};
use inferno::flamegraph::{Options, TextTruncateDirection, from_lines};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::io::Write;

/// Unless both profiles have stacks, each function stands on its image.
pub fn write(diff: &Diff, out: impl Write) -> Result<(), Error> {
    let with_stacks = (diff.profiles.iter()).all(|profile| has_stacks(profile.capture.mode()));
    let significant = diff.changes.iter().filter(|change| change.is_significant());
    let significant: FxHashSet<_> = significant.map(|change| &change.name).collect();

    // Each chain's amount on both sides, and whether its leaf really changed.
    let mut chains = BTreeMap::<String, ([f64; 2], bool)>::new();
    for (side, profile) in diff.profiles.into_iter().enumerate() {
        let describe = |frame: Frame| {
            let Some(name) = frame.function().map(|id| lasting_name(profile, id)) else {
                return (profile.frame_name(frame).to_owned(), false);
            };
            let (image, symbol) = &name;
            let label = match image.trim_matches(['[', ']']) {
                _ if !with_stacks => [image, symbol].map(|name| folded::escape(name)).join(";"),
                "vmlinux" => folded::escape(symbol),
                image => folded::escape(&format!("{symbol} [{image}]")),
            };
            (label, significant.contains(&name))
        };
        let frames: Vec<_> = profile.frames().map(describe).collect();
        for (chain, cost) in Stacks::new(profile).chains() {
            let leaf = chain.len() - 1;
            let shown = &chain[if with_stacks { 0 } else { leaf }..];
            let labels: Vec<_> = shown.iter().map(|f| frames[f.index()].0.as_str()).collect();
            let (amounts, changed) = chains.entry(labels.join(";")).or_default();
            amounts[side] += cost.count as f64 * diff.scales[side];
            *changed = frames[chain[leaf].index()].1;
        }
    }
    // In the later profile's own samples, so that no width is rounded.
    let line = |(chain, (amounts, changed)): (String, ([f64; 2], bool))| {
        let [before, after] = amounts.map(|amount| (amount / diff.scales[1]).round());
        format!("{chain} {} {after}", if changed { before } else { after })
    };
    let lines: Vec<_> = chains.into_iter().map(line).collect();

    let mut options = Options::default();
    options.title = "Kernel profile: the change".into();
    options.subtitle =
        Some("Widths are after. Red grew, blue shrank, and white is within sampling noise.".into());
    options.bgcolors = Some(BackgroundColor::Flat(Color::new(225, 225, 225)));
    options.text_truncate_direction = TextTruncateDirection::Right;
    Ok(from_lines(
        &mut options,
        lines.iter().map(String::as_str),
        out,
    )?)
}
