// SPDX-License-Identifier: GPL-2.0

//! The paths of the cgroups that one CPU's table has seen.
//!
//! A cgroup may be gone by the time that the table is emptied, so its path is copied with its first
//! sample. The table remembers which paths it has handed over. Otherwise a machine with many
//! containers would fill it with the same ones again and again.

use core::ops::Range;

use super::load::Load;
use crate::sys::block::Block;
use crate::sys::mem::{NoMemory, Node};
use crate::util::hash::mix;

/// The longest path. A longer one keeps the leading components that fit before [`ELLIPSIS`].
pub(crate) const MAX_PATH: usize = 1024;
const ELLIPSIS: &[u8] = b"/...";

/// Each path follows its cgroup's id and its length.
const HEADER: usize = size_of::<u64>() + size_of::<u16>();

/// The sixteenths of the ids' slots that may be in use.
const IDS_WITHIN: usize = 14;

pub(crate) struct Cgroups {
    /// The set of those whose paths are here, or have been handed over; 0 in an empty slot.
    ids: Block<u64>,
    ids_load: Load,
    paths: Block<u8>,
    paths_load: Load,
}

impl Cgroups {
    /// Unless `bytes` is 0, there is room for the longest path at least.
    pub(crate) fn within(bytes: usize, node: Node) -> Result<Self, NoMemory> {
        let least = if bytes == 0 { 0 } else { HEADER + MAX_PATH };
        let ids = Block::<u64>::within(bytes / 3, node)?;
        let paths = Block::<u8>::within((bytes / 3 * 2).max(least), node)?;
        Ok(Self {
            ids_load: Load::empty(ids.len()),
            ids,
            paths_load: Load::empty(paths.len()),
            paths,
        })
    }

    /// Copies the path whose components are `names`, unless that has been done or there is no room.
    pub(crate) fn note<'a>(&mut self, id: u64, names: impl Iterator<Item = &'a [u8]>) {
        let (mut index, mut slot) = self.ids.home(mix(0, id));
        while *slot != id && *slot != 0 {
            (index, slot) = self.ids.after(index);
        }
        if *slot == id {
            return;
        }
        let free = self.paths.get_mut(self.paths_load.used()..);
        let Some(len) = free.and_then(|free| write_record(free, id, names)) else {
            return;
        };
        self.paths_load.take(len, Load::ALL);
        if self.ids_load.take(1, IDS_WITHIN) {
            *slot = id;
        }
    }

    /// Hands each new id and path to `keep`, which says whether it found room for them.
    pub(crate) fn hand_over(&mut self, mut keep: impl FnMut(u64, &[u8]) -> bool) {
        let mut records = &self.paths[..self.paths_load.used()];
        let mut all_kept = true;
        while let Some((id, path, rest)) = read_record(records) {
            all_kept &= keep(id, path);
            records = rest;
        }
        self.paths_load.clear();
        if !all_kept || self.ids_load.is_crowded() {
            self.clear();
        }
    }

    pub(crate) fn is_crowded(&self) -> bool {
        self.paths_load.is_crowded()
    }

    /// Forgets what has been handed over too, as is due when the totals forget it.
    pub(crate) fn clear(&mut self) {
        self.ids.clear();
        self.ids_load.clear();
        self.paths_load.clear();
    }

    pub(crate) fn memory(&self) -> [Range<usize>; 2] {
        [self.ids.memory(), self.paths.memory()]
    }
}

/// Gives the record's length, or `None` if it does not fit in `free`.
fn write_record<'a>(
    free: &mut [u8],
    id: u64,
    names: impl Iterator<Item = &'a [u8]>,
) -> Option<usize> {
    let (id_field, rest) = free.split_first_chunk_mut()?;
    let (len_field, path) = rest.split_first_chunk_mut()?;
    let mut len = 0_usize;
    for name in names {
        if len.saturating_add(name.len()) >= MAX_PATH - ELLIPSIS.len() {
            len = append(path, len, ELLIPSIS)?;
            break;
        }
        len = append(path, len, b"/")?;
        len = append(path, len, name)?;
    }
    if len == 0 {
        len = append(path, len, b"/")?;
    }
    (*id_field, *len_field) = (id.to_ne_bytes(), (len as u16).to_ne_bytes());
    len.checked_add(HEADER)
}

/// Puts `bytes` after the first `len` of `path`, and gives the new length.
fn append(path: &mut [u8], len: usize, bytes: &[u8]) -> Option<usize> {
    let room = path.get_mut(len..)?.get_mut(..bytes.len())?;
    room.iter_mut()
        .zip(bytes)
        .for_each(|(to, from)| *to = *from);
    len.checked_add(bytes.len())
}

/// The first record's id and path, and the records after it.
fn read_record(records: &[u8]) -> Option<(u64, &[u8], &[u8])> {
    let (id, rest) = records.split_first_chunk()?;
    let (len, rest) = rest.split_first_chunk()?;
    let (path, rest) = rest.split_at_checked(u16::from_ne_bytes(*len).into())?;
    Some((u64::from_ne_bytes(*id), path, rest))
}
