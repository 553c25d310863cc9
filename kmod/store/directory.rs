// SPDX-License-Identifier: GPL-2.0

//! Which image each address belongs to at present.
//!
//! A directory never changes. When a module comes or goes, each CPU gets a new one with its next
//! table, so that every sample is named by what was there when it was taken.

use super::location::Location;
use crate::abi::KPROF_IMAGE_VMLINUX;
use crate::sort::last_where;
use crate::sys::mem::List;
use crate::sys::orc::OrcTable;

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

/// The text, or the init text, of a module.
#[derive(Clone, Copy)]
pub(crate) struct Range {
    pub(crate) span: Span,
    /// The location of its first byte.
    pub(crate) base: Location,
    /// Whether kprof is sure to hear before this memory is freed. It is not for a module that was
    /// on its way in or out when the run began.
    pub(crate) watched: bool,
    /// Only a watched range has rules.
    pub(crate) rules: Option<OrcTable>,
}

pub(crate) struct Directory {
    pub(crate) core: Span,
    pub(crate) core_rules: Option<OrcTable>,
    /// Sorted, and disjoint.
    pub(crate) ranges: List<Range>,
}

/// The location of `address`, if it is in the kernel's own text.
#[inline(always)]
pub(crate) fn in_core(core: &Span, address: u64) -> Option<Location> {
    core.offset_of(address)
        .map(|offset| Location::new(KPROF_IMAGE_VMLINUX, offset))
}

impl Directory {
    /// The module that has, or last had, `address`.
    pub(crate) fn in_module(&self, address: u64) -> Option<(Location, &Range)> {
        let range = self.ranges.get(last_where(&self.ranges, |range| {
            range.span.start <= address
        })?)?;
        let offset = range.span.offset_of(address)?;
        Some((Location(range.base.0.wrapping_add(offset.into())), range))
    }

    /// The location of `address`, if the directory alone is proof of it, and its unwinding rules.
    #[inline(always)]
    pub(crate) fn find(&self, address: u64) -> Option<(Location, Option<&OrcTable>)> {
        if let Some(location) = in_core(&self.core, address) {
            return Some((location, self.core_rules.as_ref()));
        }
        let (location, range) = self.in_module(address)?;
        range.watched.then_some((location, range.rules.as_ref()))
    }
}
