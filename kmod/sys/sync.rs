// SPDX-License-Identifier: GPL-2.0

//! Sharing between threads.

use kernel::prelude::*;

pub(crate) use kernel::sync::{global_lock, rcu, Arc, SetOnce};

/// A mutex. It has an allocation of its own, so that what holds it is free to move.
pub(crate) type Mutex<T> = Pin<KBox<kernel::sync::Mutex<T>>>;

/// Makes a [`Mutex`], or fails with `NoMemory`. To lockdep, each use of this is a class.
macro_rules! new_mutex {
    ($value:expr) => {{
        use ::kernel::prelude::*;
        KBox::pin_init(::kernel::sync::new_mutex!($value), GFP_KERNEL)
            .map_err(|_| $crate::sys::mem::NoMemory)
    }};
}
pub(crate) use new_mutex;
