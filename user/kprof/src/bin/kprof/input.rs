// SPDX-License-Identifier: MIT OR Apache-2.0
//! The arguments of every command that reads a profile.

use anyhow::{Result, bail};
use kprof::capture::Capture;
use kprof::load;
use kprof::profile::Profile;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[group(id = "input")]
pub struct Args {
    /// A capture, or /dev/kprof for the run as it stands [default: kprof.data]
    pub file: Option<PathBuf>,
    /// The kernel's symbols, if the profile lacks them: System.map, kallsyms or vmlinux
    #[arg(short, long)]
    pub map: Option<PathBuf>,
    /// Leave Rust names mangled
    #[arg(long)]
    no_demangle: bool,
}

impl Args {
    pub fn load(&self) -> Result<Capture> {
        let default = Path::new(crate::DEFAULT_FILE);
        if self.file.is_none() && !default.exists() {
            bail!(
                "there is no {} here; make one with `kprof record` or `kprof save`, or give \
                 /dev/kprof to read the current run",
                default.display()
            );
        }
        let options = load::Options {
            map: self.map.clone(),
            keep_bins: true,
            ..load::Options::default()
        };
        Ok(load::load(
            self.file.as_deref().unwrap_or(default),
            &options,
        )?)
    }

    pub fn profile<'c>(&self, capture: &'c Capture) -> Profile<'c> {
        Profile::with_demangling(capture, !self.no_demangle)
    }
}
