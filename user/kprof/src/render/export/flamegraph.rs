// SPDX-License-Identifier: MIT OR Apache-2.0
//! An interactive SVG flame graph, with a hue for each image.

use super::error::Error;
use super::folded;
use super::names::describe;
use crate::model::{ImageId, ImageKind};
use crate::query::{Frame, Measure, Profile, Selection};
use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{Options, TextTruncateDirection, from_lines};
use std::io::Write;

type Rgb = [u8; 3];

const KERNEL: Rgb = [240, 160, 80];
const UNKNOWN: Rgb = [195, 195, 195];
const MARK: Rgb = [235, 110, 110];
/// For the other images, in turn. Black text is readable on each.
const OTHERS: [Rgb; 8] = [
    [110, 175, 235],
    [125, 205, 125],
    [195, 150, 230],
    [95, 205, 200],
    [235, 150, 195],
    [215, 215, 95],
    [155, 160, 235],
    [185, 160, 130],
];

pub fn write(
    selection: &Selection,
    stacks: &folded::Options,
    out: impl Write,
) -> Result<(), Error> {
    let table = selection.with_stacks("a flame graph")?.table;
    let mut lines = Vec::new();
    folded::write(selection, stacks, &mut lines)?;
    if lines.is_empty() {
        return Err(Error::Empty);
    }
    let measure = Measure::for_table(table, stacks.measure);
    let title = match measure {
        Measure::Samples | Measure::Calls => "Kernel profile",
        Measure::Switches => "Where tasks left the CPU",
        Measure::Intervals => "Timed intervals",
        Measure::Spent => "Time spent",
        Measure::Delay => "Delay from queueing",
        Measure::Asleep => "Time asleep",
        Measure::Waiting => "Time waiting for a CPU",
        Measure::OffCpu => "Time off the CPU",
    };
    let unit = if measure.is_time() {
        "ns"
    } else {
        measure.words()
    };
    let lines = String::from_utf8_lossy(&lines);
    let mut palette = palette(selection.profile);
    for label in lines
        .lines()
        .flat_map(|line| line.split(';').take(stacks.by.len()))
    {
        if palette.get(label).is_none() {
            palette.insert(label, Color::from(UNKNOWN));
        }
    }
    let mut options = Options::default();
    options.title = title.into();
    options.subtitle = Some(describe(selection));
    options.count_name = unit.into();
    options.palette_map = Some(&mut palette);
    options.bgcolors = Some(BackgroundColor::Flat(Color::new(250, 250, 250)));
    options.text_truncate_direction = TextTruncateDirection::Right;
    Ok(from_lines(&mut options, lines.lines(), out)?)
}

fn palette(profile: &Profile) -> PaletteMap {
    // Images that the capture has no code of take no hue from those that it has.
    let mut others = OTHERS.into_iter().cycle();
    let hues: Vec<_> = (0..)
        .map(ImageId)
        .zip(&profile.capture.images)
        .map(|(id, image)| match image.kind {
            ImageKind::Kernel => KERNEL,
            _ if image.symbols.is_empty() && id != ImageId::USER => UNKNOWN,
            _ => others.next().unwrap_or(UNKNOWN),
        })
        .collect();
    let hue = |frame: Frame| match frame.function() {
        Some(id) => hues[profile.function(id).image.0 as usize],
        None => MARK,
    };
    let mut palette = PaletteMap::default();
    palette.insert("", Color::from(UNKNOWN));
    for frame in profile.frames() {
        // A shade of its own sets a function off from its neighbours.
        let name = folded::name(profile, frame);
        let shade = (crc32fast::hash(name.as_bytes()) % 28) as i8 - 14;
        palette.insert(
            name,
            Color::from(hue(frame).map(|c| c.saturating_add_signed(shade))),
        );
    }
    palette
}
