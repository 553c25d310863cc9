// SPDX-License-Identifier: GPL-2.0

//! Exact counts of calls, through ftrace's entry hooks.

use kernel::prelude::*;

use super::HOOKED;
use crate::abi::KPROF_MODE_CALL_COUNT;
use crate::config::Plan;
use crate::failure::{failure, valid_prefix, Outcome};
use crate::sys::clock;
use crate::sys::cpu::Local;
use crate::sys::ftrace::{self, Entry, Hooks};
use crate::sys::mem::NoMemory;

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

/// Chooses the functions of a comma-separated `list`, or all if it is empty. Nothing is hooked yet.
pub(super) fn choose(plan: &Plan, list: &[u8]) -> Outcome<Hooks> {
    if !ftrace::AVAILABLE {
        return Err(failure!(Missing, "this kernel has no ftrace entry hooks (CONFIG_DYNAMIC_FTRACE); use the backtrace mode instead"));
    }
    let hooks = match plan.mode {
        KPROF_MODE_CALL_COUNT => Hooks::new::<Counting<false>>(),
        _ => Hooks::new::<Counting<true>>(),
    };
    let mut hooks = hooks.map_err(|_| NoMemory)?;
    for item in list
        .split(|&byte| byte == b',')
        .filter(|_| !list.is_empty())
    {
        let item = item.trim_ascii();
        let text = valid_prefix(item);
        match item.strip_prefix(b"mod:") {
            Some(wanted) => {
                let as_loaded = || wanted.iter().map(|&byte| if byte == b'-' { b'_' } else { byte });
                hooks.add_module(|name| name.iter().copied().eq(as_loaded())).map_err(|error| match error {
                    EINVAL => failure!(Invalid, "'{text:.64}' is not a loaded module with entry hooks; load it first. Rust modules have none"),
                    _ => refused(error),
                })
            }
            None => hooks.add_glob(item).map_err(|error| match error {
                EINVAL => failure!(Invalid, "'{text:.64}' matches no function with an entry hook; /sys/kernel/tracing/available_filter_functions lists them"),
                _ => refused(error),
            }),
        }?;
    }
    Ok(hooks)
}

/// Hooks the functions, and measures the TSC ticks that this adds to a call.
pub(super) fn enable(hooks: &mut Hooks) -> Outcome<u64> {
    let plain = time_call();
    hooks.enable().map_err(refused)?;
    Ok(time_call().saturating_sub(plain))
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

fn refused(error: Error) -> crate::failure::Failure {
    match error {
        ENOMEM => NoMemory.into(),
        _ => failure!(Missing, "ftrace refused with error {}; see that kernel.ftrace_enabled is 1, and the kernel's log", -error.to_errno()),
    }
}
