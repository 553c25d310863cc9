// SPDX-License-Identifier: GPL-2.0

//! Hearing of modules, sleep states and reboots.

use kernel::error::to_result;
use kernel::prelude::*;
use kernel::types::Opaque;

use super::bindings::{self, notifier_block};
use super::module::ModuleRef;

/// All of these may sleep.
pub(crate) trait Listener {
    /// None of the module's code has run yet.
    fn module_coming(module: ModuleRef<'_>);
    /// Its init function has returned.
    fn module_live(module: ModuleRef<'_>);
    /// None of its code will run again.
    fn module_going(module: ModuleRef<'_>);
    /// The machine is about to reboot or kexec.
    fn rebooting();
    /// It is about to sleep. False calls that off.
    ///
    /// The graph tracer takes this chain's lock inside ftrace's. So this and [`Self::awake`] must
    /// not wait for ever for anyone who may be calling ftrace.
    fn may_sleep() -> bool;
    /// It has woken, or has given up on sleeping.
    fn awake();
}

type Callback = unsafe extern "C" fn(*mut notifier_block, c_ulong, *mut c_void) -> c_int;
type Chain = unsafe extern "C" fn(*mut notifier_block) -> c_int;

pub(crate) struct Notifier {
    block: KBox<Opaque<notifier_block>>,
    unregister: Chain,
}

// SAFETY: It offers nothing but its drop, which any thread may run.
unsafe impl Send for Notifier {}
// SAFETY: Likewise.
unsafe impl Sync for Notifier {}

const DONE: c_int = bindings::NOTIFY_DONE as c_int;

impl Notifier {
    /// # Safety
    ///
    /// The two functions are those of one blocking chain, and `callback` suits that chain.
    unsafe fn new(register: Chain, unregister: Chain, callback: Callback) -> Result<Self> {
        let block = notifier_block {
            notifier_call: Some(callback),
            ..Default::default()
        };
        let block = KBox::new(Opaque::new(block), GFP_KERNEL)?;
        // SAFETY: The box keeps the block in place until it is unregistered.
        to_result(unsafe { register(block.get()) })?;
        Ok(Self { block, unregister })
    }

    pub(crate) fn modules<L: Listener>() -> Result<Self> {
        /// # Safety
        ///
        /// Only the module chain calls this.
        unsafe extern "C" fn callback<L: Listener>(
            _: *mut notifier_block,
            state: c_ulong,
            module: *mut c_void,
        ) -> c_int {
            // SAFETY: This chain passes the module.
            let module = unsafe { ModuleRef::notified(module.cast()) };
            match state as u32 {
                bindings::module_state_MODULE_STATE_COMING => L::module_coming(module),
                bindings::module_state_MODULE_STATE_LIVE => L::module_live(module),
                bindings::module_state_MODULE_STATE_GOING => L::module_going(module),
                _ => {}
            }
            DONE
        }
        // SAFETY: All three are for the module chain.
        unsafe {
            Self::new(
                bindings::register_module_notifier,
                bindings::unregister_module_notifier,
                callback::<L>,
            )
        }
    }

    pub(crate) fn reboot<L: Listener>() -> Result<Self> {
        extern "C" fn callback<L: Listener>(
            _: *mut notifier_block,
            _: c_ulong,
            _: *mut c_void,
        ) -> c_int {
            L::rebooting();
            DONE
        }
        // SAFETY: All three are for the reboot chain.
        unsafe {
            Self::new(
                bindings::register_reboot_notifier,
                bindings::unregister_reboot_notifier,
                callback::<L>,
            )
        }
    }

    #[cfg(CONFIG_PM_SLEEP)]
    pub(crate) fn sleep<L: Listener>() -> Result<Self> {
        extern "C" fn callback<L: Listener>(
            _: *mut notifier_block,
            event: c_ulong,
            _: *mut c_void,
        ) -> c_int {
            match event as u32 {
                bindings::PM_SUSPEND_PREPARE
                | bindings::PM_HIBERNATION_PREPARE
                | bindings::PM_RESTORE_PREPARE => {
                    if !L::may_sleep() {
                        return bindings::NOTIFY_BAD as c_int;
                    }
                }
                _ => L::awake(),
            }
            DONE
        }
        // SAFETY: All three are for the power-management chain.
        unsafe {
            Self::new(
                bindings::register_pm_notifier,
                bindings::unregister_pm_notifier,
                callback::<L>,
            )
        }
    }
}

impl Drop for Notifier {
    fn drop(&mut self) {
        // SAFETY: The block is on this chain. The call waits for a running callback.
        unsafe { (self.unregister)(self.block.get()) };
    }
}
