// SPDX-License-Identifier: GPL-2.0

//! Looking at a task that may be anywhere, and may exit meanwhile.

use super::bindings;
use super::cgroup::Cgroup;
use super::context::IrqsOff;
use super::cpu::with_irqs_off;
use super::task::{Pid, PidType, Task, TaskMark};
use crate::util::task_key::{Comm, TaskKey};

/// A task without its stack, which nothing keeps.
#[derive(Clone, Copy)]
pub(crate) struct Bystander<'a>(Task<'a>);

impl<'a> From<Task<'a>> for Bystander<'a> {
    fn from(task: Task<'a>) -> Self {
        Self(task)
    }
}

impl<'a> Bystander<'a> {
    #[inline(always)]
    pub(crate) fn key(self) -> TaskKey {
        self.0.key()
    }

    pub(crate) fn process_name(self) -> Comm {
        self.0.process_name()
    }

    pub(crate) fn id_for(self, viewer: &Pid, kind: PidType) -> u32 {
        self.0.id_for(viewer, kind)
    }

    pub(crate) fn cgroup(self) -> Cgroup<'a> {
        self.0.cgroup()
    }
}

impl TaskMark {
    /// Gives `None` if the task has exited, and for an idle task.
    ///
    /// # Safety
    ///
    /// `f` does not sleep.
    pub(crate) unsafe fn visit<R>(
        self,
        f: impl FnOnce(&IrqsOff, Bystander<'_>) -> R + Send,
    ) -> Option<R> {
        // SAFETY: Having interrupts off is an RCU read-side section, which keeps the task. Its
        // stack may go, but the `Task` is never seen outside a bystander, which does not use that.
        unsafe {
            with_irqs_off(|irqs_off| {
                let task = bindings::kprof_c_find_task(self.tid, self.address);
                (!task.is_null()).then(|| f(irqs_off, Bystander(Task::new(task))))
            })
        }
    }

    pub(crate) fn is_alive(self) -> bool {
        // SAFETY: The closure does not sleep.
        unsafe { self.visit(|_, _| ()) }.is_some()
    }

    /// The task's return addresses, innermost first; none if it is running, or the kernel is too old
    /// to tell a module.
    pub(crate) fn stack(self, room: &mut [usize]) -> &[usize] {
        // SAFETY: It writes within `room`, and takes any task.
        let depth = unsafe {
            bindings::kprof_c_task_stack(
                self.tid,
                self.address,
                room.as_mut_ptr(),
                room.len() as u32,
            )
        };
        &room[..depth as usize]
    }
}
