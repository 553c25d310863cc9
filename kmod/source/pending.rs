// SPDX-License-Identifier: GPL-2.0

//! What has begun and not ended, in a table of a fixed size that all CPUs share.
//!
//! A slot is claimed by exchanging its key, and shown to others by storing its time. Whoever then
//! exchanges that time for 0 has ended it: its owner, or a thread that finds the owner gone.

use crate::sys::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sys::atomic::{AtomicU64, AtomicUsize};
use crate::sys::mem::{List, NoMemory};
use crate::util::hash::{mix, spread};

/// How many slots a key may be in.
const WAYS: usize = 16;
const FREE: u64 = 0;

/// What a slot says of its interval.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Open {
    /// By the probe's clock, and not 0.
    pub(crate) began: u64,
    /// The task's address; 0 for work that is only queued.
    pub(crate) task: u64,
    pub(crate) tid: u32,
    /// An `enum kprof_kind`.
    pub(crate) kind: u32,
    /// An address in the function that is running, or 0.
    pub(crate) function: u64,
    /// The probe's own.
    pub(crate) note: u64,
    pub(crate) peer: [u64; 2],
}

impl Open {
    /// How long a piece of work waited to begin. Its note is 1 more than that, or 0.
    #[inline(always)]
    pub(crate) fn delay_ns(&self) -> Option<u64> {
        self.note.checked_sub(1)
    }
}

#[derive(Default)]
pub(crate) struct Slot {
    key: AtomicU64,
    began: AtomicU64,
    task: AtomicU64,
    tid_and_kind: AtomicU64,
    function: AtomicU64,
    pub(crate) note: AtomicU64,
    pub(crate) peer: [AtomicU64; 2],
}

impl Slot {
    #[inline(always)]
    fn claim(&self, key: u64) -> bool {
        // Acquire pairs with the release in `end`: the last owner has read all that it needs.
        self.key
            .compare_exchange(FREE, key, Acquire, Relaxed)
            .is_ok()
    }

    /// Fills in all of a claimed slot but its note and its peer, and shows it to others.
    #[inline(always)]
    fn show(&self, open: &Open) {
        self.task.store(open.task, Relaxed);
        self.tid_and_kind
            .store(u64::from(open.tid) | (u64::from(open.kind) << 32), Relaxed);
        self.function.store(open.function, Relaxed);
        // Pairs with the acquire in `read`.
        self.began.store(open.began, Release);
    }

    /// Its key and its contents, if it is in use. Unless it is the caller's, they may be torn.
    #[inline(always)]
    pub(crate) fn read(&self) -> Option<(u64, Open)> {
        let began = Some(self.began.load(Acquire)).filter(|&began| began != 0)?;
        let tid_and_kind = self.tid_and_kind.load(Relaxed);
        let open = Open {
            began,
            task: self.task.load(Relaxed),
            tid: tid_and_kind as u32,
            kind: (tid_and_kind >> 32) as u32,
            function: self.function.load(Relaxed),
            note: self.note.load(Relaxed),
            peer: [self.peer[0].load(Relaxed), self.peer[1].load(Relaxed)],
        };
        Some((self.key.load(Relaxed), open))
    }

    /// Frees it, if it still holds what `began` then. Of two that try, one succeeds.
    #[inline(always)]
    pub(crate) fn end(&self, began: u64) -> bool {
        let is_ours = self
            .began
            .compare_exchange(began, 0, Release, Relaxed)
            .is_ok();
        if is_ours {
            self.key.store(FREE, Release);
        }
        is_ours
    }
}

/// No key is 0.
pub(crate) struct Pending {
    slots: List<Slot>,
    /// How many slots a key's ways can begin at.
    homes: usize,
    /// How many ways any key has needed. It only rises, so that a search can stop there.
    reach: AtomicUsize,
}

impl Pending {
    pub(crate) fn new(len: usize) -> Result<Self, NoMemory> {
        let mut slots = List::with_capacity(len)?;
        (0..len).try_for_each(|_| slots.push(Slot::default()))?;
        Ok(Self {
            slots,
            homes: len.saturating_sub(WAYS),
            reach: AtomicUsize::new(1),
        })
    }

    pub(crate) fn slots(&self) -> &[Slot] {
        &self.slots
    }

    #[inline(always)]
    fn home(&self, key: u64) -> usize {
        spread(mix(0, key), self.homes)
    }

    /// As [`Self::open`], but only in the first of the key's slots, and for a table in which
    /// nothing has a note or a peer. It gives the time too.
    ///
    /// Making `open` only once there is room leaves less to hold in registers.
    #[inline(always)]
    pub(crate) fn try_open(&self, key: u64, open: impl FnOnce() -> Open) -> Option<(usize, u64)> {
        let home = self.home(key);
        let slot = self.slots.get(home).filter(|slot| slot.claim(key))?;
        let open = open();
        slot.show(&open);
        Some((home, open.began))
    }

    /// Gives the index of its slot, or `None` if there is no room.
    pub(crate) fn open(&self, key: u64, open: &Open) -> Option<usize> {
        let home = self.home(key);
        let claimed = |index: usize| {
            let slot = self.slots.get(index)?;
            (slot.key.load(Relaxed) == FREE && slot.claim(key)).then_some((index, slot))
        };
        let (index, slot) = (home..home.wrapping_add(WAYS)).find_map(claimed)?;
        // Whoever must find the key is ordered after this call: it is the same task, or has taken
        // the work or the task from the kernel's own queue.
        let ways = index.wrapping_sub(home).wrapping_add(1);
        if ways > self.reach.load(Relaxed) {
            self.reach.fetch_max(ways, Relaxed);
        }
        slot.note.store(open.note, Relaxed);
        slot.peer[0].store(open.peer[0], Relaxed);
        slot.peer[1].store(open.peer[1], Relaxed);
        slot.show(open);
        Some(index)
    }

    pub(crate) fn index_of(&self, key: u64) -> Option<usize> {
        let home = self.home(key);
        let has_key = |slot: &Slot| slot.key.load(Relaxed) == key;
        let mut ways = home..home.wrapping_add(self.reach.load(Relaxed));
        ways.find(|&index| self.slots.get(index).is_some_and(has_key))
    }

    pub(crate) fn find(&self, key: u64) -> Option<&Slot> {
        self.slots.get(self.index_of(key)?)
    }

    /// Frees every slot, and gives how many held more than queued work.
    pub(crate) fn end_all(&self) -> u64 {
        let ends = |slot: &&Slot| {
            let open = slot.read();
            open.is_some_and(|(_, open)| slot.end(open.began) && open.task != 0)
        };
        self.slots.iter().filter(ends).count() as u64
    }

    /// Frees the key's slot, and gives what it held.
    pub(crate) fn take(&self, key: u64) -> Option<Open> {
        let slot = self.find(key)?;
        let (_, open) = slot.read().filter(|&(found, _)| found == key)?;
        slot.end(open.began).then_some(open)
    }
}
