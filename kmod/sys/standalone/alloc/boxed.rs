// SPDX-License-Identifier: GPL-2.0

//! One value on the heap.

use core::marker::{PhantomData, Unsize};
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ops::{CoerceUnsized, Deref, DerefMut};
use core::pin::Pin;
use core::ptr::NonNull;

use super::{allocate, free, AllocError, Flags, Kmalloc};
use crate::error::Result;
use crate::sync::{Mutex, NewMutex};

/// A value in `kmalloc`'s memory.
///
/// # Invariants
///
/// The pointer is from [`allocate`] for one item, which is initialised and the box's own.
pub struct KBox<T: ?Sized>(NonNull<T>, PhantomData<T>);

// SAFETY: A box owns its value, and any thread may free the memory.
unsafe impl<T: ?Sized + Send> Send for KBox<T> {}
// SAFETY: A shared box gives only shared references.
unsafe impl<T: ?Sized + Sync> Sync for KBox<T> {}

impl<T: ?Sized + Unsize<U>, U: ?Sized> CoerceUnsized<KBox<U>> for KBox<T> {}

impl<T> KBox<T> {
    /// Moves `value` to the heap.
    pub fn new(value: T, flags: Flags) -> Result<Self, AllocError> {
        let mut room = Self::new_uninit(flags)?;
        room.write(value);
        // SAFETY: It has just been written.
        Ok(unsafe { room.assume_init() })
    }

    /// Room for a value.
    pub fn new_uninit(flags: Flags) -> Result<KBox<MaybeUninit<T>>, AllocError> {
        // INVARIANT: A `MaybeUninit` needs no initialising.
        Ok(KBox(allocate::<_, Kmalloc>(1, flags)?, PhantomData))
    }

    /// Leaks the box.
    pub fn into_raw(this: Self) -> *mut T {
        ManuallyDrop::new(this).0.as_ptr()
    }

    /// Takes a leaked box back.
    ///
    /// # Safety
    ///
    /// `raw` is from [`Self::into_raw`], and nothing else uses it any more.
    pub unsafe fn from_raw(raw: *mut T) -> Self {
        // SAFETY: A box's pointer is not null.
        Self(unsafe { NonNull::new_unchecked(raw) }, PhantomData)
    }
}

impl<T> KBox<MaybeUninit<T>> {
    /// The box of the value that has been put there.
    ///
    /// # Safety
    ///
    /// The memory holds a valid `T`.
    pub unsafe fn assume_init(self) -> KBox<T> {
        // SAFETY: The two have one layout, and the caller promises the rest.
        unsafe { KBox::from_raw(Self::into_raw(self).cast()) }
    }
}

impl<T> KBox<Mutex<T>> {
    /// Sets a mutex up in its final place. It is the only thing that kprof pins.
    pub fn pin_init(new: NewMutex<T>, flags: Flags) -> Result<Pin<Self>> {
        let mutex = Self::new(Mutex::uninit(new.value), flags)?;
        // SAFETY: The mutex is not shared yet, and is pinned before anything can move it.
        unsafe {
            mutex.init(new.class);
            Ok(Pin::new_unchecked(mutex))
        }
    }
}

impl<T: ?Sized> Deref for KBox<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: By the invariant.
        unsafe { self.0.as_ref() }
    }
}

impl<T: ?Sized> DerefMut for KBox<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: By the invariant; and the box is borrowed uniquely.
        unsafe { self.0.as_mut() }
    }
}

impl<T: ?Sized> Drop for KBox<T> {
    fn drop(&mut self) {
        let size = size_of_val::<T>(self);
        // SAFETY: By the invariant; and this is the last use of both the value and the memory.
        unsafe {
            self.0.drop_in_place();
            free(self.0.cast::<u8>(), size);
        }
    }
}
