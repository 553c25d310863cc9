// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof diff`

use crate::choice::{self, Weight};
use crate::console::{self, say};
use crate::usage::DEFAULT_FILE;
use crate::{filter, notes, output, progress};
use anyhow::{Context, Result, bail};
use clap::builder::TypedValueParser;
use kprof::load;
use kprof::query::diff::{Basis, Change, Diff, Options, SIDES};
use kprof::query::{Measure, Profile, Selection};
use kprof::render::{self, export::differential};
use kprof::util::text;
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

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Column {
    /// What is in a function itself
    #[value(alias = "self")]
    Samples,
    /// That, and what is in all that it calls
    Total,
    /// The calls to it
    Calls,
}

fn basis() -> impl TypedValueParser<Value = Basis> {
    choice::one_of([
        (
            "total",
            Basis::Total,
            "All of a function's events: for runs that did the same work",
        ),
        (
            "rate",
            Basis::Rate,
            "Its events a second: for a steady load, recorded for different times",
        ),
        ("share", Basis::Share, "Its share of the profile"),
    ])
}

#[derive(clap::Args)]
pub struct Args {
    /// The earlier capture [default: kprof.data.old]
    #[arg(requires = "after")]
    before: Option<PathBuf>,
    /// The later capture [default: kprof.data]
    after: Option<PathBuf>,
    /// What to compare [default: total, or share for different events]
    #[arg(long, value_name = "WHAT", value_parser = basis())]
    compare: Option<Basis>,
    /// Exit with status 1 if a symbol, or the total, grew significantly and by more than this
    #[arg(long, value_name = "PERCENT", value_parser = growth)]
    fail_above: Option<f64>,
    /// The column of a report to compare [default: the first, and then the changes in the others]
    #[arg(long)]
    column: Option<Column>,
    /// What to compare in timed modes [default: time, or off-cpu]
    #[arg(long)]
    measure: Option<Weight>,
    /// Leave out symbols with a smaller share of both profiles
    #[arg(short, long, value_name = "PERCENT", default_value = "0")]
    #[arg(value_parser = choice::percent)]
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
    #[command(flatten)]
    filter: filter::Args,
}

fn growth(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    number
        .filter(|number| number.is_finite() && *number >= 0.0)
        .ok_or("give a number from 0 up")
}

pub fn run(args: Args) -> Result<()> {
    let paths: [PathBuf; 2] = match args.before.zip(args.after) {
        Some(paths) => paths.into(),
        None => {
            let old = PathBuf::from(format!("{DEFAULT_FILE}.old"));
            if !old.exists() {
                bail!(
                    "there is no {} here; run `kprof record` twice, or give BEFORE and AFTER",
                    old.display()
                );
            }
            [old, DEFAULT_FILE.into()]
        }
    };
    let [before, after] = paths
        .each_ref()
        .map(|path| notes::load(path, &load::Options::default()));
    let captures = [before?, after?];
    let calls = (args.column == Some(Column::Calls)).then_some(Measure::Calls);
    let options = Options {
        basis: args.compare,
        measure: calls.or(args.measure.map(|weight| weight.measure(&captures[0]))),
        with_callees: args.column.map(|column| column == Column::Total),
        threshold: args.threshold,
    };
    let working = progress::begin("comparing");
    let (profiles, filter) = (captures.each_ref().map(Profile::new), args.filter.filter());
    let [before, after] = [0, 1].map(|side| {
        Selection::new(&profiles[side], &filter)
            .with_context(|| format!("the {} profile", SIDES[side]))
    });
    let diff = Diff::new([before?, after?], options)?;
    drop(working);
    for warning in render::diff::warnings(&diff) {
        say(format_args!("warning: {warning}"));
    }
    let [before, after] =
        [0, 1].map(|side| render::origin(&paths[side].to_string_lossy(), &captures[side]));
    say(format_args!(
        "from {before} to {after}: {}",
        render::diff::summary(&diff)
    ));

    let colour = args.output.as_os_str() == "-" && console::has_colour();
    let noise_lines = if args.all { usize::MAX } else { NOISE_LINES };
    output::write(&args.output, |mut out| match args.format {
        Format::Table => Ok(render::diff::write_table(
            &mut out,
            &diff,
            noise_lines,
            colour,
        )?),
        Format::Json => Ok(render::diff::write_document(&mut out, &diff)?),
        Format::Csv => Ok(render::diff::write_csv(&mut out, &diff)?),
        Format::Flamegraph => differential::write(&diff, out),
    })?;

    if let Some(limit) = args.fail_above {
        let describe =
            |change: &Change| format!("{} ({})", change.name.1, render::diff::verdict(change));
        let rises: Vec<_> = diff.main.rises_above(limit).map(describe).collect();
        if !rises.is_empty() {
            let rises = text::some_of(rises.into_iter(), 5);
            bail!("grew by more than {limit}%: {rises}");
        }
    }
    Ok(())
}
