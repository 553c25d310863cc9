// SPDX-License-Identifier: GPL-2.0

//! Tasks and PIDs, as seen with interrupts off.
//!
//! That makes every use here an RCU read-side section, which keeps a live task's leader and
//! ancestors from being freed.

use core::marker::PhantomData;
use core::ptr::NonNull;

use super::bindings::{self, task_struct};
use super::cpu::Local;
use super::percpu;
use crate::base::abi::kprof_task;
use crate::base::hash::mix;
use crate::base::text::padded;

/// How far up from a task its ancestors are searched.
const MAX_GENERATIONS: usize = 256;

/// A task that is on this CPU, or is being switched to, or an ancestor of one.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a>(pub(super) *mut task_struct, PhantomData<&'a Local>);

/// Changes when a task is of another process, or has been renamed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Tag(i32, u64, u64);

impl Tag {
    /// Matches no task.
    pub(crate) const NONE: Self = Self(-1, 0, 0);

    /// The process's id, and a hash of the thread's name.
    pub(crate) fn key(self) -> (u32, u64) {
        (self.0 as u32, mix(mix(0, self.1), self.2))
    }
}

/// Reads a field of a task, which other CPUs may be writing.
macro_rules! field {
    ($task:expr, $field:ident) => {
        // SAFETY: A `Task` points to a task that is not freed during its lifetime.
        unsafe { (&raw const (*$task.0).$field).read_volatile() }
    };
}

impl<'a> Task<'a> {
    /// # Safety
    ///
    /// `task` is not freed while interrupts stay off, and they are off for all of `'a`.
    pub(super) unsafe fn new(task: *mut task_struct) -> Self {
        Self(task, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn current(_: &'a Local) -> Self {
        Self(percpu::current(), PhantomData)
    }

    /// The thread's id; 0 for an idle task.
    pub(crate) fn id(self) -> u64 {
        field!(self, pid) as u64
    }

    /// A number that stays the same for the task's life, as its id does not across `exec`.
    pub(crate) fn key(self) -> u64 {
        self.0 as u64
    }

    #[inline(always)]
    pub(crate) fn tag(self) -> Tag {
        // SAFETY: The name is 16 bytes. A rename may tear it, which costs one look-up more.
        let [first, second] = unsafe {
            (&raw const (*self.0).comm)
                .cast::<[u64; 2]>()
                .read_unaligned()
        };
        Tag(field!(self, tgid), first, second)
    }

    #[inline(always)]
    pub(super) fn stack(self) -> u64 {
        field!(self, stack) as u64
    }

    /// False in a task's last moments, when its links to other tasks may dangle.
    fn is_alive(self) -> bool {
        !field!(self, thread_pid).is_null()
    }

    /// The task's process, with its PID as `viewer`'s namespace sees it.
    pub(crate) fn process(self, viewer: &Pid) -> kprof_task {
        let leader = if self.is_alive() {
            Self(field!(self, group_leader), PhantomData)
        } else {
            self
        };
        // SAFETY: The viewer holds its namespace, and the look-up is safe in NMIs: perf makes it.
        let local_pid = unsafe {
            bindings::__task_pid_nr_ns(
                self.0,
                bindings::pid_type_PIDTYPE_TGID,
                bindings::kprof_c_ns_of_pid(viewer.0.as_ptr()),
            )
        };
        kprof_task {
            pid: field!(self, tgid) as u32,
            local_pid: local_pid as u32,
            name: padded(&field!(leader, comm)),
        }
    }

    pub(crate) fn belongs_to(self, process: &Pid) -> bool {
        // SAFETY: A task keeps its `signal` until it is freed.
        unsafe { bindings::kprof_c_task_tgid(self.0) == process.0.as_ptr() }
    }

    pub(crate) fn descends_from(mut self, process: &Pid) -> bool {
        for _ in 0..MAX_GENERATIONS {
            if self.id() == 0 || !self.is_alive() {
                break;
            }
            self = Self(field!(self, real_parent), PhantomData);
            if self.belongs_to(process) {
                return true;
            }
        }
        false
    }
}

/// A counted reference to a process's `struct pid`, which is never reused as its number is.
pub(crate) struct Pid(NonNull<bindings::pid>);

// SAFETY: Any thread may use a `struct pid`, and drop a reference to it.
unsafe impl Send for Pid {}
// SAFETY: Likewise.
unsafe impl Sync for Pid {}

impl Pid {
    /// The process of the thread that the current PID namespace calls `number`.
    pub(crate) fn find(number: u32) -> Option<Self> {
        let _rcu = kernel::sync::rcu::read_lock();
        // SAFETY: RCU keeps the PID and its task, and `pid_task` takes null.
        let task = unsafe {
            bindings::pid_task(
                bindings::find_vpid(number.try_into().ok()?),
                bindings::pid_type_PIDTYPE_PID,
            )
        };
        // SAFETY: RCU keeps the task.
        NonNull::new(task).and_then(|task| unsafe { Self::of(task.as_ptr()) })
    }

    pub(crate) fn of_current() -> Option<Self> {
        // SAFETY: The current task lives.
        unsafe { Self::of(percpu::current()) }
    }

    /// # Safety
    ///
    /// `task` is not freed during the call.
    unsafe fn of(task: *mut task_struct) -> Option<Self> {
        // SAFETY: By the caller's promise. It gives a counted reference, or null.
        NonNull::new(unsafe { bindings::get_task_pid(task, bindings::pid_type_PIDTYPE_TGID) })
            .map(Self)
    }
}

impl Drop for Pid {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { bindings::put_pid(self.0.as_ptr()) };
    }
}
