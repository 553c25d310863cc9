// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof functions`, and what a run says of the functions that it cannot count or time.

use crate::console::{self, say};
use anyhow::{Context, Result, bail};
use kprof::device::Error;
use kprof::model::{Settings, Timed};
use kprof::symbols::hooks;
use kprof::util::Pattern;
use kprof::util::text::{nearest, printable, some_of};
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
    if !settings.hooks_functions() {
        return;
    }
    let verb = if settings.times(Timed::Calls) {
        "time"
    } else {
        "count"
    };
    if functions.is_empty() {
        return console::remark(format_args!(
            "functions with no {WITHOUT_HOOK} cannot be counted; `kprof functions` lists them"
        ));
    }
    match hooks::matches(functions) {
        Ok(matches) => {
            let modules = functions
                .split(',')
                .filter_map(|item| item.trim().strip_prefix("mod:"));
            for module in modules.filter(|_| settings.times(Timed::Calls)) {
                if !matches
                    .iter()
                    .any(|function| function.image == module.replace('-', "_"))
                {
                    say(format_args!(
                        "{module} is not loaded; if it is loaded later, its calls are timed from then on"
                    ));
                }
            }
            let missed: Vec<_> = matches
                .iter()
                .filter(|function| !function.countable)
                .collect();
            if !missed.is_empty() {
                say(format_args!(
                    "cannot {verb} {} of the {} functions that match, which have no {WITHOUT_HOOK}: {}{}",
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

/// If the module has refused an item of the list of functions, this says why, and what is like it.
pub fn explain(error: Error, settings: &Settings) -> Error {
    let Error::Refused(refusal) = &error else {
        return error;
    };
    let mut globs = settings.functions.split(',').map(str::trim);
    let glob =
        globs.find(|glob| !glob.starts_with("mod:") && refusal.starts_with(&format!("'{glob}' ")));
    let (Some(glob), Ok(all)) = (glob, glob.map_or(Ok(Vec::new()), |_| hooks::matches(""))) else {
        return error;
    };
    let pattern = Pattern::with_classes(glob);
    let names = |countable| {
        all.iter()
            .filter(move |f| f.countable == countable)
            .map(|f| f.name.as_str())
    };
    let is_copy = |name: &&str| {
        name.split_once('.')
            .is_some_and(|(stem, _)| pattern.matches(stem))
    };
    let copies = Vec::from_iter(names(true).filter(is_copy).map(String::from));
    let reason = if names(false).any(|name| pattern.matches(name)) {
        "it has a symbol, so it is notrace, assembly, Rust or init code; take its caller".into()
    } else if !copies.is_empty() {
        format!(
            "the compiler has renamed it; take {}",
            some_of(copies.into_iter(), 4)
        )
    } else {
        let near = match nearest(glob, names(true)).join(", ") {
            near if near.is_empty() => near,
            near => format!("; the nearest that have a hook are {near}"),
        };
        format!(
            "no symbol has that name, so it is inlined everywhere, misspelt, or in a module that is not loaded{near}"
        )
    };
    Error::Refused(format!(
        "'{glob}' matches no function with an entry hook: {reason}"
    ))
}
