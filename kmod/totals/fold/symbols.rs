// SPDX-License-Identifier: GPL-2.0

//! Which symbols and images the totals' locations still need.

use core::ops::Range;

use crate::image::location::Location;
use crate::sys::cpu::cond_resched;
use crate::sys::mem::{List, NoMemory};
use crate::totals::images::Images;
use crate::totals::list::{yielding, IndexedList};
use crate::util::abi::{kprof_symbol, KPROF_IMAGE_BPF, KPROF_IMAGE_FIRST_MODULE};
use crate::util::sort::sort_with_pauses;

pub(super) struct UsedSymbols {
    /// Each symbol's location and index, in order.
    sorted: List<(u64, u32)>,
    /// By index.
    symbols: List<bool>,
    /// By id.
    images: List<bool>,
}

impl UsedSymbols {
    pub(super) fn new(images: &Images) -> Result<Self, NoMemory> {
        let (symbols, _) = images.symbols();
        let mut sorted = List::with_capacity(symbols.len())?;
        for (index, symbol) in yielding(symbols.iter()) {
            sorted.push((symbol.location, index as u32))?;
        }
        sort_with_pauses(&mut sorted, |&(location, _)| location, cond_resched);
        Ok(Self {
            sorted,
            symbols: List::filled(symbols.len(), false)?,
            images: List::filled(images.ids(), false)?,
        })
    }

    pub(super) fn clear(&mut self) {
        self.symbols.fill(false);
        self.images.fill(false);
    }

    /// Marks the symbols that a snapshot promises for a location. Gives the memory of those that
    /// were not marked yet.
    pub(super) fn mark(&mut self, location: u64, images: &Images) -> usize {
        let image = Location(location).image();
        let used = self.images.get_mut(image as usize);
        let Some(used) = used.filter(|_| image >= KPROF_IMAGE_BPF) else {
            return 0;
        };
        *used = true;
        let split = self.sorted.partition_point(|&(start, _)| start <= location);
        let (below, above) = self.sorted.split_at(split);
        let aliases = |a: &(u64, u32), b: &(u64, u32)| a.0 == b.0;
        let below = below.chunk_by(aliases).next_back();
        // Generated functions are not each other's neighbours.
        let above = above.chunk_by(aliases).next();
        let above = above.filter(|_| image >= KPROF_IMAGE_FIRST_MODULE);
        let mut bytes = 0;
        for &(start, index) in below.into_iter().chain(above).flatten() {
            let used = &mut self.symbols[index as usize];
            if !*used && Location(start).image() == image {
                *used = true;
                let name_len = images.symbols().0[index as usize].name_len;
                bytes += IndexedList::<kprof_symbol>::BYTES_EACH + usize::from(name_len);
            }
        }
        bytes
    }

    /// Frees all that is not marked.
    pub(super) fn sweep(&self, images: &mut Images) {
        let free = self.widest_gap(images.symbols().0);
        images.retain(&self.symbols, &self.images, free);
    }

    /// The longest run of offsets that no marked BPF program has.
    fn widest_gap(&self, symbols: &[kprof_symbol]) -> Range<u32> {
        let programs = self.sorted.iter().filter(|&&(start, index)| {
            Location(start).image() == KPROF_IMAGE_BPF && self.symbols[index as usize]
        });
        let extents = programs
            .map(|&(start, index)| (Location(start).offset(), symbols[index as usize].size));
        let (mut widest, mut end) = (0..0, 0);
        for (start, size) in extents.chain([(u32::MAX, 0)]) {
            if (end..start).len() > widest.len() {
                widest = end..start;
            }
            end = start.saturating_add(size.max(1));
        }
        widest
    }
}
