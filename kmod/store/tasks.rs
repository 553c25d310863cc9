// SPDX-License-Identifier: GPL-2.0

//! The processes that one CPU's table has seen.

use core::ops::Range;

use super::table::{Detail, Load};
use crate::base::abi::kprof_task;
use crate::base::block::Block;
use crate::base::hash::mix;
use crate::base::plain::Plain;
use crate::sys::mem::NoMemory;

#[derive(Clone, Copy)]
#[repr(C)]
struct Slot {
    task: kprof_task,
    /// 0 in an empty slot.
    name: u64,
}

// SAFETY: Two plain fields that fill 32 bytes.
unsafe impl Plain for Slot {}

pub(crate) struct Tasks {
    slots: Block<Slot>,
    load: Load,
}

impl Tasks {
    pub(crate) fn within(bytes: usize) -> Result<Self, NoMemory> {
        let slots = Block::<Slot>::within(bytes.min(Detail::MAX_TASKS / 2 * size_of::<Slot>()))?;
        Ok(Self {
            load: Load::empty(slots.len()),
            slots,
        })
    }

    /// A number that is not 0 for a process, or 0 if there is no room.
    ///
    /// `name` is a hash of the thread's name, which changes when the process's own may have.
    #[inline]
    pub(crate) fn intern(
        &mut self,
        pid: u32,
        name: u64,
        describe: impl FnOnce() -> kprof_task,
    ) -> u16 {
        let name = name | 1;
        let (mut index, mut slot) = self.slots.home(mix(name, pid.into()));
        while (slot.name, slot.task.pid) != (name, pid) {
            if slot.name == 0 {
                if !self.load.take(1, 14) {
                    return 0;
                }
                *slot = Slot {
                    task: describe(),
                    name,
                };
                break;
            }
            (index, slot) = self.slots.after(index);
        }
        (index as u16).wrapping_add(1)
    }

    pub(crate) fn get(&self, number: u16) -> Option<&kprof_task> {
        Some(&self.slots.get(usize::from(number).checked_sub(1)?)?.task)
    }

    pub(crate) fn is_crowded(&self) -> bool {
        self.load.is_crowded()
    }

    pub(crate) fn clear(&mut self) {
        if self.load.used() != 0 {
            self.slots.clear();
            self.load.clear();
        }
    }

    pub(crate) fn memory(&self) -> Range<usize> {
        self.slots.memory()
    }
}
