// SPDX-License-Identifier: GPL-2.0

//! Exact counts of calls, through ftrace's entry hooks.

use super::HOOKED;
use crate::failure::{failure, valid_prefix, Cause, Failure, Outcome};
use crate::plan::Plan;
use crate::sys::clock;
use crate::sys::cpu::Local;
use crate::sys::ftrace::{self, Entry, FtraceOps};
use crate::sys::mem::{List, NoMemory};
use crate::sys::module::ModuleRef;
use crate::sys::prelude::*;
use crate::util::abi::KPROF_MODE_CALL_COUNT;

struct Counting<const CALLERS: bool>;

impl<const CALLERS: bool> Entry for Counting<CALLERS> {
    #[inline(always)]
    fn enter(local: &Local, callee: u64, return_address: u64) {
        if let Some(buffer) = HOOKED.get(local) {
            // SAFETY: The slot holds this CPU's buffer, and `Entry` promises the rest.
            unsafe { buffer.count_call(local, if CALLERS { return_address } else { 0 }, callee) };
        }
    }
}

/// The functions that a run counts.
pub(crate) struct Calls {
    hooks: FtraceOps,
    /// Comma-separated; empty for all functions.
    list: List<u8>,
}

impl Calls {
    /// Nothing is hooked yet.
    pub(super) fn choose(plan: &Plan, wanted: &[u8]) -> Outcome<Self> {
        if !ftrace::AVAILABLE {
            return Err(failure!(Missing, "this kernel has no ftrace entry hooks (CONFIG_DYNAMIC_FTRACE); use the backtrace mode instead"));
        }
        let hooks = match plan.mode {
            KPROF_MODE_CALL_COUNT => FtraceOps::new::<Counting<false>>(),
            _ => FtraceOps::new::<Counting<true>>(),
        };
        let (mut hooks, mut list) = (hooks.map_err(|_| NoMemory)?, List::new());
        list.extend(wanted)?;
        items(wanted).try_for_each(|item| add(&mut hooks, item))?;
        Ok(Self { hooks, list })
    }

    /// FtraceOps the functions, and measures the TSC ticks that this adds to a call.
    pub(super) fn enable(&mut self) -> Outcome<u64> {
        let plain = time_call();
        self.hooks.enable().map_err(refused)?;
        Ok(time_call().saturating_sub(plain))
    }

    /// Adds what the list matches in a module that is being loaded. ftrace keeps only addresses.
    pub(crate) fn module_coming(&mut self, module: ModuleRef<'_>) {
        let may_match = |item: &&[u8]| {
            item.strip_prefix(b"mod:")
                .is_none_or(|wanted| is_module(wanted, module.name()))
        };
        for item in items(&self.list).filter(may_match) {
            match add(&mut self.hooks, item) {
                Err(failure) if failure.cause != Cause::Invalid => {
                    pr_warn!(
                        "a new module's calls are not counted: {}\n",
                        failure.text.as_str()
                    );
                }
                _ => {}
            }
        }
    }

    pub(crate) fn module_going(&mut self, module: ModuleRef<'_>) {
        self.hooks.remove_module(module);
    }
}

fn items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b',')
        .filter(|_| !list.is_empty())
        .map(<[u8]>::trim_ascii)
}

/// The loader turns the dashes of a file's name into underscores.
fn is_module(wanted: &[u8], name: &[u8]) -> bool {
    let as_loaded = |&byte| if byte == b'-' { b'_' } else { byte };
    wanted.iter().map(as_loaded).eq(name.iter().copied())
}

fn add(hooks: &mut FtraceOps, item: &[u8]) -> Outcome {
    let (added, lack) = match item.strip_prefix(b"mod:") {
        Some(wanted) => {
            let added = hooks.add_module(|name| is_module(wanted, name));
            (added, "is not a loaded module with entry hooks; load it first. Rust modules have none")
        }
        None => (hooks.add_glob(item), "matches no function with an entry hook; /sys/kernel/tracing/available_filter_functions lists them"),
    };
    added.map_err(|error| match error {
        EINVAL => failure!(Invalid, "'{:.64}' {lack}", valid_prefix(item)),
        _ => refused(error),
    })
}

/// The quickest of a few batches, since an interrupt spoils one.
fn time_call() -> u64 {
    const CALLS: u64 = 16;
    let batch = |_| {
        let began = clock::ticks();
        (0..CALLS).for_each(|_| ftrace::call_hooked());
        clock::ticks().wrapping_sub(began) / CALLS
    };
    (0..8).map(batch).min().unwrap_or(0)
}

fn refused(error: Error) -> Failure {
    match error {
        ENOMEM => NoMemory.into(),
        _ => failure!(Missing, "ftrace refused with error {}; see that kernel.ftrace_enabled is 1, and the kernel's log", -error.to_errno()),
    }
}
