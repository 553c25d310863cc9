// SPDX-License-Identifier: GPL-2.0

//! Tasks and PIDs, as seen with interrupts off.
//!
//! That makes every use here an RCU read-side section, which keeps a live task's leader, ancestors
//! and cgroup from being freed.

use core::ptr::NonNull;

use super::bindings::{self, task_struct};
use super::cgroup::Cgroup;
use super::context::IrqsOff;
use super::percpu;
use crate::util::task_key::{Comm, TaskKey};

/// How far up from a task its ancestors are searched.
const MAX_GENERATIONS: usize = 256;

/// A task that is on this CPU, or is being switched to.
///
/// # Invariants
///
/// Neither the task nor its stack is freed during `'a`, which lies within an RCU read-side section.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    raw: *mut task_struct,
    /// This is read once, so that a move on another CPU cannot mix two cgroups in one sample.
    cgroup: Cgroup<'a>,
}

/// Reads a field of a task, which other CPUs may be writing.
macro_rules! field {
    ($task:expr, $field:ident) => {
        // SAFETY: This file has pointers only to the current task, to a `Task`, and to the
        // leader or parent of a task that was alive within the same RCU read-side section.
        unsafe { (&raw const (*$task).$field).read_volatile() }
    };
}

impl<'a> Task<'a> {
    /// # Safety
    ///
    /// `raw` and its stack are not freed during `'a`, and interrupts are off for all of it.
    #[inline(always)]
    pub(super) unsafe fn new(raw: *mut task_struct) -> Self {
        // SAFETY: Having interrupts off is an RCU read-side section.
        let cgroup = unsafe { Cgroup::of(raw) };
        Self { raw, cgroup }
    }

    #[inline(always)]
    pub(crate) fn current(_: &'a IrqsOff) -> Self {
        // SAFETY: The current task lives.
        unsafe { Self::new(percpu::current()) }
    }

    #[inline(always)]
    pub(super) fn as_ptr(self) -> *mut task_struct {
        self.raw
    }

    pub(crate) fn is_idle(self) -> bool {
        field!(self.raw, pid) == 0
    }

    /// Whether it is on its way into, inside, or just back from a KVM guest.
    #[inline(always)]
    pub(crate) fn runs_guest(self) -> bool {
        field!(self.raw, flags) & bindings::KPROF_C_PF_VCPU != 0
    }

    /// A number that stays the same for the task's life, as its id does not across `exec`.
    pub(crate) fn address(self) -> u64 {
        self.raw as u64
    }

    #[inline(always)]
    fn name_words(self) -> [u64; 2] {
        // SAFETY: The name is 16 bytes. A rename may tear it, which costs one look-up more.
        unsafe {
            (&raw const (*self.raw).comm)
                .cast::<[u64; 2]>()
                .read_unaligned()
        }
    }

    #[inline(always)]
    pub(crate) fn key(self) -> TaskKey {
        TaskKey {
            comm: self.name_words(),
            pid: field!(self.raw, tgid) as u32,
            tid: field!(self.raw, pid) as u32,
            cgroup: self.cgroup.id(),
        }
    }

    /// As [`TaskKey::ids`]. The two are neighbours, unless the kernel shuffles its structures.
    #[inline(always)]
    fn ids(self) -> u64 {
        const TID_AT: usize = core::mem::offset_of!(task_struct, pid);
        if core::mem::offset_of!(task_struct, tgid) != TID_AT + 4 {
            return self.key().ids();
        }
        // SAFETY: These are the two fields. An `exec` may tear them, which costs one look-up more.
        unsafe { self.raw.byte_add(TID_AT).cast::<u64>().read_unaligned() }
    }

    /// Its own id, by the same load that [`Self::has_key`] makes.
    #[inline(always)]
    pub(crate) fn tid(self) -> u32 {
        self.ids() as u32
    }

    /// As comparing [`Self::key`], but a field at a time, which takes fewer registers.
    #[inline(always)]
    pub(crate) fn has_key(self, key: &TaskKey) -> bool {
        self.cgroup.id() == key.cgroup && self.ids() == key.ids() && self.name_words() == key.comm
    }

