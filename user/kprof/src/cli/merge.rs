// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof merge`

use crate::console::say;
use crate::{output, progress, save};
use anyhow::{Result, anyhow};
use kprof::load;
use kprof::model::merge::Sum;
use std::collections::HashSet;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Captures of one mode and one event, from any machines and kernels
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The capture to write; an earlier one is kept as OUT.old
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let output = output::for_capture(&args.output)?;
    let own_path = args.output.canonicalize().ok();
    let working = progress::begin("merging");
    let (mut sum, mut runs, mut repeats) = (Sum::default(), HashSet::new(), 0);
    for path in &args.files {
        let capture = load::capture(path)?;
        sum.add(&capture)
            .map_err(|error| anyhow!("{}: {error}", path.display()))?;
        let run = capture.run.filter(|run| run.merged.is_none());
        repeats += usize::from(run.is_some_and(|run| !runs.insert((run.id, run.resets))));
        if own_path.is_some() && path.canonicalize().ok() == own_path {
            say(format_args!("adding to what {} had", path.display()));
        }
    }
    let capture = sum
        .finish()
        .map_err(|error| anyhow!("the last file {error}"))?;
    drop(working);
    if repeats > 0 {
        say(format_args!(
            "{repeats} of the captures are of the same run as an earlier one, so what they share \
             counts again"
        ));
    }
    let name = args.output.display();
    let bytes = output
        .save(&capture)
        .map_err(|e| anyhow!("cannot write {name}: {e}"))?;
    save::say_written(&args.output, bytes, &capture);
    Ok(())
}
