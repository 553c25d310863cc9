// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof save`

use anyhow::{Context, Result, bail};
use kprof::capture::{Capture, Output};
use kprof::console::say;
use kprof::device::Device;
use kprof::{load, report};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[group(id = "save")]
pub struct Args {
    /// The capture to write; an earlier one is kept as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = crate::DEFAULT_FILE)]
    pub output: PathBuf,
    /// The kernel's symbols: System.map, kallsyms or vmlinux [default: the running kernel's]
    #[arg(short, long)]
    map: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let output = args.open()?;
    let capture = load::snapshot(&Device::open()?)?;
    args.save(output, capture)
}

/// Checks that a capture can be written to `path`.
pub fn open(path: &Path) -> Result<Output> {
    if path == Path::new("-") && std::io::stdout().is_terminal() {
        bail!("a capture is not text; send it to a file or a pipe");
    }
    Output::new(path).with_context(|| format!("cannot write {}", path.display()))
}

impl Args {
    /// Checks the arguments, so that a mistake shows before any work is done.
    pub fn open(&self) -> Result<Output> {
        if let Some(map) = self.map.as_deref().filter(|&map| map != Path::new("-")) {
            map.metadata().with_context(|| map.display().to_string())?;
        }
        open(&self.output)
    }

    /// Names and writes a capture of the running kernel.
    pub fn save(&self, output: Output, mut capture: Capture) -> Result<()> {
        let options = load::Options {
            map: self.map.clone(),
            ..load::Options::default()
        };
        let _working = kprof::progress::begin("saving");
        // The counts are worth more than the names, which `kprof report -m` can add later.
        let named = load::name_running(&mut capture, &options);
        report::say_notes(&capture);
        let name = self.output.display();
        let bytes = output.save(&capture).map_err(|error| {
            anyhow::anyhow!(
                "cannot write {name}: {error}; the counts are still in the kernel, so save them \
                 elsewhere with `kprof save -o FILE`"
            )
        })?;
        say(format_args!("wrote {name}, {} KiB", bytes.div_ceil(1024)));
        if named.is_err() && self.map.is_some() {
            bail!("{name} lacks the kernel's symbols; give the right ones to `kprof report -m`");
        }
        Ok(())
    }
}
