// SPDX-License-Identifier: MIT OR Apache-2.0
//! The arguments of every command that reads debug files.

use crate::console::say;
use crate::{input, progress};
use anyhow::Result;
use kprof::model::Capture;
use kprof::symbols::debug::{Finder, Lines};
use std::path::PathBuf;

#[derive(clap::Args)]
#[group(id = "debug")]
pub struct Args {
    /// vmlinux, a .ko or a debug file, or a folder to search for them; can be repeated
    #[arg(
        long,
        value_name = "PATH",
        env = "KPROF_DEBUG_PATH",
        value_delimiter = ':'
    )]
    debug_path: Vec<PathBuf>,
}

impl Args {
    /// A vmlinux that was given for its symbols serves as a debug file too.
    pub fn finder(&self, input: &input::Args) -> Finder {
        let is_elf = |path: &&PathBuf| kprof::symbols::Binary::open(path).is_ok();
        let vmlinux = input.map.iter().filter(is_elf);
        Finder {
            paths: self.debug_path.iter().chain(vmlinux).cloned().collect(),
            ..Finder::default()
        }
    }

    /// Reads a capture's source lines, and says which images have none.
    pub fn lines(&self, input: &input::Args, capture: &Capture) -> Result<Lines> {
        let finder = self.finder(input);
        let read = || Lines::read(capture, &finder);
        let lines = progress::during("finding and reading debug files", read)?;
        lines.notes.iter().for_each(say);
        Ok(lines)
    }
}
