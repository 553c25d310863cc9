// SPDX-License-Identifier: GPL-2.0

//! Runs of addresses.

/// A run of addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Span {
    pub(crate) start: u64,
    pub(crate) len: u64,
}

impl Span {
    /// The run of addresses around `address` that are `inside`.
    ///
    /// Others may be inside too, such as the kernel's init text, but are over 64 KiB away.
    pub(crate) fn around(address: u64, inside: impl Fn(u64) -> bool) -> Self {
        let last = |direction: i64| {
            let (mut last, mut step) = (address, direction << 16);
            while step != 0 {
                match last.checked_add_signed(step).filter(|&next| inside(next)) {
                    Some(next) => last = next,
                    None => step /= 2,
                }
            }
            last
        };
        let start = last(-1);
        Self {
            start,
            len: last(1) - start + 1,
        }
    }

    #[inline(always)]
    pub(crate) fn offset_of(&self, address: u64) -> Option<u32> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.len).then_some(offset as u32)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.len != 0
            && other.len != 0
            && (self.offset_of(other.start).is_some() || other.offset_of(self.start).is_some())
    }
}
