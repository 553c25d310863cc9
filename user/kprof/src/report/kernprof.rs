// SPDX-License-Identifier: MIT OR Apache-2.0
//! The layout of SGI kernprof's `-i`.

use crate::capture::ImageKind;
use crate::profile::Profile;
use crate::text::printable;
use std::io::{self, Write};

/// Writes `name [address]: count` for each function with hits, in address order.
///
/// The count is of samples, or of calls or switches in a mode that takes no samples. The kernel's
/// addresses are those of its map; a module's are where it last was in memory.
pub fn write(out: &mut impl Write, profile: &Profile) -> io::Result<()> {
    let capture = profile.capture;
    let mut counts = vec![0u64; profile.functions().len()];
    let samples = capture.rows.iter().map(|r| (profile.leaf(r), r.weight));
    let calls = (capture.arcs.iter())
        .filter(|_| !capture.mode().takes_samples())
        .map(|arc| (profile.function_at(arc.callee), arc.calls));
    let sleeps = (capture.sleeps.iter()).map(|s| (profile.function_at(s.location), s.count));
    for (function, count) in samples.chain(calls).chain(sleeps) {
        let sum = &mut counts[function.0 as usize];
        *sum = sum.saturating_add(count);
    }
    for (function, count) in profile.functions().iter().zip(counts) {
        let image = capture.image(function.image);
        let address = function.symbol().map_or(0, |symbol| match image.kind {
            ImageKind::Module if symbol.offset < image.text_size => {
                image.runtime_base.wrapping_add(symbol.offset.into())
            }
            _ => image.link_address(symbol.offset),
        });
        if count > 0 {
            writeln!(
                out,
                "{} [{address:016x}]: {count}",
                printable(&function.name)
            )?;
        }
    }
    Ok(())
}
