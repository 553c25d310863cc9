// SPDX-License-Identifier: MIT OR Apache-2.0
//! What sets intervals apart, besides their place, stack and task.

use super::stack::StackId;
use crate::abi;
use std::ops::Range;

/// An index into a capture's tags. That of entry 0 says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TagId(pub u32);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag {
    pub kind: Kind,
    pub bucket: Bucket,
    /// A lock's symbol, or empty.
    pub lock: String,
    /// The name of the lock's holder or of the waker, or empty.
    pub peer: String,
    /// All of the waker's stack.
    pub waker: StackId,
}

/// A kind of lock or of work, or a task's state: an `enum kprof_kind`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind(pub u16);

impl Kind {
    /// `None` for no kind. One that a later module adds is `other`.
    pub fn name(self) -> Option<&'static str> {
        Some(match self.0.into() {
            abi::KPROF_KIND_NONE => return None,
            abi::KPROF_KIND_MUTEX => "mutex",
            abi::KPROF_KIND_SPINLOCK => "spinlock",
            abi::KPROF_KIND_RWLOCK_READ => "rwlock-read",
            abi::KPROF_KIND_RWLOCK_WRITE => "rwlock-write",
            abi::KPROF_KIND_RWSEM_READ => "rwsem-read",
            abi::KPROF_KIND_RWSEM_WRITE => "rwsem-write",
            abi::KPROF_KIND_RTMUTEX => "rtmutex",
            abi::KPROF_KIND_PERCPU_READ => "percpu-rwsem-read",
            abi::KPROF_KIND_PERCPU_WRITE => "percpu-rwsem-write",
            abi::KPROF_KIND_SEMAPHORE => "semaphore",
            abi::KPROF_KIND_IRQ => "irq",
            abi::KPROF_KIND_SOFTIRQ => "softirq",
            abi::KPROF_KIND_TASKLET => "tasklet",
            abi::KPROF_KIND_TIMER => "timer",
            abi::KPROF_KIND_HRTIMER => "hrtimer",
            abi::KPROF_KIND_WORK => "work",
            abi::KPROF_KIND_RUNNABLE => "runnable",
            abi::KPROF_KIND_INTERRUPTIBLE => "interruptible",
            abi::KPROF_KIND_UNINTERRUPTIBLE => "uninterruptible",
            abi::KPROF_KIND_IDLE => "idle",
            abi::KPROF_KIND_STOPPED => "stopped",
            _ => "other",
        })
    }

    /// Whether it is the state of a task that may only be waiting for something to do.
    pub fn is_at_rest(self) -> bool {
        matches!(
            self.0.into(),
            abi::KPROF_KIND_INTERRUPTIBLE | abi::KPROF_KIND_IDLE
        )
    }
}

/// A range of lengths. There are eight to each doubling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bucket(pub u16);

impl Bucket {
    pub fn of(ns: u64) -> Self {
        let shift = (ns | 8).ilog2() - 3;
        Self((8 * u64::from(shift) + (ns >> shift)) as u16)
    }

    /// ```
    /// use kprof::model::Bucket;
    ///
    /// assert_eq!(Bucket::of(7).range_ns(), 7..8);
    /// assert_eq!(Bucket::of(1100).range_ns(), 1024..1152);
    /// ```
    pub fn range_ns(self) -> Range<u64> {
        let start = |bucket: u32| match bucket {
            ..16 => bucket.into(),
            _ => u64::from(8 + bucket % 8).saturating_mul(2_u64.saturating_pow(bucket / 8 - 1)),
        };
        start(self.0.into())..start(u32::from(self.0) + 1)
    }
}
