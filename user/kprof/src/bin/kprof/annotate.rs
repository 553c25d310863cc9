// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof annotate`

use crate::Layout;
use anyhow::{Context, Result};
use kprof::annotate::{Annotation, Tone};
use kprof::console::{self, say};
use kprof::{progress, report};
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The function, as SYMBOL or IMAGE:SYMBOL; * and ? are wildcards
    symbol: String,
    #[command(flatten)]
    input: crate::input::Args,
    #[command(flatten)]
    debug: crate::debug::Args,
    /// A source tree, if it is not where it was built; can be repeated
    #[arg(long, value_name = "DIR")]
    source_path: Vec<PathBuf>,
    /// List only the instructions near samples
    #[arg(long)]
    hot: bool,
    /// The layout
    #[arg(long, default_value = "table")]
    format: Layout,
}

pub fn run(args: Args) -> Result<()> {
    let capture = args.input.load()?;
    let profile = args.input.profile(&capture);
    let function = (report::find_frame(&profile, &args.symbol)?.function())
        .with_context(|| format!("{} is not a function", args.symbol))?;
    let mut finder = args.debug.finder(&args.input);
    finder.sources = args.source_path;
    let annotation = progress::during("finding and reading debug files", || {
        Annotation::new(&profile, function, &finder)
    })?;
    report::say_notes(&capture);
    annotation.notes.iter().for_each(say);
    let coloured = console::has_colour();
    Ok(console::print(|out| match args.format {
        Layout::Json => report::write_json(out, &annotation),
        Layout::Table => annotation.listing(args.hot).iter().try_for_each(|line| {
            match colour(line.tone).filter(|_| coloured) {
                Some(code) => writeln!(out, "\x1b[{code}m{}\x1b[0m", line.text),
                None => writeln!(out, "{}", line.text),
            }
        }),
    })?)
}

/// The terminal's code for a tone.
fn colour(tone: Tone) -> Option<&'static str> {
    match tone {
        Tone::Heading => Some("1"),
        Tone::Source => Some("36"),
        Tone::Cold => None,
        Tone::Warm => Some("32"),
        Tone::Hot => Some("1;31"),
    }
}
