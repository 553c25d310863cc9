// SPDX-License-Identifier: MIT OR Apache-2.0
//! The layout of SGI kernprof's `-i`.

use crate::model::ImageKind;
use crate::query::{Measure, Selection, Sites};
use crate::util::text::printable;
use std::io::{self, Write};

/// Writes `name [address]: count` for each function with hits, in address order.
///
/// The count is of samples, or of calls or switches in a mode that takes no samples. The kernel's
/// addresses are those of its map; a module's are where it last was in memory.
pub fn write(out: &mut impl Write, selection: &Selection) -> io::Result<()> {
    let selection = selection.led_by(Some(Measure::Samples));
    let (profile, part) = (selection.profile, selection.first());
    let (capture, sites) = (profile.capture, Sites::new(profile, part.table));
    let mut counts = vec![0; profile.functions().len()];
    for row in part.rows() {
        if let Some(function) = sites.of(&row).function() {
            counts[function.0 as usize] += row.values[part.table.count()];
        }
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
