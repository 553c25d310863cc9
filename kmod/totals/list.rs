// SPDX-License-Identifier: GPL-2.0

//! Lists that grow within a memory budget, and keep each item at the index it was given.

use core::mem::size_of;
use core::ops::{Deref, DerefMut};

use crate::sys::mem::{List, NoMemory};
use crate::util::hash::spread;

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

/// The part of a slot that holds a hash.
const HASH: u64 = 0xffff_ffff << 32;

/// A list with a hash index.
pub(crate) struct IndexedList<T> {
    items: List<T>,
    /// The upper half of a hash above an index plus 1, or 0. At most half are in use.
    slots: List<u64>,
}

impl<T: Copy> IndexedList<T> {
    pub(crate) const fn new() -> Self {
        Self {
            items: List::new(),
            slots: List::new(),
        }
    }

    /// The first slot, from the home of `hash` on, that is empty or that `stops` the search.
    #[inline(always)]
    fn probe(slots: &[u64], hash: u64, stops: impl Fn(u64) -> bool) -> Option<usize> {
        let mut at = spread(hash & HASH, slots.len());
        loop {
            let slot = *slots.get(at)?;
            if slot == 0 || stops(slot) {
                return Some(at);
            }
            at = Some(at.wrapping_add(1))
                .filter(|&next| next < slots.len())
                .unwrap_or(0);
        }
    }

    /// The index of an item that was pushed with `hash`, and that `matches`.
    #[inline(always)]
    pub(crate) fn find(&self, hash: u64, matches: impl Fn(&T) -> bool) -> Option<usize> {
        let index = |slot: u64| (slot as u32 as usize).checked_sub(1);
        let is_it = |slot| {
            (slot ^ hash) & HASH == 0
                && index(slot)
                    .and_then(|index| self.items.get(index))
                    .is_some_and(&matches)
        };
        index(self.slots[Self::probe(&self.slots, hash, is_it)?])
    }

    /// Makes room for `more` items.
    #[cold]
    pub(crate) fn reserve(&mut self, more: usize, budget: &mut Budget) -> Result<(), NoMemory> {
        let wanted = self.items.len() + more;
        if wanted > self.slots.len() / 2 {
            let len = (2 * wanted).next_power_of_two().max(32);
            let mut slots = budget.spend((len - self.slots.len()) * size_of::<u64>(), || {
                List::filled(len, 0)
            })?;
            for &slot in self.slots.iter().filter(|&&slot| slot != 0) {
                Self::place(&mut slots, slot);
            }
            self.slots = slots;
        }
        budget.reserve(&mut self.items, more)
    }

    #[inline(always)]
    pub(crate) fn push(
        &mut self,
        hash: u64,
        item: T,
        budget: &mut Budget,
    ) -> Result<usize, NoMemory> {
        let index = self.items.len();
        if index >= self.slots.len() / 2 || index == self.items.capacity() {
            self.reserve(1, budget)?;
        }
        self.items.push(item)?;
        Self::place(&mut self.slots, (hash & HASH) | (index as u64 + 1));
        Ok(index)
    }

    #[inline(always)]
    fn place(slots: &mut [u64], slot: u64) {
        if let Some(free) = Self::probe(slots, slot, |_| false) {
            slots[free] = slot;
        }
    }
}

impl<T> Deref for IndexedList<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for IndexedList<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}
