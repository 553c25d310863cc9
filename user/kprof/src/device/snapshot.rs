// SPDX-License-Identifier: MIT OR Apache-2.0
//! The sections of a mapped snapshot.

use super::{Error, Status};
use crate::abi::*;
use crate::input::Bytes;
use zerocopy::FromBytes;

/// A run's counts at one moment. It never changes, and pins the module until it is dropped.
#[derive(Debug)]
pub struct Snapshot {
    bytes: Bytes,
    sections: Vec<kprof_section>,
}

impl Snapshot {
    pub fn new(bytes: Bytes) -> Result<Self, Error> {
        let header = kprof_snapshot::read_from_prefix(&bytes).ok();
        let (header, rest) = (header.filter(|(header, _)| header.magic == KPROF_SNAPSHOT_MAGIC))
            .ok_or(Error::Unreadable("not a snapshot"))?;
        let sections: Vec<_> = (rest.chunks(size_of::<kprof_section>()))
            .take(header.sections as usize)
            .filter_map(|entry| kprof_section::read_from_bytes(entry).ok())
            .collect();
        if sections.len() != header.sections as usize {
            return Err(Error::Unreadable("a snapshot without its sections"));
        }
        Ok(Self { bytes, sections })
    }

    pub fn status(&self) -> Result<Status, Error> {
        let status = self.entries::<kprof_status>(KPROF_SECTION_STATUS)?.next();
        Status::from_abi(&status.ok_or(Error::Unreadable("a snapshot without a status"))?)
    }

    /// A section's bytes and stride. A section that is not there is empty.
    fn section(&self, kind: kprof_section_kind) -> Result<(&[u8], usize), Error> {
        let Some(section) = self.sections.iter().find(|s| s.kind == kind && s.count > 0) else {
            return Ok((&[], usize::MAX));
        };
        let len = section.count.checked_mul(section.entry_size.into());
        len.and_then(|len| {
            self.bytes
                .get(section.offset as usize..)?
                .get(..len as usize)
        })
        .map(|bytes| (bytes, section.entry_size as usize))
        .ok_or(Error::Unreadable("a section outside the snapshot"))
    }

    pub(crate) fn strings(&self) -> Result<&[u8], Error> {
        Ok(self.section(KPROF_SECTION_STRINGS)?.0)
    }

    /// A section's entries, without whatever a later module has added to each.
    pub(crate) fn entries<T: FromBytes>(
        &self,
        kind: kprof_section_kind,
    ) -> Result<impl Iterator<Item = T>, Error> {
        let (bytes, stride) = self.section(kind)?;
        if stride < size_of::<T>() {
            return Err(Error::Unreadable("a section's entries are too short"));
        }
        let read = |entry| T::read_from_prefix(entry).map_or_else(|_| T::new_zeroed(), |(t, _)| t);
        Ok(bytes.chunks_exact(stride).map(read))
    }
}
