// SPDX-License-Identifier: GPL-2.0

//! What a sample costs outside its handler, as the latest trials show it.

use crate::util::sort::sort_by_key;

const KEPT: usize = 12;

/// The TSC ticks for which each of the last few trial interrupts held up a spinning CPU.
#[derive(Default)]
pub(crate) struct EntryCost {
    gaps: [u64; KEPT],
    count: usize,
}

impl EntryCost {
    pub(crate) fn add(&mut self, gap: u64) {
        self.gaps[self.count % KEPT] = gap;
        self.count += 1;
    }

    /// The lower quartile, since stolen time, an SMI or a cold cache only ever lengthen a gap.
    pub(crate) fn ticks(&self) -> Option<u64> {
        let (mut sorted, len) = (self.gaps, self.count.min(KEPT));
        sort_by_key(&mut sorted[..len], |&gap| gap);
        Some(sorted[len.checked_sub(1)? / 4])
    }
}
