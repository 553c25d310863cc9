// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof diff`

use anyhow::{Result, bail};
use kprof::console::{self, say};
use kprof::diff::{Basis, Change, Diff};
use kprof::export::differential;
use kprof::profile::Profile;
use kprof::report::Options;
use kprof::{load, progress, text};
use std::path::PathBuf;

/// How many of the changes that noise explains a table lists.
const NOISE_LINES: usize = 10;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    /// An SVG of AFTER, in which what grew is red and what shrank is blue
    Flamegraph,
}

#[derive(clap::Args)]
pub struct Args {
    /// The earlier capture [default: kprof.data.old]
    #[arg(requires = "after")]
    before: Option<PathBuf>,
    /// The later capture [default: kprof.data]
    after: Option<PathBuf>,
    /// What to compare [default: total, or share for different events]
    #[arg(long, value_name = "WHAT")]
    compare: Option<Basis>,
    /// Exit with status 1 if a symbol, or the total, grew significantly and by more than this
    #[arg(long, value_name = "PERCENT", value_parser = growth)]
    fail_above: Option<f64>,
    /// Compare only these images; * and ? are wildcards
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    image: Vec<String>,
    /// Compare only this symbol; * and ? are wildcards; can be repeated
    #[arg(long, value_name = "NAME")]
    symbol: Vec<String>,
    /// Leave out symbols with a smaller share of both profiles
    #[arg(short, long, value_name = "PERCENT", default_value = "0")]
    #[arg(value_parser = crate::report::percent)]
    threshold: f64,
    /// List every change that noise explains, not only the largest
    #[arg(long)]
    all: bool,
    /// The layout
    #[arg(long, default_value = "table")]
    format: Format,
    /// The file to write [default: standard output]
    #[arg(
        short,
        long,
        value_name = "OUT",
        default_value = "-",
        hide_default_value = true
    )]
    output: PathBuf,
}

fn growth(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    (number.filter(|number| number.is_finite() && *number >= 0.0)).ok_or("give a number from 0 up")
}

pub fn run(args: Args) -> Result<()> {
    let paths = match args.before.zip(args.after) {
        Some(paths) => paths.into(),
        None => {
            let old = PathBuf::from(format!("{}.old", crate::DEFAULT_FILE));
            if !old.exists() {
                bail!(
                    "there is no {} here; run `kprof record` twice, or give BEFORE and AFTER",
                    old.display()
                );
            }
            [old, crate::DEFAULT_FILE.into()]
        }
    };
    let captures = [
        load::load(&paths[0], &load::Options::default())?,
        load::load(&paths[1], &load::Options::default())?,
    ];
    let options = Options {
        images: args.image,
        symbols: args.symbol,
        threshold: args.threshold,
        ..Options::default()
    };
    let working = progress::begin("comparing");
    let profiles = captures.each_ref().map(Profile::new);
    let diff = Diff::new(profiles.each_ref(), args.compare, &options)?;
    drop(working);
    for warning in &diff.warnings {
        say(format_args!("warning: {warning}"));
    }
    say(diff.summary());

    let colour = args.output.as_os_str() == "-" && console::has_colour();
    let noise_lines = if args.all { usize::MAX } else { NOISE_LINES };
    crate::export::write(&args.output, |mut out| match args.format {
        Format::Table => Ok(diff.write_table(&mut out, noise_lines, colour)?),
        Format::Json => Ok(diff.write_json(&mut out)?),
        Format::Csv => Ok(diff.write_csv(&mut out)?),
        Format::Flamegraph => differential::write(&diff, out),
    })?;

    if let Some(limit) = args.fail_above {
        let describe = |change: &Change| format!("{} ({})", change.name.1, change.verdict());
        let rises: Vec<_> = diff.rises_above(limit).map(describe).collect();
        if !rises.is_empty() {
            let rises = text::some_of(rises.into_iter(), 5);
            bail!("grew by more than {limit}%: {rises}");
        }
    }
    Ok(())
}
