// SPDX-License-Identifier: GPL-2.0

//! Memory, allocated in process context.

use core::ops::{Deref, DerefMut};

use kernel::alloc::AllocError;
use kernel::page::PAGE_SIZE;
use kernel::prelude::*;

use crate::util::plain::Plain;

#[derive(Clone, Copy, Debug)]
pub(crate) struct NoMemory;

impl From<AllocError> for NoMemory {
    fn from(_: AllocError) -> Self {
        Self
    }
}

impl From<NoMemory> for Error {
    fn from(_: NoMemory) -> Self {
        ENOMEM
    }
}

/// A vector, for the files that the host's tests compile too.
///
/// Its memory comes from the node of the CPU that allocates it. Failure is reported to the user
/// or counted, so it is not logged as well.
pub(crate) struct List<T>(KVVec<T>);

impl<T> List<T> {
    pub(crate) const fn new() -> Self {
        Self(KVVec::new())
    }

    pub(crate) fn with_capacity(capacity: usize) -> Result<Self, NoMemory> {
        Ok(Self(KVVec::with_capacity(
            capacity,
            GFP_KERNEL | __GFP_NOWARN,
        )?))
    }

    pub(crate) fn capacity(&self) -> usize {
        self.0.capacity()
    }

    /// Allocates only if the list is at its capacity.
    pub(crate) fn push(&mut self, item: T) -> Result<(), NoMemory> {
        Ok(self.0.push(item, GFP_KERNEL | __GFP_NOWARN)?)
    }
}

impl<T: Copy> List<T> {
    pub(crate) fn filled(len: usize, item: T) -> Result<Self, NoMemory> {
        let mut list = Self::with_capacity(len)?;
        list.0.extend_with(len, item, GFP_KERNEL)?;
        Ok(list)
    }

    /// Allocates only if the items do not fit the list's capacity.
    pub(crate) fn extend(&mut self, items: &[T]) -> Result<(), NoMemory> {
        Ok(self.0.extend_from_slice(items, GFP_KERNEL | __GFP_NOWARN)?)
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for List<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

/// Items that stay in place, in no more memory than they need.
pub(crate) enum Fixed<T> {
    Small(KVec<T>),
    /// `kvmalloc` would round this up to a power of two.
    Large(VVec<T>),
}

impl<T: Copy> Fixed<T> {
    pub(crate) fn filled(len: usize, item: T) -> Result<Self, NoMemory> {
        let flags = GFP_KERNEL | __GFP_NOWARN;
        Ok(match len * size_of::<T>() {
            ..=PAGE_SIZE => Self::Small(KVec::from_elem(item, len, flags)?),
            _ => Self::Large(VVec::from_elem(item, len, flags)?),
        })
    }

    /// The memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Small(items) => items.len() * size_of::<T>(),
            Self::Large(items) => (items.len() * size_of::<T>()).next_multiple_of(PAGE_SIZE),
        }
    }
}

impl<T> Deref for Fixed<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Small(items) => items,
            Self::Large(items) => items,
        }
    }
}

impl<T> DerefMut for Fixed<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Small(items) => items,
            Self::Large(items) => items,
        }
    }
}

pub(crate) fn boxed<T>(value: T) -> Result<KBox<T>, NoMemory> {
    Ok(KBox::new(value, GFP_KERNEL)?)
}

/// A zeroed box, whose contents never pass through the stack.
pub(crate) fn zeroed<T: Plain>() -> Result<KBox<T>, NoMemory> {
    let uninit = KBox::new_uninit(GFP_KERNEL | __GFP_ZERO)?;
    // SAFETY: The memory is zeroed, and every bit pattern is a valid `T`.
    Ok(unsafe { uninit.assume_init() })
}

pub(crate) fn shared<T>(value: T) -> Result<kernel::sync::Arc<T>, NoMemory> {
    Ok(kernel::sync::Arc::new(value, GFP_KERNEL)?)
}
