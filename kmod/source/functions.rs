// SPDX-License-Identifier: GPL-2.0

//! A run's list of functions, and the entry hooks that it stands for.

use crate::failure::{failure, valid_prefix, Failure, Outcome};
use crate::sys::ftrace::FtraceOps;
use crate::sys::mem::{List, NoMemory};
use crate::sys::module::ModuleRef;
use crate::sys::prelude::*;
use crate::sys::returns::{Callee, Returns};
use crate::sys::sync::Arc;
use crate::util::text::until_nul;

/// Comma-separated globs and `mod:NAME`s.
pub(super) struct Functions(List<u8>);

impl Functions {
    pub(super) fn new(list: &[u8]) -> Result<Self, NoMemory> {
        let mut copy = List::new();
        copy.extend(until_nul(list)).map(|()| Self(copy))
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &[u8]> {
        let items = self.0.split(|&byte| byte == b',');
        items.filter(|_| !self.0.is_empty()).map(<[u8]>::trim_ascii)
    }

    /// The items that can match a function of `module`.
    pub(super) fn items_for<'a>(&'a self, module: ModuleRef<'a>) -> impl Iterator<Item = &'a [u8]> {
        self.items().filter(move |item| {
            module_in(item).is_none_or(|wanted| is_module(wanted, module.name()))
        })
    }
}

/// The module that an item names, if it is no glob.
pub(super) fn module_in(item: &[u8]) -> Option<&[u8]> {
    item.strip_prefix(b"mod:")
}

/// The loader turns the dashes of a file's name into underscores.
fn is_module(wanted: &[u8], name: &[u8]) -> bool {
    let as_loaded = |&byte| if byte == b'-' { b'_' } else { byte };
    wanted.iter().map(as_loaded).eq(name.iter().copied())
}

pub(super) fn add_item(hooks: &mut FtraceOps, item: &[u8]) -> Outcome {
    let (added, lack) = match module_in(item) {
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

/// Hooks both ends of the calls that begin at `addresses`.
pub(super) fn hook_returns<T: Callee>(
    addresses: &mut [usize],
    target: Arc<T>,
) -> Outcome<Returns<T>> {
    Returns::new(addresses, target).map_err(|error| match error {
        EBUSY => failure!(Missing, "the kernel's return hooks are stuck, as they are once memory has run out while one was being set or removed; see the kernel's log, and reboot or use another mode"),
        _ => refused(error),
    })
}

pub(super) fn refused(error: Error) -> Failure {
    match error {
        ENOMEM => NoMemory.into(),
        _ => failure!(Missing, "ftrace refused with error {}; see that kernel.ftrace_enabled is 1, and the kernel's log", -error.to_errno()),
    }
}
