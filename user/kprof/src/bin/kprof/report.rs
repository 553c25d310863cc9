// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof report`

use anyhow::Result;
use kprof::capture::Mode;
use kprof::console::{self, say};
use kprof::profile::{Direction, Measure};
use kprof::report::{self, Format, Graph, Key, Options, Report, Sleeps, Sort, View};

/// The least share of a line in a tree that is meant for the eye, in percent.
const TREE_THRESHOLD: f64 = 0.5;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("view").conflicts_with_all(["details", "by", "sort"]))]
pub struct Args {
    #[command(flatten)]
    input: crate::input::Args,
    /// List the sampled addresses under each symbol
    #[arg(short, long)]
    details: bool,
    /// What to add samples up by [default: image,symbol]
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    by: Vec<Key>,
    /// Keep only these images; * and ? are wildcards
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    image: Vec<String>,
    /// Keep only this symbol; * and ? are wildcards; can be repeated
    #[arg(long, value_name = "NAME")]
    symbol: Vec<String>,
    /// Leave out lines with a smaller share of the whole [default: 0, or 0.5 in a tree's table]
    #[arg(short, long, value_name = "PERCENT", value_parser = percent)]
    threshold: Option<f64>,
    /// The column to sort by [default: the first]
    #[arg(long, value_name = "COLUMN")]
    sort: Option<Sort>,
    /// Print the call tree
    #[arg(long, group = "view")]
    tree: bool,
    /// Print the call tree from the sampled functions up to their callers
    #[arg(long)]
    #[arg(conflicts_with_all = ["details", "by", "sort", "callers", "arcs"])]
    bottom_up: bool,
    /// Print the callers and the callees of SYMBOL or IMAGE:SYMBOL
    #[arg(long, visible_alias = "callees", value_name = "SYMBOL", group = "view")]
    callers: Option<String>,
    /// Print every pair of caller and callee
    #[arg(long, group = "view")]
    arcs: bool,
    /// What orders the lines of sched mode, and gives their percentages [default: off-cpu]
    #[arg(long)]
    measure: Option<Measure>,
    /// Show inlined functions as frames of their own; needs debug files
    #[arg(long, conflicts_with = "details")]
    inline: bool,
    #[command(flatten)]
    debug: crate::debug::Args,
    /// The layout
    #[arg(long, default_value = "table")]
    format: Format,
}

pub fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    (number.filter(|number| (0.0..=100.0).contains(number))).ok_or("give a number from 0 to 100")
}

pub fn run(args: Args) -> Result<()> {
    let by_line = args.by.contains(&Key::Line);
    if by_line && args.inline {
        crate::usage_error("--by line already gives the lines of inlined code; leave out --inline");
    }
    let mut capture = args.input.load()?;
    if args.inline {
        (args.debug.lines(&args.input, &capture)?).expand(&mut capture);
    }
    let mut profile = args.input.profile(&capture);
    if by_line {
        profile.lines = args.debug.lines(&args.input, &capture)?;
    }
    let measure = profile.measure(args.measure)?;
    let view = match &args.callers {
        Some(symbol) => Some(View::Around(symbol)),
        None if args.bottom_up => Some(View::Tree(Direction::BottomUp)),
        None if args.tree => Some(View::Tree(Direction::TopDown)),
        None => args.arcs.then_some(View::Arcs),
    };
    let is_pruned = args.threshold.is_none()
        && args.format == Format::Table
        && matches!(view, Some(View::Tree(_)));
    let options = Options {
        by: args.by,
        details: args.details,
        images: args.image,
        symbols: args.symbol,
        threshold: (args.threshold).unwrap_or(if is_pruned { TREE_THRESHOLD } else { 0.0 }),
        sort: args.sort,
    };
    if let Some(view) = view {
        let graph = Graph::new(&profile, view, &options, measure)?;
        report::say_notes(&capture);
        if is_pruned {
            say(format_args!(
                "branches under {TREE_THRESHOLD}% are left out; -t 0 shows all"
            ));
        }
        return Ok(console::print(|out| graph.write(out, args.format))?);
    }
    if capture.mode() == Mode::Sched {
        if args.sort.is_some() {
            crate::usage_error("the lines of sched mode are ordered by --measure, not --sort");
        }
        let sleeps = Sleeps::new(&profile, &options, measure)?;
        report::say_notes(&capture);
        return Ok(console::print(|out| sleeps.write(out, args.format))?);
    }
    let report = Report::new(&profile, &options)?;
    report::say_notes(&capture);
    match report.hidden() {
        0 => {}
        hidden if report.lines.is_empty() => say(format_args!(
            "the filters match none of the {hidden} samples; the report without them has the names"
        )),
        hidden => say(format_args!("the filters hide {hidden} samples")),
    }
    Ok(console::print(|out| report.write(out, args.format))?)
}
