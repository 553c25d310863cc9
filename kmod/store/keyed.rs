// SPDX-License-Identifier: GPL-2.0

//! Lists that grow within a memory budget, and keep each item at the index it was given.

use core::mem::size_of;
use core::ops::{Deref, DerefMut};

use crate::sys::mem::{List, NoMemory};

/// The memory that a set of lists may take.
pub(crate) struct Budget {
    used: usize,
    limit: usize,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Self {
        Self { used: 0, limit }
    }

    pub(crate) fn used(&self) -> usize {
        self.used
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Whether under `eighths` of the limit is in use.
    pub(crate) fn is_under(&self, eighths: usize) -> bool {
        self.used < self.limit / 8 * eighths
    }

    /// Runs `allocate`, which takes `bytes` more, if they are there to take.
    fn spend<T>(
        &mut self,
        bytes: usize,
        allocate: impl FnOnce() -> Result<T, NoMemory>,
    ) -> Result<T, NoMemory> {
        if bytes > self.limit - self.used {
            return Err(NoMemory);
        }
        allocate().inspect(|_| self.used += bytes)
    }

    /// Makes room in `list` for `more` items: plenty at first, then little, so as to waste none.
    pub(crate) fn reserve<T: Copy>(
        &mut self,
        list: &mut List<T>,
        more: usize,
    ) -> Result<(), NoMemory> {
        let capacity = list.capacity();
        if capacity - list.len() >= more {
            return Ok(());
        }
        let step = if capacity * size_of::<T>() < self.limit / 32 {
            capacity
        } else {
            capacity / 8
        };
        let step = step.max(more).max(16);
        let mut longer = self.spend(step * size_of::<T>(), || {
            List::with_capacity(capacity + step)
        })?;
        longer.extend(list)?;
        *list = longer;
        Ok(())
    }
}

/// A list with a hash index.
pub(crate) struct Keyed<T> {
    items: List<T>,
    /// The upper half of a hash above an index plus 1, or 0. At most three quarters are in use.
    slots: List<u64>,
}

impl<T: Copy> Keyed<T> {
    pub(crate) const fn new() -> Self {
        Self {
            items: List::new(),
            slots: List::new(),
        }
    }

    /// The places where `hash` may be, in the order to try them.
    fn probes(len: usize, hash: u64) -> impl Iterator<Item = usize> {
        let home = (((hash >> 32) * len as u64) >> 32) as usize;
        (home..len).chain(0..home)
    }

    /// The index of an item that was pushed with `hash`, and that `matches`.
    pub(crate) fn find(&self, hash: u64, matches: impl Fn(&T) -> bool) -> Option<usize> {
        Self::probes(self.slots.len(), hash)
            .map(|at| self.slots[at])
            .take_while(|&slot| slot != 0)
            .filter(|slot| slot >> 32 == hash >> 32)
            .map(|slot| slot as u32 as usize - 1)
            .find(|&index| matches(&self.items[index]))
    }

    pub(crate) fn push(
        &mut self,
        hash: u64,
        item: T,
        budget: &mut Budget,
    ) -> Result<usize, NoMemory> {
        let index = self.items.len();
        if index >= self.slots.len() / 4 * 3 {
            let len = (self.slots.len() * 2).max(32);
            let mut slots = budget.spend((len - self.slots.len()) * size_of::<u64>(), || {
                List::filled(len, 0)
            })?;
            for &slot in self.slots.iter().filter(|&&slot| slot != 0) {
                Self::place(&mut slots, slot);
            }
            self.slots = slots;
        }
        budget.reserve(&mut self.items, 1)?;
        self.items.push(item)?;
        Self::place(&mut self.slots, (hash >> 32 << 32) | (index as u64 + 1));
        Ok(index)
    }

    fn place(slots: &mut [u64], slot: u64) {
        if let Some(free) = Self::probes(slots.len(), slot).find(|&at| slots[at] == 0) {
            slots[free] = slot;
        }
    }
}

impl<T> Deref for Keyed<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for Keyed<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}
