// SPDX-License-Identifier: GPL-2.0

//! Places in code, named so that they keep their meaning after the code is gone.

use crate::util::abi::{KPROF_IMAGE_UNKNOWN, KPROF_LOCATION_USER};
use crate::util::plain::Plain;

/// A location as the header defines it, or one that has meaning only inside one CPU's table.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub(crate) struct Location(pub(crate) u64);

// SAFETY: An integer.
unsafe impl Plain for Location {}

/// From this image id on, the id counts entries in a table's own list of generated code.
const FIRST_GENERATED: u32 = 0x7fff_0000;

impl Location {
    #[inline(always)]
    pub(crate) const fn new(image: u32, offset: u32) -> Self {
        Self(((image as u64) << 32) | offset as u64)
    }

    pub(crate) const fn unknown(address: u64) -> Self {
        Self::new(KPROF_IMAGE_UNKNOWN, address as u32)
    }

    pub(crate) const fn user(address: u64) -> Self {
        Self(KPROF_LOCATION_USER as u64 | address)
    }

    pub(crate) const fn generated(entry: usize, offset: u32) -> Self {
        Self::new(FIRST_GENERATED | entry as u32, offset)
    }

    pub(crate) const fn is_user(self) -> bool {
        self.0 & KPROF_LOCATION_USER as u64 != 0
    }

    /// The image's id. It matches none for a user-mode location.
    pub(crate) const fn image(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub(crate) const fn offset(self) -> u32 {
        self.0 as u32
    }

    /// The entry that was passed to [`Self::generated`].
    pub(crate) fn generated_entry(self) -> Option<usize> {
        let entry = self.image().checked_sub(FIRST_GENERATED)?;
        (!self.is_user()).then_some(entry as usize)
    }
}
