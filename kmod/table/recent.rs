// SPDX-License-Identifier: GPL-2.0

//! The tasks that a table has lately counted, so that a task switch need not cost a look-up.

use super::entry::Detail;
use crate::sys::mem::{boxed, NoMemory};
use crate::sys::prelude::KBox;
use crate::util::task_key::TaskKey;

const PLACES: usize = 16;

/// A task, and its part of a detail.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Seen {
    pub(crate) key: TaskKey,
    pub(crate) detail: Detail,
}

/// Each thread has one place, which it shares with others.
#[repr(align(128))]
pub(crate) struct Recent([Seen; PLACES]);

impl Recent {
    /// It is boxed since a table is made on the kernel's small stack.
    #[inline(never)]
    pub(crate) fn new() -> Result<KBox<Self>, NoMemory> {
        let no_one = Seen {
            key: TaskKey::NONE,
            detail: Detail::NONE,
        };
        boxed(Self([no_one; PLACES]))
    }

    /// The last task to have had the place of the thread `tid`.
    #[inline(always)]
    pub(crate) fn at(&self, tid: u32) -> &Seen {
        &self.0[tid as usize % PLACES]
    }

    pub(crate) fn note(&mut self, key: TaskKey, detail: Detail) {
        self.0[key.tid as usize % PLACES] = Seen { key, detail };
    }

    /// Empties the place of the thread `tid`.
    pub(crate) fn forget(&mut self, tid: u32) {
        self.0[tid as usize % PLACES].key = TaskKey::NONE;
    }

    pub(crate) fn clear(&mut self) {
        self.0.iter_mut().for_each(|seen| seen.key = TaskKey::NONE);
    }
}
