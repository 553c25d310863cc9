// SPDX-License-Identifier: GPL-2.0

//! The tracepoints of locks, work and wake-ups, which `events.c` puts in the same terms.

use kernel::prelude::*;
use kernel::sync::Arc;

use super::bindings::{self, kprof_c_event, kprof_c_frame, kprof_c_listener};
use super::context::IrqsOff;
use super::mem::boxed;
use super::tracepoint::{self, Attached};
use super::vmlinux::find_cache_aligned;
use crate::image::frame::Frame;

#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub(crate) enum Group {
    Locks = bindings::KPROF_C_LOCKS,
    Work = bindings::KPROF_C_WORK,
    /// Each is a [`Step::Queue`] of the task that is woken.
    Wakers = bindings::KPROF_C_WAKERS,
}

impl Group {
    /// Its tracepoints' names, and their probes.
    fn probes(self) -> impl Iterator<Item = (&'static CStr, *mut c_void)> {
        (0..).map_while(move |index| {
            // SAFETY: It takes any index, and gives null or a static probe with a name.
            unsafe {
                let probe = bindings::kprof_c_probe_at(self as u32, index).as_ref()?;
                Some((CStr::from_char_ptr(probe.name), probe.function))
            }
        })
    }

    pub(crate) fn is_available(self) -> bool {
        self.probes().next().is_some() && self.probes().all(|(name, _)| tracepoint::exists(name))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Step {
    Queue,
    Begin,
    End,
}

/// What a step does not know is 0.
pub(crate) struct Event {
    pub(crate) step: Step,
    /// An `enum kprof_kind`.
    pub(crate) kind: u32,
    /// The lock, or whatever is queued and run.
    pub(crate) object: u64,
    pub(crate) function: u64,
    pub(crate) delay_ns: Option<u64>,
    /// The name of the lock's holder, or of the waker.
    pub(crate) peer: [u64; 2],
    /// A frame of the current task, whose caller is the innermost of the kernel's.
    pub(crate) frame: Frame,
}

impl From<&kprof_c_frame> for Frame {
    fn from(&kprof_c_frame { ip, sp, bp }: &kprof_c_frame) -> Self {
        Self { ip, sp, bp }
    }
}

/// # Safety
///
/// The handler does not sleep, take a lock or wake a task.
pub(crate) unsafe trait Listener: Send + Sync {
    /// Never runs in an NMI.
    fn hear(&self, irqs_off: &IrqsOff, event: &Event);
}

/// Calls a [`Listener`] until it is dropped.
pub(crate) struct Events<T: Listener> {
    // This goes first, and waits for the probes.
    attached: Attached,
    _listener: KBox<kprof_c_listener>,
    _target: Arc<T>,
}

// SAFETY: The listener only points to the target, which is `Send` and `Sync`, and to static data.
unsafe impl<T: Listener> Send for Events<T> {}

impl<T: Listener> Events<T> {
    pub(crate) fn new(group: Group, target: Arc<T>) -> Result<Self> {
        /// # Safety
        ///
        /// `target` is a live `T` and `event` a whole event, and interrupts are off.
        unsafe extern "C" fn trampoline<T: Listener>(
            target: *const c_void,
            event: *const kprof_c_event,
        ) {
            // SAFETY: By the caller's promise.
            let (target, event, irqs_off) =
                unsafe { (&*target.cast::<T>(), &*event, IrqsOff::assume()) };
            let event = Event {
                step: match event.step {
                    bindings::KPROF_C_QUEUE => Step::Queue,
                    bindings::KPROF_C_BEGIN => Step::Begin,
                    _ => Step::End,
                },
                kind: event.kind,
                object: event.object,
                function: event.function,
                delay_ns: event.late_ns.checked_sub(1),
                peer: event.peer,
                frame: Frame::from(&event.frame),
            };
            target.hear(irqs_off, &event);
        }
        let softirqs = (group == Group::Work).then(|| find_cache_aligned(b"softirq_vec"));
        let listener = boxed(kprof_c_listener {
            hear: Some(trampoline::<T>),
            target: Arc::as_ptr(&target).cast(),
            softirqs: softirqs.flatten().unwrap_or(0) as *const u64,
        })?;
        let mut events = Self {
            attached: Attached::new(core::ptr::from_ref(&*listener).cast()),
            _listener: listener,
            _target: target,
        };
        for (name, probe) in group.probes() {
            // SAFETY: `events.c` checks each probe's signature, and the listener outlives it.
            unsafe { events.attached.add(name, probe) }?;
        }
        Ok(events)
    }
}
