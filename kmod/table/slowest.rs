// SPDX-License-Identifier: GPL-2.0

//! Which intervals are slow enough to be kept singly.
//!
//! One function that sleeps for seconds must not crowd out another's rare millisecond. So intervals
//! are hashed into classes, and a full list drops the shortest of the class that has the most.

use crate::sys::atomic::{AtomicU64, Ordering::Relaxed};
use crate::util::hash::mix;

const CLASS_BITS: u32 = 6;
const CLASSES: usize = 1 << CLASS_BITS;

#[inline(always)]
pub(crate) fn class_of(what: u64) -> u8 {
    (mix(0, what) >> (u64::BITS - CLASS_BITS)) as u8
}

/// For each class, the longest interval that any list has dropped. All longer ones are kept.
pub(crate) struct Bars([AtomicU64; CLASSES]);

impl Bars {
    pub(crate) const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; CLASSES])
    }

    #[inline(always)]
    fn bar(&self, class: u8) -> &AtomicU64 {
        &self.0[usize::from(class) % CLASSES]
    }

    #[inline(always)]
    pub(crate) fn of(&self, class: u8) -> u64 {
        self.bar(class).load(Relaxed)
    }

    pub(crate) fn set_all(&self, ns: u64) {
        self.0.iter().for_each(|bar| bar.store(ns, Relaxed));
    }

    /// Gives the index of one of a full list's classes and lengths, and raises its bar.
    pub(crate) fn choose_one_to_drop(
        &self,
        list: impl Iterator<Item = (u8, u64)> + Clone,
    ) -> usize {
        let mut sizes = [0_u8; CLASSES];
        for (class, _) in list.clone() {
            let size = &mut sizes[usize::from(class) % CLASSES];
            *size = size.saturating_add(1);
        }
        let (mut index, mut chosen, mut least) = (0_usize, (0, 0), (u8::MAX, u64::MAX));
        for (class, ns) in list {
            let rank = (!sizes[usize::from(class) % CLASSES], ns);
            if rank <= least {
                (chosen, least) = ((index, class), rank);
            }
            index = index.wrapping_add(1);
        }
        self.bar(chosen.1).fetch_max(least.1, Relaxed);
        chosen.0
    }
}
