// SPDX-License-Identifier: GPL-2.0

//! The kernel's `struct mutex`, around the value that it protects.

use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};

use crate::bindings;
use crate::types::{NotThreadSafe, Opaque};

/// What lockdep knows the mutexes from one place in the source by.
pub struct LockClass {
    /// It ends in a NUL.
    name: &'static str,
    key: Opaque<bindings::lock_class_key>,
}

// SAFETY: Only lockdep uses the key, under its own lock.
unsafe impl Sync for LockClass {}

impl LockClass {
    /// A class called `name`, which must end in a NUL.
    pub const fn new(name: &'static str) -> Self {
        assert!(matches!(name.as_bytes(), [.., 0]));
        Self {
            name,
            key: Opaque::zeroed(),
        }
    }
}

/// A mutex that has yet to be put in its place, by `KBox::pin_init`.
pub struct NewMutex<T> {
    /// What it is to protect.
    pub value: T,
    /// Its class.
    pub class: &'static LockClass,
}

/// Makes a [`NewMutex`] of a class of its own.
#[macro_export]
macro_rules! new_mutex {
    ($value:expr) => {
        $crate::sync::NewMutex {
            value: $value,
            class: {
                static CLASS: $crate::sync::LockClass =
                    $crate::sync::LockClass::new(concat!(file!(), ":", line!(), "\0"));
                &CLASS
            },
        }
    };
}

/// # Invariants
///
/// Outside this crate, a mutex has been through [`Self::init`], and never moves.
pub struct Mutex<T> {
    raw: Opaque<bindings::mutex>,
    value: UnsafeCell<T>,
}

// SAFETY: A mutex that nobody borrows is not locked, so any thread may have it.
unsafe impl<T: Send> Send for Mutex<T> {}
// SAFETY: It lends the value to one thread at a time.
unsafe impl<T: Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    pub(crate) const fn uninit(value: T) -> Self {
        Self {
            raw: Opaque::uninit(),
            value: UnsafeCell::new(value),
        }
    }

    /// # Safety
    ///
    /// Nothing else is using the mutex, and it does not move again.
    pub(crate) unsafe fn init(&self, class: &'static LockClass) {
        // SAFETY: By the caller's promise; and the name is a string that lasts, as the key does.
        unsafe {
            bindings::kprof_standalone_mutex_init(
                self.raw.get(),
                class.name.as_ptr(),
                class.key.get(),
            )
        };
    }

    /// Waits for it.
    pub fn lock(&self) -> Guard<'_, T> {
        // SAFETY: By the invariant.
        unsafe { bindings::kprof_standalone_mutex_lock(self.raw.get()) };
        Guard(self, NotThreadSafe)
    }

    /// Takes it if it is free.
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        // SAFETY: By the invariant.
        let taken = unsafe { bindings::kprof_standalone_mutex_trylock(self.raw.get()) };
        // The guard must not be made otherwise, since its drop unlocks.
        taken.then(|| Guard(self, NotThreadSafe))
    }
}

/// A mutex that this thread holds.
#[must_use = "the mutex is unlocked at once"]
pub struct Guard<'a, T>(&'a Mutex<T>, NotThreadSafe);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: The mutex is held.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: The mutex is held, and its one guard is borrowed uniquely.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        // SAFETY: This thread holds it.
        unsafe { bindings::kprof_standalone_mutex_unlock(self.0.raw.get()) };
    }
}

/// A mutex in a static, which [`global_lock`](crate::global_lock) declares.
pub struct GlobalMutex<T> {
    mutex: Mutex<T>,
    class: LockClass,
}

impl<T> GlobalMutex<T> {
    /// Protects `value`, once it is initialised.
    ///
    /// # Safety
    ///
    /// Nothing else is done with it before [`Self::init`].
    pub const unsafe fn new(value: T, class: LockClass) -> Self {
        Self {
            mutex: Mutex::uninit(value),
            class,
        }
    }

    /// Makes it usable.
    ///
    /// # Safety
    ///
    /// This is called once.
    pub unsafe fn init(&'static self) {
        // SAFETY: Nothing has used it yet, and what is borrowed for good cannot move.
        unsafe { self.mutex.init(&self.class) };
    }
}

impl<T> Deref for GlobalMutex<T> {
    type Target = Mutex<T>;

    fn deref(&self) -> &Mutex<T> {
        &self.mutex
    }
}

/// Declares a static mutex. `unsafe(uninit)` is the promise to call its `init` before any other use.
#[macro_export]
macro_rules! global_lock {
    (unsafe(uninit) static $name:ident: Mutex<$type:ty> = $value:expr;) => {
        static $name: $crate::sync::GlobalMutex<$type> = {
            let value = $value;
            let class = $crate::sync::LockClass::new(concat!(stringify!($name), "\0"));
            // SAFETY: By the promise above.
            unsafe { $crate::sync::GlobalMutex::new(value, class) }
        };
    };
}
