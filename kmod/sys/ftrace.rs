// SPDX-License-Identifier: GPL-2.0

//! ftrace's hooks at the entry of functions.

use super::bindings;
use super::context::IrqsOff;

pub(crate) const AVAILABLE: bool = cfg!(CONFIG_DYNAMIC_FTRACE);

/// # Safety
///
/// The callbacks neither sleep nor take a lock.
pub(crate) unsafe trait FunctionEntry {
    /// Runs with interrupts off, and never in an NMI. It runs again inside itself if it calls a
    /// hooked function, which no Rust function and none of `helpers.c` is.
    fn enter(irqs_off: &IrqsOff, callee: u64, return_address: u64);

    /// Runs first, in the same way, and gives true if it has done all that is needed. If it makes
    /// no call, few registers need saving.
    fn try_enter(_: &IrqsOff, _callee: u64, _return_address: u64) -> bool {
        false
    }
}

/// Calls a function that does nothing, and that every set of [`FtraceOps`] includes.
pub(crate) fn call_hooked() {
    // SAFETY: It does nothing.
    unsafe { bindings::kprof_c_hooked() }
}

/// The address of that function.
pub(crate) fn hooked_address() -> usize {
    bindings::kprof_c_hooked as *const () as usize
}

#[cfg(not(CONFIG_DYNAMIC_FTRACE))]
pub(crate) use absent::FtraceOps;
#[cfg(CONFIG_DYNAMIC_FTRACE)]
pub(crate) use present::FtraceOps;

#[cfg(not(CONFIG_DYNAMIC_FTRACE))]
mod absent {
    use kernel::prelude::*;

    pub(crate) enum FtraceOps {}

    impl FtraceOps {
        #[allow(clippy::extra_unused_type_parameters)]
        pub(crate) fn new<E: super::FunctionEntry>() -> Result<Self> {
            Err(ENODEV)
        }

        pub(crate) fn unarmed() -> Result<Self> {
            Err(ENODEV)
        }

        pub(crate) fn addresses(&self) -> Result<crate::sys::mem::List<usize>> {
            match *self {}
        }

        pub(crate) fn add_glob(&mut self, _: &[u8]) -> Result {
            match *self {}
        }

        pub(crate) fn add_module(&mut self, _: impl Fn(&[u8]) -> bool) -> Result {
            match *self {}
        }

        pub(crate) fn remove_module(&mut self, _: crate::sys::module::ModuleRef<'_>) {
            match *self {}
        }

        pub(crate) fn enable(&mut self) -> Result {
            match *self {}
        }
    }
}

#[cfg(CONFIG_DYNAMIC_FTRACE)]
mod present {
    use kernel::error::to_result;
    use kernel::prelude::*;
    use kernel::types::Opaque;

    use super::{bindings, FunctionEntry};
    use crate::sys::cpu::IrqGuard;
    use crate::sys::mem::List;
    use crate::sys::module::{collect, ModuleRef};
    use crate::sys::percpu;
    use crate::util::abi::KPROF_TEXT_LEN;
    use crate::util::text::padded;

    /// A set of functions to hook: all of them, until some are added.
    pub(crate) struct FtraceOps {
        ops: KBox<Opaque<bindings::ftrace_ops>>,
        filtered: bool,
        enabled: bool,
    }

    // SAFETY: ftrace takes its own locks, and any thread may call it.
    unsafe impl Send for FtraceOps {}

    impl FtraceOps {
        pub(crate) fn new<E: FunctionEntry>() -> Result<Self> {
            // With interrupts off, the callback cannot interrupt itself, so it needs neither
            // ftrace's recursion protection nor a table for each context.
            extern "C" fn trampoline<E: FunctionEntry>(
                ip: c_ulong,
                parent: c_ulong,
                _: *mut bindings::ftrace_ops,
                _: *mut bindings::ftrace_regs,
            ) {
                if percpu::irq_count() & bindings::KPROF_C_NMI_MASK == 0 {
                    // SAFETY: The callbacks do not sleep, and are given no other token.
                    let guard = unsafe { IrqGuard::new() };
                    if !E::try_enter(guard.irqs_off(), ip as u64, parent as u64) {
                        enter::<E>(guard, ip as u64, parent as u64);
                    }
                }
            }

            #[inline(never)]
            fn enter<E: FunctionEntry>(guard: IrqGuard, ip: u64, parent: u64) {
                E::enter(guard.irqs_off(), ip, parent);
            }

            let hooks = Self::unarmed()?;
            // SAFETY: Nothing else knows of it yet.
            unsafe { (*hooks.ops.get()).func = Some(trampoline::<E>) };
            Ok(hooks)
        }

