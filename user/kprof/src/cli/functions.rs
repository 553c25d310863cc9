// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof functions`, and what a counting run says of the functions that it cannot count.

use crate::console::{self, say};
use anyhow::{Context, Result, bail};
use kprof::model::Settings;
use kprof::symbols::hooks;
use kprof::util::text::{printable, some_of};
use std::io::Write;

const WITHOUT_HOOK: &str = "ftrace entry hook (Rust, assembly, notrace, init or exit code)";

#[derive(clap::Args)]
pub struct Args {
    /// Globs, and mod:NAME for a module, as --functions takes them [default: all]
    #[arg(value_name = "GLOB", value_delimiter = ',')]
    functions: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let functions = args.functions.join(",");
    let matches =
        hooks::matches(&functions).context("listing needs root, and a kernel with ftrace")?;
    if matches.is_empty() {
        bail!(
            "no function matches {functions}; an inlined one has no symbol, and a module must be loaded"
        );
    }
    let width = matches
        .iter()
        .map(|function| function.image.len())
        .fold(7, usize::max);
    Ok(console::print(|out| {
        writeln!(out, "countable  {:width$}  symbol", "image")?;
        matches.iter().try_for_each(|function| {
            let countable = if function.countable { "yes" } else { "no" };
            let (image, name) = (printable(&function.image), printable(&function.name));
            writeln!(out, "{countable:9}  {image:width$}  {name}")
        })
    })?)
}

/// Call this before the run starts, so that its own work is not counted.
pub fn say_uncountable(settings: &Settings) {
    const MAX_NAMES: usize = 8;
    let functions = &settings.functions;
    if !settings.counts_calls() {
        return;
    }
    if functions.is_empty() {
        return console::remark(format_args!(
            "functions with no {WITHOUT_HOOK} cannot be counted; `kprof functions` lists them"
        ));
    }
    match hooks::matches(functions) {
        Ok(matches) => {
            let missed: Vec<_> = matches
                .iter()
                .filter(|function| !function.countable)
                .collect();
            if !missed.is_empty() {
                say(format_args!(
                    "cannot count {} of the {} functions that match, which have no {WITHOUT_HOOK}: {}{}",
                    missed.len(),
                    matches.len(),
                    some_of(
                        missed.iter().map(|function| function.name.clone()),
                        MAX_NAMES
                    ),
                    if missed.len() > MAX_NAMES {
                        "; `kprof functions` lists them all"
                    } else {
                        ""
                    },
                ));
            }
        }
        Err(error) => say(format_args!(
            "cannot tell which functions have no {WITHOUT_HOOK}: {error}"
        )),
    }
}
