// SPDX-License-Identifier: MIT OR Apache-2.0
//! Who was running.

/// An index into a capture's tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub u32);

impl TaskId {
    /// The task was not kept.
    pub const NONE: Self = Self(0);
}

/// A process, or in a run that keeps threads, one thread while it was in one cgroup.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Task {
    /// In the initial PID namespace.
    pub pid: u32,
    /// In the namespace that started the run; 0 if outside it.
    pub local_pid: u32,
    /// The process's.
    pub name: String,
    pub thread: Option<Thread>,
    /// An index into the capture's cgroups; 0 if it was not kept.
    pub cgroup: u32,
}

impl Task {
    /// The id of processes, or of threads, that have been folded into one under their name.
    pub const FOLDED_ID: u32 = crate::abi::KPROF_FOLDED_ID;
}

/// A thread. Its ids are in the same namespaces as its process's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    pub tid: u32,
    pub local_tid: u32,
    pub name: String,
}

impl Thread {
    /// `None` for the blank that stands for a thread that was not kept.
    pub fn if_kept(self) -> Option<Self> {
        (self != Self::default()).then_some(self)
    }
}

/// What the CPU was doing. The numbers are those of the ABI and of capture files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Context(pub u8);

impl Context {
    pub const TASK: Self = Self(0);
    pub const SOFTIRQ: Self = Self(1);

    /// The same context with interrupts off.
    pub const fn irqs_off(self) -> Self {
        Self(self.0 | 4)
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            0 => "task",
            1 => "softirq",
            2 => "hardirq",
            3 | 7 => "user",
            4 => "task/irqs-off",
            5 => "softirq/irqs-off",
            6 => "hardirq/irqs-off",
            _ => "[unknown]",
        }
    }
}
