// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof export`

use crate::choice::{self, Weight};
use crate::console::say;
use crate::output::{STDOUT, is_stdout, write};
use crate::{debug, filter, input, lead, usage};
use anyhow::{Result, bail};
use kprof::query::{Key, Measure, Selection};
use kprof::render::Uses;
use kprof::render::export::{callgrind, firefox, flamegraph, folded, gmon::Gmon, html, pprof};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

pub const GMON_FILE: &str = "gmon.out";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// One page to share: time, table, callers, flame graph and breakdowns
    Html,
    /// A line for each stack, for flamegraph.pl, speedscope and the like
    Folded,
    /// An interactive SVG, coloured by image
    Flamegraph,
    /// For `go tool pprof`
    Pprof,
    /// For the Firefox Profiler: threads over time, and slow occurrences as markers
    Firefox,
    /// For gprof, with its symbol table in OUT.syms
    Gmon,
    /// For KCachegrind and callgrind_annotate
    Callgrind,
}

impl Format {
    /// The format that a file's name asks for.
    fn of_file(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        Some(
            match name
                .strip_suffix(".gz")
                .filter(|stem| stem.ends_with(".pb"))
                .unwrap_or(&name)
            {
                GMON_FILE => Self::Gmon,
                name if name.starts_with("callgrind.out") => Self::Callgrind,
                name => match name.rsplit_once('.')?.1 {
                    "html" | "htm" => Self::Html,
                    "folded" | "collapsed" => Self::Folded,
                    "svg" => Self::Flamegraph,
                    "pb" | "pprof" => Self::Pprof,
                    "json" => Self::Firefox,
                    "gmon" => Self::Gmon,
                    "callgrind" => Self::Callgrind,
                    _ => return None,
                },
            },
        )
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: input::Args,
    /// What to write [default: by the ending of OUT]
    #[arg(long)]
    format: Option<Format>,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "OUT", default_value = STDOUT, hide_default_value = true)]
    output: PathBuf,
    /// What folded stacks, flame graphs and pages of timed modes weigh [default: time, or off-cpu]
    #[arg(long)]
    measure: Option<Weight>,
    /// Start each folded stack, or each of a flame graph, with these
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    #[arg(value_parser = choice::key(Key::ALL.into_iter().filter(|key| key.is_label())))]
    by: Vec<Key>,
    #[command(flatten)]
    step: filter::Step,
    /// Add inlined functions as frames, and to pprof source lines too; needs debug files
    #[arg(long)]
    inline: bool,
    #[command(flatten)]
    debug: debug::Args,
    #[command(flatten)]
    lead: lead::Args,
    #[command(flatten)]
    filter: filter::Args,
}

pub fn run(args: Args) -> Result<()> {
    let path = args.output.as_path();
    let Some(format) = args.format.or_else(|| Format::of_file(path)) else {
        usage::error(
            "give --format, or -o with a name that ends in .html, .svg, .folded, .pb.gz, .json, .gmon or .callgrind",
        );
    };
    if !args.by.is_empty() && !matches!(format, Format::Folded | Format::Flamegraph) {
        usage::error(
            "--by is for folded and flamegraph; pprof and html keep every label, and firefox threads and times",
        );
    }
    if matches!(format, Format::Pprof | Format::Gmon)
        && is_stdout(path)
        && std::io::stdout().is_terminal()
    {
        bail!("that format is not text; give -o FILE, or send it to a file or a pipe");
    }
    if args.measure.is_some()
        && !matches!(format, Format::Folded | Format::Flamegraph | Format::Html)
    {
        usage::error(
            "--measure is for folded, flamegraph and html; the other formats hold every measure",
        );
    }
    if args.inline && format == Format::Gmon {
        usage::error("gmon.out has no inlined functions; use --format pprof or callgrind");
    }
    let mut capture = args.input.load()?;
    args.lead.apply(&mut capture)?;
    if args.inline && format != Format::Pprof {
        args.debug
            .lines(&args.input, &capture)?
            .expand(&mut capture);
    }
    let mut profile = args.input.profile(&capture);
    if args.inline && format == Format::Pprof {
        profile.lines = args.debug.lines(&args.input, &capture)?;
    }
    let measure = args
        .measure
        .map(|weight| weight.measure(&capture).require(&capture, "that --measure"));
    let measure = measure.transpose()?;
    let selection = Selection::new(&profile, &args.filter.filter())?;
    let selection = args.step.apply(selection, &args.by);
    let selection = selection.led_by(measure).holding_chosen();
    selection.require_match()?;
    args.input.say_facts(&selection, Uses::ALL, "");
    let stacks = folded::Options {
        measure,
        by: args.by,
    };
    match format {
        Format::Folded => write(path, |out| folded::write(&selection, &stacks, out)),
        Format::Flamegraph => write(path, |out| flamegraph::write(&selection, &stacks, out)),
        Format::Html => write(path, |out| html::write(&selection, measure, out)),
        Format::Pprof => write(path, |out| {
            Ok(pprof::write(&selection, pprof::Reader::Tool, out)?)
        }),
        Format::Firefox => write(path, |out| firefox::write(&selection, out)),
        Format::Callgrind => write(path, |out| Ok(callgrind::write(&selection, out)?)),
        Format::Gmon => write_gmon(&selection, path),
    }
}

/// Writes `gmon.out` to `path`, and its symbol table beside it.
pub fn write_gmon(selection: &Selection, path: &Path) -> Result<()> {
    let gmon = Gmon::new(selection)?;
    write(path, |out| Ok(gmon.write(out)?))?;
    let is_stream = path.starts_with("/dev") && !path.starts_with("/dev/shm");
    let is_file = !is_stdout(path) && path.is_file() && !is_stream;
    let path = if is_file { path } else { Path::new(GMON_FILE) };
    let mut symbols = path.as_os_str().to_owned();
    symbols.push(".syms");
    write(symbols.as_ref(), |out| Ok(gmon.write_symbols(out)?))?;
    if selection.with_stacks("").is_ok() && selection.measuring(Measure::Calls).is_none() {
        say("this capture has no call counts, so gprof's calls are the samples taken during them");
    }
    say(format_args!(
        "read it with: gprof -S {} /bin/true {}",
        symbols.to_string_lossy(),
        path.display()
    ));
    Ok(())
}