    pub(crate) fn cgroup(self) -> Cgroup<'a> {
        self.cgroup
    }

    #[inline(always)]
    pub(super) fn stack(self) -> u64 {
        field!(self.raw, stack) as u64
    }

    /// The name of its process's main thread.
    pub(crate) fn process_name(self) -> Comm {
        // SAFETY: A task keeps its `signal` until it is freed, and RCU keeps what that leads to.
        let leader = unsafe { bindings::kprof_c_task_leader(self.raw) };
        // Once the whole process has been reaped, its own name is all that is left.
        let named = if leader.is_null() { self.raw } else { leader };
        field!(named, comm)
    }

    /// The id of its process or of itself, as `viewer`'s namespace sees it; 0 if it does not.
    pub(crate) fn id_for(self, viewer: &Pid, kind: PidType) -> u32 {
        // SAFETY: The viewer holds its namespace, and the look-up is safe in NMIs: perf makes it.
        unsafe {
            let namespace = bindings::kprof_c_ns_of_pid(viewer.0.as_ptr());
            bindings::__task_pid_nr_ns(self.raw, kind as bindings::pid_type, namespace) as u32
        }
    }

    pub(crate) fn is_thread(self, thread: &Pid) -> bool {
        field!(self.raw, thread_pid) == thread.0.as_ptr()
    }

    pub(crate) fn belongs_to(self, process: &Pid) -> bool {
        // SAFETY: A task keeps its `signal` until it is freed.
        unsafe { bindings::kprof_c_task_tgid(self.raw) == process.0.as_ptr() }
    }

    pub(crate) fn descends_from(self, process: &Pid) -> bool {
        let mut task = self.raw;
        for _ in 0..MAX_GENERATIONS {
            if field!(task, pid) == 0 || field!(task, thread_pid).is_null() {
                break;
            }
            task = field!(task, real_parent);
            // SAFETY: RCU keeps the parent of a task that is alive, and so its `signal`.
            if unsafe { bindings::kprof_c_task_tgid(task) } == process.0.as_ptr() {
                return true;
            }
        }
        false
    }
}

/// What finds a task again, without keeping it.
#[derive(Clone, Copy)]
pub(crate) struct TaskMark {
    pub(crate) address: u64,
    /// 0 for an idle task.
    pub(crate) tid: u32,
}

impl TaskMark {
    #[inline(always)]
    pub(crate) fn current() -> Self {
        let raw = percpu::current();
        Self {
            address: raw as u64,
            tid: field!(raw, pid) as u32,
        }
    }
}

#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum PidType {
    Thread = bindings::pid_type_PIDTYPE_PID,
    Process = bindings::pid_type_PIDTYPE_TGID,
}

/// A counted reference to a `struct pid`, which is never reused as its number is.
pub(crate) struct Pid(NonNull<bindings::pid>);

// SAFETY: Any thread may use a `struct pid`, and drop a reference to it.
unsafe impl Send for Pid {}
// SAFETY: Likewise.
unsafe impl Sync for Pid {}

impl Pid {
    /// The thread that the current PID namespace calls `number`, or that thread's process.
    pub(crate) fn find(number: u64, kind: PidType) -> Option<Self> {
        let _rcu = kernel::sync::rcu::read_lock();
        // SAFETY: RCU keeps the PID and its task, and `pid_task` takes null.
        let task = unsafe {
            bindings::pid_task(
                bindings::find_vpid(number.try_into().ok()?),
                bindings::pid_type_PIDTYPE_PID,
            )
        };
        // SAFETY: RCU keeps the task.
        NonNull::new(task).and_then(|task| unsafe { Self::of(task.as_ptr(), kind) })
    }

    pub(crate) fn of_current() -> Option<Self> {
        // SAFETY: The current task lives.
        unsafe { Self::of(percpu::current(), PidType::Process) }
    }

    /// # Safety
    ///
    /// `task` is not freed during the call.
    unsafe fn of(task: *mut task_struct, kind: PidType) -> Option<Self> {
        // SAFETY: By the caller's promise. It gives a counted reference, or null.
        NonNull::new(unsafe { bindings::get_task_pid(task, kind as bindings::pid_type) }).map(Self)
    }
}

impl Drop for Pid {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { bindings::put_pid(self.0.as_ptr()) };
    }
}
