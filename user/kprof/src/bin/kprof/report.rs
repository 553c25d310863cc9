// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof report`

use anyhow::Result;
use kprof::console::{self, say};
use kprof::report::{self, Format, Key, Options, Report};

#[derive(clap::Args)]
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
    /// Leave out lines with a smaller share of all samples
    #[arg(short, long, value_name = "PERCENT", default_value = "0", value_parser = percent)]
    threshold: f64,
    /// The layout
    #[arg(long, default_value = "table")]
    format: Format,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    (number.filter(|number| (0.0..=100.0).contains(number))).ok_or("give a number from 0 to 100")
}

pub fn run(args: Args) -> Result<()> {
    let capture = args.input.load()?;
    let profile = args.input.profile(&capture);
    let options = Options {
        by: args.by,
        details: args.details,
        images: args.image,
        symbols: args.symbol,
        threshold: args.threshold,
    };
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
