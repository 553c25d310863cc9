// SPDX-License-Identifier: GPL-2.0

//! Hooks on both ends of calls, by whichever means `returns.c` finds in the kernel.

use core::ptr::NonNull;

use kernel::error::from_err_ptr;
use kernel::prelude::*;
use kernel::sync::Arc;

use super::bindings::{self, kprof_c_call, kprof_c_callee};
use super::context::IrqsOff;
use super::cpu::with_irqs_off;
use crate::image::frame::Frame;

/// The most functions that a run should hook; 0 if the kernel has no such hooks.
pub(crate) const MAX_FUNCTIONS: usize = bindings::KPROF_C_MAX_RETURNS as usize;

/// What a call's entry leaves for its return.
pub(crate) type Note = [u64; 2];

/// A call that is under way. It stays in place until the call returns.
#[repr(transparent)]
pub(crate) struct Call(kprof_c_call);

impl Call {
    /// The function's entry hook, and the registers there. Until the return has been handled, a
    /// walk from this frame gives the function's callers.
    #[inline(always)]
    pub(crate) fn entry(&self) -> Frame {
        Frame::from(&self.0.entry)
    }

    /// A number that is not 0, and that no other call has at the same time.
    #[inline(always)]
    pub(crate) fn id(&self) -> u64 {
        core::ptr::from_ref(self) as u64
    }

    /// What the entry gave. It can be from the hooks of an earlier run.
    #[inline(always)]
    pub(crate) fn note(&self) -> Note {
        self.0.note
    }
}

/// None of these runs in an NMI. Each runs again inside itself if it calls a hooked function.
///
/// # Safety
///
/// They neither sleep, take a lock nor wake a task.
pub(crate) unsafe trait Callee: Send + Sync {
    /// Runs first, with interrupts as they are. If it gives a note, [`Self::enter`] does not run.
    /// If it makes no call, few registers need saving.
    #[inline(always)]
    fn try_enter(&self, _: &Call) -> Option<Note> {
        None
    }

    /// Gives a note for [`Self::leave`], which runs only then. `argument` is the call's first.
    fn enter(&self, irqs_off: &IrqsOff, call: &Call, argument: u64) -> Option<Note>;
    fn leave(&self, irqs_off: &IrqsOff, call: &Call);
}

/// Calls a [`Callee`] until it is dropped.
///
/// # Invariants
///
/// It owns what `kprof_c_returns_new` gave.
pub(crate) struct Returns<T: Callee> {
    raw: NonNull<bindings::kprof_c_returns>,
    _target: Arc<T>,
}

// SAFETY: Any thread may remove the hooks, and `T` is `Send` and `Sync`.
unsafe impl<T: Callee> Send for Returns<T> {}

impl<T: Callee> Returns<T> {
    /// `addresses` are those of entry hooks. The kernel checks each.
    pub(crate) fn new(addresses: &mut [usize], target: Arc<T>) -> Result<Self> {
        let callee = kprof_c_callee {
            enter: Some(Self::enter),
            leave: Some(Self::leave),
            target: Arc::as_ptr(&target).cast(),
        };
        // SAFETY: It copies the callee and the addresses, and the target outlives the hooks.
        let raw = from_err_ptr(unsafe {
            bindings::kprof_c_returns_new(
                &callee,
                addresses.as_mut_ptr(),
                addresses.len() as c_uint,
            )
        })?;
        Ok(Self {
            raw: NonNull::new(raw).ok_or(EINVAL)?,
            _target: target,
        })
    }

    /// How many calls the kernel has had no room to follow.
    pub(crate) fn dropped(&self) -> u64 {
        // SAFETY: By the invariant.
        unsafe { bindings::kprof_c_returns_dropped(self.raw.as_ptr()) }
    }

    /// # Safety
    ///
    /// `target` is a live `T`, and `call` is this call's own, with its entry filled in.
    unsafe extern "C" fn enter(
        target: *const c_void,
        call: *mut kprof_c_call,
        argument: u64,
    ) -> c_int {
        #[inline(never)]
        extern "C" fn slowly<T: Callee>(target: &T, call: &mut Call, argument: u64) -> c_int {
            // SAFETY: The handler does not sleep, and is given no other token.
            let note = unsafe { with_irqs_off(|irqs_off| target.enter(irqs_off, call, argument)) };
            note.map(|note| call.0.note = note).is_none().into()
        }
        // SAFETY: By the caller's promise. The rest of the call is integers in allocated memory.
        let (target, call) = unsafe { (&*target.cast::<T>(), &mut *call.cast::<Call>()) };
        match target.try_enter(call) {
            Some(note) => call.0.note = note,
            None => return slowly(target, call, argument),
        }
        0
    }

    /// # Safety
    ///
    /// As above, and interrupts are off.
    unsafe extern "C" fn leave(target: *const c_void, call: *mut kprof_c_call) {
        // SAFETY: By the caller's promise.
        unsafe { (*target.cast::<T>()).leave(IrqsOff::assume(), &*call.cast::<Call>()) }
    }
}

impl<T: Callee> Drop for Returns<T> {
    fn drop(&mut self) {
        // SAFETY: By the invariant. It waits until no handler is running.
        unsafe { bindings::kprof_c_returns_free(self.raw.as_ptr()) };
    }
}
