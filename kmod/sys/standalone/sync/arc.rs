// SPDX-License-Identifier: GPL-2.0

//! A value with several owners.

use core::marker::PhantomData;
use core::ops::Deref;
use core::ptr::NonNull;
use core::sync::atomic::{fence, AtomicUsize, Ordering};

use crate::alloc::{AllocError, Flags, KBox};

struct Shared<T> {
    /// It has 64 bits, so no number of clones can make it wrap.
    owners: AtomicUsize,
    value: T,
}

/// A counted reference. The value stays in place, and goes with the last one.
///
/// # Invariants
///
/// The pointer is a leaked [`KBox`], and this is one of its `owners`.
pub struct Arc<T>(NonNull<Shared<T>>, PhantomData<Shared<T>>);

// SAFETY: Each owner's thread sees the value, and any of them may drop it.
unsafe impl<T: Send + Sync> Send for Arc<T> {}
// SAFETY: Likewise, since a shared reference can be cloned.
unsafe impl<T: Send + Sync> Sync for Arc<T> {}

impl<T> Arc<T> {
    /// The first reference to `value`.
    pub fn new(value: T, flags: Flags) -> Result<Self, AllocError> {
        let owners = AtomicUsize::new(1);
        let shared = KBox::into_raw(KBox::new(Shared { owners, value }, flags)?);
        Ok(Self(NonNull::new(shared).ok_or(AllocError)?, PhantomData))
    }

    /// The value's address.
    pub fn as_ptr(this: &Self) -> *const T {
        &this.shared().value
    }

    /// Whether both refer to one value.
    pub fn ptr_eq(this: &Self, other: &Self) -> bool {
        this.0 == other.0
    }

    #[inline(always)]
    fn shared(&self) -> &Shared<T> {
        // SAFETY: By the invariant, the box lives while this does.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Deref for Arc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.shared().value
    }
}

impl<T> Clone for Arc<T> {
    fn clone(&self) -> Self {
        self.shared().owners.fetch_add(1, Ordering::Relaxed);
        Self(self.0, PhantomData)
    }
}

impl<T> Drop for Arc<T> {
    fn drop(&mut self) {
        // The release and the acquire put every other owner's last use before the value's drop.
        if self.shared().owners.fetch_sub(1, Ordering::Release) == 1 {
            fence(Ordering::Acquire);
            // SAFETY: By the invariant; and this was the last owner.
            drop(unsafe { KBox::from_raw(self.0.as_ptr()) });
        }
    }
}
