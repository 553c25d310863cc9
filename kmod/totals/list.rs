// SPDX-License-Identifier: GPL-2.0

//! Lists that grow within a memory budget, and keep each item at its index until they are rebuilt.

use core::mem::size_of;
use core::ops::{Deref, DerefMut};

use crate::sys::cpu::cond_resched;
use crate::sys::mem::{List, NoMemory};
use crate::util::hash::spread;

/// Enumerates `items`, and lets other tasks run now and then.
pub(crate) fn yielding<T>(items: impl Iterator<Item = T>) -> impl Iterator<Item = (usize, T)> {
    const BATCH: usize = 1024;
    items.enumerate().inspect(|(index, _)| {
        if index % BATCH == BATCH - 1 {
            cond_resched();
        }
    })
}

/// The memory that a set of lists may take.
pub(crate) struct Budget {
    used: usize,
    limit: usize,
    has_refused: bool,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            used: 0,
            limit,
            has_refused: false,
        }
    }

    pub(crate) fn used(&self) -> usize {
        self.used
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Notes that something did not fit, and that a fold would help.
    pub(crate) fn refuse(&mut self) -> NoMemory {
        self.has_refused = true;
        NoMemory
    }

    /// False if it was the kernel that had no memory. That is no reason to give up any counts.
    pub(crate) fn has_refused(&self) -> bool {
        self.has_refused
    }

    /// The same, but true only once.
    pub(crate) fn take_refusal(&mut self) -> bool {
        core::mem::take(&mut self.has_refused)
    }

    /// Runs `allocate`, which takes `bytes` more, if they are there to take.
    fn spend<T>(
        &mut self,
        bytes: usize,
        allocate: impl FnOnce() -> Result<T, NoMemory>,
    ) -> Result<T, NoMemory> {
        if bytes > self.limit - self.used {
            return Err(self.refuse());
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

    /// Gives back the room that `list` does not use.
    pub(crate) fn shrink<T: Copy>(&mut self, list: &mut List<T>) -> Result<(), NoMemory> {
        let spare = list.capacity() - list.len();
        if spare != 0 {
            let mut shorter = List::with_capacity(list.len())?;
            shorter.extend(list)?;
            *list = shorter;
            self.used -= spare * size_of::<T>();
        }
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
    /// The least memory that an item takes.
    pub(crate) const BYTES_EACH: usize = size_of::<T>() + 2 * size_of::<u64>();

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
        Self::find_in(&self.items, &self.slots, hash, matches)
    }

    #[inline(always)]
    fn find_in(
        items: &[T],
        slots: &[u64],
        hash: u64,
        matches: impl Fn(&T) -> bool,
    ) -> Option<usize> {
        let index = |slot: u64| (slot as u32 as usize).checked_sub(1);
        let is_it = |slot| {
            (slot ^ hash) & HASH == 0
                && index(slot)
                    .and_then(|index| items.get(index))
                    .is_some_and(&matches)
        };
        index(slots[Self::probe(slots, hash, is_it)?])
    }

    /// Makes room for `more` items.
    #[cold]
    pub(crate) fn reserve(&mut self, more: usize, budget: &mut Budget) -> Result<(), NoMemory> {
        let wanted = self.items.len() + more;
        if wanted > self.slots.len() / 2 {
            let len = (2 * wanted).next_power_of_two().max(32);
            let bytes = (len - self.slots.len()) * size_of::<u64>();
            budget.spend(bytes, || self.resize_index(len))?;
        }
        budget.reserve(&mut self.items, more)
    }

    fn resize_index(&mut self, len: usize) -> Result<(), NoMemory> {
        const BATCH: usize = 4096;
        let mut slots = List::filled(len, 0)?;
        for batch in self.slots.chunks(BATCH) {
            for &slot in batch.iter().filter(|&&slot| slot != 0) {
                Self::place(&mut slots, slot);
            }
            cond_resched();
        }
        self.slots = slots;
        Ok(())
    }

    /// Gives back the room that it does not use.
    pub(crate) fn shrink(&mut self, budget: &mut Budget) -> Result<(), NoMemory> {
        let spare = self.slots.len() - 2 * self.items.len();
        if spare != 0 {
            self.resize_index(2 * self.items.len())?;
            budget.used -= spare * size_of::<u64>();
        }
        budget.shrink(&mut self.items)
    }

    /// Takes out all items, and hands each to `visit` with its index. That may put one item back
    /// each time. Nothing is allocated.
    pub(crate) fn rebuild(&mut self, mut visit: impl FnMut(usize, T, &mut Kept<'_, T>)) {
        self.slots.fill(0);
        let mut kept = Kept {
            items: &mut self.items,
            slots: &mut self.slots,
            len: 0,
        };
        for (index, _) in yielding(0..kept.items.len()) {
            visit(index, kept.items[index], &mut kept);
        }
        let len = kept.len;
        self.items.truncate(len);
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

/// The items that have been put back into a list that is being rebuilt.
pub(crate) struct Kept<'a, T> {
    items: &'a mut [T],
    slots: &'a mut [u64],
    len: usize,
}

impl<T: Copy> Kept<'_, T> {
    pub(crate) fn find(
        &mut self,
        hash: u64,
        matches: impl Fn(&T) -> bool,
    ) -> Option<(usize, &mut T)> {
        let index = IndexedList::find_in(self.items, self.slots, hash, matches)?;
        Some((index, &mut self.items[index]))
    }

    /// Gives the item's new index.
    pub(crate) fn push(&mut self, hash: u64, item: T) -> usize {
        self.items[self.len] = item;
        self.len += 1;
        IndexedList::<T>::place(self.slots, (hash & HASH) | self.len as u64);
        self.len - 1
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