        /// A set that is only asked for its [`Self::addresses`], and cannot be enabled.
        pub(crate) fn unarmed() -> Result<Self> {
            Ok(Self {
                // Zeroes are a valid `ftrace_ops`.
                ops: KBox::new(Opaque::<bindings::ftrace_ops>::zeroed(), GFP_KERNEL)?,
                filtered: false,
                enabled: false,
            })
        }

        /// The hooks that have been added, in no order.
        pub(crate) fn addresses(&self) -> Result<List<usize>> {
            let read = |room: &mut [usize]| {
                // SAFETY: It writes within `room`, and only this type's methods change the filter.
                unsafe { bindings::kprof_c_filtered(self.ops.get(), room.as_mut_ptr(), room.len()) }
            };
            let mut addresses = List::filled(read(&mut []), 0)?;
            read(&mut addresses);
            Ok(addresses)
        }

        /// Adds the functions whose names match. Fails with `EINVAL` if none does.
        pub(crate) fn add_glob(&mut self, glob: &[u8]) -> Result {
            // To ftrace, these are commands, removals and record numbers.
            if glob.contains(&b':')
                || glob
                    .first()
                    .is_none_or(|&first| first == b'!' || first.is_ascii_digit())
            {
                return Err(EINVAL);
            }
            let mut text: [u8; KPROF_TEXT_LEN as usize] = padded(glob);
            let len = glob.len().min(text.len() - 1) as c_int;
            self.filtered = true;
            // SAFETY: The box keeps the ops in place, and ftrace may write to the string.
            to_result(unsafe {
                bindings::ftrace_set_filter(self.ops.get(), text.as_mut_ptr(), len, 0)
            })
        }

        /// Adds the functions of the modules whose names match. Fails with `EINVAL` if there are
        /// none.
        pub(crate) fn add_module(&mut self, matches: impl Fn(&[u8]) -> bool) -> Result {
            let mut hooks = collect(|rcu, push| {
                ModuleRef::all(rcu)
                    .filter(|module| matches(module.name()))
                    .flat_map(ModuleRef::hooks)
                    .for_each(push);
            })?;
            self.change(&mut hooks, false)
        }

        /// Drops the addresses of a module that is going, which another may get next.
        pub(crate) fn remove_module(&mut self, module: ModuleRef<'_>) {
            if !self.filtered {
                return;
            }
            // ftrace refuses to remove an address that it lacks, so all are added first. Older
            // kernels then have some twice, and remove one copy at a time. Failing costs no count:
            // at worst, a function that was not asked for is counted too.
            let Ok(mut hooks) = collect(|_, push| module.hooks().for_each(push)) else {
                return;
            };
            if self.change(&mut hooks, false).is_ok() && self.change(&mut hooks, true).is_ok() {
                let _ = self.change(&mut hooks, true);
            }
        }

        fn change(&mut self, hooks: &mut [usize], remove: bool) -> Result {
            if hooks.is_empty() {
                return Err(EINVAL);
            }
            self.filtered = true;
            // SAFETY: The box keeps the ops in place, and ftrace checks each address.
            to_result(unsafe {
                bindings::ftrace_set_filter_ips(
                    self.ops.get(),
                    hooks.as_mut_ptr(),
                    hooks.len() as c_uint,
                    remove.into(),
                    0,
                )
            })
        }

        pub(crate) fn enable(&mut self) -> Result {
            // SAFETY: Nothing else writes the field.
            unsafe { (*self.ops.get()).func }.ok_or(EINVAL)?;
            if self.filtered {
                self.change(&mut [super::hooked_address()], false)?;
            }
            // SAFETY: The box keeps the ops in place until they are unregistered.
            to_result(unsafe { bindings::register_ftrace_function(self.ops.get()) })?;
            self.enabled = true;
            Ok(())
        }
    }

    impl Drop for FtraceOps {
        fn drop(&mut self) {
            // SAFETY: The ops are ours. Unregistering waits until no callback is running.
            unsafe {
                if self.enabled {
                    bindings::unregister_ftrace_function(self.ops.get());
                }
                bindings::ftrace_free_filter(self.ops.get());
            }
        }
    }
}
