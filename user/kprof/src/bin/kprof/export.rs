// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof export`

use anyhow::{Context, Result, bail};
use kprof::capture::{Mode, Output, file::is_capture};
use kprof::console::say;
use kprof::export::{Error, callgrind, flamegraph, folded, gmon::Gmon, html, pprof};
use kprof::profile::{Measure, Profile};
use kprof::report;
use std::fs::File;
use std::io::{ErrorKind, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

const STDOUT: &str = "-";
pub const GMON_FILE: &str = "gmon.out";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// One page to share: table, callers, flame graph and breakdowns
    Html,
    /// A line for each stack, for flamegraph.pl, speedscope and the like
    Folded,
    /// An interactive SVG, coloured by image
    Flamegraph,
    /// For `go tool pprof`
    Pprof,
    /// For gprof, with its symbol table in OUT.syms
    Gmon,
    /// For KCachegrind and callgrind_annotate
    Callgrind,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: crate::input::Args,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "OUT", default_value = STDOUT, hide_default_value = true)]
    output: PathBuf,
    /// What folded stacks, flame graphs and pages of sched mode weigh [default: off-cpu]
    #[arg(long)]
    measure: Option<Measure>,
    /// Add inlined functions as frames, and to pprof source lines too; needs debug files
    #[arg(long)]
    inline: bool,
    #[command(flatten)]
    debug: crate::debug::Args,
}

pub fn run(args: Args) -> Result<()> {
    let (format, path) = (args.format, args.output.as_path());
    if matches!(format, Format::Pprof | Format::Gmon)
        && path == Path::new(STDOUT)
        && std::io::stdout().is_terminal()
    {
        bail!("that format is not text; give -o FILE, or send it to a file or a pipe");
    }
    if args.measure.is_some()
        && !matches!(format, Format::Folded | Format::Flamegraph | Format::Html)
    {
        crate::usage_error(
            "--measure is for folded, flamegraph and html; the other formats hold every measure",
        );
    }
    if args.inline && format == Format::Gmon {
        crate::usage_error("gmon.out has no inlined functions; use --format pprof or callgrind");
    }
    let mut capture = args.input.load()?;
    if args.inline && format != Format::Pprof {
        (args.debug.lines(&args.input, &capture)?).expand(&mut capture);
    }
    let mut profile = args.input.profile(&capture);
    if args.inline && format == Format::Pprof {
        profile.lines = args.debug.lines(&args.input, &capture)?;
    }
    let measure = profile.measure(args.measure)?;
    report::say_notes(&capture);
    match format {
        Format::Folded => write(path, |out| folded::write(&profile, measure, out)),
        Format::Flamegraph => write(path, |out| flamegraph::write(&profile, measure, out)),
        Format::Html => write(path, |out| html::write(&profile, measure, out)),
        Format::Pprof => write(path, |out| {
            Ok(pprof::write(&profile, pprof::Unit::Events, out)?)
        }),
        Format::Callgrind => write(path, |out| Ok(callgrind::write(&profile, out)?)),
        Format::Gmon => write_gmon(&profile, path),
    }
}

/// Writes `gmon.out` to `path`, and its symbol table beside it.
pub fn write_gmon(profile: &Profile, path: &Path) -> Result<()> {
    let gmon = Gmon::new(profile)?;
    write(path, |out| Ok(gmon.write(out)?))?;
    let is_file = path != Path::new(STDOUT) && path.is_file() && !path.starts_with("/dev");
    let path = if is_file { path } else { Path::new(GMON_FILE) };
    let mut symbols = path.as_os_str().to_owned();
    symbols.push(".syms");
    write(symbols.as_ref(), |out| Ok(gmon.write_symbols(out)?))?;
    if profile.capture.mode() == Mode::Backtrace {
        say("this capture has no call counts, so gprof's calls are the samples taken during them");
    }
    say(format_args!(
        "read it with: gprof -S {} /bin/true {}",
        symbols.to_string_lossy(),
        path.display()
    ));
    Ok(())
}

/// Replaces a file only with a whole export.
pub fn write(path: &Path, export: impl FnOnce(&mut dyn Write) -> Result<(), Error>) -> Result<()> {
    let cannot_write = || match path.to_str() {
        Some(STDOUT) => "cannot write the output".into(),
        _ => format!("cannot write {}", path.display()),
    };
    let output = Output::new(path).with_context(cannot_write)?;
    if let Output::File(path) = &output {
        let mut start = [0; 64];
        let length = File::open(path).and_then(|mut file| file.read(&mut start));
        if length.is_ok_and(|length| length > 0 && is_capture(&start[..length])) {
            bail!(
                "{} is a capture, which an export would destroy; give -o another name",
                path.display()
            );
        }
    }
    let _working = matches!(output, Output::File(_))
        .then(|| kprof::progress::begin(format!("writing {}", path.display())));
    match output.export(export) {
        Err(Error::Io(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        Err(Error::Io(error)) => Err(error).with_context(cannot_write),
        other => Ok(other?),
    }
}
