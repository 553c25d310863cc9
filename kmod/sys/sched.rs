// SPDX-License-Identifier: GPL-2.0

//! The scheduler's tracepoints.

use core::ptr::{self, NonNull};

use kernel::prelude::*;
use kernel::sync::Arc;

use super::bindings::{self, task_struct, tracepoint};
use super::context::IrqsOff;
use super::task::Task;

/// How a task leaves the CPU.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Leaving {
    Runnable,
    Asleep,
    ForGood,
}

/// The task that this CPU is switching to. Nothing changes its stack meanwhile.
#[derive(Clone, Copy)]
pub(crate) struct NextTask<'a>(Task<'a>);

impl<'a> NextTask<'a> {
    pub(crate) fn task(self) -> Task<'a> {
        self.0
    }
}

/// Both run with interrupts off, under a run queue's lock.
///
/// # Safety
///
/// Neither sleeps, takes a lock or wakes a task.
pub(crate) unsafe trait Scheduler: Send + Sync {
    /// `previous` is still the current task.
    fn switch(&self, irqs_off: &IrqsOff, previous: Task<'_>, leaving: Leaving, next: NextTask<'_>);
    fn wakeup(&self, task: Task<'_>);
}

/// A tracepoint that is not exported, by its name.
fn find(name: &CStr) -> Option<NonNull<tracepoint>> {
    struct Search<'a>(&'a CStr, *mut tracepoint);

    #[cfg(CONFIG_TRACEPOINTS)]
    /// # Safety
    ///
    /// `point` is a tracepoint, and `search` a `Search` that nothing else is using.
    unsafe extern "C" fn visit(point: *mut tracepoint, search: *mut c_void) {
        // SAFETY: These are a static tracepoint with a name, and the argument given below.
        let (name, search) = unsafe {
            (
                CStr::from_char_ptr((*point).name),
                &mut *search.cast::<Search<'_>>(),
            )
        };
        if name == search.0 {
            search.1 = point;
        }
    }
    let mut search = Search(name, ptr::null_mut());
    #[cfg(CONFIG_TRACEPOINTS)]
    // SAFETY: The search outlives the call.
    unsafe {
        bindings::for_each_kernel_tracepoint(Some(visit), ptr::from_mut(&mut search).cast())
    };
    NonNull::new(search.1)
}

pub(crate) fn available() -> bool {
    find(c"sched_switch").is_some()
}

/// Calls a [`Scheduler`] until it is dropped.
pub(crate) struct SchedTracepoints<T: Scheduler> {
    target: Arc<T>,
    attached: [Option<(NonNull<tracepoint>, *mut c_void)>; 2],
}

// SAFETY: Any thread may remove the probes, and `T` is `Send` and `Sync`.
unsafe impl<T: Scheduler> Send for SchedTracepoints<T> {}

impl<T: Scheduler> SchedTracepoints<T> {
    pub(crate) fn new(target: Arc<T>) -> Result<Self> {
        let mut probes = Self {
            target,
            attached: [None; 2],
        };
        // The probes take exactly the C types, which kCFI checks.
        // Wake-ups come first, so that none is missed for a task that was seen to leave.
        let wanted = [
            (c"sched_wakeup", Self::wake as *mut c_void),
            (c"sched_switch", Self::switch as *mut c_void),
        ];
        for (index, (name, probe)) in wanted.into_iter().enumerate() {
            let point = find(name).ok_or(ENODEV)?;
            #[cfg(CONFIG_TRACEPOINTS)]
            // SAFETY: The probe has this tracepoint's signature, and the target outlives it.
            kernel::error::to_result(unsafe {
                bindings::tracepoint_probe_register(point.as_ptr(), probe, probes.data())
            })?;
            probes.attached[index] = Some((point, probe));
        }
        Ok(probes)
    }

    pub(crate) fn target(&self) -> &T {
        &self.target
    }

    fn data(&self) -> *mut c_void {
        Arc::as_ptr(&self.target).cast_mut().cast()
    }

    /// # Safety
    ///
    /// Only `sched_switch` calls this, with a live `T`.
    unsafe extern "C" fn switch(
        target: *mut c_void,
        preempted: bool,
        previous: *mut task_struct,
        next: *mut task_struct,
        state: c_uint,
    ) {
        // A signal can keep a task from sleeping, and Linux 6.1 then still passes the old state.
        // SAFETY: The scheduler holds the task.
        let state_now = unsafe { (&raw const (*previous).__state).read_volatile() };
        let leaving = match state {
            _ if preempted || state_now == bindings::TASK_RUNNING => Leaving::Runnable,
            bindings::TASK_RUNNING => Leaving::Runnable,
            bindings::TASK_DEAD => Leaving::ForGood,
            _ => Leaving::Asleep,
        };
        // SAFETY: The target outlives the probe, and the scheduler holds both tasks, with
        // interrupts off.
        unsafe {
            let irqs_off = IrqsOff::assume();
            (*target.cast::<T>()).switch(
                irqs_off,
                Task::new(previous),
                leaving,
                NextTask(Task::new(next)),
            );
        }
    }

    /// # Safety
    ///
    /// Only `sched_wakeup` calls this, with a live `T`.
    unsafe extern "C" fn wake(target: *mut c_void, task: *mut task_struct) {
        // SAFETY: The target outlives the probe, and the scheduler holds the task, with interrupts
        // off.
        unsafe { (*target.cast::<T>()).wakeup(Task::new(task)) };
    }
}

impl<T: Scheduler> Drop for SchedTracepoints<T> {
    fn drop(&mut self) {
        #[cfg(CONFIG_TRACEPOINTS)]
        for (point, probe) in self.attached.into_iter().rev().flatten() {
            // SAFETY: `new` registered just this.
            unsafe { bindings::tracepoint_probe_unregister(point.as_ptr(), probe, self.data()) };
        }
        // SAFETY: It may sleep, as this may. After it, no probe uses the target.
        unsafe { bindings::kprof_c_tracepoints_synchronize() };
    }
}
