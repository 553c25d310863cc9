// SPDX-License-Identifier: GPL-2.0

//! Sharing between threads.

mod arc;
mod mutex;
mod once;

pub use crate::{global_lock, new_mutex};
pub use arc::Arc;
pub use mutex::{GlobalMutex, Guard, LockClass, Mutex, NewMutex};
pub use once::SetOnce;

/// Read-copy-update.
pub mod rcu {
    use crate::bindings;
    use crate::types::NotThreadSafe;

    /// A read-side section, which ends when this is dropped.
    pub struct Guard(NotThreadSafe);

    /// Begins one.
    pub fn read_lock() -> Guard {
        // SAFETY: The guard's drop ends it, on this thread.
        unsafe { bindings::kprof_standalone_rcu_read_lock() };
        Guard(NotThreadSafe)
    }

    impl Drop for Guard {
        fn drop(&mut self) {
            // SAFETY: `read_lock` began it, on this thread.
            unsafe { bindings::kprof_standalone_rcu_read_unlock() };
        }
    }
}
