// SPDX-License-Identifier: GPL-2.0

//! Handling NMIs.

use core::sync::atomic::{AtomicBool, Ordering};

use kernel::error::to_result;
use kernel::prelude::*;
use kernel::types::Opaque;

use super::bindings;
use super::context::InNmi;
use super::interrupt::Interrupt;

/// # Safety
///
/// The handler neither sleeps nor takes a lock.
pub(crate) unsafe trait NmiHandler {
    /// Runs for each NMI that its [`Turn`] gives it, on every CPU, and never inside itself. True claims the NMI.
    fn handle(nmi: &mut InNmi, interrupt: Interrupt<'_>) -> bool;
}

/// An [`NmiHandler`] as the kernel calls it. [`nmi_entry!`] makes one.
pub(crate) type Entry = unsafe extern "C" fn(u32, *mut Registers) -> i32;
pub(crate) type Registers = bindings::pt_regs;

/// Defines the entry of a handler. The kernel logs its name, which is therefore a plain one.
macro_rules! nmi_entry {
    ($name:ident, $handler:ty) => {
        /// # Safety
        ///
        /// Only the kernel calls this, through the one `NmiRegistration`.
        #[no_mangle]
        unsafe extern "C" fn $name(_: u32, regs: *mut $crate::sys::nmi::Registers) -> i32 {
            // SAFETY: The kernel passes the NMI's registers, and calls no other entry.
            unsafe { $crate::sys::nmi::enter::<$handler>(regs) }
        }
    };
}
pub(crate) use nmi_entry;

/// # Safety
///
/// `regs` are those of the NMI that is being handled, which makes no other call of this.
#[inline(always)]
pub(crate) unsafe fn enter<H: NmiHandler>(regs: *mut Registers) -> i32 {
    // SAFETY: By the caller's promise; and nothing else makes the token.
    let (mut nmi, interrupt) = unsafe { (InNmi::new(), Interrupt::new(regs)) };
    H::handle(&mut nmi, interrupt).into()
}

/// When a handler is asked.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Turn {
    /// Before all others.
    First = bindings::NMI_LOCAL,
    /// When no one has claimed the NMI, and the kernel is about to call it unknown.
    Unclaimed = bindings::NMI_UNKNOWN,
}

/// A registered handler. There is at most one, as the kernel knows it by name.
pub(crate) struct NmiRegistration {
    turn: Turn,
    _action: KBox<Opaque<bindings::nmiaction>>,
}

// SAFETY: It offers nothing but its drop, which any thread may run.
unsafe impl Send for NmiRegistration {}
// SAFETY: Likewise.
unsafe impl Sync for NmiRegistration {}

const NAME: &CStr = c"kprof";

static REGISTERED: AtomicBool = AtomicBool::new(false);

impl NmiRegistration {
    /// Fails with `EBUSY` if there is one already.
    ///
    /// # Safety
    ///
    /// [`nmi_entry!`] has made `entry`.
    pub(crate) unsafe fn new(entry: Entry, turn: Turn) -> Result<Self> {
        let action = KBox::new(Opaque::<bindings::nmiaction>::zeroed(), GFP_KERNEL)?;
        if REGISTERED.swap(true, Ordering::Acquire) {
            return Err(EBUSY);
        }
        let raw = action.get();
        // SAFETY: Zeroes are a valid `nmiaction`, and the box keeps it in place while registered.
        to_result(unsafe {
            let list = &raw mut (*raw).list;
            *list = bindings::list_head {
                next: list,
                prev: list,
            };
            (*raw).handler = Some(entry);
            (*raw).flags = bindings::NMI_FLAG_FIRST as c_ulong;
            (*raw).name = NAME.as_char_ptr();
            bindings::__register_nmi_handler(turn as u32, raw)
        })
        .inspect_err(|_| REGISTERED.store(false, Ordering::Release))?;
        Ok(Self {
            turn,
            _action: action,
        })
    }
}

impl Drop for NmiRegistration {
    fn drop(&mut self) {
        // SAFETY: It removes our action, and waits for running handlers before the box is freed.
        unsafe { bindings::unregister_nmi_handler(self.turn as u32, NAME.as_char_ptr()) };
        REGISTERED.store(false, Ordering::Release);
    }
}
