// SPDX-License-Identifier: MIT OR Apache-2.0
//! The layout of util-linux's readprofile, for the scripts that parse it.

use crate::model::{ImageId, Symbol};
use crate::query::{Function, Measure, Origin, Profile, Selection, Sites};
use crate::util::text::printable;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// readprofile's flags.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    /// `-a`: the functions and bins without samples too.
    pub all: bool,
    /// `-v`: addresses.
    pub verbose: bool,
    /// `-b`: the bins that have samples, under each function.
    pub bins: bool,
    /// `-s`: every bin, under each function.
    pub counters: bool,
}

/// Samples by the offset at which their bin starts.
type Bins = BTreeMap<u32, u64>;

/// Writes the functions in address order, modules' as `name[module]`, then the unknown and total.
///
/// The counts are of samples, or of calls or switches in a run that takes no samples.
pub fn write(out: &mut impl Write, selection: &Selection, layout: Layout) -> io::Result<()> {
    let selection = selection.led_by(Some(Measure::Samples));
    let (profile, part) = (selection.profile, selection.first());
    let (capture, sites) = (profile.capture, Sites::new(profile, part.table));
    let step = capture.machine.step.max(1);
    let mut bins = vec![Bins::new(); profile.functions().len()];
    for row in part.rows() {
        let site = sites.of(&row);
        if let Some((function, at)) = profile
            .functions_of(&row)
            .find(|&(id, _)| site == id.into())
        {
            let bin = bins[function.0 as usize].entry(at.offset() / step * step);
            *bin.or_default() += row.values[part.table.count()];
        }
    }
    let (mut total, mut unknown) = (0, 0);
    for (function, bins) in profile.functions().iter().zip(&bins) {
        let samples: u64 = bins.values().sum();
        if let Origin::Symbol(symbol) = function.origin {
            total += samples;
            if samples > 0 || layout.all || (layout.bins && layout.verbose) {
                write_function(out, profile, (function, symbol), bins, layout)?;
            }
        } else {
            unknown += samples;
        }
    }
    writeln!(out, "{unknown:6} *unknown*")?;
    let text_size = capture.image(ImageId::VMLINUX).text_size;
    write_line(out, layout, 0, "total", total, text_size)
}

fn write_line(
    out: &mut impl Write,
    layout: Layout,
    address: u64,
    name: &str,
    samples: u64,
    size: u32,
) -> io::Result<()> {
    let load = samples as f64 / f64::from(size.max(1));
    if layout.verbose {
        writeln!(out, "{address:016x} {name:40} {samples:6} {load:8.4}")
    } else {
        writeln!(out, "{samples:6} {name:40} {load:8.4}")
    }
}

fn write_function(
    out: &mut impl Write,
    profile: &Profile,
    (function, symbol): (&Function, &Symbol),
    bins: &Bins,
    layout: Layout,
) -> io::Result<()> {
    let image = profile.capture.image(function.image);
    let name = match function.image {
        ImageId::VMLINUX => function.name.clone(),
        other => {
            let image = profile.image_label(other).trim_matches(['[', ']']);
            format!("{}[{image}]", function.name)
        }
    };
    let name = printable(&name);
    let samples = bins.values().sum();
    let step = profile.capture.machine.step.max(1);
    // The function's own bins, and any before them that were counted for it.
    let every_bin = || {
        let own = symbol
            .offset
            .checked_next_multiple_of(step)
            .unwrap_or(u32::MAX);
        let earlier = bins.range(..own).map(|(&bin, _)| bin);
        let own = (own..symbol.offset.saturating_add(symbol.size)).step_by(step as usize);
        earlier
            .chain(own)
            .map(|bin| (bin, bins.get(&bin).copied().unwrap_or(0)))
    };
    if layout.bins {
        if samples > 0 || layout.all {
            writeln!(out, "{name}:")?;
            for (bin, count) in every_bin().filter(|&(_, count)| count > 0 || layout.all) {
                writeln!(out, "\t{:x}\t{count}", image.link_address(bin))?;
            }
        }
        if samples > 0 || layout.verbose {
            writeln!(out, "  total\t\t\t\t{samples}")?;
        }
        return Ok(());
    }
    let address = image.link_address(symbol.offset);
    write_line(out, layout, address, &name, samples, symbol.size)?;
    if layout.counters {
        for (bin, count) in every_bin() {
            let offset = match bin.checked_sub(symbol.offset) {
                Some(0) => "+0".into(),
                Some(offset) => format!("+{offset:#x}"),
                None => format!("-{:#x}", symbol.offset - bin),
            };
            writeln!(
                out,
                "\t{:#x}\t{name}{offset}\t{count}",
                image.link_address(bin)
            )?;
        }
    }
    Ok(())
}
